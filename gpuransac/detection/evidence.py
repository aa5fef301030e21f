"""Whether a candidate is better than chance."""

from math import log

import numpy as np

from gpuransac.backends import Array, on_host
from gpuransac.detection.growing import Candidate
from gpuransac.detection.scene import FREE, evenly, some_of
from gpuransac.ransac.estimators.base import INLIERS
from gpuransac.ransac.outcome import false_alarms
from gpuransac.ransac.validation import significance
from gpuransac.ransac.validation.consensus import Consensus
from gpuransac.spatial.tree import Box

_SMALLEST_SUBSAMPLE, _TESTED_INLIERS = 4096, 512
_CLEAR = -20.0  # as a logarithm
_SURROUNDINGS = 0.25  # of a patch's size


def false_alarms_of(found: Candidate, rng: np.random.Generator) -> float:
    """Among the free rows around it, which is quick; failing that, and without a gap, among all."""
    scene = found.kind.scene
    points = scene.points(evenly(found.rows, 256))
    if scene.gap:
        box = Box.around(points).widened(_SURROUNDINGS, scene.gap)
    else:  # around the middle half, since the model goes on and meets other rows
        rising, quarter = scene.xp.sort(points, axis=0), len(points) // 4
        box = Box(on_host(rising[quarter]), on_host(rising[-1 - quarter])).widened(1.0)
    around = scene.within(box)
    free = around[scene.owners[around] <= FREE]
    places = log(len(scene) / max(len(around), 1))  # in which it could have been found
    logarithm = _among(found, free, rng) + places if len(free) else np.inf
    if logarithm > _CLEAR and not scene.gap and len(around) < len(scene):
        logarithm = _among(found, scene.free(), rng)
    return float(false_alarms(logarithm))


def _among(found: Candidate, free: Array, rng: np.random.Generator) -> float:
    kind = found.kind
    estimator, backend = kind.estimator, kind.backend
    wanted = max(_SMALLEST_SUBSAMPLE, _TESTED_INLIERS * len(free) // len(found.rows))
    rows = kind.normalised(some_of(free, wanted, rng)[None], with_normals=False)
    rows.setting[:, 0] /= found.width**2
    best = estimator.refine(found.model.astype(rows.table.dtype), backend.full_lanes(1, 1), rows, 1)
    consensus = Consensus.of(estimator, best, rows)
    is_stated = backend.filled((1,), kind.options.is_stated, np.float64)
    inliers = rows.spread(backend, consensus.inliers, significance.QUICK_ROWS)
    alarms = significance.quick(estimator, consensus, inliers, is_stated)[0, 0].item()
    if significance.worst_case(alarms, best[0, INLIERS].item()) > 0:
        alarms = significance.careful(estimator, consensus, is_stated)[0, 0].item()
    return float(alarms)
