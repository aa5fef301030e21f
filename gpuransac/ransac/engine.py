"""Fitting one batch of problems, from its raw rows to its results."""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpuransac.backends import Array, replayed
from gpuransac.backends.recording import Arena, size_class
from gpuransac.formula import Number
from gpuransac.formula.program import Table
from gpuransac.ransac.data.rows import EVERYONE, Batch, Members, members_where
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.history import Improvement, ending_with
from gpuransac.ransac.options import Options, rows_for
from gpuransac.ransac.outcome import AMBIGUOUS, DEGENERATE, NO_STRUCTURE, OK, Outcome
from gpuransac.ransac.search import Search
from gpuransac.ransac.stages.polishing import Polished, polished
from gpuransac.ransac.stages.subsampling import pools, usable_rows
from gpuransac.ransac.stages.termination import Tally
from gpuransac.ransac.validation import validate
from gpuransac.ransac.validation.duplicates import without_spikes

_SMALLEST_POOL = 8192
_MOST_REPLAYED = 1 << 16  # numbers in a problem
_BYTES_TO_REPLAY = 16 << 20
_INLIERS_IN_A_POOL = 64  # at least, on average, of any structure that the search could find


def fit_batch(
    estimator: Estimator,
    batch: Batch,
    options: Options,
    after_round: Callable[[Tally], None] | None = None,
) -> Outcome:
    if not _is_worth_replaying(estimator, batch, options):
        return _fit(estimator, batch, options, after_round)
    arena = Arena.of(
        (estimator.traits, size_class(batch.lanes.width)), estimator, estimator.backend
    )
    with arena:
        return _fit(estimator, batch.held(estimator.backend, arena), options, after_round)


def _is_worth_replaying(estimator: Estimator, batch: Batch, options: Options) -> bool:
    """A lone small problem, with minimal samples."""
    problems, rows, columns = batch.raw.shape
    is_small = problems == 1 and rows <= _SMALLEST_POOL and rows * columns <= _MOST_REPLAYED
    is_minimal = options.sample_size == estimator.sample_size and type(options.sample_size) is int
    has_room = options.memory_budget >= _BYTES_TO_REPLAY
    return (
        is_small
        and is_minimal
        and has_room
        and estimator.backend.records
        and bool(estimator.traits)
    )


def _fit(
    estimator: Estimator,
    batch: Batch,
    options: Options,
    after_round: Callable[[Tally], None] | None,
) -> Outcome:
    backend, finite = estimator.backend, usable_rows(estimator.backend, batch)
    sample_sizes = rows_for(options.sample_size, finite.counts, estimator.sample_size)
    min_inliers = rows_for(options.min_inliers, finite.counts, 1)
    outcome = Outcome.unsearched(finite.counts, sample_sizes, min_inliers)
    has_enough = finite.counts >= np.maximum(sample_sizes, min_inliers)
    before = finite
    if estimator.ignores_copies and not options.is_trial and np.count_nonzero(has_enough):
        finite = without_spikes(backend, finite)
    if finite is not before:
        outcome.facts["status"][has_enough] = DEGENERATE
        has_enough &= finite.counts >= sample_sizes
        min_inliers = min_inliers - (before.counts - finite.counts)  # the copies may be inliers
    del before

    found: list[Polished] = []
    others: list[Polished] = []
    is_ranked = batch.quality is not None
    for size, alike in _by_sample_size(sample_sizes, has_enough):
        group = finite.select(backend, alike)
        pooled = pool_size(options, size) if size == estimator.sample_size else group.lanes.width
        for members, subsample, all_rows in pools(estimator, group, pooled, options.seed):
            positions = np.arange(len(batch.counts))[alike][members]
            places = members if alike is EVERYONE else positions
            sought = min_inliers if isinstance(min_inliers, int) else min_inliers[positions]
            search = Search(estimator, options, size, subsample, all_rows, is_ranked, sought)
            best = search.run(after_round)
            outcome.record_search(places, search.tally)
            if best is not None:
                verdicts = validate(
                    estimator, best, subsample, all_rows.setting, search.sampler, options
                )
                outcome.record_verdicts(places, verdicts)
                polish = partial(polished, all_rows, positions)
                is_full = (search.tally["inliers"] > 0) & ~verdicts.is_simpler
                found += polish(estimator, verdicts.best, is_full)
                if np.count_nonzero(verdicts.is_simpler) and estimator.simpler:
                    found += polish(estimator.simpler, verdicts.best, verdicts.is_simpler)
                for other in verdicts.others:
                    others += polish(estimator, *other)
            if search.history:
                histories = search.history.improvements(all_rows)
                outcome.history.update(zip(positions.tolist(), histories, strict=True))
    del finite  # make room for the residuals

    _measure(estimator, batch, outcome, found)
    if options.history:
        _end_histories(estimator, batch, outcome)
    if np.count_nonzero(failed := outcome.judge(options.max_false_alarms)):
        _keep_candidates(estimator, batch, outcome, others)
        outcome.forget(np.flatnonzero(failed))
    return outcome


def _by_sample_size(sizes: Array, is_wanted: Array) -> list[tuple[int, Members]]:
    if isinstance(sizes, int):
        return [(sizes, members_where(is_wanted))] if np.count_nonzero(is_wanted) else []
    return [(x, members_where(is_wanted & (sizes == x))) for x in set(sizes[is_wanted].tolist())]


def pool_size(options: Options, sample_size: int) -> int:
    return max(_SMALLEST_POOL, int(_INLIERS_IN_A_POOL / options.findable_share(sample_size)))


def _measure(estimator: Estimator, batch: Batch, outcome: Outcome, found: list[Polished]) -> None:
    """Residuals and inliers, in float64 from the very parameters that are returned."""
    backend, xp = estimator.backend, estimator.backend.xp
    outcome.params, outcome.polished = (
        np.full((len(batch.counts), estimator.layout.size), np.nan),
        found,
    )
    for group in found:
        outcome.params[group.positions] = group.params
    width = batch.counts.item(batch.counts.argmax())
    if not found:
        outcome.residuals = xp.full((len(batch.counts), width), np.nan)
        outcome.inliers = xp.zeros((len(batch.counts), width), bool)
        return
    residuals, inliers, counts = _residuals(
        estimator, batch, backend.held("params", outcome.params)
    )
    outcome.facts["support"] = backend.to_host(counts)[:, 0, 0] * (outcome.facts["status"] == OK)
    outcome.residuals = backend.released(residuals[:, 0, :width])
    outcome.inliers = backend.released(inliers[:, 0, :width])


@replayed
def _residuals(estimator: Estimator, batch: Batch, params: Array) -> tuple[Array, Array, Array]:
    backend, constants = estimator.backend, estimator.backend.xp.asarray(batch.constants)
    residuals, inliers = estimator.distances(params, batch.table, batch.lanes, constants)
    counts = backend.reduce(_is_set, backend.full_lanes(len(inliers), 1), batch.lanes, inliers)
    return residuals, inliers, counts


def _keep_candidates(
    estimator: Estimator, batch: Batch, outcome: Outcome, others: list[Polished]
) -> None:
    """The models that were found but not accepted, and then any that are as good."""
    status = outcome.facts["status"]
    if len(refused := np.flatnonzero((status == NO_STRUCTURE) | (status == AMBIGUOUS))):
        outcome.candidates.append(outcome.as_accepted(refused))
    for group in others:
        if len(contested := group.positions[status[group.positions] == AMBIGUOUS]):
            other = Outcome(outcome.facts.copy())
            other.facts["status"] = OK
            _measure(estimator, batch, other, [group])
            outcome.candidates.append(other.as_accepted(contested))


def _is_set(lane: Number, row: Number, mask: Table) -> Number:
    return mask[row]


def _end_histories(estimator: Estimator, batch: Batch, outcome: Outcome) -> None:
    for at in np.flatnonzero(outcome.facts["status"] == OK).tolist():
        rows: Array = slice(batch.counts[at])
        ratios = outcome.residuals[at, rows][outcome.inliers[at, rows]] / batch.thresholds[at]
        final = Improvement(
            int(outcome.facts["iterations"][at]),
            estimator.layout.unflatten(outcome.params[at].copy()),
            len(ratios),
            float((1 - ratios * ratios).sum()),
        )
        outcome.history[at] = ending_with(final, outcome.history[at])
