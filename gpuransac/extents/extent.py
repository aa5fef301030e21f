"""An extent as numbers, as lines to draw, and as triangles."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array


class Mesh(NamedTuple):
    vertices: Array
    faces: Array
    """(triangles, 3) positions of vertices."""

    @classmethod
    def of_grid(cls, grid: Array) -> Mesh:
        """Of (U, V, 3) points on a surface."""
        places = np.arange(grid.shape[0] * grid.shape[1]).reshape(grid.shape[:2])
        a, b, c, d = places[:-1, :-1], places[1:, :-1], places[1:, 1:], places[:-1, 1:]
        return cls(grid.reshape(-1, 3), np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3))


@dataclass(frozen=True, kw_only=True, repr=False)
class Extent:
    """The fields that do not apply to a shape are None."""

    polygon: Array = None
    """For a plane: (K, 3) corners around its largest piece, anticlockwise about its normal."""
    area: float | None = None
    """For a plane: of all its pieces, less their holes."""
    ends: Array = None
    """For a line, a cylinder, a cone or a wire: (2, D) points on it, or on its axis."""
    length: float | None = None
    """From end to end; for a wire, along it."""
    arc: float | None = None
    """For a round shape: the degrees that its points cover about its centre or axis."""
    lines: list[Array] = field(default_factory=list)
    """(n, D) points for each line of a drawing. A plane has one around each piece and hole."""
    mesh: Mesh | None = None
    """For a surface."""

    def measures(self) -> dict[str, Any]:
        """Those of the first five fields that apply."""
        named = {x.name: getattr(self, x.name) for x in fields(self)[:5]}
        return {name: value for name, value in named.items() if value is not None}

    def __repr__(self) -> str:
        brief = [
            f"{name}=<{len(x)} corners>"
            if name == "polygon"
            else f"{name}={np.round(x, 4).tolist()}"
            for name, x in self.measures().items()
        ]
        return f"Extent({', '.join(brief)})"
