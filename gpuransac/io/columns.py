"""What a file holds, and choosing the columns to fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat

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
    array: str | None = None
    """The name of the array that it is part of."""
    is_absent: Array = None
    """Marks the values that the file says are not to be used."""

    @property
    def numbers(self) -> Array:
        """The values, with NaN for those that are absent."""
        if self.is_absent is None or not self.is_absent.any():
            return self.values
        return np.where(self.is_absent, np.nan, self.values)


def choose(columns: list[Column], wanted: Sequence[str | int]) -> list[int]:
    """The positions of columns given by name, or by number from 1."""
    names = [(column.name or "").casefold() for column in columns]
    positions = []
    for key in wanted:
        if whole := [at for at, column in enumerate(columns) if column.array == key]:
            positions += whole
            continue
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
    for arrays in map(str.split, ("x1 x2", "points", "xyz")):
        if {column.array for column in columns} >= set(arrays):
            return choose(columns, arrays)
    found = numeric(columns, taken)
    if count not in (None, len(found)) or not found:
        raise ReadError(
            f"the model takes {count or 'some'} columns of numbers, but there are {len(found)}; "
            f"choose with --columns among {listing(columns)}"
        )
    return found


def numeric(columns: list[Column], taken: list[int]) -> list[int]:
    return [at for at, x in enumerate(columns) if x.values is not None and at not in taken]


def stack(columns: list[Column], positions: list[int]) -> Array:
    for at in positions:
        if columns[at].fault:
            raise ReadError(f"column {label(columns, at)}: {columns[at].fault}")
        if len(columns[at].values) != len(columns[positions[0]].values):
            raise ReadError(
                f"{label(columns, positions[0])} and {label(columns, at)} differ in length; choose "
                f"with --columns among {listing(columns)}"
            )
    return np.stack([columns[at].numbers for at in positions], axis=1)


def label(columns: list[Column], at: int) -> str:
    return columns[at].name or str(at + 1)


def listing(columns: list[Column]) -> str:
    labels = [label(columns, at) for at in range(min(len(columns), 20))]
    return ", ".join(labels) + (", ..." if len(columns) > len(labels) else "")


def named(names: Sequence[str], table: Array) -> list[Column]:
    """A table's columns, of which the first have these names."""
    return [Column(*pair) for pair in zip(chain(names, repeat(None)), table.T, strict=False)]


def numbered(name: str, values: Array, is_absent: Array = None) -> list[Column]:
    """A field of several numbers a row gives the columns ``name_1``, ``name_2`` and so on."""
    table = values[:, None] if values.ndim == 1 else values
    masks = np.broadcast_to(False if is_absent is None else is_absent, table.shape).T
    return [
        Column(name if len(masks) == 1 else f"{name}_{at + 1}", own, is_absent=masks[at])
        for at, own in enumerate(table.T)
    ]
