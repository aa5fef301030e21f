"""Models whose inliers mostly leave them open, as matches on one plane do a fundamental matrix.

The search may have filled that freedom with outliers, so it goes on among the rows that could
settle it, as in QDEGSAC (Frahm and Pollefeys, CVPR 2006). Those must then beat chance themselves.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.formula import Number
from gpuransac.formula.program import Table
from gpuransac.ransac.data.rows import GOLDEN, Positions, Rows
from gpuransac.ransac.estimators.base import PARAMS, SCORE, Estimator
from gpuransac.ransac.stages.local_optimization import graduated
from gpuransac.ransac.stages.sampling import draw_among
from gpuransac.ransac.stages.verification import best_few
from gpuransac.ransac.validation.consensus import Consensus
from gpuransac.ransac.validation.duplicates import distinct_count
from gpuransac.ransac.validation.significance import QUICK_ROWS, log_false_alarms

_FEWEST_DECIDING = 8  # that could beat chance among few outliers
_CLEAN_SAMPLES = 24  # to expect among the draws, because noise spoils most
_MOST_DRAWS = 4096
_STARTS, _CORE_ROWS = 32, 128
_CORE_PASSES = 20
_CORE_WIDTH = 2.0  # thresholds
_CORE_KEPT = 0.9  # of the score
_FALSE_ALARMS = 0.5


class Split(NamedTuple):
    """A problem's rows, by what they say of the directions in which a model is weak."""

    weak: Array
    """How many such directions there are, on the host."""
    core: Positions
    """The inliers that say nothing of them."""
    telling: Positions
    deciding: Positions
    """The telling rows that are inliers."""
    is_core: Array
    is_telling: Array

    @classmethod
    def of(cls, estimator: Estimator, consensus: Consensus, conditioning: Array) -> Split:
        """From a result of `Conditioning.run`, on the host."""
        backend, rows = estimator.backend, consensus.rows
        weak = estimator.conditioning.weak_directions(conditioning)
        is_telling = estimator.conditioning.telling_rows(backend, consensus.best, rows, weak)
        core, deciding = backend.map(_sides, rows.lanes, consensus.is_inlier, is_telling)
        compact = partial(backend.compact, lanes=rows.lanes)
        return cls(
            weak.counts, compact(core), compact(is_telling), compact(deciding), core, is_telling
        )


def recovered(estimator: Estimator, best: Array, rows: Rows, split: Split, key: Array) -> Array:
    """The best model, after samples that are mostly of the core, judged on the telling rows."""
    backend, deciding = estimator.backend, estimator.policy.rows_that_decide
    core, telling = (backend.to_host(lanes.counts) for _, lanes in (split.core, split.telling))
    share = np.minimum(_FEWEST_DECIDING / np.maximum(telling, 1), 0.7)
    draws = np.minimum(_CLEAN_SAMPLES / share**deciding, _MOST_DRAWS).astype(np.int32)
    draws *= (telling >= deciding) & (core >= estimator.sample_size - deciding)
    if not draws.any():
        return best
    parts = (split.core, estimator.sample_size - deciding), (split.telling, deciding)
    models = estimator.hypotheses(*draw_among(backend, key, backend.lanes(draws), *parts), rows)
    own = rows.among(backend, *split.telling)
    starts = best_few(estimator, models, own, groups=_STARTS)

    # A few noisy rows fit the core badly, so only refinement shows which start was right.
    arrays = split.is_core, split.is_telling, split.core[1].counts
    both = rows.among(
        backend, *backend.compact(backend.map(_is_kept, rows.lanes, *arrays), rows.lanes)
    )
    table = backend.xp.concatenate([best[:, PARAMS], starts.models], axis=2)
    lanes, one_lane = backend.full_lanes(*table.shape[::2]), backend.full_lanes(len(best), 1)
    for _ in range(2):
        refined = graduated(estimator, table, both)
        table = refined[:, PARAMS]
    # A wrong model can gain more from the core's noise than a few telling rows give the right one.
    scores = estimator.score(table, lanes, own, strict=True)
    scores *= refined[:, SCORE, None] >= _CORE_KEPT * refined[:, SCORE, None, :1]
    winner = backend.take(table, scores.argmax(axis=2)[..., None], one_lane)
    improved = estimator.refine(winner, one_lane, rows, estimator.policy.passes)
    return backend.xp.where(backend.xp.asarray(draws[:, None, None] > 0), improved, best)


def of_core(estimator: Estimator, best: Array, rows: Rows, split: Split) -> Array:
    """The model that the core alone gives, free of any outliers that held it elsewhere."""
    backend, one_lane = estimator.backend, estimator.backend.full_lanes(len(best), 1)
    core = rows.among(backend, *split.core).widened(backend, _CORE_WIDTH)
    return estimator.refine(best[:, PARAMS], one_lane, core, _CORE_PASSES)


def is_settled(estimator: Estimator, rows: Rows, split: Split, chance: Array) -> Array:
    """Whether more telling rows are inliers than the search could have picked among outliers."""
    backend, dimensions = estimator.backend, estimator.noise_dimensions or 1
    some = rows.spread(backend, split.deciding, QUICK_ROWS)
    distinct = distinct_count(estimator, some, split.deciding[1])
    deciding = backend.to_host(distinct)[:, 0, 0].astype(float)
    misses = backend.to_host(split.telling[1].counts - split.deciding[1].counts)
    needed = np.maximum(np.ceil(split.weak / dimensions), 1)
    alarms = log_false_alarms(np.maximum(deciding + misses, needed), deciding, chance, needed)
    alarms -= np.log(np.maximum(2 * np.pi * (deciding - needed), 1)) / 2  # what Chernoff gives away
    had_no_choice = (misses == 0) & (deciding > needed - 0.5)
    # One equation to spare is met by luck too often, since the core gives way a little.
    is_confirmed = (deciding - needed) * dimensions > 1.5
    return (split.weak == 0) | had_no_choice | (is_confirmed & (alarms < np.log(_FALSE_ALARMS)))


def _is_kept(lane: Number, is_core: Table, is_telling: Table, in_core: Number) -> Number:
    return is_telling[lane][0] | (is_core[lane][0] & ((lane * GOLDEN) % 1 * in_core < _CORE_ROWS))


def _sides(lane: Number, is_inlier: Table, is_telling: Table) -> tuple[Number, Number]:
    return is_inlier[lane][0] & ~is_telling[lane][0], is_inlier[lane][0] & is_telling[lane][0]
