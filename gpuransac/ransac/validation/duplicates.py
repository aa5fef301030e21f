"""Rows that repeat others, and so are no further evidence for a model."""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes, replayed
from gpuransac.formula import Number, Vector, dot, every, some
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Batch, Setting, spread_index
from gpuransac.ransac.estimators.base import Estimator

_PROBES, _PICKS = 64, 256  # the rows whose copies are counted, and those among which they are
_FEWEST_SEEN, _FEWEST_COPIES = 4, 8
_UNUSUAL = 4  # times as many copies as three in four rows have at least
_MOST_SPIKES = 4
_SAME_POINT = 1 / 64  # of a hub's squared radius


def without_spikes(backend: Backend, batch: Batch) -> Batch:
    """The batch with just one of the copies of any row that has very many, such as (0, 0, 0)."""
    picks, keys, copies = _copies_of_probes(backend, batch)
    seen = backend.to_host(copies)[:, 0]
    if seen.max() < _FEWEST_SEEN:
        return batch

    picked = np.minimum(batch.counts, _PICKS).clip(1)[:, None]
    usual = np.sort(seen)[:, _PROBES // 4, None]
    is_spike = (seen >= _FEWEST_SEEN) & (seen * batch.counts[:, None] >= _FEWEST_COPIES * picked)
    # One row may also be most of the data, and then all usual rows are its copies.
    is_spike &= (seen > _UNUSUAL * usual) | (2 * seen > picked)
    if not is_spike.any():
        return batch
    # For each spike, one of the picks that it is among.
    places, spikes = (
        _place(np.arange(_PROBES), picked).astype(int),
        np.full((len(seen), _MOST_SPIKES), -1),
    )
    of_probes = np.take_along_axis(backend.to_host(keys)[:, 0], places, axis=1)
    for problem in np.flatnonzero(is_spike.any(axis=1)):
        chosen = np.flatnonzero(is_spike[problem])
        chosen = chosen[np.unique(of_probes[problem, chosen], return_index=True)[1]]
        largest = chosen[np.argsort(-seen[problem, chosen], kind="stable")[:_MOST_SPIKES]]
        spikes[problem, : len(largest)] = places[problem, largest]
    arrays = batch.table, batch.lanes.counts, picks.counts, backend.xp.asarray(spikes, np.float64)
    is_kept = backend.map(_is_kept, batch.lanes, *arrays)
    return batch.take(backend, *backend.compact(is_kept))


@replayed
def _copies_of_probes(backend: Backend, batch: Batch) -> tuple[Lanes, Array, Array]:
    """The picks, their keys, and how many of them equal each probe."""
    picks, probes = (
        backend.at_most(batch.lanes, _PICKS),
        backend.full_lanes(len(batch.raw), _PROBES),
    )
    arrays = batch.table, batch.lanes.counts, picks.counts, backend.filled((1,), 0, np.float64)
    keys = backend.map(_picked_key, picks, *arrays)
    return picks, keys, backend.reduce(_is_probes_copy, probes, picks, keys, picks.counts)


def distinct_count(
    estimator: Estimator, table: Array, picks: Lanes, among: Array, setting: Array
) -> Array:
    """(problems, 1, 1): how many distinct rows there are `among` so many, from a subsample.

    Matches that share a point on either side count as one.
    """
    backend, one_lane = estimator.backend, estimator.backend.full_lanes(len(table), 1)
    if not estimator.ignores_copies:
        return among[:, None, None]
    if estimator.fits_matches:
        alike = backend.reduce(_sharing(estimator.columns[0] or 1), picks, picks, table, setting)
    else:
        keys = backend.map(_key_of_lane, picks, table, backend.filled((1,), 0, np.float64))
        alike = backend.reduce(_has_same_key, picks, picks, keys)
    return backend.reduce(_weight, one_lane, picks, alike, among, picks.counts)


def share_a_point(a: Vector, b: Vector, split: int, setting: Setting) -> Number:
    """Of two matches, whose first points have `split` coordinates."""
    first, second = (dot(gap, gap) / _SAME_POINT for gap in np.split(a - b, [split]))
    return (first <= setting.first_nearness) | (second <= setting.second_nearness)


def _key(fields: Vector) -> Number:
    """Equal for equal rows, and all but never for others. It needs float64."""
    return dot(np.sin(np.arange(1.0, len(fields) + 1) ** 2), fields)


def _place(probe: Number, picks: Number) -> Number:
    return np.floor((probe + 0.5) * picks / _PROBES)


def _picked_index(pick: Number, rows: Number, picks: Number) -> Number:
    return spread_index(pick, rows, picks, 0.5)


def _picked_key(
    lane: Number, table: Table, rows: Number, picks: Number, in_float64: Number
) -> Number:
    return _key(table[_picked_index(lane, rows, picks)])


def _is_probes_copy(lane: Number, row: Number, keys: Table, picks: Number) -> Number:
    return keys[row][0] == keys[_place(lane, picks)][0]


def _is_kept(lane: Number, table: Table, rows: Number, picks: Number, spikes: Vector) -> Number:
    def is_copy(pick: Number) -> Number:
        first = _picked_index(np.fmax(pick, 0), rows, picks)
        is_equal = every(a == b for a, b in zip(table[lane], table[first], strict=True))
        return (pick >= 0) & is_equal & (lane != first)

    return ~some(map(is_copy, spikes))


def _key_of_lane(lane: Number, table: Table, in_float64: Number) -> Number:
    return _key(table[lane])


def _has_same_key(lane: Number, row: Number, keys: Table) -> Number:
    return keys[lane][0] == keys[row][0]


@cache
def _sharing(split: int) -> Formula:
    def shares_a_point(lane: Number, row: Number, table: Table, numbers: Vector) -> Any:
        return share_a_point(table[lane], table[row], split, Setting.read(numbers))

    return shares_a_point


def _weight(lane: Number, row: Number, alike: Table, among: Number, picks: Number) -> Number:
    """A pick stands for several rows, and each of them for a share of its group."""
    others = np.fmax(alike[row][0] - 1, 0) * (among - 1) / np.fmax(picks - 1, 1)
    return among / (picks * (1 + others))
