"""From a batch's raw rows to the pool that the search works on.

The pool is an even spread of a problem's finite rows, centred and scaled, and in float32 when that
is precise enough. Up to a few thousand rows it holds them all.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector, all_finite, largest, where
from gpuransac.formula.program import Table
from gpuransac.ransac.frames import measure
from gpuransac.ransac.hubs import without_hubs
from gpuransac.ransac.rows import (
    EVERYONE,
    GOLDEN,
    Batch,
    Members,
    Rows,
    Setting,
    members_where,
    normalised,
    spread_row,
)
from gpuransac.ransac.steps import Steps

_LAST_RANK = 1e38
_SHARE_OUT_OF_REACH = 1e-3  # of a float32 pool's rows; with more, the pool is made in float64


def usable_rows(backend: Backend, batch: Batch, quality: Array) -> Batch:
    """The batch without its rows that hold a NaN or an infinity; by falling quality, if given."""
    xp, (problems, width, columns) = backend.xp, batch.raw.shape
    if quality is None and not np.count_nonzero(
        _count_not_finite(backend, batch.table, batch.lanes)
    ):
        return batch
    is_finite = backend.map(_is_finite, batch.lanes, batch.table)
    indices, lanes = backend.compact(is_finite)
    if quality is not None:
        ranks = backend.map(_rank, backend.full_lanes(problems, width), is_finite, quality)
        indices = xp.argsort(ranks, kind="stable")
    counts = backend.to_host(lanes.counts).astype(np.int64)
    indices = indices[:, 0, : counts.max()]
    if problems > 1:
        indices = indices + xp.arange(0, problems * width, width)[:, None]
    raw = batch.raw.reshape(-1, columns).take(indices, axis=0)
    return Batch(raw, Lanes(lanes.counts, raw.shape[1]), counts, batch.constants)


def pools(steps: Steps, batch: Batch, size: int, seed: int) -> Iterator[tuple[Members, Rows, Rows]]:
    """For the problems of each precision: who they are, their pool, and all of their rows."""
    backend = steps.backend
    frame, single, double = measure(steps, batch)
    phase = backend.xp.asarray([(seed % 2**32 + 1) * GOLDEN % 1])
    counts, lanes = batch.counts, batch.lanes
    if lanes.width > size:
        lanes = backend.lanes(counts := np.minimum(counts, size))

    def pool(setting: Array, dtype: type) -> tuple[Rows, Array]:
        """With the number of rows that are out of its reach."""
        arrays = batch.table, batch.lanes.counts, lanes.counts, phase, frame, setting
        table = backend.map(_pool_row, lanes, *arrays, dtype=dtype)
        rows = Rows(table, lanes, counts, setting.astype(dtype))
        if steps.framed and steps.framed.model.fits_matches:
            return without_hubs(backend, rows, steps.columns[0] or 1)
        return rows, _count_not_finite(backend, table, lanes) if dtype is np.float32 else 0

    def group(members: Members, of_all: Rows) -> tuple[Members, Rows, Rows]:
        own = batch.select(backend, members)
        own_frame = None if frame is None else frame[members]
        whole = Rows(own.table, own.lanes, own.counts, double[members], own_frame)
        return members, of_all.select(backend, members), whole

    if frame is None:
        yield group(EVERYONE, pool(double, np.float64)[0])
        return
    rough, lost = pool(single, np.float32)
    if not np.count_nonzero(lost):
        yield group(EVERYONE, rough)
        return
    needs_double = lost > _SHARE_OUT_OF_REACH * counts
    if not needs_double.all():
        yield group(members_where(~needs_double), rough)
    if needs_double.any():
        yield group(members_where(needs_double), pool(double, np.float64)[0])


def _count_not_finite(backend: Backend, table: Array, rows: Lanes) -> Array:
    one_lane = backend.full_lanes(len(table), 1)
    return backend.to_host(backend.reduce(_is_not_finite, one_lane, rows, table))[:, 0, 0]


def _is_finite(lane: Number, table: Table) -> Number:
    return all_finite(table[lane])


def _is_not_finite(lane: Number, row: Number, table: Table) -> Number:
    return ~all_finite(table[row])


def _rank(lane: Number, is_finite: Table, quality: Table) -> Number:
    """Rows of unknown quality come last, and then those that are skipped."""
    return where(is_finite[lane][0], np.fmin(-quality[lane][0], _LAST_RANK), np.inf)


def _pool_row(
    lane: Number, table: Table, rows: Number, picks: Number, phase: Number, frame: Any, setting: Any
) -> Vector:
    fields = normalised(spread_row(lane, table, rows, picks, phase), frame)
    # A model through a row that is out of reach would be all rounding, and could claim anything.
    return where(largest(abs(fields)) <= Setting.read(setting).reach, fields, np.nan)
