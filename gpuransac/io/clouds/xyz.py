"""Clouds as plain tables, as CloudCompare, Open3D and scanners' own programs export them."""

from dataclasses import replace
from pathlib import Path

from gpuransac.io.columns import Column, ReadError
from gpuransac.io.tables import read_table


def read_xyz(path: Path) -> list[Column]:
    """Without a header, the first three columns are x, y and z."""
    with path.open("rb") as file:
        if file.read(100).lower().split()[:1] == [b"ncols"]:  # which is named .asc too
            raise ReadError("it is an ESRI grid of heights, not a list of points")
    found = read_table(path)
    if not any(column.name for column in found):
        found[:3] = [replace(column, name=axis) for column, axis in zip(found, "xyz", strict=False)]
    return found
