"""Rows as dots, in the view that suits their model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mpl_toolkits.mplot3d.art3d import Line3D

from gpuransac.backends import Array
from gpuransac.models import Circle, Ellipse, Linear, LinearParams
from gpuransac.plot.outlines import outline
from gpuransac.plot.style import new_axes
from gpuransac.ransac import Fit
from gpuransac.ransac.data.problems import one_problem

_ELONGATED = 4
_FAR_FROM_ZERO = 100  # in lengths of an axis
_MOST_POINTS = 30_000
_FARTHEST_SHOWN = 1000  # in typical distances from the middle; one row at 1e30 would hide the rest


def is_spatial(data: Any, model: Any = None) -> bool:
    """Whether a picture of this data needs 3D axes."""
    columns = one_problem(data).columns or ()
    return bool(columns) and (columns[0] or 1) >= 3 and not isinstance(model, Linear)


def joined_rows(data: Any, count: int) -> Array:
    """The data's arrays side by side, on the host."""
    rows = one_problem(data).stack(np.zeros(1, int), np)[0]
    if len(rows) != count or rows.shape[1] < 2:
        raise ValueError(f"data must be the {count:,} rows that were fitted, in 2D or more")
    return rows


def worth_showing(points: Array, most: int = _MOST_POINTS) -> Array:
    """A random choice of the finite rows, in random order, without any that lie absurdly far."""
    chosen = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not len(chosen):
        return chosen
    chosen = np.random.default_rng(0).choice(chosen, min(len(chosen), most), replace=False)
    distances = abs(points[chosen] - np.median(points[chosen], axis=0)).max(axis=1)
    return chosen[distances <= (_FARTHEST_SHOWN * np.quantile(distances, 0.75) or np.inf)]


class Scatter:
    """The first two or three columns, or a regression's first target.

    That is drawn against the one feature, or else against the prediction of `params`.
    """

    def __init__(
        self, model: Any, params: Any, data: Any, count: int, ax: Any, labels: Sequence[str] | None
    ) -> None:
        self.rows, self._dimension = joined_rows(data, count), 3 if is_spatial(data, model) else 2
        self.ax = ax or new_axes(self._dimension == 3)
        if (self.ax.name == "3d") != (self._dimension == 3):
            wanted = "3d" if self._dimension == 3 else None
            raise ValueError(f"ax must have projection={wanted!r} for this data")
        self._model, self._empty = model, list[Any]()
        self.is_finite = np.isfinite(self.rows).all(axis=1)
        self._points, self._labels = self.rows[:, : self._dimension], list(labels or "xyz")
        self._first_width = features = (one_problem(data).columns or (1,))[0] or 1
        if isinstance(model, Linear):
            self._points = self.rows[:, [0, features]]
            self._labels = [labels[0], labels[features]] if labels else ["x", "y"]
            if features > 1 and params is not None:
                self._points[:, 0] = _first_target(params, self.rows[:, :features])
                self._labels[0] = f"predicted {self._labels[1]}"
        self._shown = worth_showing(self._points)
        self._size = float(np.clip(150 / np.sqrt(len(self._shown) + 1), 1, 5))

    def dots(self, mask: Array, **style: Any) -> None:
        points = self._points[self._shown[mask[self._shown]]]
        style |= {"marker": "o", "ls": "", "ms": self._size, "mew": 0, "rasterized": True}
        if len(points) or self._dimension == 2:
            self.ax.plot(*points.T, **style)
        else:  # added now, it would stretch 3D axes to the origin
            self._empty.append(Line3D([], [], [], **style))

    def outline(self, fit: Fit, mask: Array, label: str | None = None, **style: Any) -> None:
        """The model, as far as these rows reach."""
        own, params = self._shown[mask[self._shown]], fit.params
        if not len(own):
            return
        if isinstance(params, LinearParams):
            ends = np.array([self._points[own, 0].min(), self._points[own, 0].max()])
            lines = [np.c_[ends, ends if self._first_width > 1 else _first_target(params, ends)]]
        else:
            lines = outline(fit, self.rows[own, : self._first_width])
        for number, line in enumerate(lines):
            self.ax.plot(*line.T[: self._dimension], label=None if number else label, **style)

    def finish(self, title: str, **legend: Any) -> Any:
        ax = self.ax
        for line in self._empty:
            ax.add_line(line)
        for axis, label in zip("xyz"[: self._dimension], self._labels, strict=False):
            label = from_a_round_origin(ax, axis, label)
            getattr(ax, f"set_{axis}label")(
                label, parse_math=False, labelpad=4 + 10 * (self._dimension == 3)
            )
        if self._dimension == 3:
            extents = np.ptp([ax.get_xlim(), ax.get_ylim(), ax.get_zlim()], axis=1)
            sides = np.maximum(extents / extents.max(), 0.25)
            ax.set_box_aspect(sides, zoom=0.9)
            ax.view_init(elev=22, azim=_broadside(self._points[self._shown]))
            for axis, side in zip("xyz", sides, strict=True):
                ax.locator_params(axis=axis, nbins=max(round(5 * side), 2))
        elif isinstance(self._model, Circle | Ellipse):
            ax.set_aspect("equal")
        ax.set_title(title)
        ax.legend(loc="upper left", markerscale=5 / self._size, **legend)
        return ax


def from_a_round_origin(ax: Any, axis: str, label: str) -> str:
    """Map coordinates make long ticks, or an offset that 3D axes print over their label."""
    low, high = sorted(getattr(ax, f"get_{axis}lim")())
    if abs(low) < _FAR_FROM_ZERO * (high - low):
        return label
    step = 10 ** np.ceil(np.log10(high - low))
    origin = step * np.floor(low / step)
    getattr(ax, f"{axis}axis").set_major_formatter(
        lambda x, _: f"{round((x - origin) / step, 6) * step:g}"
    )
    return f"{label} {'-' if origin > 0 else '+'} {abs(origin):,.12g}"


def _broadside(points: Array) -> float:
    """An azimuth from which a long scene, such as a power line, is not seen end on."""
    if len(points) > 2:
        spreads, axes = np.linalg.eigh(np.cov(points[:, :2].T))
        if spreads[1] > _ELONGATED**2 * spreads[0]:
            return float(np.degrees(np.arctan2(*axes[::-1, 1])) - 65)
    return -60.0


def _first_target(params: LinearParams, X: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        return params.predict(X).reshape(len(X), -1)[:, 0]
