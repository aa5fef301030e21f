"""Fitting chunks of files on Dask workers, which must see the files at the same paths."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

lazy import distributed

from gpuransac import backends
from gpuransac.batch.reports import Report, failure
from gpuransac.batch.running import run
from gpuransac.batch.tasks import Task
from gpuransac.io.records import CRASHED
lazy from gpuransac.backends.threads import thread_count

_Work = tuple[Callable[[Task, Sequence[str]], Any], Task, Sequence[str]]

_POLLING = 0.02  # seconds
_CHUNKS_A_WORKER = 3  # that are under way, so that a worker need not wait for the next
# A terminal interrupts every process of a job, but it is for the command to stop its workers.
_LEAVE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


class ClusterError(RuntimeError):
    """The cluster cannot be reached or started."""


class _Fault(NamedTuple):
    """An error on a worker, such as one of CUDA's, which another worker may not meet."""

    worker: str | None
    cause: str


class Cluster:
    def __init__(self, client: Any, has_own_devices: bool) -> None:
        self._client, self._has_own_devices = client, has_own_devices

    def settled(self, task: Task, files: Sequence[str]) -> Task:
        """As `Task.settled`, on a worker: this machine may have no GPU."""
        work = Task.settled, task, tuple(files[:10_000])
        settled: Task | _Fault = self._result(work, self._submit(work))
        if isinstance(settled, _Fault):
            raise ClusterError(settled.cause)
        return settled

    def run_chunks(self, task: Task, chunks: Iterable[Sequence[str]]) -> Iterator[list[Report]]:
        """In the chunks' order. Those of a worker that dies or fails go to the others."""
        waiting: deque[tuple[_Work, Any]] = deque()
        for chunk in chunks:
            work = run, task, tuple(chunk)
            waiting.append((work, self._submit(work)))
            while len(waiting) > _CHUNKS_A_WORKER * max(sum(self._client.nthreads().values()), 1):
                yield self._reports(*waiting.popleft())
        while waiting:
            yield self._reports(*waiting.popleft())

    def _submit(self, work: _Work, workers: list[str] | None = None) -> Any:
        return self._client.submit(_do, *work, self._has_own_devices, pure=False, workers=workers)

    def _reports(self, work: _Work, future: Any) -> list[Report]:
        _, task, chunk = work
        if not isinstance(result := self._result(work, future), _Fault):
            return list(result)
        if len(chunk) == 1:
            return [failure(task, chunk[0], CRASHED, result.cause)]
        singly = [(run, task, (file,)) for file in chunk]
        return [self._reports(each, self._submit(each))[0] for each in singly]

    def _result(self, work: _Work, future: Any) -> Any:
        """A `_Fault` only if no worker can do the work."""
        tried: set[str | None] = set()
        try:
            result = future.result()
            while isinstance(result, _Fault):
                tried.add(result.worker)
                if not (others := sorted(self._client.nthreads().keys() - tried)):
                    break
                result = self._result_among(others, work) or result
        except distributed.KilledWorker:
            return _Fault(None, "each worker that took it died")
        return result

    def _result_among(self, workers: list[str], work: _Work) -> Any:
        """None if these workers are all gone, for which Dask would wait for ever."""
        future = self._submit(work, workers)
        while not future.done() and self._client.nthreads().keys() & set(workers):
            time.sleep(_POLLING)
        return future.result() if future.done() else None


@contextmanager
def connected(scheduler: str | None, workers: int | str | None) -> Iterator[Cluster]:
    """To a scheduler; or to so many new local workers, or to one for each of the "gpus"."""
    if not find_spec("distributed"):
        raise ClusterError("a cluster needs pip install 'gpuransac[dask]'")
    with ExitStack() as stack:
        if scheduler is None:
            count = workers
            if not isinstance(count, int):
                count = int(backends.cupy().cuda.runtime.getDeviceCount())
            threads = {"GPURANSAC_THREADS": str(max(thread_count() // count, 1))}
            settings: dict[str, Any] = {
                "dashboard_address": None,
                "memory_limit": 0,
                "silence_logs": logging.ERROR,
                "preload": [_LEAVE_CTRL_C],
            }
            local = distributed.LocalCluster(
                n_workers=count, threads_per_worker=1, env=threads, **settings
            )
            scheduler = stack.enter_context(local).scheduler_address
        try:
            client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        except (OSError, ValueError) as error:
            raise ClusterError(f"cannot reach the scheduler at {scheduler}: {error}") from None
        try:
            yield Cluster(client, has_own_devices=workers == "gpus")
        except distributed.client.FutureCancelledError, distributed.comm.CommClosedError:
            raise ClusterError(f"the scheduler at {scheduler} was lost") from None


def _do(function: Any, task: Task, files: Sequence[str], has_own_device: bool) -> Any:
    worker = distributed.get_worker()
    try:
        if has_own_device:
            backends.make_current(f"{task.keywords['backend']}:{worker.name}")
        return function(task, files)
    except OSError:
        raise  # a full disk stops the job
    except Exception as error:
        return _Fault(worker.address, f"it failed on each worker: {type(error).__name__}: {error}")
