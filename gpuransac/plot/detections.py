"""A detection's instances, each in its colour."""

from collections.abc import Sequence
from typing import Any

from gpuransac.backends import on_host
from gpuransac.detection import Detection
from gpuransac.plot.pairs import are_matches
from gpuransac.plot.scatter import Scatter
from gpuransac.plot.style import COLORS, OUTLIER, instance_color

_MOST_LISTED = 12
_MOST_OUTLINED = 100


def detection(
    found: Detection, data: Any, ax: Any = None, labels: Sequence[str] | None = None
) -> Any:
    """Each instance's rows and outline, in the view of `fit`. Matches are shown in image 1."""
    numbers, first = on_host(found.labels).ravel(), found[0].params if found.ok else None
    model = found.model[0] if isinstance(found.model, list) else found.model
    scatter = Scatter(model, first, data, len(numbers), ax, labels)
    left = scatter.is_finite & (numbers < 0)
    scatter.dots(left, color=OUTLIER, alpha=0.5, label=f"{left.sum():,} unlabelled")
    for number, (fit, count) in enumerate(
        zip(found.fits[:_MOST_OUTLINED], found.counts, strict=False)
    ):
        color, own = instance_color(number), numbers == number
        kind = f"{type(fit.model).__name__}, " * isinstance(found.model, list)
        label = f"{number}: {kind}{count:,}" if number < _MOST_LISTED else None
        darker = [0.6 * part for part in color[:3]]
        scatter.dots(own, color=color, label=label)
        scatter.outline(fit, own, color=darker, linewidth=0.8)
    for at, color in enumerate(COLORS if len(found) > _MOST_OUTLINED else ()):
        scatter.dots((numbers >= _MOST_OUTLINED) & (numbers % len(COLORS) == at), color=color)
    if len(found) > _MOST_LISTED:
        scatter.dots(left & False, color="none", label=f"and {len(found) - _MOST_LISTED:,} more")
    if are_matches(data):
        scatter.ax.set_aspect("equal")
        scatter.ax.yaxis.set_inverted(True)
    outcome = (
        f"{len(found):,} at threshold {found.threshold:.4g}"
        if found.ok
        else f"none ({found.reason})"
    )
    return scatter.finish(f"{found.name}: {outcome}", fontsize="small", bbox_to_anchor=(1.02, 1))
