"""A second model, far from the best, that fits the same rows as well.

Two views of a plane have two poses, and so has a small flat target. Samples of the inliers give
both, so no model needs to know its own twin.
"""

from functools import cache
from math import prod

import numpy as np

from gpuransac.backends import Array
from gpuransac.formula import Number, Vector, dot, largest, some
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows, spread_subset
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator
from gpuransac.ransac.stages.local_optimization import best_lane, graduated, optimized
from gpuransac.ransac.stages.sampling import Sampler
from gpuransac.ransac.stages.verification import leaders
from gpuransac.ransac.validation.conditioning import noise_variance
from gpuransac.ransac.validation.consensus import Consensus
from gpuransac.ransac.validation.significance import log_false_alarms

_DRAWS, _STARTS, _ROWS = 24, 16, 64
_APART, _WELL_APART, _FAR_APART = 0.1, 0.3, 0.4  # of a parameter's size, or about radians
_WORTH_REFINING, _WORTH_OPTIMIZING = 0.25, 0.6  # of the best score
_PASSES = 8
_FAR_OFF = 12.0  # variances, beyond which a row costs no more
_DECISIVE = 10.0  # twice the logarithm of a ratio of likelihoods
_CLEARLY_OFF = 3.0  # thresholds
_FALSE_ALARMS = 0.01
_STANDARD_ERRORS = 3.5


def contested(
    estimator: Estimator, consensus: Consensus, scores: Array, chance: Array, sampler: Sampler
) -> tuple[Array, Array, Array] | None:
    """The best models, their rivals, and on the host whether each rival is as good.

    Only the problems with a positive score, given on the host, are looked at. None if none of them
    has a rival worth refining.
    """
    backend, subsample = estimator.backend, consensus.subsample
    rivals = _proposed(estimator, consensus, scores, sampler)
    if rivals is None:
        return None
    # Outliers that happen to fit can hold any of them away from its optimum.
    is_open, one_lane = rivals[0][:, SCORE, None] > 0, backend.full_lanes(len(scores), 1)
    models = [consensus.best] + [
        estimator.refine(
            x[:, PARAMS].copy(), one_lane, subsample, estimator.passes, x[:, SCORE, None] > 0
        )
        for x in rivals
    ]
    models = [
        backend.xp.where(
            is_open & (x[:, SCORE, None] > 0),
            optimized(estimator, x, subsample, sampler, scores),
            x,
        )
        for x in models
    ]
    table = backend.xp.concatenate(models, axis=2)
    first = best_lane(backend, table)
    second = best_lane(backend, _others(estimator, table, first))

    dimensions = estimator.noise_dimensions or 1
    weigh, judge = _comparison(
        estimator.dof, dimensions, estimator.sample_size, estimator.rows_that_decide
    )
    both = first[:, PARAMS, 0], second[:, PARAMS, 0]
    squares = [
        estimator.classify(x, subsample)[1] for x in (*both, estimator.midway(*both, subsample))
    ]
    sums = backend.reduce(weigh, one_lane, subsample.lanes, first, *squares)
    is_far = backend.map(
        _differs(estimator.layout.shapes, _FAR_APART), one_lane, second[:, PARAMS], both[0]
    )
    arrays = first, second, sums, is_far, backend.xp.asarray(chance)
    is_as_good = backend.map(judge, one_lane, *arrays)
    return first, second, backend.to_host(is_as_good & is_open)[:, 0, 0]


def _proposed(
    estimator: Estimator, consensus: Consensus, scores: Array, sampler: Sampler
) -> list[Array] | None:
    """The best other models on a subsample of the inliers, with zeros where a problem has none.

    There are three, ever farther away, because a near one may turn out to be the best model again.
    """
    backend, subsample = estimator.backend, consensus.subsample
    table, picks = spread_subset(backend, subsample, consensus.inliers, _ROWS)
    inliers = Rows(table, picks, np.minimum(scores, _ROWS), subsample.setting)
    samples = sampler.draw_among(_DRAWS * (scores > 0), (consensus.inliers, estimator.sample_size))
    found = estimator.hypotheses(*samples, subsample)
    is_other = backend.map(
        _differs(estimator.layout.shapes), found.lanes, found.models, consensus.params
    )
    models, _, lanes = found.subset(backend, *backend.compact(is_other))
    starts = leaders(
        estimator,
        models,
        lanes,
        inliers,
        backend.xp.asarray(inliers.counts),
        _STARTS,
        _WORTH_REFINING,
    )
    if not backend.xp.count_nonzero(starts.is_promising):
        return None
    refined = graduated(estimator, starts.models, inliers, starts.is_promising, _PASSES)
    refined = refined * (refined[:, SCORE, None] > _WORTH_OPTIMIZING * starts.top[:, :, :1])
    others = _others(estimator, refined, consensus.best)
    if not backend.xp.count_nonzero(others[:, SCORE]):
        return None
    rivals = [best_lane(backend, others)]
    for apart in _APART, _WELL_APART:
        others = _others(
            estimator, _others(estimator, others, consensus.best, apart), rivals[-1], apart
        )
        rivals.append(best_lane(backend, others))
    return rivals


def _others(estimator: Estimator, refined: Array, model: Array, apart: float = _APART) -> Array:
    """The table with zeros for the models that are like this one."""
    backend, differs = estimator.backend, _differs(estimator.layout.shapes, apart)
    lanes = backend.full_lanes(*refined.shape[::2])
    return refined * backend.map(differs, lanes, refined[:, PARAMS], model[:, PARAMS, 0])


@cache
def _differs(shapes: tuple[tuple[int, ...], ...], apart: float = _APART) -> Formula:
    ends = np.cumsum([prod(shape) for shape in shapes])[:-1]

    def differs(lane: Number, models: Table, params: Vector) -> Number:
        fields = zip(np.split(models[lane], ends), np.split(params, ends), strict=True)
        return some(
            dot(a - b, a - b) > apart**2 * largest([dot(a, a), dot(b, b), 1.0]) for a, b in fields
        )

    return differs


@cache
def _comparison(
    dof: int, dimensions: int, sample_size: int, deciding: int
) -> tuple[Formula, Formula]:
    def advantage(lane: Number, row: Number, first: Table, *squares: Table) -> list[Number]:
        variance, freedom = noise_variance(first[lane], dof, dimensions)
        # From few rows, the noise may well be far larger than it seems, as in Student's t.
        exponent = _DECISIVE / np.fmax(freedom, 1)
        variance = np.fmin(
            variance * (np.exp(exponent) - 1) / exponent, np.fmax(variance, 1 / _DECISIVE)
        )
        most = np.fmin(_FAR_OFF * variance, 1.0)
        of_first, of_second, between = (np.fmin(x[row][0], most) / variance for x in squares)
        is_missed = squares[1][row][0] > _CLEARLY_OFF**2
        gain, is_exclusive = of_second - of_first, is_missed & (squares[0][row][0] <= 1)
        return [gain, gain * gain, between - of_second, is_missed, is_exclusive]

    def is_as_good(
        lane: Number, first: Table, second: Table, sums: Table, is_far: Table, chance: Number
    ) -> Number:
        """By the ratio of likelihoods, and by Vuong's test of it against the rows' own scatter."""
        (gain, squares, rise, missed, exclusive), (_, freedom) = (
            sums[lane],
            noise_variance(first[lane], dof, dimensions),
        )
        scatter = np.sqrt(np.fmin(squares, 4 * freedom))
        is_beaten = (gain > _DECISIVE) & (gain > _STANDARD_ERRORS * scatter)
        # Or by more rows that only the best explains than it could have picked among outliers.
        alarms = log_false_alarms(np.fmax(missed, deciding), exclusive, chance, deciding)
        is_beaten |= alarms < np.log(_FALSE_ALARMS)
        # Near each other and with nothing worse between them, they are
        # one model with wide standard errors.
        is_separate = ((rise > _DECISIVE / 2) | is_far[lane][0]) & (
            second[lane][INLIERS] > sample_size
        )
        return is_separate & ~is_beaten

    return advantage, is_as_good
