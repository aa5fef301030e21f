"""The base of the models that map points to points."""

import numpy as np

from gpuransac.formula import Number, determinant
from gpuransac.models.base import Frame, Model
from gpuransac.models.matches import TransformParams
from gpuransac.models.policy import OF_MATCHES


class Transform(Model):
    policy = OF_MATCHES
    framed_options = ("_least_scale",)
    _least_scale: Number = 0.0

    def reframe(self, threshold: Number, source: Frame, target: Frame) -> None:
        # A threshold as large as the targets themselves must not rule out every map.
        least_size = np.fmin(1.5 * threshold, 0.05 * target.extent / target.scale)
        self._least_scale = least_size / np.fmax(source.extent / (3 * source.scale), 1)

    def allows(self, params: TransformParams) -> Number:
        """A map that shrinks all sources to a point would claim every match that leads there."""
        dimension = len(params.matrix) - 1
        weight = abs(params.matrix[-1, -1]) ** (dimension + 1)  # at the sources' centre
        volume = determinant(params.matrix if dimension == 2 else params.matrix[:3, :3])
        return abs(volume) > self._least_scale**dimension * weight
