"""Laser scans in ASTM's E57 format."""

import re
from pathlib import Path

lazy import e57

from gpuransac.io.columns import Column, ReadError, named


def read_e57(path: Path) -> list[Column]:
    """The valid points of all scans, each moved by its pose."""
    with path.open("rb") as file:
        if file.read(8) != b"ASTM-E57":
            raise ReadError("this is not an E57 file")
    # The library sets aside the memory that a file promises, and aborts if there is not as much.
    counts = re.findall(r"""<points\b[^>]*\brecordCount\s*=\s*["'](\d+)""", e57.raw_xml(str(path)))
    if (promised := sum(map(int, counts))) > path.stat().st_size:
        raise ReadError(f"it is cut short: its header promises {promised:,} points")

    scans = e57.read_points(str(path))
    found = named("xyz", scans.points)
    for names, values in (
        (["intensity"], scans.intensity),
        (["red", "green", "blue"], scans.color),
    ):
        if len(values) == len(scans.points):  # or else some scan lacks them
            found += named(names, values)
    return found
