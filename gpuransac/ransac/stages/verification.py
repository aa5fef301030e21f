"""Finding a round's best hypotheses without scoring them all on every row."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, Lanes
from gpuransac.formula import Number, largest, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows, spread_row
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.numbers import Numbers, most, rounded_up
from gpuransac.ransac.stages.sampling import fraction

PREVIEW_RISK = 0.01
"""At most this often, the preview drops a model that is as good as the best so far."""

# The preview has as many rows as give the best model this score on average. By Chernoff's bound,
# a sum of terms in [0, 1] with mean m falls below k with probability under exp(-m) (e m / k)^k.
_EXPECTED_SCORE = 13.0
_PASS_MARK = 3.7
_LARGEST_PREVIEW = 0.55  # of the rows

_WORTH_REFINING = 0.75  # of the best unrefined score
_WORTH_CHECKING = 0.6
_STANDARD_ERRORS = 4
_SAME_SCORE = 2e-4


def preview_rows(to_beat: Numbers, rows: Numbers) -> Numbers:
    """How many rows tell which models may beat a score; 0 if that would save nothing."""
    share = _EXPECTED_SCORE / most(to_beat, 1)
    return rounded_up(rows * share) * (share < _LARGEST_PREVIEW)


def preview(
    estimator: Estimator, models: Array, lanes: Lanes, subsample: Rows, picks: Lanes, phase: Array
) -> tuple[Array, Lanes]:
    """The models that do well on so many `preview_rows`. The phase is (1,) random bits."""
    backend = estimator.backend
    # In float32, the last pick's index could round up beyond the pool.
    arrays = subsample.table, subsample.lanes.counts, picks.counts, backend.cast(phase, np.float64)
    table = backend.map(_previewed_row, picks, *arrays, dtype=subsample.table.dtype)
    scores = estimator.score(models, lanes, subsample._replace(table=table, lanes=picks))
    return backend.compact(backend.map(_passes, lanes, scores, picks.counts))


def _previewed_row(lane: Number, table: Table, rows: Number, picks: Number, bits: Number) -> Any:
    return spread_row(lane, table, rows, picks, fraction(bits))


def _passes(lane: Number, scores: Table, rows: Number) -> Number:
    return (scores[lane][0] >= _PASS_MARK) | (rows == 0)


class Leaders(NamedTuple):
    scores: Array
    """Every model's, on the pool."""
    top: Array
    """(problems, 1, groups), all alike: the best score so far, of any round."""
    models: Array
    is_promising: Array


def leaders(
    estimator: Estimator,
    models: Array,
    lanes: Lanes,
    subsample: Rows,
    to_beat: Array,
    groups: int = 0,
    share: float = _WORTH_REFINING,
) -> Leaders:
    """Score models on the pool, and take the best in each of a few interleaved groups of lanes.

    That always includes the best of all, and takes one pass where the best few would take a sort.
    Those with this `share` of the best score, or of that `to_beat`, are promising.
    """
    backend, groups = estimator.backend, groups or estimator.candidates
    lanes = Lanes(lanes.counts, lanes.width + -lanes.width % groups)
    scores = estimator.score(models, lanes, subsample)
    if estimator.is_strict:  # that costs too much to ask of every model
        scores = estimator.score(
            models, lanes, subsample, backend.apply(_is_good, scores), strict=True
        )
    ranks = backend.apply(_best_of_each, scores.reshape(len(scores), -1, groups))
    arrays = ranks, models, scores, to_beat
    formula = _leader(groups, share)
    return Leaders(
        scores,
        *backend.map(formula, backend.full_lanes(len(scores), groups), *arrays, dtype=models.dtype),
    )


def _is_good(scores: Array) -> Array:
    return scores > _WORTH_CHECKING * scores.max(axis=2, keepdims=True)


def _best_of_each(groups: Array) -> Array:
    return groups.argmax(axis=1, keepdims=True)


@cache
def _leader(groups: int, share: float) -> Formula:
    def leader(group: Number, ranks: Table, models: Table, scores: Table, to_beat: Number) -> Any:
        lane, *lanes = (ranks[x][0] * groups + x for x in (group, *range(groups)))
        top = largest([to_beat, *[scores[x][0] for x in lanes]])
        score = scores[lane][0]
        # An empty group's lane may lie beyond the models.
        return top, models[where(score > 0, lane, 0)], score > share * top

    return leader


def rivals(scores: Array) -> Array:
    """Which of each problem's refined models the pool is too small to tell apart.

    Those with all but the same score are one model, reached twice. A lone favourite has no rival.
    """
    order = np.argsort(-scores, axis=1, kind="stable")
    falling = np.take_along_axis(scores, order, axis=1)
    best = falling[:, :1]
    is_close = (best - falling < _STANDARD_ERRORS * np.sqrt(best + falling)) & (falling > 0)
    is_close[:, 1:] &= falling[:, :-1] - falling[:, 1:] > _SAME_SCORE * best
    contends = np.empty_like(is_close)
    np.put_along_axis(contends, order, is_close & is_close[:, 1:].any(axis=1)[:, None], axis=1)
    return contends
