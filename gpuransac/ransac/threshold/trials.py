"""Trial fits at a ladder of thresholds, of which the likeliest gives the noise."""

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.data.problems import Stacked
from gpuransac.ransac.data.rows import Batch, members_where, spread_row
from gpuransac.ransac.engine import Task, fit_members
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.options import Options
from gpuransac.ransac.outcome import Outcome, merged
from gpuransac.ransac.stages.preparation import usable_rows
from gpuransac.ransac.stages.termination import iterations_for
from gpuransac.ransac.state import Statistics, Status, of_host
from gpuransac.ransac.threshold.mixtures import best_splits, sigmas
from gpuransac.ransac.threshold.repeats import without_repeats
from gpuransac.ransac.threshold.spreads import Spread

RUNGS = np.array([2, 0.7, 0.2, 0.05, 0.01, 0.001])
"""Times the data's spread at first, and then times the threshold that the last trials gave."""

_RUNGS_IF_TRIMMED = RUNGS[1:4:2]  # trimming finds the same model at nearly any threshold
_CLOSE_RUNGS = 1.35 ** np.arange(1.0, -5, -1)
_FEW_ROWS = 100  # among so few, each row that a threshold lets in makes another model
_TRIAL_ROWS = 2048
_TRIAL_ROWS_A_SAMPLE_ROW = 16
_CAPS = (256, 4096, 65_536)  # of the trials' iterations, until one is enough
_MOST_LADDERS = 4
_NEAR_ITS_RUNG = 3.0
_THIN = 0.15  # a model to which chance gives more rows may be a blur around a better one


def fit_at_any_threshold(task: Task, members: Array) -> list[Outcome]:
    """At the one that was stated, or else at each problem's own."""
    if task.options.is_stated:
        return fit_members(task, members)
    thresholds = np.empty(len(task.problems.counts))
    thresholds[members], _ = estimate_thresholds(task.estimator, task.batch(members), task.options)
    has_no_noise = np.isnan(thresholds)  # since no row is left over from a sample
    outcomes = fit_members(
        task._replace(thresholds=np.where(has_no_noise, 1.0, thresholds)), members
    )
    for outcome in outcomes:
        now, is_unmeasured = of_host(outcome.statistics), has_no_noise[outcome.members]
        has_rows = ~np.isin(now.status, (Status.TOO_FEW_ROWS, Status.DEGENERATE))
        now.threshold[is_unmeasured | ~has_rows | (now.status == Status.REJECTED)] = np.nan
        now.status[is_unmeasured & has_rows] = Status.NO_STRUCTURE
        now.support[is_unmeasured] = now.has_model[is_unmeasured] = 0
    return outcomes


def estimate_thresholds(
    estimator: Estimator, batch: Batch, options: Options
) -> tuple[Array, Array]:
    """Each problem's threshold, and whether its best model is no better than chance.

    A problem without any model gets some threshold, with which a fit will find the cause.
    """
    finite = usable_rows(estimator.backend, batch._replace(quality=None), estimator.ignores_copies)
    thresholds = np.full(len(batch.counts), np.nan)
    is_chance = finite.counts <= estimator.sample_size
    if not is_chance.all():
        members = members_where(~is_chance)
        trials = _Trials(estimator, finite.select(estimator.backend, members), options)
        thresholds[members], is_chance[members] = trials.run()
    return thresholds, is_chance


def _trial_rows(estimator: Estimator, batch: Batch) -> Batch:
    backend, xp = estimator.backend, estimator.backend.xp
    counts = np.minimum(
        batch.counts, max(_TRIAL_ROWS, _TRIAL_ROWS_A_SAMPLE_ROW * estimator.sample_size)
    )
    lanes, phase = backend.lanes(counts), xp.full(1, 0.5)
    table = backend.map(spread_row, lanes, batch.table, batch.lanes.counts, lanes.counts, phase)
    is_row = xp.arange(lanes.width) < lanes.counts[:, None]
    rows = xp.ascontiguousarray(xp.where(is_row[:, None], table, np.nan).transpose(0, 2, 1))
    rows = without_repeats(rows, counts, estimator.measured, fewest=2 * estimator.sample_size + 2)
    return usable_rows(backend, Batch(rows.astype(batch.raw.dtype), lanes, counts, batch.constants))


class _Trials:
    def __init__(self, estimator: Estimator, batch: Batch, options: Options) -> None:
        xp = estimator.backend.xp
        self._estimator, self._batch = estimator, _trial_rows(estimator, batch)
        raw, lanes, counts = self._batch[:3]
        self._rungs = _RUNGS_IF_TRIMMED if estimator.trims else RUNGS
        self._options = options._replace(
            sample_size=estimator.sample_size,
            min_inliers=1,
            history=False,
            max_false_alarms=np.inf,
            is_trial=True,
            has_initial=False,
        )
        self._is_row = xp.arange(lanes.width) < lanes.counts[:, None]
        rows = xp.where(self._is_row[..., None], raw, np.inf)
        self._spread = Spread.of(rows, counts, estimator.measured)

        self._thresholds = self._spread.typical * RUNGS[-2]
        self._likelihood = np.full(len(counts), -np.inf)
        self._inliers = np.zeros(len(counts))
        self._log_false_alarms, self._chance = np.zeros((2, len(counts)))
        """Of the likeliest trial; its chance as it would be at the threshold that it gives."""

    def run(self) -> tuple[Array, Array]:
        estimator, batch, options = self._estimator, self._batch, self._options
        is_chance, waiting = np.zeros(len(batch.counts), bool), np.arange(len(batch.counts))
        most = options.max_iterations // (len(RUNGS) if estimator.trims else 1) or 1
        for cap in sorted({min(cap, most) for cap in _CAPS}):
            climbing, scales = waiting, self._spread.typical[waiting]
            for _ in range(_MOST_LADDERS):
                climbing = climbing[self._climb(climbing, np.outer(scales, self._rungs), cap)]
                if not len(scales := self._thresholds[climbing]):
                    break
            found = waiting[self._inliers[waiting] > 0]
            if not len(found):
                continue
            if len(small := found[batch.counts[found] <= _FEW_ROWS]):
                ladders = np.outer(self._thresholds[small], _CLOSE_RUNGS)
                self._climb(small, ladders, cap, least=min(cap, estimator.policy.min_iterations))
            inliers, rows = self._inliers[found], batch.counts[found]
            beats = self._log_false_alarms[found] <= 0
            is_chance[found] = ~beats
            needed = iterations_for(inliers, rows, estimator.sample_size, options.confidence)
            is_clear = (self._chance[found] < _THIN) & (2 * inliers > rows)
            is_sure = (needed <= cap) | (is_clear & estimator.trims)
            waiting = np.setdiff1d(waiting, found[beats & is_sure & (is_clear | (cap > _CAPS[0]))])
            if not len(waiting):
                break
        return self._thresholds, is_chance

    def _climb(self, members: Array, ladders: Array, cap: int, least: int = 0) -> Array:
        """Keep each problem's likeliest trial. Says which then lie far from the rung they used."""
        estimator, spread = self._estimator, self._spread
        ladders = np.maximum(ladders, spread.finest[members, None])
        options = self._options._replace(min_iterations=least, max_iterations=cap)
        now, residuals = self._fitted(members.repeat(ladders.shape[1]), ladders.ravel(), options)
        residuals = residuals.reshape(*ladders.shape, -1)
        facts = self._batch.counts[members], spread.sides[members], spread.grain[members]
        rung, split = best_splits(
            residuals, *facts, estimator.noise_dimensions, estimator.sample_size
        )
        threshold = np.maximum(
            sigmas(estimator.noise_dimensions) * split.noise, spread.finest[members]
        )

        is_better = split.likelihood > self._likelihood[members]
        at, improved = np.flatnonzero(is_better), members[is_better]
        ratio = threshold / ladders[np.arange(len(members)), rung]
        trials = at * ladders.shape[1] + rung[at]
        self._log_false_alarms[improved] = now.log_false_alarms[trials]
        widening = np.minimum(ratio[at] ** min(estimator.noise_dimensions, 8), 1e9)
        self._chance[improved] = now.chance[trials] * widening
        self._likelihood[improved] = split.likelihood[at]
        self._inliers[improved], self._thresholds[improved] = split.inliers[at], threshold[at]
        is_far = (ratio > _NEAR_ITS_RUNG) | (ratio < 1 / _NEAR_ITS_RUNG)
        return is_better & is_far & (threshold > spread.finest[members])

    def _fitted(
        self, owners: Array, thresholds: Array, options: Options
    ) -> tuple[Statistics, Array]:
        """With residuals that are NaN where there is no row or no model."""
        backend, xp = self._estimator.backend, self._estimator.backend.xp
        batch = self._batch.select(backend, owners)
        problems = Stacked([batch.raw], counts=batch.counts)
        task = Task(self._estimator, problems, thresholds, batch.constants[:, 1:], options)
        outcomes = fit_members(task, np.arange(len(owners)))
        residuals = xp.full(batch.raw.shape[:2], np.nan)
        for outcome in outcomes:
            if len(found := np.flatnonzero(of_host(outcome.statistics).has_model)):
                residuals[outcome.members[found], : outcome.residuals.shape[1]] = outcome.residuals[
                    found
                ]
        is_row = self._is_row[xp.asarray(owners), : residuals.shape[1]]
        return merged(outcomes, len(owners)), xp.where(is_row, residuals, np.nan)
