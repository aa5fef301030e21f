"""Whether a model holds more rows than chance would give it.

This is an a-contrario test, in which chance is rows strewn evenly through the data's box. Measuring
such rows against the model needs nothing of its geometry.
"""

from functools import lru_cache

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.rows import Batch
from gpuransac.ransac.steps import Steps

_STREWN_ROWS = 2048
_RELIABLE = 64  # with fewer strewn rows within a distance, their share follows from its power
_FALSE_ALARMS = 0.05
_BANDS = np.array([1, 2 / 3, 1 / 3])  # of the threshold


@np.errstate(all="ignore")
def against_chance(
    steps: Steps, batch: Batch, params: Array, residuals: Array, corners: Array
) -> tuple[Array, Array]:
    """For each problem: if its model beats chance, and the share of rows that chance gives it."""
    backend, xp, size = steps.backend, steps.backend.xp, steps.sample_size
    low, high = xp.asarray(corners)[..., None]
    strewn = low + (high - low) * xp.asarray(_uniforms(low.shape[1]))
    lanes = backend.full_lanes(len(params), _STREWN_ROWS)
    distances, _ = steps.distances(xp.asarray(params), strewn, lanes, xp.asarray(batch.constants))
    bands = xp.asarray(batch.thresholds[:, None] * _BANDS)
    nearest = xp.sort(distances)[:, :, _RELIABLE]
    chance = xp.where(
        bands < nearest,
        _RELIABLE * (bands / nearest) ** steps.noise_dimensions,
        (distances <= bands[..., None]).sum(axis=2) + 1,
    ) / (_STREWN_ROWS + 2)
    held = (residuals[:, None] <= bands[..., None]).sum(axis=2)
    chance, held = backend.to_host(xp.stack([xp.maximum(chance, 1e-300), held]))

    # Chernoff's bound on the binomial tail, against the number of models that samples can give.
    rows = batch.counts[:, None] - size
    share = np.clip((held - size) / rows, 1e-12, 1 - 1e-12)
    surprise = share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    taken = np.arange(size)
    models = np.log((batch.counts[:, None] - taken) / (taken + 1)).sum(axis=1, keepdims=True)
    beats = (share > chance) & (rows * surprise > models - np.log(_FALSE_ALARMS))
    return beats.any(axis=1), chance[:, 0]


@lru_cache(4)
def _uniforms(columns: int) -> Array:
    return np.random.default_rng(0).random((columns, _STREWN_ROWS))
