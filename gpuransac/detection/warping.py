"""Taking a surface that is slightly warped, such as a large ceiling, for one simple shape."""

from collections.abc import Sequence

import numpy as np

from gpuransac.backends import Array, on_host
from gpuransac.detection.growing import Candidate
from gpuransac.detection.kinds import Kind
from gpuransac.detection.scene import evenly

WIDEST_WARP = 5.0
"""In thresholds."""

_STEEPEST_WARP = 10  # degrees
_LOOKED_AT = 512
_NEARLY_ALL = 0.98


def warp_of(kind: Kind, model: Array, parts: Sequence[Candidate]) -> tuple[Array, float] | None:
    """One model that stays near all parts and almost parallel to them, with the width it takes."""
    if not all(x.estimator.has_gradient for x in (kind, *[part.kind for part in parts])):
        return None
    total, xp = sum(len(x.agreeing) for x in parts), kind.scene.xp
    shares = [evenly(x.agreeing, 1 + 2 * _LOOKED_AT * len(x.agreeing) // total) for x in parts]
    model, width = kind.refitted(model, xp.concatenate(shares), 2 * WIDEST_WARP), 1.0
    for part in parts:
        squares = np.fmin(on_host(kind.squares(model, evenly(part.agreeing, _LOOKED_AT))), 1e9)
        width = max(width, float(np.sqrt(np.quantile(squares, _NEARLY_ALL))))
        if width > WIDEST_WARP or parallel_share(kind, model, part, _STEEPEST_WARP) < _NEARLY_ALL:
            return None
    return model, width


def parallel_share(kind: Kind, model: Array, other: Candidate, degrees: float) -> float:
    """Of the other's rows, those at which the two shapes' normals are within so many degrees."""
    if not (kind.estimator.has_gradient and other.kind.estimator.has_gradient):
        return 1.0
    sample = evenly(other.agreeing, _LOOKED_AT)
    ours, theirs = (
        x.estimator.normals(own[:, :, 0], x.rows(sample))[0]
        for x, own in ((kind, model), (other.kind, other.model))
    )
    return float((abs((ours * theirs).sum(axis=0)) >= np.cos(np.radians(degrees))).mean())
