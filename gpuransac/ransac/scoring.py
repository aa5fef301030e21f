"""Finding a round's best hypotheses without scoring them all on every row."""

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.ransac.rows import Rows, spread_row
from gpuransac.ransac.steps import Steps

PREVIEW_RISK = 0.01
"""At most this often, the preview drops a model that is as good as the best so far."""

# The preview has as many rows as give the best model this score on average. By Chernoff's bound,
# a sum of terms in [0, 1] with mean m falls below m - t with probability under exp(-t^2 / 2m).
_EXPECTED_SCORE = 24.0
_PASS_MARK = _EXPECTED_SCORE - np.sqrt(-2 * _EXPECTED_SCORE * np.log(PREVIEW_RISK))


def preview(
    steps: Steps, models: Array, lanes: Lanes, pool: Rows, to_beat: Array, phase: Array
) -> tuple[Array, Lanes] | None:
    """The models that may beat a score, judged on a subset; None if that would save nothing."""
    backend = steps.backend
    is_worthwhile = to_beat > 2 * _EXPECTED_SCORE
    if not is_worthwhile.any():
        return None
    sizes = np.ceil(_EXPECTED_SCORE * pool.counts / np.maximum(to_beat, 1)) * is_worthwhile
    counts = sizes.astype(np.int32)
    picks = backend.lanes(counts)
    table = backend.map(
        spread_row,
        picks,
        pool.table,
        pool.lanes.counts,
        picks.counts,
        phase,
        dtype=pool.table.dtype,
    )
    scores = steps.score(models, lanes, Rows(table, picks, counts, pool.setting))
    return backend.compact(backend.map(_passes, lanes, scores, picks.counts))


def _passes(lane: Array, scores: Array, rows: Array) -> Array:
    return (scores[lane][0] >= _PASS_MARK) | (rows == 0)


def leaders(backend: Backend, scores: Array, lanes: Lanes, count: int) -> tuple[Array, Lanes]:
    """The best lane in each of `count` interleaved groups, whose number divides the width.

    That always includes the best of all, and takes one pass where the best few would take a sort.
    """
    xp = backend.xp
    ranks = scores.reshape(len(scores), -1, count).argmax(axis=1, keepdims=True)
    return ranks * count + xp.arange(count), Lanes(xp.minimum(lanes.counts, count), count)
