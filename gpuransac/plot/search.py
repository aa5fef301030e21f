"""How a search went."""

from typing import Any

from matplotlib.ticker import MaxNLocator

from gpuransac.plot.style import INLIER, MODEL, new_axes
from gpuransac.ransac import Fit


def history(fit: Fit, ax: Any = None) -> Any:
    """The best model's inliers and score at each iteration that improved on it."""
    if fit.history is None:
        raise ValueError("this fit has no history: make it with history=True")
    ax = ax or new_axes()
    iterations = [entry.iteration for entry in fit.history]
    for field, label, color in (("n_inliers", "inliers", INLIER), ("score", "score", MODEL)):
        values = [getattr(entry, field) for entry in fit.history]
        ax.step(iterations, values, "o-", where="post", color=color, markersize=4, label=label)
    ax.set(xlabel="iteration", ylabel="rows", title="The best model so far")
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.legend(loc="lower right")
    return ax
