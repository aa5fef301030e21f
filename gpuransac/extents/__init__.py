"""Where a shape ends: as far as its own points reach."""

from gpuransac.extents.extent import Extent, Mesh
from gpuransac.extents.shapes import extent_of

__all__ = ["Extent", "Mesh", "extent_of"]
