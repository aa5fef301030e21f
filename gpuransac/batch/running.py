"""Fitting chunks of files in this process."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from gpuransac.batch.reports import Report, failure_from, report
from gpuransac.batch.surveying import SurveyTask
from gpuransac.batch.tasks import Task
from gpuransac.io.problems import Problem, read_problem

_CHUNKS_AHEAD = 8  # which load while the first one waits for its kernels; a lone file may be huge

Loaded = list[tuple[str, Problem | Report]]
"""Each file with its problem, or with the report of why it has none."""


def run(task: Task, files: Sequence[str]) -> list[Report]:
    """Each file's report. One that cannot be read or fitted gets its cause, and the rest go on."""
    if isinstance(task, SurveyTask):
        return [*map(task.report_on, files)]
    return _finish(task, _load(task, files))


def run_chunks(task: Task, chunks: Iterable[Sequence[str]]) -> Iterator[list[Report]]:
    """As `run` for each chunk, while the next ones load."""
    if isinstance(task, SurveyTask):  # its scans are too large to hold two at a time
        yield from (run(task, chunk) for chunk in chunks)
        return
    loader = ThreadPoolExecutor(1, thread_name_prefix="gpuransac-loader")
    try:
        loading: deque[Future[Loaded]] = deque()
        for chunk in chunks:
            loading.append(loader.submit(_load, task, chunk))
            if len(loading) > (_CHUNKS_AHEAD if len(chunk) > 1 else 1):
                yield _finish(task, loading.popleft().result())
        while loading:
            yield _finish(task, loading.popleft().result())
    finally:
        loader.shutdown(wait=False, cancel_futures=True)


def _load(task: Task, files: Sequence[str]) -> Loaded:
    loaded: Loaded = []
    for file in files:
        try:
            loaded.append((file, read_problem(task.folder / file, task.kinds, task.selection)))
        except (ValueError, MemoryError) as error:
            loaded.append((file, failure_from(task, file, error)))
    return loaded


def _finish(task: Task, loaded: Loaded) -> list[Report]:
    reports = {at: own for at, (_, own) in enumerate(loaded) if isinstance(own, Report)}
    alike = defaultdict(list)
    for at, (file, own) in enumerate(loaded):
        if isinstance(own, Problem):
            shapes = [array.shape[1:] for array in own.data]
            alike[at if task.detects else (*shapes, bool(own.cameras))].append((at, file, own))
    for group in alike.values():
        positions, files, problems = zip(*group, strict=True)
        reports.update(zip(positions, _fit_apart(task, files, problems), strict=True))
    return [reports[at] for at in range(len(loaded))]


def _fit_apart(task: Task, files: Sequence[str], problems: Sequence[Problem]) -> list[Report]:
    """Fit all at once. If the engine refuses some, halving finds which."""
    try:
        results = task.fitted(problems)
    except (ValueError, TypeError, MemoryError) as error:
        if len(files) == 1:
            return [failure_from(task, files[0], error)]
    else:
        return [report(task, *each) for each in zip(files, problems, results, strict=True)]
    halves = slice(len(files) // 2), slice(len(files) // 2, None)
    return [each for half in halves for each in _fit_apart(task, files[half], problems[half])]
