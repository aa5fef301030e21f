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
    quality: Array = None


def read(
    path: str | PathLike[str],
    columns: Sequence[str | int] | None = None,
    count: int | None = None,
    quality: str | int | None = None,
) -> Data:
    """Read a PCD file, or a table of text.

    Args:
        path: The file. Its extension tells PCD and ARFF from other tables.
        columns: Names, or numbers from 1. By default x, y and z (or x1, y1 ... z2) if columns
            are so named, and otherwise all that hold numbers.
        count: How many columns there must be.
        quality: A further column, of scores.

    Raises:
        ReadError: With the cause, if the file cannot be read or its meaning is in doubt.
    """
    found = _columns(Path(path))
    scored = [] if quality is None else choose(found, [quality])
    positions = choose(found, columns) if columns else likely(found, count, scored)
    if count not in (None, len(positions)):
        raise ReadError(f"the model takes {count} columns, but {len(positions)} were chosen")
    scores = stack(found, scored)[:, 0] if scored else None
    return Data(stack(found, positions), [label(found, at) for at in positions], scores)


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
