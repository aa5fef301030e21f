"""Starting from a model that the user already has, such as that of the last frame.

The rows that are near it give samples, so it may have moved a little, and it needs no way into the
search's coordinates. The search then goes on as it would have, and keeps the better model.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import State
from gpuransac.formula import Number, Vector, where
from gpuransac.formula.program import Formula, Table
from gpuransac.formula.values import as_integer
from gpuransac.ransac.estimators.base import SCORE
from gpuransac.ransac.stages.local_optimization import best_of, graduated
from gpuransac.ransac.stages.sampling import draw_among
from gpuransac.ransac.stages.verification import best_few
from gpuransac.ransac.state import Phase, Search, Statistics, constants_of

_RADII = (1.0, 6.0, 36.0)  # thresholds
_DRAWS = 96


def try_initial(search: Search, state: State) -> None:
    backend, estimator, rows = search.backend, search.estimator, search.subsample(state)
    constants, lanes = constants_of(state), backend.full_lanes(len(rows.table), _DRAWS)
    misses = estimator.misses(state.initial[:, :, 0], rows, state.frame[:, :, 0], constants)
    each = []
    for radius in _RADII:
        near = backend.map(_within(radius), rows.lanes, misses, constants[:, 0])
        part = backend.compact(near, rows.lanes), estimator.sample_size
        each += [draw_among(backend, state.key, lanes, part)[0], part[0][1].counts]
    samples = backend.map(_interleaved, lanes, *each)

    models = estimator.hypotheses(samples, lanes, rows)
    if models.models.shape[1]:  # or else an ArrayModel has seen no usable sample
        starts = best_few(estimator, models, rows)
        best = best_of(backend, graduated(estimator, starts.models, rows, starts.is_promising))
        groups = backend.full_lanes(len(best), estimator.policy.candidates)
        state.optima = backend.map(_as_first, groups, best)
    state.statistics = backend.once(_after_trying, state.statistics, state.optima[:, :1])


@cache
def _within(radius: float) -> Formula:
    def within(lane: Number, misses: Table, threshold: Number) -> Number:
        return misses[lane][0] <= radius * threshold

    return within


def _interleaved(lane: Number, *parts: Any) -> list[Number]:
    """Each radius has a share of the samples. One with too few rows repeats a row, and fails."""
    chosen = 0 * parts[0][lane]
    for at, (samples, count) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
        is_taken = (lane % len(_RADII) == at) & (count >= len(chosen))
        chosen = where(is_taken, samples[lane], chosen)
    return [as_integer(x, lane) for x in chosen]


def _as_first(lane: Number, best: Table) -> Vector:
    return where(lane == 0, best[0], 0.0)


def _after_trying(lane: Number, statistics: Table, optima: Table) -> list[Number]:
    now = Statistics(*statistics[0])
    return now.after(phase=Phase.SAMPLE, models=np.sign(optima[0][SCORE]))
