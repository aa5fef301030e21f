"""Fitting chunks of files on Dask workers, which must see the files at the same paths."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from gpuransac import backends
from gpuransac.batch.reports import Report, failure
from gpuransac.batch.running import run
from gpuransac.batch.tasks import Task
from gpuransac.io.records import CRASHED

_CHUNKS_A_WORKER = 3  # that are under way, so that a worker need not wait for the next
# A terminal interrupts every process of a job, but it is for the command to stop its workers.
_LEAVE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


class ClusterError(RuntimeError):
    """The cluster cannot be reached or started."""


class Cluster:
    def __init__(self, client: Any, has_own_devices: bool) -> None:
        self._client, self._has_own_devices = client, has_own_devices

    def settled(self, task: Task, files: Sequence[str]) -> Task:
        """As `Task.settled`, on a worker: this machine may have no GPU."""
        future = self._client.submit(Task.settled, task, tuple(files[:10_000]), pure=False)
        settled: Task = future.result()
        return settled

    def run_chunks(self, task: Task, chunks: Iterable[Sequence[str]]) -> Iterator[list[Report]]:
        """In the chunks' order. Dask gives those of a worker that dies to the others."""
        waiting: deque[tuple[Sequence[str], Any]] = deque()
        for chunk in chunks:
            waiting.append((chunk, self._submit(task, chunk)))
            while len(waiting) > _CHUNKS_A_WORKER * max(sum(self._client.nthreads().values()), 1):
                yield self._reports(task, *waiting.popleft())
        while waiting:
            yield self._reports(task, *waiting.popleft())

    def _submit(self, task: Task, chunk: Sequence[str]) -> Any:
        return self._client.submit(_run, task, tuple(chunk), self._has_own_devices, pure=False)

    def _reports(self, task: Task, chunk: Sequence[str], future: Any) -> list[Report]:
        from distributed import KilledWorker

        try:
            return list(future.result())
        except KilledWorker:
            if len(chunk) == 1:
                return [failure(task, chunk[0], CRASHED, "each worker that took it died")]
            return [self._reports(task, [x], self._submit(task, [x]))[0] for x in chunk]


@contextmanager
def connected(scheduler: str | None, workers: int | str | None) -> Iterator[Cluster]:
    """To a scheduler; or to so many new local workers, or to one for each of the "gpus"."""
    try:
        from distributed import Client, LocalCluster
        from distributed.client import FutureCancelledError
        from distributed.comm import CommClosedError
    except ImportError:
        raise ClusterError("a cluster needs pip install 'gpuransac[dask]'") from None
    with ExitStack() as stack:
        if scheduler is None:
            from gpuransac.backends.cpu.threads import thread_count  # which loads LLVM

            count = workers
            if not isinstance(count, int):
                count = int(backends.get("cuda").xp.cuda.runtime.getDeviceCount())
            threads = {"GPURANSAC_THREADS": str(max(thread_count() // count, 1))}
            settings: dict[str, Any] = {
                "dashboard_address": None,
                "memory_limit": 0,
                "silence_logs": logging.ERROR,
                "preload": [_LEAVE_CTRL_C],
            }
            local = LocalCluster(n_workers=count, threads_per_worker=1, env=threads, **settings)
            scheduler = stack.enter_context(local).scheduler_address
        try:
            client = stack.enter_context(Client(scheduler, set_as_default=False))
        except (OSError, ValueError) as error:
            raise ClusterError(f"cannot reach the scheduler at {scheduler}: {error}") from None
        try:
            yield Cluster(client, has_own_devices=workers == "gpus")
        except FutureCancelledError, CommClosedError:
            raise ClusterError(f"the scheduler at {scheduler} was lost") from None


def _run(task: Task, files: Sequence[str], has_own_device: bool) -> list[Report]:
    if has_own_device:
        from distributed import get_worker

        task = task.with_keywords(backend=f"{task.keywords['backend']}:{get_worker().name}")
    return run(task, files)
