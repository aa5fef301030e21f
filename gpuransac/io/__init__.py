"""Reading tables and point clouds, and writing results."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from gpuransac.backends import Array
from gpuransac.io.arff import read_arff
from gpuransac.io.clouds import read_pcd
from gpuransac.io.columns import Column, ReadError, choose, label, likely, stack
from gpuransac.io.labelled import Labelled, labelled
from gpuransac.io.tables import read_table

__all__ = ["Data", "Labelled", "ReadError", "read", "read_labelled"]

_READERS = {".pcd": read_pcd, ".arff": read_arff}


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
        path: The file. Its extension tells PCD and ARFF from other tables.
        columns: Names, or numbers from 1. By default x, y and z (or x1, y1, x2 and y2) if columns
            are so named, and otherwise all that hold numbers.
        count: How many columns there must be.

    Raises:
        ReadError: With the cause, if the file cannot be read or its meaning is in doubt.
    """
    found = _columns(Path(path))
    positions = choose(found, columns) if columns else likely(found, count)
    if count not in (None, len(positions)):
        raise ReadError(f"the model takes {count} columns, but {len(positions)} were chosen")
    return Data(stack(found, positions), [label(found, at) for at in positions])


def read_labelled(path: str | PathLike[str], target: str | int | None = None) -> Labelled:
    """Read a table for a classifier. `target` is the column of classes, by default the last."""
    return labelled(_columns(Path(path)), target)


def _columns(path: Path) -> list[Column]:
    suffix = path.suffix.lower()
    try:
        found = _READERS.get(suffix, read_table)(path)
    except OSError as error:
        raise ReadError(error.strerror) from error
    if suffix == ".xyz" and not any(column.name for column in found):
        found[:3] = [replace(column, name=axis) for column, axis in zip(found, "xyz", strict=False)]
    return found
