"""A detection's instances, each in its colour."""

from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps

from gpuransac.backends import on_host
from gpuransac.detection import Detection
from gpuransac.plot.pairs import are_matches
from gpuransac.plot.scatter import Scatter
from gpuransac.plot.style import OUTLIER

_MOST_LISTED = 12
_MOST_OUTLINED = 100
# The strong colours first, and no grey, which is for rows without a label.
_COLORS = [colormaps["tab20"](at) for at in (*range(0, 20, 2), *range(1, 20, 2)) if at // 2 != 7]


def detection(
    found: Detection, data: Any, ax: Any = None, labels: Sequence[str] | None = None
) -> Any:
    """Each instance's rows and outline, in the view of `fit`. Matches are shown in image 1."""
    numbers, first = on_host(found.labels).ravel(), found[0].params if found.ok else None
    scatter = Scatter(found.model, first, data, len(numbers), ax, labels)
    left = scatter.is_finite & (numbers < 0)
    scatter.dots(left, color=OUTLIER, alpha=0.5, label=f"{left.sum():,} unlabelled")
    for number, (fit, count) in enumerate(
        zip(found.fits[:_MOST_OUTLINED], found.counts, strict=False)
    ):
        color, own = _COLORS[number % len(_COLORS)], numbers == number
        scatter.dots(
            own, color=color, label=f"{number}: {count:,}" if number < _MOST_LISTED else None
        )
        scatter.outline(fit.params, own, color=color, linewidth=0.8)
    for at, color in enumerate(_COLORS if len(found) > _MOST_OUTLINED else ()):
        scatter.dots((numbers >= _MOST_OUTLINED) & (numbers % len(_COLORS) == at), color=color)
    if are_matches(data):
        scatter.ax.set_aspect("equal")
        scatter.ax.yaxis.set_inverted(True)
    outcome = (
        f"{len(found):,} at threshold {found.threshold:.4g}"
        if found.ok
        else f"none ({found.reason})"
    )
    return scatter.finish(
        f"{type(found.model).__name__}: {outcome}", fontsize="small", bbox_to_anchor=(1.02, 1)
    )
