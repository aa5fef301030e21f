"""``threshold="auto"`` for a scene of many instances."""

import numpy as np

from gpuransac.backends import Array
from gpuransac.detection.kinds import Kind
from gpuransac.detection.scene import some_of
from gpuransac.ransac.data.rows import Batch
from gpuransac.ransac.threshold import estimate_thresholds

_NEIGHBOURHOODS = 16
_FEWEST_ROWS = 64  # in a neighbourhood
_MOST_ROWS = 512  # of a neighbourhood that are looked at
_OVERALL_ROWS = 1 << 16
_MOST_ITERATIONS = 2000
_LOOSER = 1.7  # times the neighbourhoods' threshold, beyond which the overall one is not believed


def scene_threshold(kind: Kind, least: int) -> float | None:
    """That of the most evident model, or None if there is none.

    One model through many objects takes their whole size for its noise, and a small one may not be
    evident at all. Then neighbourhoods of about `least` rows, one object each, tell the noise.
    """
    estimator = kind.solving if kind.estimator.needs_normals else kind.estimator
    options, free = kind.options, kind.scene.free()
    rng = np.random.default_rng(options.seed)
    everywhere = _batch(kind, some_of(free, _OVERALL_ROWS, rng)[None])
    [overall], [is_chance] = estimate_thresholds(estimator, everywhere, options)

    size = 1 << (max(least, _FEWEST_ROWS, 4 * estimator.sample_size) - 1).bit_length()
    if len(free) >= 2 * size:
        looked_at = max(_MOST_ROWS, 4 * estimator.sample_size)
        starts = size * some_of(np.arange(len(free) // size), _NEIGHBOURHOODS, rng)
        cells = kind.scene.xp.stack([some_of(free[x : x + size], looked_at, rng) for x in starts])
        options = options._replace(max_iterations=min(options.max_iterations, _MOST_ITERATIONS))
        local, are_chance = estimate_thresholds(estimator, _batch(kind, cells), options)
        if np.count_nonzero(~are_chance) > 2:
            usual = float(np.median(local[~are_chance]))
            if is_chance or overall > _LOOSER * usual:
                return usual
    return None if is_chance else float(overall)


def _batch(kind: Kind, cells: Array) -> Batch:
    rows = kind.table(cells.ravel(), kind.estimator.needs_normals)[0].T.reshape(*cells.shape, -1)
    counts = np.full(len(cells), cells.shape[1])
    constants = kind.constants(np.nan).repeat(len(cells), axis=0)
    return Batch(rows, kind.backend.lanes(counts), counts, constants)
