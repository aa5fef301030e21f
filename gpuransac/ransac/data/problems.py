"""Users' data, in any of its forms, as problems that can be stacked into batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache
from math import prod
from threading import Lock
from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.backends import Array, device_of, module_of
from gpuransac.backends.uploading import uploaded
from gpuransac.models.base import Columns, describe_columns, total_columns
from gpuransac.ransac.data.conversion import Names, as_numbers, column_names

MOST_ROWS = 2**31 - 2**20
"""Kernels index rows with 32 bits, and step past the last by less than this leaves."""

FIRST = np.zeros(1, np.int64)
"""The members of a call with one problem."""

Grids = dict[int, tuple[int, int]]
"""The (H, W) of each problem that was given as an organised cloud, by its position."""

_BYTES_JOINED_ON_THE_HOST = 1 << 20  # up to here, one copy to a device is quicker than several
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_EPSILONS = {x: float(np.finfo(x).eps) for x in (_SINGLE, _DOUBLE)}


class Problems(ABC):
    counts: Array
    """Each problem's rows, including any that are not finite."""
    columns: Columns | None
    """None when there are no rows to tell from."""
    device: Any
    """The CuPy device that holds the data, or None for the host."""
    grids: Grids
    names: Sequence[Names] = ()
    """For each problem, unless all are plain arrays."""
    width: int
    """The columns of all of a problem's arrays together."""

    @abstractmethod
    def stack(self, members: Array, xp: Any) -> Array:
        """The members as one C-ordered (problems, rows, columns) float array of that module."""

    @abstractmethod
    def write(self, members: Array, table: Array) -> None:
        """Copy the members into a host's (problems, columns, rows) table, which may be longer."""

    @abstractmethod
    def epsilon(self, members: Array) -> float:
        """The relative rounding error of their numbers."""


class Stacked(Problems):
    """Problems given as (B, N, D) arrays."""

    def __init__(
        self, parts: list[Array], grid: tuple[int, int] | None = None, counts: Array = None
    ) -> None:
        """With `counts`, each problem has only its first so many rows."""
        self.parts = parts
        self.grids = dict.fromkeys(range(len(parts[0])), grid) if grid else {}
        problems, rows = parts[0].shape[:2]
        self.counts = np.array([rows]).repeat(problems) if counts is None else counts
        self.columns, self.width, self._epsilon = _form(
            rows > 0, *[(x.shape[2:], x.dtype) for x in parts]
        )
        self.device = device_of(parts)

    def stack(self, members: Array, xp: Any) -> Array:
        parts = self._of(members)
        parts = [part if part.ndim == 3 else part[..., None] for part in parts]
        dtype, where = _float_type(parts), np if self.device is None else xp
        if where is not xp and sum(part.nbytes for part in parts) > _BYTES_JOINED_ON_THE_HOST:
            rows = [uploaded([x.reshape(-1, x.shape[2])], dtype) for x in parts]
            parts, where = [x.reshape(*parts[0].shape[:2], -1) for x in rows], xp
        if len(parts) == 1:
            return xp.ascontiguousarray(_moved(parts[0], xp), dtype)
        joined = where.empty((*parts[0].shape[:2], self.width), dtype)
        _fill(joined, [_moved(part, where) for part in parts])
        return xp.asarray(joined)

    def write(self, members: Array, table: Array) -> None:
        _write(table, self._of(members))

    def epsilon(self, members: Array) -> float:
        return self._epsilon

    def _of(self, members: Array) -> list[Array]:
        """They rise, since problems of equal sizes keep their order."""
        if len(members) == len(self.counts):
            return self.parts
        first, last = members[0], members[-1]
        chosen = slice(first, last + 1) if last - first < len(members) else members
        return [part[chosen] for part in self.parts]


class Listed(Problems):
    """Problems given one by one, each with any number of rows."""

    def __init__(
        self, problems: Sequence[Sequence[Array]], grids: Grids, are_alike: bool = False
    ) -> None:
        """If they `are_alike`, in all but their rows, the first stands for all."""
        self.problems, self._kinds = problems, problems[:1] if are_alike else problems
        self.grids, self._writing = grids, Lock()
        self.counts = np.array([len(parts[0]) for parts in problems], np.int64)
        shapes = [_columns([part.shape for part in parts]) for parts in self._kinds]
        self.columns = next((columns for columns in shapes if columns is not None), None)
        for position, columns in enumerate(shapes):
            if columns is not None and self.columns is not None and columns != self.columns:
                raise ValueError(
                    f"problems must all have the same columns, but problems[{position}] is "
                    f"{describe_columns(columns)} and an earlier one is "
                    f"{describe_columns(self.columns)}"
                )
        self.width = total_columns(self.columns or ())
        self.device = device_of([part for parts in self._kinds for part in parts])

    def stack(self, members: Array, xp: Any) -> Array:
        own = [self.problems[member] for member in members.tolist()]
        if len(own) == 1 and len(own[0][0]):
            return Stacked([part[None] for part in own[0]]).stack([0], xp)
        where = np if self.device is None else backends.cupy()
        counts = self.counts[members]
        kinds = self._kinds if len(self._kinds) == 1 else own
        dtype = _float_type([part for parts in kinds for part in parts if len(part)])
        width, stacked = int(counts.max()), []
        for at, columns in enumerate(self.columns or ()):
            # One call for all of the problems, which on a device would cost more than their fits.
            padding = where.zeros((width, columns) if columns else width, dtype)
            pieces = []
            for parts, count in zip(own, counts.tolist(), strict=True):
                if count:
                    pieces.append(where.asarray(parts[at]))
                if count < width:
                    pieces.append(padding[count:])
            is_sent = where is np and xp is not np
            joined = uploaded(pieces, dtype) if is_sent else where.concatenate(pieces, dtype=dtype)
            stacked.append(joined.reshape(len(own), width, -1))
        return Stacked(stacked).stack(range(len(own)), xp)

    def write(self, members: Array, table: Array) -> None:
        # NumPy gives up the interpreter lock for each copy, so two threads here would take turns.
        with self._writing:
            for own, member in zip(table, members.tolist(), strict=True):
                if self.counts[member]:
                    _write(own, self.problems[member])

    def epsilon(self, members: Array) -> float:
        return _EPSILONS[_float_type(self.problems[members[0]])]

    def precisions(self) -> Array:
        """The bytes of each problem's floats, which a batch must not mix."""
        return np.resize([_float_type(parts).itemsize for parts in self._kinds], len(self.counts))


def one_problem(data: Any) -> Stacked:
    parts, grid = _parts(data, "data", leading=0)
    problem = Stacked([part[None] for part in parts], grid)
    problem.names = [column_names(data)]
    return problem


def one_cloud(points: Any) -> Stacked:
    problems = one_problem(points)
    if problems.columns is not None and problems.columns != (3,):
        given = describe_columns(problems.columns)
        raise ValueError(f"points must be an (N, 3) array, not {given}")
    return problems


def on_grid(per_row: Array, grid: tuple[int, int] | None) -> Array:
    """A result for each row, shaped as its organised cloud was."""
    return per_row if grid is None else per_row.reshape(*per_row.shape[:-1], *grid)


def many_problems(problems: Any, mask: Any = None) -> Problems:
    if mask is not None:
        return _masked(many_problems(problems), as_numbers(mask, "mask"))
    if isinstance(problems, Problems):
        return problems
    if isinstance(problems, list):
        if alike := _if_alike(problems):
            return Listed(alike, {}, are_alike=True)
        each = [_parts(x, f"problems[{at}]", leading=0) for at, x in enumerate(problems)]
        grids = {at: grid for at, (_, grid) in enumerate(each) if grid}
        listed = Listed([parts for parts, _ in each], grids)
        listed.names = [*map(column_names, problems)]
        return listed
    if isinstance(problems, Iterator):
        return many_problems(list(problems))
    try:
        parts, grid = _parts(problems, "problems", leading=1)
    except TypeError as error:
        if not isinstance(problems, tuple):
            raise
        raise TypeError(f"{error} For pairs of any lengths, give list(zip(x1, x2)).") from None
    if len(parts) == 1 and parts[0].ndim == 2 and isinstance(problems, tuple):
        raise ValueError("problems must be a list; a tuple holds the arrays of stacked problems")
    return Stacked(parts, grid)


def _masked(problems: Problems, mask: Array) -> Stacked:
    """With NaN for the padding, whatever it held."""
    if not isinstance(problems, Stacked):
        raise ValueError(
            "mask is for problems that are stacked as (B, N, D) arrays, not for a list"
        )
    shape, grid = problems.parts[0].shape[:2], problems.grids.get(0)
    if mask.shape != (wanted := (shape[0], *grid) if grid else shape):
        raise ValueError(f"mask must have the shape {wanted}, not {mask.shape}")
    if mask.dtype != bool and not ((mask == 0) | (mask == 1)).all():
        raise ValueError("mask must be true or 1 for each real row, and false or 0 for padding")
    with problems.device or nullcontext():
        first, *others = problems.parts
        is_row = _moved(mask, xp := module_of(first)).reshape(*shape, *[1] * (first.ndim - 2)) != 0
        return Stacked([xp.where(is_row, first, np.nan), *others], grid)


def _if_alike(problems: list[Any]) -> list[tuple[Array, ...]]:
    """Plain tables of one form, which need not be checked one by one; else an empty list."""
    tuples = [x if type(x) is tuple else (x,) for x in problems]
    if len(set(map(len, tuples))) != 1:
        return []
    rows = set()
    for arrays in zip(*tuples, strict=True):
        forms = {type(x) is np.ndarray and (x.dtype, x.ndim, x.shape[1:]) for x in arrays}
        first = arrays[0]
        if len(forms) > 1 or False in forms or first.dtype.kind != "f":
            return []
        if first.ndim not in (1, 2) or not first.size:
            return []
        rows.add(tuple(map(len, arrays)))
    return tuples if len(rows) == 1 and max(rows.pop()) <= MOST_ROWS else []


def _parts(data: Any, name: str, leading: int) -> tuple[list[Array], Any]:
    """A problem's arrays, or with one `leading` axis those of stacked problems; and their grid."""
    grid, parts = None, [*data] if isinstance(data, tuple) and data else [data]
    for at, part in enumerate(parts):
        if type(part) is not np.ndarray or part.dtype.kind != "f":
            parts[at] = part = as_numbers(part, name)
        if part.ndim == leading + 3 and part.shape[-2] == 1:
            parts[at] = part = part[..., 0, :]  # OpenCV's (N, 1, 2)
        is_organised = (
            part.ndim == leading + 3 and part.shape[-1] == 3 and not isinstance(data, list)
        )
        if is_organised and grid in (None, part.shape[-3:-1]):
            grid = part.shape[-3:-1]
            parts[at] = part = part.reshape(*part.shape[:leading], prod(grid), 3)
        if (axes := part.ndim - leading) != 1 and (axes != 2 or not part.shape[-1]):
            wanted = "a list of problems, or a (B, N, D)" if leading else "an (N, D)"
            is_listed = isinstance(data, list) and part.ndim >= 3
            raise ValueError(
                f"{name} must be {wanted} array or a tuple of them, not of shape {part.shape}"
                + ". For matches, write (x1, x2), not [x1, x2]" * is_listed
            )
        if at and part.shape[: leading + 1] != parts[0].shape[: leading + 1]:
            raise ValueError(
                f"the arrays of {name} must have the same number of rows, but their shapes are "
                f"{parts[0].shape} and {part.shape}"
            )
    if parts[0].shape[leading] > MOST_ROWS:
        raise ValueError(f"{name} has more than the limit of {MOST_ROWS:,} rows a problem")
    return parts, grid


@lru_cache(64)
def _form(has_rows: bool, *kinds: tuple[tuple[int, ...], Any]) -> tuple[Columns | None, int, float]:
    """From the shape of a row and the type of each array: the columns, their sum, and epsilon."""
    arrays = [np.empty((int(has_rows), *shape), dtype) for shape, dtype in kinds]
    columns = _columns([x.shape for x in arrays])
    return columns, total_columns(columns or ()), _EPSILONS[_float_type(arrays)]


def _columns(shapes: Sequence[tuple[int, ...]]) -> Columns | None:
    if shapes.count((0,)) == len(shapes):
        return None
    return tuple([shape[1] if len(shape) == 2 else None for shape in shapes])


def _float_type(arrays: Sequence[Array]) -> np.dtype[Any]:
    return _SINGLE if {x.dtype for x in arrays} <= {_SINGLE} else _DOUBLE


def _moved(array: Array, xp: Any) -> Array:
    return backends.on_host(array) if xp is np else xp.asarray(array)


def _write(table: Array, parts: Sequence[Array]) -> None:
    start, lanes = 0, table.shape[-1]
    for part in parts:
        own = part if type(part) is np.ndarray else part.get()
        columns = own.mT if own.ndim == table.ndim else own[..., None, :]
        fields, rows = columns.shape[-2:]
        table[..., start : start + fields, :rows] = (
            columns if rows <= lanes else columns[..., :lanes]
        )
        start += fields


def _fill(target: Array, parts: Sequence[Array]) -> None:
    """Write arrays side by side."""
    start = 0
    for part in parts:
        columns = part if part.ndim == target.ndim else part[..., None]
        width = columns.shape[-1]
        own, start = target[..., start : start + width], start + width
        if type(part) is np.ndarray and part.dtype == target.dtype and columns.flags.c_contiguous:
            # NumPy would loop over each row's few numbers, which takes five times as long.
            row = _row_type(width * part.itemsize)
            own, columns = own.view(row), columns.view(row)
        own[...] = columns


@lru_cache(64)
def _row_type(size: int) -> np.dtype[Any]:
    return np.dtype((np.void, size))
