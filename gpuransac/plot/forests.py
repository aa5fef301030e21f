"""Pictures of a forest's trees."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from gpuransac.backends import on_host
from gpuransac.plot.style import BASELINE, INLIER, MODEL, OUTLIER, new_axes


def distances(distances: Any, ax: Any = None) -> Any:
    """The matrix of `forest.pairwise_distances`, mirrored across its diagonal."""
    ax = ax or new_axes()
    upper = np.triu(on_host(distances), 1).astype(float)
    matrix = upper + upper.T
    np.fill_diagonal(matrix, np.nan)
    # A few far pairs would otherwise take all of the colours.
    highest = np.nanquantile(matrix, 0.99) if len(matrix) > 1 else None
    image = ax.imshow(matrix, vmax=highest)
    ax.figure.colorbar(image, ax=ax, label="distance", extend="max", shrink=0.8)
    ax.set(xlabel="tree", ylabel="tree", title="Distances between confusion matrices")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator("auto", integer=True))
    return ax


def accuracy(
    curves: Mapping[str, Any], pruned: tuple[int, float] | None = None, ax: Any = None
) -> Any:
    """Named curves for 1, 2, 3 ... trees, and a pruned forest's (trees, accuracy)."""
    ax = ax or new_axes()
    for (name, curve), color in zip(curves.items(), cycle((OUTLIER, INLIER, BASELINE))):
        ax.plot(np.arange(1, len(curve) + 1), curve, color=color, label=name)
    if pruned:
        ax.plot(*pruned, "o", color=MODEL, label="pruned forest")
    ax.set_xscale("log", base=2)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="trees", ylabel="accuracy", title="Accuracy against the number of trees")
    for text in ax.legend(loc="lower right").get_texts():
        text.set_parse_math(False)
    return ax
