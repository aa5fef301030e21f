"""Local optimisation: of each round's best models, and at the end by LO+.

In LO+ (Lebeda, Matas and Chum, BMVC 2012), least squares on small samples of a model's inliers
gives other starts, and a threshold that begins wide lets the best reach rows that were left out.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, State
from gpuransac.formula import Number, Vector, largest, some, where
from gpuransac.formula.program import Formula, Table
from gpuransac.formula.values import hashed
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator
from gpuransac.ransac.stages.sampling import draw_among, uniforms
from gpuransac.ransac.stages.verification import Candidates, best_few, is_tied
from gpuransac.ransac.state import Phase, Search, Statistics, after_search, read, request_of
from gpuransac.ransac.validation.duplicates import count_among_inliers

MOST_OPTIMIZATIONS = 5
_SAME_OPTIMUM = 0.999  # of the best score
_STILL_GAINING = 1.01  # times the score before, for another optimisation to follow
_SAMPLES = 16
_FEWEST_ROWS = 12  # in one, which otherwise has twice a minimal sample's
_WIDE, _WIDEST = 3.0, 200.0  # thresholds
_PASSES = 3
_COMPLETING_DRAWS, _COMPLETING_ROWS = 1024, 256


def update_best(search: Search, state: State, candidates: Candidates, rows: Rows) -> Array:
    """Refine the candidates, and keep each that beats the optimum so far of its group.

    Gives what the termination rule needs to know.
    """
    backend, estimator = search.backend, search.estimator
    lanes = backend.full_lanes(len(rows.table), estimator.policy.candidates)
    refined = estimator.refine(
        candidates.models, lanes, rows, estimator.policy.passes, candidates.is_promising
    )
    # An ArrayModel shows how many parameters it has only with its first model.
    earlier = state.optima if state.optima.shape == refined.shape else refined
    state.optima = backend.map(_better, lanes, earlier, refined)
    state.top = candidates.top[:, :, :1]
    state.best = best_of(backend, state.optima)
    copies = None if state.commonest is None else count_among_inliers(estimator, state, rows)
    summarize = _summarizer(estimator.policy.candidates, estimator.sample_size)
    return backend.once(
        summarize, state.best[:, :2], state.optima[:, :1], state.top, copies, dtype=np.float64
    )


def optimize(search: Search, state: State) -> None:
    backend, before = search.backend, state.best
    key = backend.once(_fresh_key, state.key, state.statistics)
    state.best = optimized(search.estimator, before, search.subsample(state), key)
    scores = before[:, :1], state.best[:, :1]
    state.statistics = backend.once(_after_optimizing, state.statistics, request_of(state), *scores)


def optimized(estimator: Estimator, best: Array, rows: Rows, key: Array) -> Array:
    """A (problems, fields, 1) table of refined models, each at least as good as before."""
    backend, problems = estimator.backend, len(best)
    size, wide = max(2 * estimator.sample_size, _FEWEST_ROWS), rows.widened(backend, _WIDE)
    near, lanes = backend.compact(estimator.classify(best[:, PARAMS, 0], wide)[0], rows.lanes)

    # Each sample is a small problem of its own.
    count, arrays = problems * _SAMPLES, (key, rows.table, near, lanes.counts)
    table = backend.map(_sampled_rows, backend.full_lanes(problems, size), *arrays)
    setting, starts = backend.once(_for_each_sample, wide.setting, best[:, PARAMS, 0])
    samples = Rows(
        table.reshape(count, -1, size), backend.full_lanes(count, size), setting.reshape(count, -1)
    )
    fitted = estimator.refine(
        starts.reshape(count, -1, 1), backend.full_lanes(count, 1), samples, _PASSES
    )
    each, one_lane = backend.full_lanes(problems, _SAMPLES), backend.full_lanes(problems, 1)
    models = backend.cast(fitted[:, :, 0].reshape(problems, _SAMPLES, -1).mT[:, PARAMS], best.dtype)
    place = backend.argmax(estimator.score(models, each, rows), each, 1)
    start, is_bare = backend.once(_starter(estimator.sample_size), models, place, best)

    # The model of a mere sample may miss even the nearest other row by far.
    reached = estimator.refine(start, one_lane, rows.widened(backend, _WIDEST), _PASSES, is_bare)
    return best_of(backend, best, graduated(estimator, reached[:, PARAMS], rows))


def complete(search: Search, state: State) -> None:
    """For a search that was cut short, whose best model may hold only part of the inliers.

    Samples mix those with a few of its outliers, and are judged on the outliers alone.
    """
    backend, estimator, rows = search.backend, search.estimator, search.subsample(state)
    is_inlier, squared = estimator.classify(state.best[:, PARAMS, 0], rows)
    inliers = backend.compact(is_inlier, rows.lanes)
    outliers = backend.compact(backend.map(_is_far, rows.lanes, squared), rows.lanes)
    deciding = estimator.policy.rows_that_decide
    lanes = backend.full_lanes(len(squared), _COMPLETING_DRAWS)
    parts = (inliers, estimator.sample_size - deciding), (outliers, deciding)
    models = estimator.hypotheses(*draw_among(backend, state.key, lanes, *parts), rows)
    starts = best_few(estimator, models, rows.spread(backend, outliers, _COMPLETING_ROWS))
    refined = graduated(estimator, starts.models, rows, starts.is_promising)
    state.best = best_of(backend, state.best, refined)
    state.statistics = backend.once(_after_completing, state.statistics, request_of(state))


def graduated(
    estimator: Estimator, models: Array, rows: Rows, only: Array = None, passes: int = 5
) -> Array:
    """As `Estimator.refine`, but at first under a wider threshold."""
    lanes = estimator.backend.full_lanes(*models.shape[::2])
    rough = estimator.refine(models, lanes, rows.widened(estimator.backend, _WIDE), _PASSES, only)
    return estimator.refine(rough[:, PARAMS], lanes, rows, passes, only)


def best_of(backend: Backend, *tables: Array) -> Array:
    """Among a few refined models, each problem's first with the highest score, as one lane."""
    return backend.once(_chooser(tuple([table.shape[2] for table in tables])), *tables)


@cache
def _chooser(widths: tuple[int, ...]) -> Formula:
    def best(lane: Number, *tables: Table) -> Vector:
        chosen, *others = (x[at] for x, n in zip(tables, widths, strict=True) for at in range(n))
        for other in others:
            chosen = where(other[SCORE] > chosen[SCORE], other, chosen)
        return chosen

    return best


def _better(lane: Number, earlier: Table, refined: Table) -> Vector:
    return where(refined[lane][SCORE] > earlier[lane][SCORE], refined[lane], earlier[lane])


@cache
def _summarizer(candidates: int, sample_size: int) -> Formula:
    def summary(lane: Number, best: Table, optima: Table, top: Table, copies: Any) -> list[Number]:
        scores, score = [optima[x][SCORE] for x in range(candidates)], best[0][SCORE]
        # An optimum that two starts have reached is seldom a local one, unless it has few rows.
        reached = sum(where(x >= _SAME_OPTIMUM * score, 1.0, 0.0) for x in scores)
        is_doubtful = (reached < 2) | (score < 2 * sample_size)
        facts = top[0][0], 0.0 if copies is None else copies[0][0], is_doubtful
        return [score, best[0][INLIERS], *facts, some(is_tied(x, score) for x in scores)]

    return summary


def _fresh_key(lane: Number, key: Table, statistics: Table) -> Number:
    return hashed(key[0][0], -2 - Statistics(*statistics[0]).optimizations)


def _sampled_rows(lane: Number, key: Table, table: Table, near: Table, count: Number) -> Vector:
    """One row of each sample. A row may be drawn twice, which least squares does not mind."""
    places = [np.floor(x * count) for x in uniforms(key[0][0], lane, _SAMPLES)]
    return np.concatenate([table[near[np.fmax(np.fmin(x, count - 1), 0)][0]] for x in places])


def _for_each_sample(lane: Number, setting: Vector, params: Vector) -> tuple[Vector, Vector]:
    return np.tile(setting, _SAMPLES), np.tile(params, _SAMPLES)


@cache
def _starter(sample_size: int) -> Formula:
    def start(lane: Number, models: Table, place: Table, best: Table) -> tuple[Vector, Number]:
        return models[largest([place[0][0], 0])], best[0][INLIERS] <= sample_size + 1

    return start


def _is_far(lane: Number, squared: Table) -> Number:
    return squared[lane][0] > _WIDE**2


def _after_completing(lane: Number, statistics: Table, request: Vector) -> list[Number]:
    now, asked = read(statistics, request)
    return now.after(phase=after_search(now, asked, Phase.COMPLETE))


def _after_optimizing(
    lane: Number, statistics: Table, request: Vector, before: Table, after: Table
) -> list[Number]:
    now, asked = read(statistics, request)
    is_gaining = after[0][SCORE] > _STILL_GAINING * before[0][SCORE]
    now = now._replace(optimizations=(now.optimizations - 1) * is_gaining)
    return now.after(phase=after_search(now, asked, Phase.OPTIMIZE))
