"""Loading problems into a workspace, running the loop on them, and collecting their outcomes."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np

from gpuransac.backends import Array, Workspace
from gpuransac.ransac import loop
from gpuransac.ransac.data.problems import Problems
from gpuransac.ransac.data.rows import Batch, Rows
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.history import History, Improvement, ending_with
from gpuransac.ransac.options import Options, rows_for
from gpuransac.ransac.outcome import Outcome
from gpuransac.ransac.plans import Plan, plan_for
from gpuransac.ransac.state import Phase, Search, Statistics, Status, of_host
from gpuransac.slices import pieces

_PREPARE, _AMBIGUOUS, _NEEDS_FLOAT64 = map(
    int, (Phase.PREPARE, Status.AMBIGUOUS, Status.NEEDS_FLOAT64)
)


class Task(NamedTuple):
    estimator: Any
    """None for data without rows or columns, for which there is nothing to trace."""
    problems: Problems
    thresholds: Any
    """One float, or one for each problem. They are NaN until "auto" has found them."""
    numbers: Array
    """The model's: a row for each problem, or one that they share."""
    options: Options
    quality: Problems | None = None
    after_each: Callable[[Workspace], None] | None = None
    initial: Array = None
    """A row of parameters for each problem."""

    def write_constants(self, members: Array, constants: Array) -> None:
        """A row for each: its threshold, and then the model's numbers."""
        _, _, thresholds, numbers, *_ = self
        constants[:, 0] = thresholds if type(thresholds) is float else thresholds[members]
        if numbers.size:
            constants[:, 1:] = numbers if len(numbers) == 1 else numbers[members]

    def thresholds_of(self, members: Array) -> Array:
        return np.broadcast_to(self.thresholds, len(self.problems.counts))[members]

    def batch(self, members: Array) -> Batch:
        backend, counts = self.estimator.backend, self.problems.counts[members]
        self.write_constants(
            members, constants := np.empty((len(counts), 1 + self.numbers.shape[1]))
        )
        quality = self.quality and self.quality.stack(members, backend.xp).mT
        raw = self.problems.stack(members, backend.xp)
        return Batch(raw, backend.lanes(counts), counts, constants, quality)


def fit_members(task: Task, members: Array, precision: Any = None) -> list[Outcome]:
    """A later outcome replaces an earlier one."""
    estimator, problems, _, _, options, quality, *_ = task
    if type(options.sample_size) is float:
        return [x for own, alike in _by_sample_size(task, members) for x in fit_members(own, alike)]
    precision = precision or (np.float32 if estimator.framed else np.float64)
    epsilon, sizes = problems.epsilon(members), problems.counts.take(members).tolist()
    outcomes, start = [], 0
    while start < len(sizes):
        plan = plan_for(
            estimator, options, max(sizes[start:]), precision, epsilon, quality is not None
        )
        some = slice(start, start := start + plan.at_once)
        outcomes += _fit(task, plan, members[some], sizes[some])
    return outcomes


def explore(
    estimator: Estimator, rows: Rows, options: Options, is_guided: bool = False
) -> tuple[Array, Statistics]:
    """Just the rounds, on problems of one size that are normalised: their optima and statistics."""
    problems, _, count = rows.table.shape
    options = options._replace(min_inliers=1, is_trial=True)
    plan = plan_for(estimator, options, count, rows.table.dtype.type, 0.0, is_guided)
    plan = plan._replace(search=plan.search._replace(is_large=False), rows=count)
    optima, statistics = [], []
    for some in pieces(problems, plan.at_once):
        table, setting = rows.table[some], rows.setting[some]
        workspace, _ = plan.opened(Phase.START, len(table), [count], options.seed, 1)
        workspace.put("subsample", table)
        workspace.put("subsample_setting", setting[:, :, None])
        loop.run(plan.search, workspace, Phase.START, until=Phase.BREAK_TIES)
        optima.append(workspace.kept("optima", estimator.policy.candidates))
        statistics.append(workspace.read("statistics"))
        workspace.close()
    return estimator.backend.xp.concatenate(optima), of_host(np.concatenate(statistics))


def _by_sample_size(task: Task, members: Array) -> Iterator[tuple[Task, Array]]:
    """A share of each problem's finite rows."""
    backend, problems = task.estimator.backend, task.problems
    stacked = problems.stack(members, backend.xp)
    is_row = np.arange(stacked.shape[1]) < problems.counts[members, None]
    finite = (is_row & backend.to_host(backend.xp.isfinite(stacked).all(axis=2))).sum(axis=1)
    sizes = rows_for(task.options.sample_size, finite, task.estimator.sample_size)
    for size in np.unique(sizes).tolist():
        yield task._replace(options=task.options._replace(sample_size=size)), members[sizes == size]


def _fit(task: Task, plan: Plan, members: Array, sizes: list[int]) -> list[Outcome]:
    estimator, problems, _, numbers, options, quality, after_each, initial = task
    search, rows, fields = plan.search, max(sizes), 1 + numbers.shape[1]
    workspace, constants = plan.opened(_PREPARE, len(sizes), sizes, options.seed, fields)
    task.write_constants(members, constants)
    for name, source in ("raw", problems), ("quality", quality):
        if source is None:
            continue
        if search.is_large or not estimator.backend.on_host:
            workspace.put(name, source.stack(members, estimator.backend.xp).mT)
        else:
            source.write(members, workspace.input(name, source.width, rows, True))
    if options.has_initial:
        workspace.input("initial", initial.shape[1], 1)[:, :, 0] = initial[members]

    if options.history:
        search = search._replace(history=History(estimator, len(sizes)))
    loop.run(search, workspace, _PREPARE, after_each=after_each)
    outcome = _collected(workspace, members, rows)
    if options.history:
        outcome.histories = _histories(search, workspace, outcome)
    statuses = outcome.statistics[:, 1].tolist()
    if _AMBIGUOUS in statuses:
        outcome.others = tuple(_others(search, workspace, of_host(outcome.statistics), rows))
    workspace.close()
    if _NEEDS_FLOAT64 not in statuses:
        return [outcome]
    return [outcome, *fit_members(task, members[np.equal(statuses, _NEEDS_FLOAT64)], np.float64)]


def _collected(workspace: Workspace, members: Array, rows: int) -> Outcome:
    statistics, residuals = workspace.read("statistics"), workspace.kept("residuals", rows)
    if residuals is None:
        return Outcome(members, statistics)
    return Outcome(members, statistics, workspace.read("report"), residuals[:, 0])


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
