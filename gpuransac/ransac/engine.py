"""Loading problems into a workspace, running the loop on them, and collecting their outcomes."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from math import log
from typing import Any, NamedTuple, cast

import numpy as np

from gpuransac.backends import Array, Workspace
from gpuransac.backends.replaying import ROW_CLASSES
from gpuransac.ransac import loop
from gpuransac.ransac.data.problems import MOST_ROWS, Problems
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.history import History, Improvement, ending_with
from gpuransac.ransac.options import Options, rows_for
from gpuransac.ransac.outcome import Outcome
from gpuransac.ransac.stages import local_optimization, sampling, termination
from gpuransac.ransac.state import Phase, Request, Search, Statistics, Status, of_host

_SMALLEST_SUBSAMPLE = 8192
_INLIERS_IN_A_SUBSAMPLE = 50  # at least, on average, of any structure that the search could find
_MOST_COPIED_ROWS = ROW_CLASSES[-1]
_MOST_RECORDED_COLUMNS, _BYTES_TO_RECORD = 16, 8 << 20
_HOPELESS_SCORE = 0.1  # of the fewest inliers that the search can hope to find
_NARROW_DRAWS = 4096
_SEEDS = 2**31 - 1  # that a kernel can tell apart
_FIELDS = len(Statistics._fields)


class Task(NamedTuple):
    estimator: Estimator
    problems: Problems
    thresholds: Any
    """One number, or one for each problem."""
    numbers: Array
    """The model's: a row for each problem, or one that they share."""
    options: Options
    quality: Problems | None = None
    after_each: Callable[[Workspace], None] | None = None


def fit_members(task: Task, members: Array, precision: Any = None) -> list[Outcome]:
    """A later outcome replaces an earlier one."""
    if isinstance(task.options.sample_size, float):
        return [x for own, alike in _by_sample_size(task, members) for x in fit_members(own, alike)]
    estimator, outcomes = task.estimator, []
    precision = precision or (np.float32 if estimator.framed else np.float64)
    while len(members):
        rows = max(task.problems.counts[members].tolist())
        room = _is_recordable(estimator, task.options) and estimator.backend.problems_at_once(
            rows, task.options.memory_budget
        )
        some, members = (members[:room], members[room:]) if room else (members, members[:0])
        outcomes.append(outcome := _fit(task, some, rows, precision))
        if Status.NEEDS_FLOAT64 in (status := outcome.statistics[:, 1]).tolist():
            outcomes += fit_members(task, some[status == Status.NEEDS_FLOAT64], np.float64)
    return outcomes


def explore(
    estimator: Estimator, rows: Rows, options: Options, is_guided: bool = False
) -> tuple[Array, Statistics]:
    """Just the rounds, on problems of one size that are normalised: their optima and statistics."""
    backend, (problems, _, count) = estimator.backend, rows.table.shape
    search = Search(
        estimator, int(options.sample_size), rows.table.dtype.type, is_guided, is_trial=True
    )
    is_recordable = _is_recordable(estimator, options)
    room = (is_recordable and backend.problems_at_once(count, options.memory_budget)) or problems
    optima, statistics = [], []
    for first in range(0, problems, room):
        table, setting = (x[first : first + room] for x in (rows.table, rows.setting))
        workspace = backend.workspace(
            (Phase.START, search) if is_recordable else None,
            len(table),
            count,
            options.memory_budget,
        )
        workspace.start(len(table), _FIELDS, Phase.START)
        given = workspace.input("given", len(Request._fields) + 1, 1)[:, :, 0]
        given[:, :-1] = _request(search, options._replace(min_inliers=1), 0.0, count)
        narrow_draws = _NARROW_DRAWS if len(table) < backend.problems_to_fill else np.inf
        given[:, :3] = count, options.seed % _SEEDS, narrow_draws
        workspace.put("subsample", table)
        workspace.put("subsample_setting", setting[:, :, None])
        loop.run(
            search._replace(memory_budget=options.memory_budget),
            workspace,
            Phase.START,
            Phase.BREAK_TIES,
        )
        optima.append(workspace.kept("optima", estimator.candidates))
        statistics.append(workspace.statistics().copy())
        workspace.close()
    return backend.xp.concatenate(optima), of_host(np.concatenate(statistics))


def subsample_size(options: Options, sample_size: int) -> int:
    return max(
        _SMALLEST_SUBSAMPLE, int(_INLIERS_IN_A_SUBSAMPLE / options.findable_share(sample_size))
    )


def _is_recordable(estimator: Estimator, options: Options) -> bool:
    is_narrow = estimator.is_recordable and estimator.width <= _MOST_RECORDED_COLUMNS
    return is_narrow and not options.history and options.memory_budget >= _BYTES_TO_RECORD


def _by_sample_size(task: Task, members: Array) -> Iterator[tuple[Task, Array]]:
    """A share of each problem's finite rows."""
    backend, problems = task.estimator.backend, task.problems
    is_finite = backend.to_host(
        backend.xp.isfinite(problems.stack(members, backend.xp)).all(axis=2)
    )
    finite = (is_finite & (np.arange(is_finite.shape[1]) < problems.counts[members, None])).sum(
        axis=1
    )
    sizes = rows_for(task.options.sample_size, finite, task.estimator.sample_size)
    for size in np.unique(sizes).tolist():
        yield task._replace(options=task.options._replace(sample_size=size)), members[sizes == size]


def _fit(task: Task, members: Array, rows: int, precision: Any) -> Outcome:
    estimator, problems, _, numbers, options, quality, after_each = task
    backend, count, is_large = estimator.backend, len(members), rows > _MOST_COPIED_ROWS
    epsilon = problems.epsilon(members[0])
    search, request, most = _planned(
        estimator,
        options[:-1],
        isinstance(options.min_inliers, float),
        precision,
        quality is not None,
        epsilon,
        rows > _SMALLEST_SUBSAMPLE and rows,
    )
    key = (
        (search, epsilon)
        if _is_recordable(estimator, options) and (count == 1 or not is_large)
        else None
    )
    workspace = backend.workspace(
        key, count, min(rows, most) if is_large else rows, options.memory_budget
    )
    workspace.start(count, _FIELDS, Phase.PREPARE)

    given = workspace.input("given", len(request) + 1 + numbers.shape[1], 1)[:, :, 0]
    given[:, : len(request)] = request
    given[:, 0], given[:, 1] = problems.counts[members], options.seed % _SEEDS
    if count < backend.problems_to_fill:
        given[:, 2] = _NARROW_DRAWS
    is_shared = isinstance(task.thresholds, float)
    given[:, len(request)] = task.thresholds if is_shared else task.thresholds[members]
    if numbers.size:
        given[:, len(request) + 1 :] = numbers if len(numbers) == 1 else numbers[members]
    for name, source in ("raw", problems), ("quality", quality):
        if source is not None and (is_large or not backend.on_host):
            workspace.put(name, source.stack(members, backend.xp).mT)
        elif source is not None:
            source.write(members, workspace.input(name, source.width, rows, has_rows=True))

    if options.history:
        search = search._replace(history=History(estimator, count))
    loop.run(search, workspace, Phase.PREPARE, after_each=after_each)
    outcome = _collected(workspace, members, rows)
    if search.history:
        outcome.histories = _histories(search, workspace, outcome)
    if Status.AMBIGUOUS in outcome.statistics[:, 1].tolist():
        outcome.others = tuple(_others(search, workspace, of_host(outcome.statistics), rows))
    workspace.close()
    return outcome


@lru_cache(256, typed=True)
def _planned(
    estimator: Estimator,
    keywords: Any,
    is_share: bool,
    precision: Any,
    is_guided: bool,
    epsilon: float,
    rows: int,
) -> tuple[Search, Array, int]:
    """With the numbers of a `Request`, and the size of a subsample. `rows` is 0 if they are few."""
    options = Options(*keywords)
    size = int(options.sample_size)
    most = subsample_size(options, size) if size == estimator.sample_size else MOST_ROWS
    flags = is_guided, rows > most, rows > _MOST_COPIED_ROWS, options.is_trial
    search = Search(estimator, size, precision, *flags, options.memory_budget)
    return search, np.array(_request(search, options, epsilon, most), float), most


def _request(search: Search, options: Options, epsilon: float, most: int) -> Request:
    estimator, is_share = search.estimator, isinstance(options.min_inliers, float)
    uniform = sampling.uniform_share(search.sample_size, search.is_guided, estimator.samples_nearby)
    return Request(
        rows=0,
        seed=0,
        narrow_draws=np.inf,
        epsilon=epsilon,
        subsample_size=most,
        sample_size=search.sample_size,
        log_risk=termination.log_risk_of(options.confidence),
        min_iterations=options.min_iterations,
        max_iterations=options.max_iterations,
        min_inliers=1 if is_share else max(options.min_inliers, 1),
        min_share=options.min_inliers * is_share,
        log_max_false_alarms=log(options.max_false_alarms),
        is_stated=options.is_stated,
        uniform_share=uniform,
        # Guided samples find models of any size.
        hopeless_share=_HOPELESS_SCORE
        * options.findable_share(search.sample_size)
        * (uniform == 1),
        optimizations=local_optimization.MOST_OPTIMIZATIONS * (estimator.dof > 0),
        completes=estimator.rows_that_decide > 1,
        seeks_rivals=estimator.has_twins and not search.is_trial,
    )


def _collected(workspace: Workspace, members: Array, rows: int) -> Outcome:
    outcome = Outcome(members, workspace.statistics().copy())
    if (residuals := workspace.kept("residuals", rows)) is not None:
        outcome.reports = workspace.backend.to_host(workspace.kept("report", 1))[:, :, 0]
        outcome.residuals = residuals[:, 0]
    return outcome


def _others(search: Search, workspace: Workspace, now: Statistics, rows: int) -> Iterator[Outcome]:
    for phase, has in (Phase.FINISH_RIVAL, now.has_rival), (Phase.FINISH_CORE, now.is_undetermined):
        if len(members := np.flatnonzero((has > 0) & (now.status == Status.AMBIGUOUS))):
            workspace.request(phase, members)
            loop.run(search, workspace, phase)
            found = _collected(workspace, members, rows)
            yield Outcome(
                members, *[x[members] for x in (found.statistics, found.reports, found.residuals)]
            )


def _histories(search: Search, workspace: Workspace, outcome: Outcome) -> list[list[Improvement]]:
    history, layout = cast(History, search.history), search.estimator.layout
    histories = history.improvements(search.all_rows(workspace.state()))
    counts = search.backend.to_host(workspace.get("raw_count")).ravel()
    for at, now in enumerate(map(Statistics._make, outcome.statistics)):
        if now.has_model:
            distances = outcome.residuals[at, : counts[at]]
            ratios = distances[distances <= now.threshold] / now.threshold
            params = layout.unflatten(outcome.reports[at, : layout.size].copy())
            final = Improvement(
                int(now.iterations), params, len(ratios), float((1 - ratios * ratios).sum())
            )
            histories[at] = ending_with(final, histories[at])
    return histories
