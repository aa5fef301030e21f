"""Running a task over a command's files, and reporting on each."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import click
lazy from tqdm import tqdm

from gpuransac.backends import BackendError, make_current
from gpuransac.batch import Report, Task, chunks
from gpuransac.batch.cluster import ClusterError, connected
from gpuransac.batch.files import common_folder, identity
from gpuransac.batch.running import run_chunks
from gpuransac.cli import outputs
from gpuransac.cli.outputs import Failure, writing
from gpuransac.io.records import PASSING, UNUSABLE
from gpuransac.io.results_file import ResultsError, ResultsFile

_DEVICE_CHUNK = 4096, 2**28  # files and bytes: a device needs many problems to be busy


class Outputs(NamedTuple):
    as_json: bool
    out: Path | None
    overwrite: bool
    resume: bool
    progress: bool | None


def run_task(
    kind: type[Task],
    fields: dict[str, Any],
    paths: tuple[str, ...],
    labels: Path | None,
    plot: Path | None,
    device: int | None,
    scheduler: str | None,
    workers: int | str | None,
    **keywords: Any,
) -> NoReturn:
    """With the task's own `fields`, and the options that every command over files has."""
    wanted = Outputs(*[keywords.pop(name) for name in Outputs._fields])
    if sum(x is not None for x in (device, scheduler, workers)) > 1:
        raise click.UsageError("give just one of --device, --scheduler and --workers")
    if device is not None or workers == "gpus":
        if keywords["backend"] in ("cpu", "numpy"):
            raise click.UsageError(f"the {keywords['backend']} backend uses no GPU")
        name = "cupy" if keywords["backend"] == "cupy" else "cuda"
        keywords["backend"] = name if device is None else f"{name}:{device}"

    root = common_folder(paths)
    task = kind(
        keywords=keywords,
        labels=labels,
        plot=plot,
        root=root,
        overwrite=wanted.overwrite,
        results=wanted.out,
        summarizes=not wanted.as_json and not (wanted.out and root),
        **fields,
    )
    try:
        task.check()
    except (ValueError, TypeError) as error:
        raise click.UsageError(str(error)) from None
    raise SystemExit(Job(task, paths, wanted).run(scheduler, workers))


class Job:
    def __init__(self, task: Task, paths: Sequence[str], wanted: Outputs) -> None:
        if wanted.resume and not wanted.out:
            raise click.UsageError("--resume needs --out")
        self._task, self._wanted, self._paths = task, wanted, paths
        self._reasons: Counter[str | None] = Counter()
        self._results: ResultsFile | None = None
        self._retried: set[int] = set()
        """The positions of the earlier records that are made again."""

    def run(self, scheduler: str | None, workers: int | str | None) -> int:
        """Gives the exit status."""
        try:
            with writing(self._wanted.out), ExitStack() as stack:
                self._run(stack, scheduler, workers)
        except (BackendError, ClusterError, ResultsError) as error:
            raise Failure(str(error)) from None
        except RuntimeError as error:
            if not type(error).__module__.startswith("cupy"):
                raise
            raise Failure(f"the GPU failed after {self._done}: {error}") from None
        except KeyboardInterrupt:
            hint = " Add --resume to go on." if self._results else ""
            click.echo(f"\nInterrupted after {self._done}.{hint}", err=True)
            return outputs.INTERRUPTED
        if self._task.root:
            counts = [f"{count:,} {why or 'ok'}" for why, count in self._reasons.most_common()]
            click.echo(f"{self._done}: {', '.join(counts)}", err=True)
        if self._reasons.keys() & set(UNUSABLE):
            return outputs.UNUSABLE
        return outputs.NO_MODEL if any(self._reasons) else outputs.FITTED

    @property
    def _done(self) -> str:
        return f"{self._reasons.total():,} file{'' if self._reasons.total() == 1 else 's'}"

    def _run(self, stack: ExitStack, scheduler: str | None, workers: int | str | None) -> None:
        wanted, files = self._wanted, outputs.input_files(self._paths)
        may_exist = wanted.overwrite or wanted.resume
        outputs.check_outputs(
            wanted.out, self._task.plot, may_exist, files, ", or --resume to go on"
        )
        has_begun = bool(wanted.out and wanted.out.exists())
        may_replace = wanted.overwrite or (wanted.resume and has_begun)
        outputs.check_each_output(self._task, self._paths, files, wanted.out, may_replace)
        if wanted.out and has_begun:
            self._results = stack.enter_context(
                closing(ResultsFile(wanted.out, may_exist=may_exist))
            )
        waiting = self._not_done(self._results, files) if self._results and wanted.resume else files

        cluster = None
        if scheduler or workers:
            cluster = stack.enter_context(connected(scheduler, workers))
        else:
            make_current(self._task.keywords["backend"])
        task = cluster.settled(self._task, files) if cluster else self._task.settled(files)
        if wanted.out:  # only now, so that a job that cannot start leaves nothing behind
            self._results = self._results or stack.enter_context(
                closing(ResultsFile(wanted.out, may_exist=False))
            )
            self._results.start(without=self._retried)
        journals = [task.journal(output) for output in task.outputs.values()]
        for journal in journals:
            journal.tidy(is_done=False)

        is_shown = sys.stderr.isatty() if wanted.progress is None else wanted.progress
        task = task.with_keywords(progress=is_shown and not task.root and not cluster)
        sizes = _DEVICE_CHUNK if task.keywords["backend"].startswith("cu") else ()
        parts = chunks(waiting, 1) if task.detects or task.plot else chunks(waiting, *sizes)
        reports = (cluster.run_chunks if cluster else run_chunks)(task, parts)
        bar = _bar(stack, len(files), len(waiting)) if is_shown and task.root else None
        self._deliver(reports, bar)
        for journal in journals:
            journal.tidy(is_done=not self._reasons.keys() & set(PASSING))

    def _not_done(self, results: ResultsFile, files: list[str]) -> list[str]:
        """The files without a result. The job goes on with the backend that it began with."""
        done, backend, asked_for = set(), None, set(map(identity, files))
        for at, record in enumerate(results.earlier(self._task.model, self._task.options)):
            if record["reason"] in PASSING and identity(record["file"]) in asked_for:
                self._retried.add(at)
                continue
            done.add(identity(record["file"]))
            backend = record.get("backend", backend)
            self._reasons[record["reason"]] += 1
        asked = self._task.keywords["backend"]
        if backend and asked in (None, "auto"):
            self._task = self._task.with_keywords(backend=backend)
        elif backend and backend != asked.partition(":")[0]:
            raise Failure(f"{results.path} was made with other options: backend was {backend}")
        return [file for file in files if identity(file) not in done]

    def _deliver(self, reports: Iterable[list[Report]], bar: Any) -> None:
        for chunk in reports:
            if self._results:
                self._results.append([report.record for report in chunk])
            self._reasons.update(report.reason for report in chunk)
            texts = [report.record if self._wanted.as_json else report.summary for report in chunk]
            if bar is not None:
                bar.clear()
            for report in chunk:
                if report.reason in UNUSABLE:
                    click.echo(
                        f"Error: {click.format_filename(report.file)}: {report.message}", err=True
                    )
            if any(texts):
                self._print("\n".join(filter(None, texts)))
            if bar is not None:
                bar.update(len(chunk))
                bar.refresh()

    def _print(self, text: str) -> None:
        try:
            click.echo(text)
        except OSError as error:
            # Python would otherwise try again, and complain, as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not isinstance(error, BrokenPipeError):
                raise Failure(f"cannot write standard output: {error.strerror}") from None
            if not self._results:  # a reader such as `head` has had enough
                raise SystemExit(outputs.NO_READER) from None


def _bar(stack: ExitStack, files: int, waiting: int) -> Any:
    return stack.enter_context(tqdm(total=files, initial=files - waiting, unit=" files"))
