"""A second model, far from the best, that fits the same rows as well.

Two views of a plane have two poses, and so has a small flat target. Samples of the inliers give
both, so no model needs to know its own twin.
"""

from functools import cache
from math import prod

import numpy as np

from gpuransac.backends import Array, State
from gpuransac.formula import Number, Vector, dot, largest, some, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator
from gpuransac.ransac.stages.local_optimization import best_of, graduated, optimized
from gpuransac.ransac.stages.sampling import draw_among
from gpuransac.ransac.stages.verification import best_few
from gpuransac.ransac.state import Phase, Search, Statistics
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


def seek(search: Search, state: State) -> None:
    """Refine, on a few inliers, the other models that samples of them give."""
    backend, estimator, rows = search.backend, search.estimator, search.subsample(state)
    best, lanes = state.best, backend.full_lanes(len(state.best), _DRAWS)
    inliers = Consensus.of(estimator, best, rows).inliers
    samples = draw_among(backend, state.key, lanes, (inliers, estimator.sample_size))
    found, few = estimator.hypotheses(*samples, rows), rows.spread(backend, inliers, _ROWS)
    is_other = backend.map(
        _differs(estimator.layout.shapes), found.lanes, found.models, best[:, PARAMS, 0]
    )
    found = found.subset(backend, *backend.compact(is_other, found.lanes))
    to_beat = backend.once(_score_of_few, best)[:, 0, 0]
    starts = best_few(estimator, found, few, to_beat, _STARTS, _WORTH_REFINING)
    refined = graduated(estimator, starts.models, few, starts.is_promising, _PASSES)
    lanes = backend.full_lanes(len(best), _STARTS)
    state.others = _others(estimator, backend.map(_if_good, lanes, refined, starts.top), best)
    state.statistics = backend.once(_after_seeking, state.statistics, state.others[:, :1])


def weigh(search: Search, state: State) -> None:
    """Optimise the best model and its rivals alike, and see whether the second is as good."""
    backend, estimator, rows = search.backend, search.estimator, search.subsample(state)
    # There are three, ever farther away, because a near one may turn out to be the best again.
    rivals, others = [best_of(backend, state.others)], state.others
    for apart in _APART, _WELL_APART:
        others = _others(
            estimator, _others(estimator, others, state.best, apart), rivals[-1], apart
        )
        rivals.append(best_of(backend, others))
    # Outliers that happen to fit can hold any of them away from its optimum.
    models = [optimized(estimator, state.best, rows, state.key)]
    models += [_optimized_rival(estimator, x, rows, state.key) for x in rivals]
    first = best_of(backend, *models)
    second = best_of(backend, *[_others(estimator, x, first) for x in models])

    facts = estimator.dof, estimator.noise_dimensions or 1, estimator.sample_size
    advantage, judge = _comparison(*facts, estimator.policy.rows_that_decide)
    both = first[:, PARAMS, 0], second[:, PARAMS, 0]
    squares = [estimator.classify(x, rows)[1] for x in (*both, estimator.midway(*both, rows))]
    sums = backend.total(advantage, rows.lanes, first, *squares)
    is_far = backend.once(_differs(estimator.layout.shapes, _FAR_APART), second[:, PARAMS], both[0])
    state.best, state.rival = first, second
    state.statistics = backend.once(judge, state.statistics, first, second, sums, is_far)


def _optimized_rival(estimator: Estimator, rival: Array, rows: Rows, key: Array) -> Array:
    """Or zeros, if it is."""
    one_lane = estimator.backend.full_lanes(len(rival), 1)
    refined = estimator.refine(rival[:, PARAMS], one_lane, rows, estimator.policy.passes)
    return estimator.backend.once(_if_any, optimized(estimator, refined, rows, key), rival)


def _others(estimator: Estimator, refined: Array, model: Array, apart: float = _APART) -> Array:
    """The table with zeros for the models that are like this one."""
    lanes = estimator.backend.full_lanes(*refined.shape[::2])
    return estimator.backend.map(_unlike(estimator.layout.shapes, apart), lanes, refined, model)


def _are_apart(shapes: tuple[tuple[int, ...], ...], apart: float, a: Vector, b: Vector) -> Number:
    ends = np.cumsum([prod(shape) for shape in shapes])[:-1]
    return some(
        dot(x - y, x - y) > apart**2 * largest([dot(x, x), dot(y, y), 1.0])
        for x, y in zip(np.split(a, ends), np.split(b, ends), strict=True)
    )


@cache
def _differs(shapes: tuple[tuple[int, ...], ...], apart: float = _APART) -> Formula:
    def differs(lane: Number, models: Table, params: Vector) -> Number:
        return _are_apart(shapes, apart, models[lane], params)

    return differs


@cache
def _unlike(shapes: tuple[tuple[int, ...], ...], apart: float) -> Formula:
    def unlike(lane: Number, refined: Table, model: Table) -> Vector:
        is_other = _are_apart(shapes, apart, refined[lane][PARAMS], model[0][PARAMS])
        return where(is_other, refined[lane], 0.0)

    return unlike


def _score_of_few(lane: Number, best: Table) -> Number:
    return np.fmin(best[0][SCORE], _ROWS)


def _if_good(lane: Number, refined: Table, top: Table) -> Vector:
    return where(refined[lane][SCORE] > _WORTH_OPTIMIZING * top[lane][0], refined[lane], 0.0)


def _if_any(lane: Number, model: Table, before: Table) -> Vector:
    return where(before[0][SCORE] > 0, model[0], 0.0)


def _after_seeking(lane: Number, statistics: Table, others: Table) -> list[Number]:
    has_any = some(others[x][SCORE] > 0 for x in range(_STARTS))
    return Statistics(*statistics[0]).after(phase=where(has_any, Phase.WEIGH_RIVALS, Phase.FINISH))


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
        lane: Number, statistics: Table, first: Table, second: Table, sums: Table, is_far: Table
    ) -> list[Number]:
        """By the ratio of likelihoods, and by Vuong's test of it against the rows' own scatter."""
        now, (gain, squares, rise, missed, exclusive) = Statistics(*statistics[0]), sums[lane]
        _, freedom = noise_variance(first[lane], dof, dimensions)
        scatter = np.sqrt(np.fmin(squares, 4 * freedom))
        is_beaten = (gain > _DECISIVE) & (gain > _STANDARD_ERRORS * scatter)
        # Or by more rows that only the best explains than it could have picked among outliers.
        alarms = log_false_alarms(np.fmax(missed, deciding), exclusive, now.chance, deciding)
        is_beaten |= alarms < np.log(_FALSE_ALARMS)
        # Near each other and with nothing worse between them, they are
        # one model with wide standard errors.
        is_separate = ((rise > _DECISIVE / 2) | is_far[lane][0]) & (
            second[lane][INLIERS] > sample_size
        )
        return now.after(phase=Phase.FINISH, has_rival=is_separate & ~is_beaten)

    return advantage, is_as_good
