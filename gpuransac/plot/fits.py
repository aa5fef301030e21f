"""A fit among its data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuransac.backends import Array, on_host
from gpuransac.formula import tangents
from gpuransac.models import LineParams, PlaneParams
from gpuransac.plot.style import BASELINE, INLIER, MODEL, OUTLIER, new_axes
from gpuransac.ransac import Fit
from gpuransac.ransac.problems import one_problem

_MOST_POINTS = 30_000
_FARTHEST_SHOWN = 1000  # in typical distances from the middle; one row at 1e30 would hide the rest


def is_spatial(data: Any) -> bool:
    """Whether `fit` needs 3D axes for this data."""
    columns = one_problem(data).columns or ()
    return bool(columns) and (columns[0] or 1) >= 3


def fit(fit: Fit, data: Any, ax: Any = None, labels: Sequence[str] = "xyz") -> Any:
    """Inliers, outliers and the model, in the data's first two or three columns.

    A line in 2D is drawn beside ordinary least squares, and over its `Fit.history` if it has one.
    For a tuple of arrays this draws the first; see also `matches`.
    """
    rows, inliers = fitted_rows(fit, data)
    dimension = 3 if is_spatial(data) else 2
    ax = ax or new_axes(dimension == 3)
    if (ax.name == "3d") != (dimension == 3):
        raise ValueError(
            f"ax must have projection={'3d' if dimension == 3 else None!r} for this data"
        )

    shown = worth_showing(rows[:, :dimension])
    size = float(np.clip(150 / np.sqrt(len(shown) + 1), 1, 5))
    finite = np.isfinite(rows).all(axis=1)
    for name, color, mask in (
        ("outliers", OUTLIER, finite & ~inliers),
        ("inliers", INLIER, inliers),
    ):
        points = rows[shown[mask[shown]], :dimension]
        style = {"color": color, "markersize": size, "markeredgewidth": 0, "rasterized": True}
        ax.plot(*points.T, "o", label=f"{mask.sum():,} {name}", **style)

    supporters = rows[shown[inliers[shown]]]
    if isinstance(fit.params, LineParams) and dimension == 2:
        _line_beside_least_squares(ax, fit, rows[finite])
    elif isinstance(fit.params, LineParams) and len(supporters):
        _segment(ax, fit.params, supporters)
    elif isinstance(fit.params, PlaneParams) and len(supporters):
        _patch(ax, fit.params, supporters)

    for axis, label in zip("xyz"[:dimension], labels, strict=False):
        getattr(ax, f"set_{axis}label")(label, parse_math=False)
    if dimension == 3:
        extents = np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1)
        sides = np.maximum(extents / extents.max(), 0.25)
        ax.set_box_aspect(sides, zoom=0.9)
        for axis, side in zip("xyz", sides, strict=True):
            ax.locator_params(axis=axis, nbins=round(7 * side))
    ax.set_title(title(fit))
    ax.legend(loc="upper left", markerscale=5 / size)
    return ax


def fitted_rows(fit: Fit, data: Any) -> tuple[Array, Array]:
    """The data's arrays side by side, and the inliers, both on the host."""
    rows = one_problem(data).stack(np.zeros(1, int), np)[0]
    if len(rows) != len(fit.inliers) or rows.shape[1] < 2:
        raise ValueError(
            f"data must be the {len(fit.inliers):,} rows that were fitted, in 2D or more"
        )
    return rows, on_host(fit.inliers)


def title(fit: Fit) -> str:
    outcome = f"threshold {fit.threshold:g}" if fit.ok else f"no model ({fit.reason})"
    return f"{type(fit.model).__name__}: {outcome}"


def worth_showing(points: Array) -> Array:
    """A random choice of the finite rows, in random order, without any that lie absurdly far."""
    chosen = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not len(chosen):
        return chosen
    chosen = np.random.default_rng(0).choice(chosen, min(len(chosen), _MOST_POINTS), replace=False)
    distances = abs(points[chosen] - np.median(points[chosen], axis=0)).max(axis=1)
    return chosen[distances <= (_FARTHEST_SHOWN * np.quantile(distances, 0.75) or np.inf)]


def _line_beside_least_squares(ax: Any, fit: Fit, points: Array) -> None:
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # the lines must not stretch the view
    length = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1).min()

    def draw(point: Array, direction: Array, **style: Any) -> None:
        end = point + (length + abs(point).max()) * direction  # a step that rounding cannot lose
        ax.axline(tuple(point), tuple(end), **style)

    for number, entry in enumerate((fit.history or [])[:-1]):
        label = None if number else "earlier best"
        draw(*entry.params, color=MODEL, linewidth=0.8, alpha=0.35, label=label)
    draw(*fit.params, color=MODEL, linewidth=2, label="RANSAC")
    mean = points.mean(axis=0)
    x, y = (points - mean).T
    if x.any():
        direction = np.array([x @ x, x @ y])
        draw(mean, direction / np.hypot(*direction), color=BASELINE, ls="--", label="least squares")


def _segment(ax: Any, line: LineParams, inliers: Array) -> None:
    along = (inliers - line.point) @ line.direction
    ends = line.point + np.outer([along.min(), along.max()], line.direction)
    ax.plot(*ends.T[:3], color=MODEL, linewidth=2, label="RANSAC")


def _patch(ax: Any, plane: PlaneParams, inliers: Array) -> None:
    """The outline of the rectangle, in the plane, that holds the inliers."""
    mean, basis = inliers.mean(axis=0), tangents(plane.normal)
    center = mean - (plane.normal @ mean + plane.offset) * plane.normal
    flat = (inliers - center) @ basis.T
    (left, low), (right, high) = flat.min(axis=0), flat.max(axis=0)
    corners = np.array([(left, low), (right, low), (right, high), (left, high), (left, low)])
    ax.plot(*(center + corners @ basis).T, color=MODEL, linewidth=1.5, label="RANSAC")
