"""The rows and columns of a file that are to be fitted."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuransac.arguments import checked_count
from gpuransac.backends import Array
from gpuransac.io.columns import Column, ReadError, choose, label, likely, listing, numeric, stack
from gpuransac.io.formats import read_columns

_NORMALS = ("nx ny nz", "normal_x normal_y normal_z", "normalx normaly normalz", "normals")


class Data(NamedTuple):
    values: Array
    """(rows, columns), with NaN for an empty cell."""
    names: list[str]
    """Each column's name, or its number if it has none."""
    quality: Array = None
    chosen: Array = None
    """With `classes`: which of the file's rows these are."""


def read(
    path: str | PathLike[str],
    columns: Sequence[str | int] | None = None,
    count: int | None = None,
    quality: str | int | None = None,
    classes: Sequence[int] | None = None,
    floats_per_point: int | None = None,
) -> Data:
    """Read a table, a NumPy file or a point cloud.

    Args:
        path: The file. Its extension tells its format.
        columns: Names, or numbers from 1; in an NPZ file also whole arrays. By default those that
            are named as coordinates, and otherwise all that hold numbers.
        count: How many columns there must be.
        quality: A further column, of scores.
        classes: Keep the rows whose ``classification`` is one of these, as in a LAS file.
        floats_per_point: For a ``.bin`` file, which does not say. By default it must be KITTI's
            or nuScenes'.

    Raises:
        ReadError: With the cause, if the file cannot be read or its meaning is in doubt.
    """
    if floats_per_point is not None:
        floats_per_point = checked_count("floats_per_point", floats_per_point, 3)
    found = read_columns(Path(path), floats_per_point)
    columns = columns.split(",") if isinstance(columns, str) else columns
    scored = [] if quality is None else choose(found, [quality])
    positions = choose(found, columns) if columns else likely(found, count, scored)
    if count not in (None, len(positions)):
        raise ReadError(f"the model takes {count} columns, but {len(positions)} were chosen")
    return _data(found, positions, scored, classes)


def read_regression(
    path: Path,
    columns: Sequence[str] | None,
    targets: Sequence[str] | None,
    quality: str | None,
    classes: Sequence[int] | None,
    floats_per_point: int | None,
) -> tuple[Data, int]:
    """The features and then the targets, by default the last column; and how many targets."""
    found = read_columns(path, floats_per_point)
    scored = [] if quality is None else choose(found, [quality])
    positions = choose(found, columns) if columns else numeric(found, scored)
    if not targets and not columns and found[-1].name and found[-1].values is None:
        raise ReadError(
            f"the last column is no target, as {found[-1].fault}; name one with --target"
        )
    last = choose(found, targets) if targets else positions[-1:]
    features = [at for at in positions if at not in last]
    if not features:
        raise ReadError("a regression takes at least 2 columns of numbers")
    return _data(found, features + last, scored, classes), len(last)


def read_with_normals(
    path: Path,
    columns: Sequence[str] | None,
    _: Sequence[str] | None,
    quality: str | None,
    classes: Sequence[int] | None,
    floats_per_point: int | None,
    normals: Sequence[str] | None,
) -> tuple[Data, Array]:
    """Points, and their normals from three columns or else from those with the usual names."""
    found = read_columns(path, floats_per_point)
    scored = [] if quality is None else choose(found, [quality])
    own = choose(found, normals) if normals and len(normals) == 3 else _named_normals(found)
    positions = choose(found, columns) if columns else likely(found, 3, scored + own)
    if len(positions) != 3:
        raise ReadError(f"normals go with 3 columns of points, but {len(positions)} were chosen")
    data = _data(found, positions + own, scored, classes)
    return data._replace(values=data.values[:, :3], names=data.names[:3]), data.values[:, 3:]


def _named_normals(found: list[Column]) -> list[int]:
    names = {x.casefold() for column in found for x in (column.name, column.array) if x}
    for wanted in map(str.split, _NORMALS):
        if names >= set(wanted) and len(positions := choose(found, wanted)) == 3:
            return positions
    raise ReadError(f"it names no normals; give their three columns, among {listing(found)}")


def _data(
    found: list[Column], positions: list[int], scored: list[int], classes: Sequence[int] | None
) -> Data:
    values, scores, chosen = stack(found, positions), None, None
    if len(scored) > 1:
        raise ReadError(f"quality must be one column, not {len(scored)}")
    if scored:
        scores = stack(found, [*scored, positions[0]])[:, 0]
    if classes:
        kinds = stack(found, [*choose(found, ["classification"]), positions[0]])[:, 0]
        chosen = np.isin(kinds, classes)
        if len(kinds) and not chosen.any():
            present = ", ".join(f"{kind:g}" for kind in np.unique(kinds)[:20])
            wanted = " or ".join(map(str, classes))
            raise ReadError(f"no point is of class {wanted}; its classes are {present}")
        values, scores = values[chosen], scores if scores is None else scores[chosen]
    return Data(values, [label(found, at) for at in positions], scores, chosen)
