"""LO+ (Lebeda, Matas and Chum, BMVC 2012): getting a good model out of a local optimum.

Least squares on small samples of its inliers gives other starts, and a threshold that begins wide
lets the best of them reach rows that the model had left out.
"""

import operator
from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, replayed
from gpuransac.formula import Number, Vector, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows, spread_subset
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator
from gpuransac.ransac.stages.sampling import Sampler, fraction
from gpuransac.ransac.stages.verification import leaders

_SAMPLES = 16
_FEWEST_ROWS = 12  # in one, which otherwise has twice a minimal sample's
_WIDE, _WIDEST = 3.0, 200.0  # thresholds
_PASSES = 3
COMPLETING_DRAWS, _COMPLETING_ROWS = 1024, 256


def optimized(
    estimator: Estimator, best: Array, subsample: Rows, sampler: Sampler, scores: Array
) -> Array:
    """A (problems, fields, 1) table of refined models, each at least as good as before.

    `scores` are theirs, on the host.
    """
    bits = sampler.uniforms(max(2 * estimator.sample_size, _FEWEST_ROWS), _SAMPLES)
    may_be_bare = bool(np.count_nonzero((scores > 0) & (scores <= estimator.sample_size + 1)))
    return _optimized(estimator, best, subsample, bits, may_be_bare)


@replayed
def _optimized(
    estimator: Estimator, best: Array, subsample: Rows, bits: Array, may_be_bare: bool
) -> Array:
    backend, problems, size = estimator.backend, len(best), bits.shape[1]
    wide, one_lane = subsample.widened(backend, _WIDE), backend.full_lanes(problems, 1)
    near, (counts, _) = backend.compact(estimator.classify(best[:, PARAMS, 0], wide)[0])

    # Each sample is a small problem of its own.
    count = problems * _SAMPLES
    table = backend.map(
        _sampled_rows, backend.full_lanes(problems, size), bits.mT, subsample.table, near, counts
    )
    setting, starts = (
        backend.apply(backend.xp.repeat, x, _SAMPLES, 0) for x in (wide.setting, best[:, PARAMS])
    )
    lanes = backend.full_lanes(count, size)
    samples = Rows(table.reshape(count, -1, size), lanes, np.full(count, size), setting)
    fitted = estimator.refine(starts, backend.full_lanes(count, 1), samples, _PASSES)
    models = fitted.reshape(problems, _SAMPLES, -1).mT[:, PARAMS]
    models = backend.cast(models, models.dtype)

    scores = estimator.score(models, backend.full_lanes(problems, _SAMPLES), subsample)
    start = backend.take(models, backend.apply(_best_place, scores), one_lane)
    # The model of a mere sample may miss even the nearest other row by far.
    if may_be_bare:
        is_bare = backend.apply(operator.le, best[:, INLIERS, None], estimator.sample_size + 1)
        reached = estimator.refine(
            start, one_lane, subsample.widened(backend, _WIDEST), _PASSES, is_bare
        )
        start = backend.apply(backend.xp.where, is_bare, reached[:, PARAMS], start)
    return better_of(backend, best, graduated(estimator, start, subsample))


def completed(estimator: Estimator, best: Array, subsample: Rows, sampler: Sampler) -> Array:
    """For a search that was cut short, whose best model may hold only part of the inliers.

    Samples mix those with a few of its outliers, and are judged on the outliers alone.
    """
    backend, deciding = estimator.backend, estimator.rows_that_decide
    is_inlier, squared = estimator.classify(best[:, PARAMS, 0], subsample)
    inliers, outliers = backend.compact(is_inlier), backend.compact(squared > _WIDE**2)
    draws = np.full(len(best), COMPLETING_DRAWS)
    parts = (inliers, estimator.sample_size - deciding), (outliers, deciding)
    models, _, lanes = estimator.hypotheses(*sampler.draw_among(draws, *parts), subsample)
    table, picks = spread_subset(backend, subsample, outliers, _COMPLETING_ROWS)
    unexplained = subsample._replace(table=table, lanes=picks)
    starts = leaders(estimator, models, lanes, unexplained, backend.xp.zeros(len(best)))
    return better_of(
        backend, best, graduated(estimator, starts.models, subsample, starts.is_promising)
    )


def graduated(
    estimator: Estimator, models: Array, subsample: Rows, only: Array = None, passes: int = 5
) -> Array:
    """As `Estimator.refine`, but at first under a wider threshold."""
    lanes = estimator.backend.full_lanes(*models.shape[::2])
    rough = estimator.refine(
        models, lanes, subsample.widened(estimator.backend, _WIDE), _PASSES, only
    )
    return estimator.refine(rough[:, PARAMS], lanes, subsample, passes, only)


def best_lane(backend: Backend, refined: Array) -> Array:
    return better_of(backend, None, refined)


def better_of(backend: Backend, best: Array, refined: Array) -> Array:
    """Each problem's highest score, in a table of one lane, among `best` and a few others."""
    one_lane = backend.full_lanes(len(refined), 1)
    return backend.map(_chooser(refined.shape[2]), one_lane, best, refined)


def _best_place(scores: Array) -> Array:
    return scores.argmax(axis=2, keepdims=True)


@cache
def _chooser(lanes: int) -> Formula:
    def better(lane: Number, best: Table | None, refined: Table) -> Any:
        chosen = refined[0] if best is None else best[lane]
        for other in range(lanes):
            chosen = where(refined[other][SCORE] > chosen[SCORE], refined[other], chosen)
        return chosen

    return better


def _sampled_rows(lane: Number, bits: Table, table: Table, near: Table, count: Number) -> Vector:
    """One row of each sample. A row may be drawn twice, which least squares does not mind."""
    places = [np.fmax(np.fmin(np.floor(x * count), count - 1), 0) for x in fraction(bits[lane])]
    return np.concatenate([table[near[place][0]] for place in places])
