"""A file as the data that a model takes."""

from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from gpuransac.backends import Array
from gpuransac.io.arrays import Archive, as_rows
from gpuransac.io.columns import ReadError
from gpuransac.io.formats import reading
from gpuransac.io.selecting import read, read_regression, read_with_normals
from gpuransac.models import AbsolutePose, Circle, Line, Linear, Model
from gpuransac.models.base import Columns, split_columns, total_columns
from gpuransac.models.revolved import Revolved

_CAMERAS = ("K", "K1", "K2", "distortion", "distortion1", "distortion2", "fisheye")


class Selection(NamedTuple):
    """What to take from each file."""

    columns: Sequence[str] | None = None
    targets: Sequence[str] | None = None
    quality: str | None = None
    classes: Sequence[int] | None = None
    floats_per_point: int | None = None
    normals: Sequence[str] | None = None
    """Three columns, or ``["file"]`` for those with the usual names."""


class Problem(NamedTuple):
    data: tuple[Array, ...]
    names: list[str]
    quality: Array
    chosen: Array
    """With classes: which of the file's rows these are."""
    cameras: dict[str, Array]
    normals: Array = None


def read_problem(path: Path, kinds: Sequence[type[Model]], selection: Selection) -> Problem:
    """As data that all of these models take."""
    kind = min(kinds, key=lambda x: (not x.per_problem, len(_shapes(x)) or inf))
    if selection.normals:
        found, normals = read_with_normals(path, *selection)
        return Problem((found.values,), found.names, found.quality, found.chosen, {}, normals)
    cameras: dict[str, Array] = {}
    if path.suffix.lower() == ".npz":
        with reading():
            archive = Archive(path)
            cameras = {key: archive[key] for key in _CAMERAS if kind.per_problem and key in archive}
            if problem := _from_arrays(archive, kind, selection):
                return problem._replace(cameras=cameras)
    if issubclass(kind, Linear):
        found, targets = read_regression(path, *selection[:-1])
        shape: Columns = len(found.names) - targets, None if targets == 1 else targets
    else:
        shapes = _shapes(kind)
        count = next(iter(shapes)) if len(shapes) == 1 else None
        columns, _, quality, classes, floats_per_point, _ = selection
        found = read(path, columns, count, quality, classes, floats_per_point)
        shape = _shape(kind, found.names, is_chosen=bool(selection.columns))
    data = tuple(split_columns(found.values, shape))
    return Problem(data, found.names, found.quality, found.chosen, cameras)


def _from_arrays(archive: Archive, kind: type[Model], selection: Selection) -> Problem | None:
    """From arrays under their usual names. They are checked when they are fitted."""
    if selection.columns or selection.targets or selection.classes:
        return None
    if issubclass(kind, AbsolutePose):
        usual = ["x1 X", "pixels world"]
    elif issubclass(kind, Linear):
        usual = ["X y"]
    else:
        usual = ["x1 x2", "src dst"] if kind.policy.rows_are_matches else ["points", "xyz"]
    for keys in map(str.split, usual):
        if all(key in archive for key in keys):
            arrays = [archive[key] for key in keys]
            if any(array.dtype.names for array in arrays):
                return None
            if selection.quality is not None and selection.quality not in archive:
                raise ReadError(
                    f"there is no array {selection.quality!r} among {', '.join(archive)}"
                )
            scores = None if selection.quality is None else archive[selection.quality]
            if scores is not None and arrays[0].ndim == 3:
                scores = scores.reshape(-1)
            return Problem(tuple(map(as_rows, arrays)), keys, scores, None, {})
    return None


def _shapes(kind: Any) -> dict[int, Columns]:
    """The shapes of data that a model takes, by their number of columns; none for a line."""
    if kind.columns:
        return {total_columns(kind.columns): kind.columns}
    if kind.policy.rows_are_matches:
        return {4: (2, 2), 6: (3, 3)}
    if issubclass(kind, Revolved):
        return {3: (3,), 6: (3, 3)}
    return {2: (2,), 3: (3,)} if kind is Circle else {}


def _shape(kind: type[Model], names: list[str], is_chosen: bool) -> Columns:
    shapes = _shapes(kind)
    if kind is Line and len(names) > 1:
        return (len(names),)
    if issubclass(kind, Revolved) and len(names) == 6 and not is_chosen:
        raise ReadError("columns 4 to 6 could be normals or colours; choose 3 or 6 with --columns")
    if len(names) not in shapes:
        wanted = " or ".join(map(str, shapes)) or "at least 2"
        raise ReadError(
            f"the model takes {wanted} columns of numbers, but got {', '.join(names[:20])}; choose "
            "with --columns"
        )
    return shapes[len(names)]
