"""From a batch's raw rows to the pool that the search works on.

The pool is an even spread of a problem's finite rows, centred and scaled, and in float32 when that
is precise enough. Up to a few thousand rows it holds them all. With `quality`, the best come first.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes, replayed
from gpuransac.formula import Number, Vector, all_finite, largest, where
from gpuransac.formula.program import Table
from gpuransac.ransac.data.rows import (
    EVERYONE,
    GOLDEN,
    Batch,
    Members,
    Rows,
    Setting,
    members_where,
    normalised,
    of_members,
    spread_row,
)
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.stages.normalization import measure
from gpuransac.ransac.validation.many_to_one import count_rivals, without_hubs

_LAST_RANK = 1e38
_SHARE_OUT_OF_REACH = 1e-3  # of a float32 pool's rows; with more, the pool is made in float64


def usable_rows(backend: Backend, batch: Batch) -> Batch:
    """The batch without its rows that hold a NaN or an infinity."""
    if not np.count_nonzero(backend.to_host(_spoilt_rows(backend, batch))):
        return batch
    return batch.take(backend, *backend.compact(backend.map(_is_finite, batch.lanes, batch.table)))


@replayed
def by_quality(backend: Backend, batch: Batch, picks: Lanes, phase: Array) -> Array:
    """The order of so many `spread_row`s, from the best down."""
    lanes = backend.full_lanes(len(batch.counts), picks.width)
    ranks = backend.map(_rank, lanes, batch.quality, batch.lanes.counts, picks.counts, phase)
    return backend.apply(partial(backend.xp.argsort, kind="stable"), ranks)


def pools(
    estimator: Estimator, batch: Batch, size: int, seed: int
) -> Iterator[tuple[Members, Rows, Rows]]:
    """For the problems of each precision: who they are, their pool, and all of their rows."""
    backend = estimator.backend
    frame, single, double = measure(estimator, batch)
    counts, lanes, phase = batch.counts, batch.lanes, None
    if lanes.width > size:
        lanes = backend.lanes(counts := np.minimum(counts, size))
        phase = backend.xp.asarray([(seed % 2**32 + 1) * GOLDEN % 1])
    order = None if batch.quality is None else by_quality(backend, batch, lanes, phase)

    def subsample(setting: Array, dtype: type) -> tuple[Rows, Array]:
        """With the number of rows that are out of its reach."""
        rows, sums = _subsample(
            estimator, batch, lanes, counts, order, phase, frame, setting, dtype
        )
        sums = backend.to_host(sums)
        if estimator.fits_matches:
            rows = without_hubs(backend, rows, estimator.columns[0] or 1, sums[:, 0])
        return rows, sums[:, -1, 0]

    def group(members: Members, of_all: Rows) -> tuple[Members, Rows, Rows]:
        own = batch.select(backend, members)
        all_rows = _all_rows(backend, own, of_members(double, members), of_members(frame, members))
        return members, of_all.select(backend, members), all_rows

    if frame is None:
        yield group(EVERYONE, subsample(double, np.float64)[0])
        return
    rough, lost = subsample(single, np.float32)
    if not np.count_nonzero(lost):
        yield group(EVERYONE, rough)
        return
    needs_double = lost > _SHARE_OUT_OF_REACH * counts
    if not needs_double.all():
        yield group(members_where(~needs_double), rough)
    if needs_double.any():
        yield group(members_where(needs_double), subsample(double, np.float64)[0])


@replayed
def _subsample(
    estimator: Estimator,
    batch: Batch,
    lanes: Lanes,
    counts: Array,
    order: Array,
    phase: Array,
    frame: Array,
    setting: Array,
    dtype: type,
) -> tuple[Rows, Array]:
    """With sums, whose last field counts the rows that are not finite."""
    backend = estimator.backend
    arrays = order, frame, setting, batch.table, batch.lanes.counts, lanes.counts, phase
    table = backend.map(_pool_row, lanes, *arrays, dtype=dtype)
    rows = Rows(table, lanes, counts, backend.cast(setting, dtype))
    if estimator.fits_matches:
        return rows, count_rivals(backend, rows, estimator.columns[0] or 1)
    return rows, _count_not_finite(backend, table, lanes)


@replayed
def _all_rows(_: Backend, batch: Batch, setting: Array, frame: Array) -> Rows:
    return Rows(batch.table, batch.lanes, batch.counts, setting, frame)


@replayed
def _spoilt_rows(backend: Backend, batch: Batch) -> Array:
    return _count_not_finite(backend, batch.table, batch.lanes)


def _count_not_finite(backend: Backend, table: Array, rows: Lanes) -> Array:
    return backend.reduce(_is_not_finite, backend.full_lanes(len(table), 1), rows, table)


def _is_finite(lane: Number, table: Table) -> Number:
    return all_finite(table[lane])


def _is_not_finite(lane: Number, row: Number, table: Table) -> Number:
    return ~all_finite(table[row])


def _picked(lane: Number, table: Table, rows: Number, picks: Number, phase: Any) -> Vector:
    """Without a phase, all rows are picked."""
    return table[lane] if phase is None else spread_row(lane, table, rows, picks, phase)


def _rank(lane: Number, quality: Table, rows: Number, picks: Number, phase: Number) -> Number:
    """Rows of unknown quality come last, and then the lanes that stand for no row."""
    [score] = _picked(np.fmin(lane, picks - 1), quality, rows, picks, phase)
    return where(lane < picks, np.fmin(-score, _LAST_RANK), np.inf)


def _pool_row(lane: Number, order: Table | None, frame: Any, setting: Vector, *rows: Any) -> Vector:
    fields = normalised(_picked(lane if order is None else order[lane][0], *rows), frame)
    # A model through a row that is out of reach would be all rounding, and could claim anything.
    return where(largest(abs(fields)) <= Setting.read(setting).reach, fields, np.nan)
