"""Rows that repeat others, and so are no further evidence for a model.

A *spike* is a row with very many copies, such as a sensor's (0, 0, 0). It counts once for shapes
and matches. In a regression, copies are data; but a minimal sample has use for only one.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes, State
from gpuransac.formula import Number, Vector, all_finite, dot, every, some, where
from gpuransac.formula.matrices import patternless
from gpuransac.formula.program import Formula, Table
from gpuransac.formula.values import as_integer
from gpuransac.ransac.data.rows import Positions, Rows, Setting, spread_index
from gpuransac.ransac.estimators.base import PARAMS, Estimator

_PROBES, _PICKS = 64, 256  # the rows whose copies are counted, and those among which they are
_FEWEST_SEEN, _FEWEST_COPIES = 4, 8
_UNUSUAL = 4  # times as many copies as three in four rows have at least
_MOST_SPIKES = 4
_FEW_PROBES, _FEW_PICKS = 8, 64  # for the commonest row
_SAME_POINT = 1 / 64  # of a hub's squared radius


def count_spikes(backend: Backend, table: Array, lanes: Lanes) -> Array:
    """The probes that have enough copies to be one."""
    picks, probes, _, _, seen = _probed(backend, table, None, lanes)
    return backend.total(_has_many_copies, probes, seen, lanes.counts, picks.counts)


def without_spikes(backend: Backend, table: Array, lanes: Lanes, finite: Positions) -> Positions:
    """Those of the finite rows that are not a further copy of a spike."""
    picks, probes, places, keys, seen = _probed(backend, table, *finite)
    earlier = backend.reduce(_is_earlier_copy, probes, probes, keys, picks.counts)
    arrays = seen, backend.sorted(seen), earlier, finite[1].counts, picks.counts
    spikes, count = backend.compact(backend.map(_is_spike, probes, *arrays), probes)
    arrays = table, places, spikes, count.counts, picks.counts
    return backend.compact(backend.map(_is_kept, lanes, *arrays), lanes)


def commonest_row(backend: Backend, rows: Rows) -> Any:
    """That row as a table, and roughly how many copies it has."""
    probes, picks = (backend.full_lanes(len(rows.table), x) for x in (_FEW_PROBES, _FEW_PICKS))
    seen = backend.reduce(_is_same_row, probes, picks, rows.table, rows.lanes.counts)
    arrays = backend.argmax(seen, probes, 1), seen, rows.table, rows.lanes.counts
    return backend.once(_commonest, *arrays)


def count_among_inliers(estimator: Estimator, state: State, rows: Rows) -> Array:
    """The copies of the commonest row that the best model holds."""
    one_lane = estimator.backend.full_lanes(len(rows.table), 1)
    row = rows._replace(table=state.commonest, lanes=one_lane)
    score = estimator.score(state.best[:, PARAMS], one_lane, row)
    return estimator.backend.once(_if_held, state.copies, score)


def distinct_count(estimator: Estimator, some: Rows, among: Lanes) -> Array:
    """(problems, 1, 1): how many distinct rows there are `among` so many, from some of them.

    Matches that share a point on either side count as one.
    """
    backend, table, picks = estimator.backend, some.table, some.lanes
    if not estimator.ignores_copies:
        return among.counts[:, None, None]
    if estimator.policy.rows_are_matches:
        sharing = _sharing(estimator.columns[0] or 1)
        alike = backend.reduce(sharing, picks, picks, table, some.setting)
    else:
        keys = backend.map(_key_of_lane, picks, table, None, _in_float64(backend))
        alike = backend.reduce(_has_same_key, picks, picks, keys)
    return backend.total(_weight, picks, alike, among.counts, picks.counts)


def share_a_point(a: Vector, b: Vector, split: int, setting: Setting) -> Number:
    """Of two matches, whose first points have `split` coordinates."""
    first, second = (dot(gap, gap) / _SAME_POINT for gap in np.split(a - b, [split]))
    return (first <= setting.first_nearness) | (second <= setting.second_nearness)


def _key(fields: Vector) -> Number:
    """Equal for equal rows, and all but never for others. It needs float64."""
    return dot(patternless(len(fields)), fields)


def _in_float64(backend: Backend) -> Array:
    """A kernel's arithmetic is as wide as its widest input."""
    return backend.filled((1,), 0, np.float64)


def _probed(backend: Backend, table: Array, indices: Array, lanes: Lanes) -> Any:
    """The picks and the probes; each pick's place and key; and how many picks equal each probe."""
    picks, probes = backend.at_most(lanes, _PICKS), backend.full_lanes(len(table), _PROBES)
    places = backend.map(_picked_place, picks, indices, lanes.counts, picks.counts)
    keys = backend.map(_key_of_lane, picks, table, places, _in_float64(backend))
    seen = backend.reduce(_is_probes_copy, probes, picks, keys, picks.counts)
    return picks, probes, places, keys, seen


def _place(probe: Number, picks: Number, probes: int = _PROBES) -> Number:
    return np.floor((probe + 0.5) * picks / probes)


def _picked_place(lane: Number, indices: Table | None, rows: Number, picks: Number) -> Number:
    index = spread_index(lane, rows, picks, 0.5)
    return as_integer(index, lane) if indices is None else indices[index][0]


def _is_probes_copy(lane: Number, row: Number, keys: Table, picks: Number) -> Number:
    return keys[row][0] == keys[_place(lane, picks)][0]


def _is_earlier_copy(lane: Number, row: Number, keys: Table, picks: Number) -> Number:
    return (row < lane) & (keys[_place(row, picks)][0] == keys[_place(lane, picks)][0])


def _has_many_copies(lane: Number, row: Number, seen: Table, rows: Number, picks: Number) -> Number:
    return (seen[row][0] >= _FEWEST_SEEN) & (seen[row][0] * rows >= _FEWEST_COPIES * picks)


def _is_spike(
    lane: Number, seen: Table, rising: Table, earlier: Table, rows: Number, picks: Number
) -> Number:
    # One row may also be most of the data, and then all usual rows are its copies.
    is_unusual = (seen[lane][0] > _UNUSUAL * rising[_PROBES // 4][0]) | (2 * seen[lane][0] > picks)
    return _has_many_copies(lane, lane, seen, rows, picks) & is_unusual & (earlier[lane][0] == 0)


def _is_kept(
    lane: Number, table: Table, places: Table, spikes: Table, count: Number, picks: Number
) -> Number:
    def is_copy(spike: int) -> Number:
        exists = spike < count
        place = where(exists, _place(spikes[where(exists, spike, 0)][0], picks), 0.0)
        first = where(exists, places[place][0], 0.0)
        is_equal = every(a == b for a, b in zip(table[lane], table[first], strict=True))
        return exists & is_equal & (lane != first)

    return all_finite(table[lane]) & ~some(map(is_copy, range(_MOST_SPIKES)))


def _is_same_row(lane: Number, row: Number, table: Table, rows: Number) -> Number:
    probe, other = _place(lane, rows, _FEW_PROBES), _place(row, rows, _FEW_PICKS)
    return every(a == b for a, b in zip(table[probe], table[other], strict=True)) & (probe != other)


def _commonest(lane: Number, place: Table, seen: Table, table: Table, rows: Number) -> Any:
    probe = np.fmax(place[0][0], 0)
    return table[_place(probe, rows, _FEW_PROBES)], seen[probe][0] * rows / _FEW_PICKS


def _if_held(lane: Number, copies: Table, score: Table) -> Number:
    return copies[0][0] * (score[0][0] > 0)


def _key_of_lane(lane: Number, table: Table, places: Table | None, in_float64: Number) -> Number:
    return _key(table[lane if places is None else places[lane][0]])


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
