"""Reading tables and point clouds, and writing results."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from gpuransac.backends import Array
from gpuransac.io.clouds import read_pcd
from gpuransac.io.columns import ReadError, choose, label, likely, stack
from gpuransac.io.tables import read_table

__all__ = ["Data", "ReadError", "read"]


class Data(NamedTuple):
    values: Array
    """(rows, columns), with NaN for an empty cell."""
    names: list[str]
    """Each column's name, or its number if it has none."""


def read(
    path: str | PathLike[str], columns: Sequence[str | int] | None = None, count: int | None = None
) -> Data:
    """Read a PCD file, or a table of text.

    Args:
        path: The file. Its extension tells a PCD file from a table.
        columns: Names, or numbers from 1. By default x, y and z (or x1, y1, x2 and y2) if columns
            are so named, and otherwise all that hold numbers.
        count: How many columns there must be.

    Raises:
        ReadError: With the cause, if the file cannot be read or its meaning is in doubt.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    try:
        found = read_pcd(path) if suffix == ".pcd" else read_table(path)
    except OSError as error:
        raise ReadError(error.strerror) from error
    if suffix == ".xyz" and not any(column.name for column in found):
        found[:3] = [replace(column, name=axis) for column, axis in zip(found, "xyz", strict=False)]
    positions = choose(found, columns) if columns else likely(found, count)
    if count not in (None, len(positions)):
        raise ReadError(f"the model takes {count} columns, but {len(positions)} were chosen")
    return Data(stack(found, positions), [label(found, at) for at in positions])
