"""What a file holds, and choosing the columns to fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuransac.backends import Array


class ReadError(ValueError):
    """A file cannot be read, or could be read in more than one way."""


@dataclass(frozen=True)
class Column:
    name: str | None
    values: Array
    """None if the column holds no numbers."""
    fault: str | None = None
    """Why the column cannot be used as numbers."""
    words: Array = None
    """The cells as strings, with NaN for an empty one, if any of them is not a number."""
    is_declared: bool = False
    """The file lists the categories, so none of them means "missing"."""


def choose(columns: list[Column], wanted: Sequence[str | int]) -> list[int]:
    """The positions of columns given by name, or by number from 1."""
    names = [(column.name or "").casefold() for column in columns]
    positions = []
    for key in wanted:
        matches = [at for at, name in enumerate(names) if name == str(key).strip().casefold()]
        if len(matches) > 1:
            raise ReadError(f"several columns are named {key!r}; choose by number")
        if matches and isinstance(key, str):
            positions.append(matches[0])
        elif str(key).strip().isdecimal() and 1 <= int(key) <= len(columns):
            positions.append(int(key) - 1)
        else:
            raise ReadError(f"there is no column {key!r}; the columns are {listing(columns)}")
    return positions


def likely(columns: list[Column], count: int | None, taken: list[int]) -> list[int]:
    """The columns that are named as coordinates, or else all that hold numbers."""
    names = [(column.name or "").casefold() for column in columns]
    for axes in map(str.split, ("x1 y1 z1 x2 y2 z2", "x1 y1 x2 y2", "x y z", "x y")):
        if count in (None, len(axes)) and all(names.count(axis) == 1 for axis in axes):
            return [names.index(axis) for axis in axes]
    numeric = [
        at for at, column in enumerate(columns) if column.values is not None and at not in taken
    ]
    if count not in (None, len(numeric)) or not numeric:
        raise ReadError(
            f"the model takes {count or 'some'} columns of numbers, but there are {len(numeric)}; "
            f"choose with --columns among {listing(columns)}"
        )
    return numeric


def stack(columns: list[Column], positions: list[int]) -> Array:
    for at in positions:
        if columns[at].fault:
            raise ReadError(f"column {label(columns, at)}: {columns[at].fault}")
    return np.stack([columns[at].values for at in positions], axis=1)


def label(columns: list[Column], at: int) -> str:
    return columns[at].name or str(at + 1)


def listing(columns: list[Column]) -> str:
    labels = [label(columns, at) for at in range(min(len(columns), 20))]
    return ", ".join(labels) + (", ..." if len(columns) > len(labels) else "")
