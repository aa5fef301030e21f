"""``threshold="auto"`` for a scene of many instances."""

import numpy as np

from gpuransac.detection.cells import some_of
from gpuransac.ransac.data.rows import Batch
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.options import Options
from gpuransac.ransac.threshold import estimate_thresholds

_NEIGHBOURHOODS = 16
_FEWEST_ROWS, _MOST_ROWS = 64, 512  # of one that are looked at
_MOST_ITERATIONS = 2000
_LOOSER = 4


def scene_threshold(
    estimator: Estimator, batch: Batch, least: int, options: Options
) -> float | None:
    """That of the most evident model, or None if there is none.

    One model through many objects takes their whole size for its noise, and a small one may not be
    evident at all. Then neighbourhoods of about `least` rows, one object each, tell the noise.
    """
    [overall], [is_chance] = estimate_thresholds(estimator, batch, options)
    rows, least = int(batch.counts[0]), max(least, _FEWEST_ROWS, 4 * estimator.sample_size)
    if rows >= 2 * least:
        options = options._replace(max_iterations=min(options.max_iterations, _MOST_ITERATIONS))
        local, are_chance = estimate_thresholds(
            estimator, _neighbourhoods(estimator, batch, least, options), options
        )
        if np.count_nonzero(~are_chance) > 2:
            usual = float(np.median(local[~are_chance]))
            if is_chance or overall > _LOOSER * usual:
                return usual
    return None if is_chance else float(overall)


def _neighbourhoods(estimator: Estimator, batch: Batch, least: int, options: Options) -> Batch:
    xp, rng, rows = estimator.backend.xp, np.random.default_rng(options.seed), int(batch.counts[0])
    size = min(least, max(_MOST_ROWS, 4 * estimator.sample_size))
    sample = batch.raw[0, some_of(xp.arange(rows), rows * size // least, rng)]
    points = xp.ascontiguousarray(sample[:, : estimator.columns[0] or 1].T, np.float64)
    nearest = [
        xp.sort(xp.argpartition(abs(points - points[:, at, None]).max(axis=0), size)[:size])
        for at in some_of(np.arange(len(sample)), _NEIGHBOURHOODS, rng)
    ]
    counts, constants = np.full(len(nearest), size), batch.constants.repeat(len(nearest), axis=0)
    return Batch(sample[xp.stack(nearest)], estimator.backend.lanes(counts), counts, constants)
