"""Lines that show a model, as far as its points reach."""

from typing import Any

import numpy as np
lazy from contourpy import contour_generator
lazy from scipy.spatial import KDTree

from gpuransac.backends import Array
from gpuransac.extents import extent_of
from gpuransac.ransac import Fit
from gpuransac.ransac.estimators.choosing import signed_residuals

_GRID = 300
_FARTHEST = 0.08  # of the points' box, from any of them


def outline(fit: Fit, points: Array) -> list[Array]:
    """Each line's (n, D) points: a shape's extent, or where a 2D model's residual is zero."""
    if extent := getattr(fit, "extent", None) or extent_of(fit.params, points):
        return extent.lines
    if points.shape[1] != 2:
        return []
    low, sides = points.min(axis=0), np.ptp(points, axis=0) + 2 * fit.threshold
    steps = np.linspace(-0.02, 1.02, _GRID)
    unit_grid = np.stack(np.meshgrid(steps, steps), axis=2)
    grid = low - fit.threshold + sides * unit_grid
    if (residuals := signed_residuals(fit.model, fit.params, grid.reshape(-1, 2))) is None:
        return []
    gaps, _ = KDTree((points - low) / sides).query(unit_grid, distance_upper_bound=_FARTHEST)
    heights = np.ma.masked_invalid(residuals.reshape(gaps.shape) + np.where(gaps < 1, 0, np.nan))
    lines: Any = contour_generator(grid[..., 0], grid[..., 1], heights).lines(0)
    return [*lines]
