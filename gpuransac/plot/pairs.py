"""Matches between two images."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle

from gpuransac.backends import on_host
from gpuransac.plot.fits import title
from gpuransac.plot.scatter import joined_rows, worth_showing
from gpuransac.plot.style import INLIER, MODEL, OUTLIER, new_axes
from gpuransac.ransac import Fit
from gpuransac.ransac.data.problems import one_problem

_MOST_STROKES = 300  # more hide the images
_GAP = 0.03  # of the first image's width


def are_matches(data: Any) -> bool:
    return one_problem(data).columns == (2, 2)


def matches(fit: Fit, data: Any, ax: Any = None, images: tuple[Any, Any] | None = None) -> Any:
    """``(x1, x2)`` side by side, over their images if given, with a stroke along each inlier."""
    if not are_matches(data):
        raise ValueError("data must be matches: a tuple of two (N, 2) arrays")
    rows, inliers = joined_rows(data, len(fit.inliers)), on_host(fit.inliers)
    ax, shown = ax or new_axes(), worth_showing(rows)
    ends = rows[shown].reshape(-1, 2, 2)
    if images is not None:
        pictures = [np.asarray(on_host(image)) for image in images]
        if [picture.ndim in (2, 3) for picture in pictures] != [True, True]:
            raise ValueError("images must be two images, as arrays or PIL images")
        shift = np.array([pictures[0].shape[1] * (1 + _GAP), 0])
        for image, left in zip(pictures, (0, shift[0]), strict=True):
            height, width = image.shape[:2]
            ax.imshow(image, cmap="gray", extent=np.array([left, left + width, height, 0]) - 0.5)
        ax.set(xlim=(-0.5, shift[0] + width), ylim=(max(map(len, pictures)), -0.5))
    elif len(ends):
        low, high = ends.min(axis=0), ends.max(axis=0)
        shift = low[0] - low[1] + [(high - low)[0, 0] * (1 + 3 * _GAP), 0]
        for corner, size in zip((low[0], low[1] + shift), high - low, strict=True):
            ax.add_patch(Rectangle(corner, *size, fill=False, edgecolor=OUTLIER))
        ax.yaxis.set_inverted(True)  # as in an image
    ends[:, 1] += shift if len(ends) else 0

    outliers = np.isfinite(rows).all(axis=1) & ~inliers
    for name, color, marker, mask in (
        ("outliers", MODEL, "x", outliers),
        ("inliers", INLIER, "o", inliers),
    ):
        points, label = ends[mask[shown]].reshape(-1, 2), f"{mask.sum():,} {name}"
        ax.plot(*points.T, marker, color=color, ms=2.5, mew=0.6, label=label, rasterized=True)
    strokes = list(ends[inliers[shown]][:_MOST_STROKES])
    ax.add_collection(LineCollection(strokes, colors=INLIER, linewidths=0.5, alpha=0.6))
    ax.set(aspect="equal", title=title(fit))
    ax.set_axis_off()
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, markerscale=2, frameon=False)
    return ax
