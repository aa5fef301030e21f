"""A fit among its data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuransac.backends import Array, on_host
from gpuransac.models import LineParams
from gpuransac.plot.scatter import Scatter
from gpuransac.plot.style import BASELINE, INLIER, MODEL, OUTLIER
from gpuransac.ransac import Fit


def fit(fit: Fit, data: Any, ax: Any = None, labels: Sequence[str] | None = None) -> Any:
    """Inliers, outliers and the model, in the data's first two or three columns.

    A line in 2D is drawn beside ordinary least squares, and over its `Fit.history` if it has one.
    A regression on several features is drawn against its prediction. For any other tuple of arrays
    this draws the first; see also `matches`. `labels` are the names of the data's columns.
    """
    inliers = on_host(fit.inliers).ravel()
    scatter = Scatter(fit.model, fit.params, data, len(inliers), ax, labels)
    outliers = scatter.is_finite & ~inliers
    scatter.dots(outliers, color=OUTLIER, label=f"{outliers.sum():,} outliers")
    scatter.dots(inliers, color=INLIER, label=f"{inliers.sum():,} inliers")
    if isinstance(fit.params, LineParams) and scatter.rows.shape[1] == 2:
        _line_beside_least_squares(scatter.ax, fit, scatter.rows[scatter.is_finite])
    else:
        scatter.outline(fit, inliers, "RANSAC", color=MODEL, linewidth=1.5)
    return scatter.finish(title(fit))


def title(fit: Fit) -> str:
    outcome = f"threshold {fit.threshold:.4g}" if fit.ok else f"no model ({fit.reason})"
    return f"{type(fit.model).__name__}: {outcome}"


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
