"""A homography between two images that were taken through lenses."""

from gpuransac.backends import Array
from gpuransac.formula import Vector
from gpuransac.models import Homography
from gpuransac.models.base import Frame
from gpuransac.models.cameras import View
from gpuransac.models.matches import Match, TransformParams, into


class LensHomography(Homography):
    """Between two cameras' ideal pixels, with distances in the second one's real image."""

    per_problem = ("K1", "K2", "lens1", "lens2")

    def __init__(self, K1: Array, K2: Array, lens1: Array, lens2: Array) -> None:
        self.K1, self.K2, self.lens1, self.lens2 = K1, K2, lens1, lens2

    def rectify(self, match: Match) -> Match:
        return View(self.K1, self.lens1).ideal(match[0]), View(self.K2, self.lens2).ideal(match[1])

    def reframe(self, threshold: float, source: Frame, target: Frame) -> None:
        super().reframe(threshold, source, target)
        self.K2 = into(target) @ self.K2

    def residual(self, params: TransformParams, match: Match) -> Vector:
        return View(self.K2, self.lens2).stretch(match[1]) @ super().residual(params, match)
