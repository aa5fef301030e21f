"""What `survey` returns. Lengths are in metres."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpuransac.arguments import check_positive
from gpuransac.backends import Array
from gpuransac.models import CatenaryParams
from gpuransac.powerline.clearance import Obstacles
from gpuransac.powerline.curves import Curve
from gpuransac.spatial.patches import rough_patches

_GROUP_GAP = 1.5  # metres; groups that are thrice as far apart stay so
_MOST_LISTED = 40


@dataclass(frozen=True, kw_only=True)
class Wire:
    """One conductor, or one bundle, in one span. A figure that is not determined is None."""

    params: CatenaryParams
    """Its curve. If `a` is None, this one has the constant of the wires nearby."""
    span: int
    ends: Array
    """(2, 3): where it is held, or where the scan cuts it."""
    is_partial: bool
    count: int
    """How many rows have its label."""
    a: float | None
    """The catenary constant: its horizontal tension over its weight for each metre."""
    a_error: float | None
    length: float | None
    length_error: float | None
    sag: float | None
    sag_error: float | None
    clearance: float | None
    """The least distance to anything but a wire or its support. That may be the ground."""
    nearest_point: Array
    """The point of the scan that is so near."""

    def points(self, count: int = 100) -> Array:
        """Along it, from end to end."""
        return self.params.points(self.ends, count)


class Attachment(NamedTuple):
    """Where wires of two neighbouring spans meet."""

    point: Array
    wires: tuple[int, int]


class Encroachment(NamedTuple):
    """A group of rows that are too near to the wires."""

    distance: float
    wire: int
    nearest_point: Array
    """The group's point that is at that distance from that wire."""
    rows: Array


@dataclass(eq=False, repr=False)
class Survey:
    wires: list[Wire]
    """By span, and within each from the top down."""
    attachments: list[Attachment]
    labels: Array
    """For each input row, the position of its wire in `wires`, or -1."""
    reason: str | None
    """None, or "no_wires"."""
    message: str
    backend: str
    _obstacles: Obstacles | None = field(default=None)

    @property
    def ok(self) -> bool:
        return bool(self.wires)

    def __bool__(self) -> bool:
        return self.ok

    def encroachments(self, distance: float) -> list[Encroachment]:
        """Groups of rows that are within a distance of a wire, the worst first."""
        check_positive("distance", distance)
        if self._obstacles is None:
            return []
        found = [self._obstacles.within(Curve.over(x.params, x.ends), distance) for x in self.wires]
        rows, gaps = map(np.concatenate, zip(*found, strict=True))
        if not len(rows):
            return []
        wires = np.repeat(np.arange(len(found)), [len(own) for own, _ in found])
        points = self._obstacles.voxels.points[rows].astype(float)
        groups = rough_patches(points, _GROUP_GAP)
        order = np.lexsort([gaps, groups])
        return sorted(
            (
                Encroachment(gaps.item(x[0]), wires.item(x[0]), points[x[0]], np.unique(rows[x]))
                for x in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
            ),
            key=lambda x: x.distance,
        )

    def table(self, most: int | None = None) -> str:
        """The wires, for people."""
        lines = [
            f"{'wire':>5}{'span':>5}{'points':>8}{'length':>16}{'sag':>14}{'a':>13}{'clearance':>11}"
        ]
        for number, x in enumerate(self.wires[:most]):
            length = "partial" if x.is_partial else _with_error(x.length, x.length_error, 1)
            lines.append(
                f"{number:5}{x.span:5}{x.count:8,}{length:>16}"
                f"{_with_error(x.sag, x.sag_error, 2):>14}{_with_error(x.a, x.a_error, 0):>13}"
                f"{_with_error(x.clearance, None, 2):>11}"
            )
        if len(self.wires) > len(lines) - 1:
            lines.append(f"  and {len(self.wires) - len(lines) + 1:,} more")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"{self.message}\n{self.table(_MOST_LISTED)}" if self.ok else self.message


def _with_error(value: float | None, error: float | None, digits: int) -> str:
    if value is None:
        return "-"
    least = 10.0**-digits
    return f"{value:.{digits}f}" + (f" ± {max(error, least):.{digits}f}" if error else "")
