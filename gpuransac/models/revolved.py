"""What surfaces of revolution share."""

from typing import Any

from gpuransac.formula import Number, Vector, dot, norm, tangents
from gpuransac.models.base import Columns, Model, wrong_columns
from gpuransac.models.constraints import Oriented
from gpuransac.models.policy import OF_SHAPES


class Revolved(Oriented):
    """It takes (N, 3) points, or ``(points, normals)``."""

    def for_columns(self, columns: Columns) -> Model:
        if columns not in ((3,), (3, 3)):
            raise wrong_columns(self, "an (N, 3) array, or a tuple of points and normals", columns)
        return self


OF_NOISY_SOLVERS = OF_SHAPES._replace(min_iterations=2000, passes=8)
"""Few samples of estimated normals give a model that refinement can mend."""


class FromNormals(Model):
    solves_with_normals = True
    measured_in = (0,)
    uncentered = (1,)


def polar(origin: Vector, direction: Vector, row: Any) -> tuple[Number, Number]:
    """A row's distance from an axis, and its height along it."""
    point = row[0] if isinstance(row, tuple) else row
    *across, height = (
        dot(x, point, start=-dot(x, origin)) for x in (*tangents(direction), direction)
    )
    return norm(across), height
