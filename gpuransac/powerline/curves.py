"""A catenary between two ends."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.models import Catenary, CatenaryParams
from gpuransac.models.catenary import axes_of
from gpuransac.powerline.voxels import Voxels
from gpuransac.spatial.tree import Box

WIRE = Catenary(a=(30, 20_000), lean=25)
WIDEST_GAP = 15.0
"""In metres: without a return, within a piece of wire."""
THRESHOLD = 0.5
"""In metres. It takes a bundle of conductors for one wire."""


class Curve(NamedTuple):
    params: CatenaryParams
    start: float
    stop: float
    """Along the direction, from the vertex."""

    @classmethod
    def over(cls, params: CatenaryParams, points: Array) -> Curve:
        places = cls(params, 0, 0).places(points)
        return cls(params, float(places.min()), float(places.max()))

    @property
    def ends(self) -> Array:
        return self.params.at([self.start, self.stop])

    @property
    def heading(self) -> Array:
        """The horizontal unit vector from end to end. A stub's `direction` is far less sure."""
        chord = (self.params.at(self.stop + 0.1) - self.params.at(self.start)) * [1, 1, 0]
        return chord / np.hypot(*chord[:2])

    @property
    def run(self) -> float:
        """The horizontal distance between its ends."""
        return self.stop - self.start

    @property
    def length(self) -> float:
        return self.params.length([self.start, self.stop])

    def longer(self, metres: float) -> Curve:
        return Curve(self.params, self.start - metres, self.stop + metres)

    def places(self, points: Array) -> Array:
        return (points - self.params.vertex) @ self.params.direction

    def distances(self, points: Array) -> Array:
        vertex, _, a, _ = self.params
        along, aside, up = axes_of(self.params) @ (points - vertex).T / a
        foot = along.clip(low := self.start / a, high := self.stop / a)
        for _ in range(3):  # Gauss-Newton, which is quick because a wire is nearly straight
            slope = np.sinh(foot)
            height = np.sqrt(1 + slope * slope)
            foot = foot + (along - foot + (up + 1 - height) * slope) / (height * height)
            foot = foot.clip(low, high)
        return a * np.sqrt((along - foot) ** 2 + aside**2 + (up + 1 - np.cosh(foot)) ** 2)

    def voxels_within(self, voxels: Voxels, reach: float) -> Array:
        box = Box.around(self.params.at(np.linspace(self.start, self.stop, 33)))
        return voxels.within(box.widened(0, reach + 1), self.distances, reach)

    def rows_within(self, voxels: Voxels, reach: float) -> tuple[Array, Array]:
        """With their distances."""
        return self.nearest(voxels.points, voxels.rows_in(self.voxels_within(voxels, reach)), reach)

    def nearest(self, points: Array, rows: Array, reach: float) -> tuple[Array, Array]:
        """Those of the rows that are within reach, with their distances."""
        distances = self.distances(points[rows])
        return rows[distances <= reach], distances[distances <= reach]


def between(curves: Sequence[Curve], limits: Array) -> list[Curve]:
    """The same curves with other (curves, 2) ends."""
    return [Curve(x.params, *own) for x, own in zip(curves, limits.tolist(), strict=True)]


class Piece(NamedTuple):
    curve: Curve
    rows: Array
