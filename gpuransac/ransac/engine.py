"""Fitting one batch of problems, from its raw rows to its results."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpuransac.backends import Array
from gpuransac.formula import Number
from gpuransac.formula.program import Table
from gpuransac.ransac.history import Improvement, ending_with
from gpuransac.ransac.options import Options, rows_for
from gpuransac.ransac.outcome import AMBIGUOUS, DEGENERATE, NO_STRUCTURE, OK, Outcome
from gpuransac.ransac.packing import pools, usable_rows
from gpuransac.ransac.polishing import Polished, polished
from gpuransac.ransac.rows import Batch, Members, members_where
from gpuransac.ransac.search import Search
from gpuransac.ransac.steps import Steps
from gpuransac.ransac.stopping import Tally
from gpuransac.ransac.validation import validate
from gpuransac.ransac.validation.duplicates import without_spikes

_SMALLEST_POOL = 8192
_INLIERS_IN_A_POOL = 64  # at least, on average, of any structure that the search could find


def fit_batch(
    steps: Steps, batch: Batch, options: Options, after_round: Callable[[Tally], None] | None = None
) -> Outcome:
    backend, finite = steps.backend, usable_rows(steps.backend, batch)
    sample_sizes = rows_for(options.sample_size, finite.counts, steps.sample_size)
    min_inliers = rows_for(options.min_inliers, finite.counts, 1)
    outcome = Outcome.unsearched(finite.counts, sample_sizes, min_inliers)
    has_enough = (finite.counts >= sample_sizes) & (finite.counts >= min_inliers)
    most_outliers = finite.counts - min_inliers  # since copies that are left out may be inliers
    if steps.ignores_copies and not options.is_trial and np.count_nonzero(has_enough):
        finite = without_spikes(backend, finite)
        outcome.facts["status"][has_enough] = DEGENERATE
        has_enough &= finite.counts >= sample_sizes
    sought = np.maximum(finite.counts - most_outliers, 0) * (min_inliers > steps.sample_size)

    found: list[Polished] = []
    others: list[Polished] = []
    for size, alike in _by_sample_size(sample_sizes, has_enough):
        group = finite.select(backend, alike)
        pooled = pool_size(options, size) if size == steps.sample_size else group.lanes.width
        for members, pool, whole in pools(steps, group, pooled, options.seed):
            positions, is_ranked = (
                np.arange(len(batch.counts))[alike][members],
                batch.quality is not None,
            )
            search = Search(steps, options, size, pool, whole, is_ranked, sought[positions])
            best = search.run(after_round)
            outcome.record_search(positions, search.tally)
            if best is not None:
                verdicts = validate(steps, best, pool, whole.setting, search.sampler, options)
                outcome.record_verdicts(positions, verdicts)
                polish = partial(polished, whole, positions)
                is_full = (search.tally["inliers"] > 0) & ~verdicts.is_simpler
                found += polish(steps, verdicts.best, is_full)
                if np.count_nonzero(verdicts.is_simpler) and steps.simpler:
                    found += polish(steps.simpler, verdicts.best, verdicts.is_simpler)
                for other in verdicts.others:
                    others += polish(steps, *other)
            if search.history:
                histories = search.history.improvements(whole)
                outcome.history.update(zip(positions.tolist(), histories, strict=True))
    del finite  # make room for the residuals

    _measure(steps, batch, outcome, found)
    if options.history:
        _end_histories(steps, batch, outcome)
    if np.count_nonzero(failed := outcome.judge(options.max_false_alarms)):
        _keep_candidates(steps, batch, outcome, others)
        outcome.forget(np.flatnonzero(failed))
    return outcome


def _by_sample_size(sizes: Array, is_wanted: Array) -> list[tuple[int, Members]]:
    if isinstance(sizes, int):
        return [(sizes, members_where(is_wanted))] if np.count_nonzero(is_wanted) else []
    return [(x, members_where(is_wanted & (sizes == x))) for x in set(sizes[is_wanted].tolist())]


def pool_size(options: Options, sample_size: int) -> int:
    return max(_SMALLEST_POOL, int(_INLIERS_IN_A_POOL / options.findable_share(sample_size)))


def _measure(steps: Steps, batch: Batch, outcome: Outcome, found: list[Polished]) -> None:
    """Residuals and inliers, in float64 from the very parameters that are returned."""
    backend, xp = steps.backend, steps.backend.xp
    outcome.params, outcome.polished = (
        np.full((len(batch.counts), steps.layout.size), np.nan),
        found,
    )
    for group in found:
        outcome.params[group.positions] = group.params
    if not found:
        outcome.residuals = xp.full(batch.raw.shape[:2], np.nan)
        outcome.inliers = xp.zeros(batch.raw.shape[:2], bool)
        return
    params, constants = xp.asarray(outcome.params), xp.asarray(batch.constants)
    residuals, inliers = steps.distances(params, batch.table, batch.lanes, constants)
    counts = backend.reduce(_is_set, backend.full_lanes(len(inliers), 1), batch.lanes, inliers)
    outcome.facts["support"] = backend.to_host(counts)[:, 0, 0] * (outcome.facts["status"] == OK)
    outcome.residuals, outcome.inliers = residuals[:, 0], inliers[:, 0]


def _keep_candidates(steps: Steps, batch: Batch, outcome: Outcome, others: list[Polished]) -> None:
    """The models that were found but not accepted, and then any that are as good."""
    status = outcome.facts["status"]
    if len(refused := np.flatnonzero((status == NO_STRUCTURE) | (status == AMBIGUOUS))):
        outcome.candidates.append(outcome.as_accepted(refused))
    for group in others:
        if len(contested := group.positions[status[group.positions] == AMBIGUOUS]):
            other = Outcome(outcome.facts.copy())
            other.facts["status"] = OK
            _measure(steps, batch, other, [group])
            outcome.candidates.append(other.as_accepted(contested))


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
