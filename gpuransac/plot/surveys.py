"""A power line from above and from the side."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree
lazy import matplotlib.pyplot as plt

from gpuransac.backends import Array
from gpuransac.plot.scatter import from_a_round_origin, joined_rows, worth_showing
from gpuransac.plot.style import INLIER, MODEL, OUTLIER
from gpuransac.powerline import Encroachment, Survey

_MOST_POINTS, _MOST_NUMBERED = 150_000, 12
_DOTS: dict[str, Any] = {"marker": "o", "ls": "", "ms": 0.8, "mew": 0, "rasterized": True}


def survey(
    found: Survey, points: Any, encroachments: Sequence[Encroachment] = (), axes: Any = None
) -> Any:
    """A plan and a profile along the line, with the encroachments numbered from the worst.

    `axes` is a pair, which is returned.
    """
    if axes is None:
        axes = plt.figure(figsize=(13, 6), layout="constrained").subplots(1, 2, width_ratios=[1, 2])
    (plan, profile), points = axes, joined_rows(points, found.labels.size)
    along = _Chainage(found)

    def draw(own: Array, label: str | None = None, **style: Any) -> None:
        plan.plot(*own.T[:2], **style)
        profile.plot(along(own), own[:, 2], label=label, **style)

    draw(points[worth_showing(points, _MOST_POINTS)], color=OUTLIER, alpha=0.6, **_DOTS)
    for group in encroachments:
        draw(points[group.rows[:: len(group.rows) // 2000 + 1]], color=MODEL, **_DOTS)
    names = {False: "wire", True: "wire that the scan cuts"}
    for wire in found.wires:
        style = {"color": INLIER, "linewidth": 0.9, "ls": "--" if wire.is_partial else "-"}
        draw(wire.points(40), names.pop(wire.is_partial, None), **style)
    if encroachments:
        worst = np.array([group.nearest_point for group in encroachments])
        draw(worst, "encroachment", color=MODEL, marker="o", ls="", mfc="none", ms=9)
        for rank, (group, place) in enumerate(
            zip(encroachments[:_MOST_NUMBERED], along(worst), strict=False), 1
        ):
            x, y, z = group.nearest_point
            for ax, spot in (plan, (x, y)), (profile, (place, z)):
                ax.annotate(str(rank), spot, (6, 4), textcoords="offset points", fontsize=9)

    plan.set(title="Plan", aspect="equal", adjustable="datalim")
    plan.figure.draw_without_rendering()  # which settles its limits
    plan.set(
        xlabel=from_a_round_origin(plan, "x", "x, m"), ylabel=from_a_round_origin(plan, "y", "y, m")
    )
    profile.set(title="Profile", xlabel="distance along the line, m", ylabel="height, m")
    if found.wires:
        profile.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=3, frameon=False)
    return axes


class _Chainage:
    """How far along the line points are, by the middle of the nearest span."""

    def __init__(self, found: Survey) -> None:
        spans = np.array([wire.span for wire in found.wires])
        ends = np.array([wire.ends[:, :2] for wire in found.wires]).reshape(-1, 2, 2)
        legs = [_mean_line(ends[spans == x]) for x in np.unique(spans)] or [np.eye(2) * [1, 0]]
        for at in range(len(legs) - 1):  # each from the last one towards the next
            gaps = np.linalg.norm(legs[at][:, None] - legs[at + 1], axis=2)
            last, first = np.unravel_index(gaps.argmin(), gaps.shape)
            legs[at] = legs[at][::-1] if at == 0 and last == 0 else legs[at]
            legs[at + 1] = legs[at + 1][::-1] if first else legs[at + 1]
        self._starts, chords = np.array(legs)[:, 0], np.diff(legs, axis=1)[:, 0]
        lengths = np.linalg.norm(chords, axis=1).clip(1e-9)
        self._ways, self._before = chords / lengths[:, None], lengths.cumsum() - lengths
        self._tree = KDTree(
            np.linspace(self._starts, self._starts + chords, 50, axis=1).reshape(-1, 2)
        )

    def __call__(self, points: Array) -> Array:
        leg = self._tree.query(points[:, :2])[1] // 50
        return self._before[leg] + np.vecdot(points[:, :2] - self._starts[leg], self._ways[leg])


def _mean_line(ends: Array) -> Array:
    is_reversed = np.diff(ends, axis=1)[:, 0] @ np.diff(ends[0], axis=0)[0] < 0
    return np.where(is_reversed[:, None, None], ends[:, ::-1], ends).mean(axis=0)
