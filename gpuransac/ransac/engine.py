"""Fitting one batch of problems, from its raw rows to its results."""

from collections.abc import Callable

import numpy as np

from gpuransac.backends import Array
from gpuransac.formula import Number
from gpuransac.formula.program import Table
from gpuransac.ransac.history import Improvement, ending_with
from gpuransac.ransac.options import Options, rows_for
from gpuransac.ransac.outcome import NO_STRUCTURE, OK, TOO_FEW_INLIERS, Outcome
from gpuransac.ransac.packing import pools, usable_rows
from gpuransac.ransac.rows import Batch, Members, members_where, within
from gpuransac.ransac.search import Search
from gpuransac.ransac.steps import Steps
from gpuransac.ransac.stopping import Tally

_SMALLEST_POOL = 8192
_INLIERS_IN_A_POOL = 64  # at least, on average, of any structure that the search could find


def fit_batch(
    steps: Steps,
    batch: Batch,
    options: Options,
    after_round: Callable[[Tally], None] | None = None,
    is_chance: Array = None,
) -> Outcome:
    """Problems that are known to hold nothing but chance are not searched."""
    backend = steps.backend
    finite = usable_rows(backend, batch)
    sample_sizes = rows_for(options.sample_size, finite.counts, steps.sample_size)
    min_inliers = rows_for(options.min_inliers, finite.counts, 1)
    outcome = Outcome.unsearched(finite.counts, sample_sizes, min_inliers)
    has_enough = (finite.counts >= sample_sizes) & (finite.counts >= min_inliers)
    if is_chance is not None:
        outcome.facts["status"][is_chance & has_enough] = NO_STRUCTURE
        has_enough &= ~is_chance

    found = []
    for size, alike in _by_sample_size(sample_sizes, has_enough):
        group = finite.select(backend, alike)
        pooled = pool_size(options, size) if size == steps.sample_size else group.lanes.width
        for members, pool, whole in pools(steps, group, pooled, options.seed):
            search = Search(steps, options, size, pool, whole, batch.quality is not None)
            params = search.run(after_round)
            positions = within(alike, members)
            outcome.record(positions, search.tally)
            if params is not None:
                found.append((positions, backend.to_host(params)))
            if search.history:
                histories = search.history.improvements(whole)
                numbers = np.arange(len(batch.counts))[positions].tolist()
                outcome.history.update(zip(numbers, histories, strict=True))
    del finite  # make room for the residuals

    outcome.params = np.empty((len(batch.counts), steps.layout.size))
    outcome.params.fill(np.nan)
    for positions, params in found:
        outcome.params[positions] = params
    _measure(steps, batch, outcome)
    if options.history:
        _end_histories(steps, batch, outcome)
    return outcome


def _by_sample_size(sizes: Array, is_wanted: Array) -> list[tuple[int, Members]]:
    if isinstance(sizes, int):
        return [(sizes, members_where(is_wanted))] if np.count_nonzero(is_wanted) else []
    return [(x, members_where(is_wanted & (sizes == x))) for x in set(sizes[is_wanted].tolist())]


def pool_size(options: Options, sample_size: int) -> int:
    return max(_SMALLEST_POOL, int(_INLIERS_IN_A_POOL / options.findable_share(sample_size)))


def _measure(steps: Steps, batch: Batch, outcome: Outcome) -> None:
    """Residuals and inliers, in float64 from the very parameters that are returned."""
    backend, xp, facts = steps.backend, steps.backend.xp, outcome.facts
    has_model = facts["status"] == OK
    if not np.count_nonzero(has_model):
        outcome.params[:] = np.nan
        outcome.residuals = xp.full(batch.raw.shape[:2], np.nan)
        outcome.inliers = xp.zeros(batch.raw.shape[:2], bool)
        return
    params, constants = xp.asarray(outcome.params), xp.asarray(batch.constants)
    residuals, inliers = steps.distances(params, batch.table, batch.lanes, constants)
    counts = backend.reduce(_is_set, backend.full_lanes(len(inliers), 1), batch.lanes, inliers)
    facts["support"] = backend.to_host(counts)[:, 0, 0] * has_model
    facts["status"][has_model & (facts["support"] < facts["min_inliers"])] = TOO_FEW_INLIERS
    outcome.residuals, outcome.inliers = residuals[:, 0], inliers[:, 0]
    failed = facts["status"].nonzero()[0]
    if len(failed):
        outcome.params[failed] = outcome.residuals[failed] = np.nan
        outcome.inliers[failed] = False


def _is_set(lane: Number, row: Number, mask: Table) -> Number:
    return mask[row]


def _end_histories(steps: Steps, batch: Batch, outcome: Outcome) -> None:
    for at in np.flatnonzero(outcome.facts["status"] == OK).tolist():
        rows: Array = slice(batch.counts[at])
        ratios = outcome.residuals[at, rows][outcome.inliers[at, rows]] / batch.thresholds[at]
        final = Improvement(
            int(outcome.facts["iterations"][at]),
            steps.layout.unflatten(outcome.params[at].copy()),
            len(ratios),
            float((1 - ratios * ratios).sum()),
        )
        outcome.history[at] = ending_with(final, outcome.history[at])
