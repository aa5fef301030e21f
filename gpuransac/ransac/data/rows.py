"""A batch's rows as the kernels see them, with what a formula must know about each problem."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector
from gpuransac.formula.program import Formula, Table

Members = Any
"""Some of a batch's problems: an array of positions, or `EVERYONE`, which copies nothing."""
EVERYONE = slice(None)

Positions = tuple[Array, Lanes]
"""Some of each problem's rows, as `Backend.compact` gives them."""

GOLDEN = (np.sqrt(5) - 1) / 2


class Setting(NamedTuple):
    """One problem's constants, in the coordinates and the precision of its rows."""

    inverse_square: Number
    """The threshold to the power of -2."""
    epsilon: Number
    """The relative rounding error of the arithmetic."""
    settled: Number
    """A refinement step is the last if it moves the rows by this mean square, in thresholds."""
    tails: Number
    """For the polish: 0 if the inliers' noise is Gaussian, and more the heavier its tails are."""
    relative_blur: Number
    absolute_blur: Number
    """With `relative_blur`, how far rounding may have moved a sample's rows."""
    reach: Number
    """The largest coordinate that is still precise against the threshold."""
    first_nearness: Number
    second_nearness: Number
    """For matches: the squared distance within which points of each array count as one."""
    options: Vector
    """The model's own."""

    @classmethod
    def read(cls, numbers: Vector) -> Setting:
        fixed = len(cls._fields) - 1
        return cls._make([*numbers[:fixed], numbers[fixed:]])

    def numbers(self) -> list[Number]:
        return [*self[:-1], *self.options]


class Batch(NamedTuple):
    raw: Array
    """(problems, rows, columns), on the backend's device."""
    lanes: Lanes
    counts: Array
    constants: Array
    """For each problem, on the host: its threshold, and then the model's options."""
    quality: Array = None
    """(problems, 1, rows)."""

    @property
    def thresholds(self) -> Array:
        return self.constants[:, 0]

    @property
    def table(self) -> Array:
        return self.raw.transpose(0, 2, 1)

    def select(self, backend: Backend, members: Members) -> Batch:
        if members is EVERYONE:
            return self
        counts = self.counts[members]
        positions = backend.xp.asarray(members)
        raw = backend.xp.ascontiguousarray(self.raw[positions, : counts.max()])
        quality = None if self.quality is None else self.quality[positions]
        return Batch(raw, backend.lanes(counts), counts, self.constants[members], quality)

    def take(self, backend: Backend, indices: Array, lanes: Lanes) -> Batch:
        """Each problem's rows at its (problems, 1, lanes) indices."""
        (problems, width, columns), counts = self.raw.shape, backend.to_host(lanes.counts)
        lanes = Lanes(lanes.counts, int(counts.max()))
        quality = None if self.quality is None else backend.take(self.quality, indices, lanes)
        flat = indices[:, 0, : lanes.width]
        if problems > 1:
            flat = flat + backend.xp.arange(0, problems * width, width)[:, None]
        raw = self.raw.reshape(-1, columns).take(flat, axis=0)
        return Batch(raw, lanes, counts.astype(np.int64), self.constants, quality)


class Rows(NamedTuple):
    table: Array
    """(problems, columns, rows)."""
    lanes: Lanes
    setting: Array
    """(problems, fields): the numbers of a `Setting`."""
    frame: Array = None
    """(problems, 3 * columns): centres, scales and extents, if the table is not normalised."""

    def widened(self, backend: Backend, factor: float) -> Rows:
        """The same rows under a threshold that is so many times as large."""
        return self._replace(setting=backend.once(_widener(factor), self.setting)[:, :, 0])

    def among(self, backend: Backend, indices: Array, lanes: Lanes) -> Rows:
        """The rows at some `Positions`."""
        return self._replace(table=backend.take(self.table, indices, lanes), lanes=lanes)

    def spread(self, backend: Backend, among: Positions, most: int) -> Rows:
        """An even spread of some rows, or all of them if there are no more than `most`."""
        indices, lanes = among
        picks = backend.at_most(lanes, most)
        table = backend.map(_picked_row, picks, self.table, indices, lanes.counts, picks.counts)
        return self._replace(table=table, lanes=picks)

    def take(self, backend: Backend, indices: Array) -> Rows:
        """Some rows of a single problem."""
        lanes = backend.lanes(np.array([len(indices)]))
        return self.among(backend, indices.astype(np.int32)[None, None], lanes)


@cache
def _widener(factor: float) -> Formula:
    def widened(lane: Number, numbers: Vector) -> list[Number]:
        setting = Setting.read(numbers)
        return setting._replace(inverse_square=setting.inverse_square / factor**2).numbers()

    return widened


def _picked_row(lane: Number, table: Table, indices: Table, count: Number, picks: Number) -> Vector:
    return table[spread_row(lane, indices, count, picks, 0.5)[0]]


def members_where(mask: Array) -> Members:
    return EVERYONE if np.count_nonzero(mask) == len(mask) else np.flatnonzero(mask)


def normalised(fields: Vector, frame: Vector | None) -> Vector:
    """A normal at the end stays as it is."""
    if frame is None:
        return fields
    center, scale, _ = np.split(frame, 3)
    return np.append((fields[: len(center)] - center) * (1 / scale), fields[len(center) :])


def spread_row(lane: Number, table: Table, rows: Number, picks: Number, phase: Number) -> Vector:
    """The row that stands for the lane-th of `picks` equal stretches of the table.

    Its place in the stretch turns by the golden ratio, so that neither sorted rows nor rows that
    repeat a pattern can bias the picks. With as many picks as rows, each row stands for itself.
    """
    return table[spread_index(lane, rows, picks, phase)]


def spread_index(lane: Number, rows: Number, picks: Number, phase: Number) -> Number:
    # Stretches are whole rows, or two of them could pick the row that they share.
    start, stop = np.floor(lane * (rows / picks)), np.floor((lane + 1) * (rows / picks))
    index = np.floor(start + 0.999 * ((phase + lane * GOLDEN) % 1) * (stop - start))
    return np.fmax(np.fmin(index, rows - 1), 0)
