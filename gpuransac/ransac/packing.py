"""From a batch's raw rows to the pool that the search works on.

The pool is an even spread of a problem's finite rows, centred and scaled, and in float32 when that
is precise enough. Up to a few thousand rows it holds them all. With `quality`, the best come first.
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


def usable_rows(backend: Backend, batch: Batch) -> Batch:
    """The batch without its rows that hold a NaN or an infinity."""
    if not np.count_nonzero(_count_not_finite(backend, batch.table, batch.lanes)):
        return batch
    return batch.take(backend, *backend.compact(backend.map(_is_finite, batch.lanes, batch.table)))


def by_quality(backend: Backend, batch: Batch, picks: Lanes, phase: Array) -> Array:
    """The order of so many `spread_row`s, from the best down."""
    lanes = backend.full_lanes(len(batch.counts), picks.width)
    ranks = backend.map(_rank, lanes, batch.quality, batch.lanes.counts, picks.counts, phase)
    return backend.xp.argsort(ranks, kind="stable")


def pools(steps: Steps, batch: Batch, size: int, seed: int) -> Iterator[tuple[Members, Rows, Rows]]:
    """For the problems of each precision: who they are, their pool, and all of their rows."""
    backend = steps.backend
    frame, single, double = measure(steps, batch)
    phase = backend.xp.asarray([(seed % 2**32 + 1) * GOLDEN % 1])
    counts, lanes = batch.counts, batch.lanes
    if lanes.width > size:
        lanes = backend.lanes(counts := np.minimum(counts, size))
    order = None if batch.quality is None else by_quality(backend, batch, lanes, phase)

    def pool(setting: Array, dtype: type) -> tuple[Rows, Array]:
        """With the number of rows that are out of its reach."""
        arrays = order, frame, setting, batch.table, batch.lanes.counts, lanes.counts, phase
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


def _rank(lane: Number, quality: Table, rows: Number, picks: Number, phase: Number) -> Number:
    """Rows of unknown quality come last, and then the lanes that stand for no row."""
    [score] = spread_row(np.fmin(lane, picks - 1), quality, rows, picks, phase)
    return where(lane < picks, np.fmin(-score, _LAST_RANK), np.inf)


def _pool_row(lane: Number, order: Table | None, frame: Any, setting: Vector, *rows: Any) -> Vector:
    fields = normalised(spread_row(lane if order is None else order[lane][0], *rows), frame)
    # A model through a row that is out of reach would be all rounding, and could claim anything.
    return where(largest(abs(fields)) <= Setting.read(setting).reach, fields, np.nan)
