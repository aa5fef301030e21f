"""From a batch's raw rows to the pool that the search works on.

The pool is an even spread of a problem's finite rows, centred and scaled, and in float32 when that
is precise enough. Up to a few thousand rows it holds them all.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector, all_finite, largest, where
from gpuransac.formula.program import Formula, Table
from gpuransac.models.base import Columns, split_columns
from gpuransac.ransac.rows import (
    EVERYONE,
    Members,
    Rows,
    Setting,
    members_where,
    normalised,
    spread_row,
)
from gpuransac.ransac.steps import Steps

_FRAME_ROWS = 31  # the rows whose medians give a problem's centre and scale
_ROUNDINGS_A_THRESHOLD = 400  # a row is precise enough if so many of its roundings fit a threshold
_ALWAYS_IN_REACH = 1e3  # in float64, and in scales from the centre, however small the threshold
_SHARE_OUT_OF_REACH = 1e-3  # of a float32 pool's rows; with more, the pool is made in float64


class Batch(NamedTuple):
    raw: Array
    """(problems, rows, columns), on the backend's device."""
    lanes: Lanes
    counts: Array
    thresholds: Array

    @property
    def table(self) -> Array:
        return self.raw.transpose(0, 2, 1)

    def select(self, backend: Backend, members: Members) -> "Batch":
        if members is EVERYONE:
            return self
        counts = self.counts[members]
        raw = backend.xp.ascontiguousarray(self.raw[backend.xp.asarray(members), : counts.max()])
        return Batch(raw, backend.lanes(counts), counts, self.thresholds[members])


def finite_rows(backend: Backend, batch: Batch) -> Batch:
    """The batch without its rows that hold a NaN or an infinity."""
    problems, width, columns = batch.raw.shape
    if not np.count_nonzero(_count_not_finite(backend, batch.table, batch.lanes)):
        return batch
    indices, lanes = backend.compact(backend.map(_is_finite, batch.lanes, batch.table))
    counts = backend.to_host(lanes.counts).astype(np.int64)
    indices = indices[:, 0, : counts.max()]
    if problems > 1:
        indices = indices + backend.xp.arange(0, problems * width, width)[:, None]
    raw = batch.raw.reshape(-1, columns).take(indices, axis=0)
    return Batch(raw, Lanes(lanes.counts, raw.shape[1]), counts, batch.thresholds)


def pools(
    steps: Steps, batch: Batch, size: int, seed: np.random.SeedSequence
) -> Iterator[tuple[Members, Rows, Rows]]:
    """For the problems of each precision: who they are, their pool, and all of their rows."""
    backend = steps.backend
    frame, single, double = _measure(steps, batch)
    phase = backend.xp.asarray(seed.pool[:1] / 2**32)
    counts = np.minimum(batch.counts, size)
    lanes = batch.lanes if batch.lanes.width <= size else backend.lanes(counts)

    def pool(setting: Array, dtype: type) -> Rows:
        arrays = batch.table, batch.lanes.counts, lanes.counts, phase, frame, setting
        table = backend.map(_pool_row, lanes, *arrays, dtype=dtype)
        return Rows(table, lanes, counts, setting.astype(dtype))

    def group(chosen: Array, of_all: Rows) -> tuple[Members, Rows, Rows]:
        members = members_where(chosen)
        own = batch.select(backend, members)
        own_frame = None if frame is None else frame[members]
        whole = Rows(own.table, own.lanes, own.counts, double[members], own_frame)
        return members, of_all.select(backend, members), whole

    needs_double = np.ones(len(counts), bool)
    if frame is not None:
        rough = pool(single, np.float32)
        needs_double = _count_not_finite(backend, rough.table, lanes) > _SHARE_OUT_OF_REACH * counts
        if np.count_nonzero(needs_double) < len(counts):
            yield group(~needs_double, rough)
    if np.count_nonzero(needs_double):
        yield group(needs_double, pool(double, np.float64))


def _measure(steps: Steps, batch: Batch) -> tuple[Array, Array, Array]:
    """Each problem's frame, if the model allows one, and its settings in float32 and float64."""
    backend, xp = steps.backend, steps.backend.xp
    problems, center, spread = len(batch.counts), None, None
    if steps.is_framed:
        lanes = backend.full_lanes(problems, _FRAME_ROWS)
        sample = backend.map(_frame_row, lanes, batch.table, batch.lanes.counts, dtype=np.float64)
        center = backend.median(sample)
        spread = backend.median(abs(sample - center[:, :, None]))
    constants = xp.asarray([[np.finfo(batch.raw.dtype).eps, *steps.options]], dtype=np.float64)
    arrays = center, spread, xp.asarray(batch.thresholds), constants
    outputs = backend.map(_settler(steps.columns), backend.full_lanes(problems, 1), *arrays)
    frame, single, double = (output[:, :, 0] for output in outputs)
    return frame if steps.is_framed else None, single, double


@cache
def _settler(columns: Columns) -> Formula:
    widths = [count or 1 for count in columns]

    def settle(lane: Number, center: Any, spread: Any, threshold: Number, constants: Vector) -> Any:
        input_epsilon, options = constants[0], constants[1:]
        frame, absolute_blur = [0.0], 0.0
        if center is not None:
            # If most rows are one "no data" value such as 1e30, the others would vanish around it.
            coarse = _ROUNDINGS_A_THRESHOLD * np.finfo(float).eps * abs(center)
            pairs = zip(spread, coarse, strict=True)
            center = where([(x == 0) & (error > threshold) for x, error in pairs], 0.0, center)
            scales = [largest(np.ravel(part)) for part in split_columns(spread, columns)]
            scale = np.repeat([where(x > 0, x, threshold) for x in scales], widths)
            frame, threshold = [*center, *scale], threshold / scale[-1]
            absolute_blur = np.fmin(2 * input_epsilon * largest(abs(center) / scale), threshold)

        def setting(dtype: type, least_reach: float, settled: float) -> list[Number]:
            epsilon, most = float(np.finfo(dtype).eps), float(np.finfo(dtype).max)
            reach = np.fmax(threshold / (_ROUNDINGS_A_THRESHOLD * epsilon), least_reach)
            blurs = 8 * epsilon + 2 * input_epsilon, absolute_blur
            reach = np.inf if center is None else np.fmin(reach, most)
            sharpness = np.fmin(threshold**-2, most)
            return Setting(sharpness, epsilon, settled, *blurs, reach, options).numbers()

        return frame, setting(np.float32, 0.0, 1e-3), setting(np.float64, _ALWAYS_IN_REACH, 1e-6)

    return settle


def _count_not_finite(backend: Backend, table: Array, rows: Lanes) -> Array:
    one_lane = backend.full_lanes(len(table), 1)
    return backend.to_host(backend.reduce(_is_not_finite, one_lane, rows, table))[:, 0, 0]


def _is_finite(lane: Number, table: Table) -> Number:
    return all_finite(table[lane])


def _is_not_finite(lane: Number, row: Number, table: Table) -> Number:
    return ~all_finite(table[row])


def _frame_row(lane: Number, table: Table, rows: Number) -> Vector:
    return spread_row(lane, table, rows, _FRAME_ROWS, 0.5)


def _pool_row(
    lane: Number, table: Table, rows: Number, picks: Number, phase: Number, frame: Any, setting: Any
) -> Vector:
    fields = normalised(spread_row(lane, table, rows, picks, phase), frame)
    # A model through a row that is out of reach would be all rounding, and could claim anything.
    return where(largest(abs(fields)) <= Setting.read(setting).reach, fields, np.nan)
