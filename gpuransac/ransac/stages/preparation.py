"""From a problem's raw rows to the subsample that the search works on.

That is an even spread of its usable rows, centred and scaled, and in float32 when that is precise
enough. Up to a few thousand rows it holds them all. With `quality`, the best come first.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import DONE, Array, Backend, Lanes, State
from gpuransac.backends.base import each_lane
from gpuransac.formula import Number, Vector, all_finite, largest, where
from gpuransac.formula.program import Formula, Table
from gpuransac.formula.values import as_integer
from gpuransac.ransac.data.rows import GOLDEN, Batch, Positions, Setting, normalised, spread_row
from gpuransac.ransac.estimators.base import PARAMS, Estimator
from gpuransac.ransac.options import rows_in_share
from gpuransac.ransac.stages import termination
from gpuransac.ransac.stages.normalization import measure
from gpuransac.ransac.state import (
    Phase,
    Request,
    Search,
    Statistics,
    Status,
    constants_of,
    first_of,
    going_to,
    request_of,
)
from gpuransac.ransac.validation import duplicates, many_to_one

_LAST_RANK = 1e38
_SHARE_OUT_OF_REACH = 1e-3  # of a float32 subsample's rows; with more, it is made in float64


def prepare(search: Search, state: State) -> None:
    """As if all rows were usable, which is checked on the way."""
    backend = search.backend
    state.raw_count = backend.once(_raw_count, request_of(state))
    lanes = search.raw_lanes(state)
    raw = search.estimator.rectified(state.raw, lanes, constants_of(state))
    rows = raw if search.is_large else backend.cast(raw, np.float64, lanes)
    flaws = [backend.total(_is_not_finite, lanes, raw)]
    if _ignores_copies(search):
        flaws.append(duplicates.count_spikes(backend, raw, lanes))
    _take_subsample(search, state, rows, state.quality, lanes, lanes, flaws)


def clean(search: Search, state: State) -> None:
    backend, lanes = search.backend, search.raw_lanes(state)
    raw = search.estimator.rectified(state.raw, lanes, constants_of(state))
    (indices, kept), finite = usable(backend, raw, lanes, _ignores_copies(search))
    kept = kept._replace(width=min(kept.width, state.raw.shape[2]))
    quality = backend.take(state.quality, indices, kept) if search.is_guided else None
    _take_subsample(search, state, backend.take(raw, indices, kept), quality, kept, finite, [])


def usable(
    backend: Backend, table: Array, lanes: Lanes, once_each: bool
) -> tuple[Positions, Lanes]:
    """The finite rows, or with `once_each` just one copy of a spike; and how many are finite."""
    finite = backend.compact(backend.map(_is_finite, lanes, table), lanes)
    kept = duplicates.without_spikes(backend, table, lanes, finite) if once_each else finite
    return kept, finite[1]


def usable_rows(backend: Backend, batch: Batch, once_each: bool = False) -> Batch:
    positions, _ = usable(backend, batch.table, batch.lanes, once_each)
    is_whole = np.array_equal(backend.to_host(positions[1].counts), batch.counts)
    return batch if is_whole else batch.take(backend, *positions)


def rank(search: Search, state: State) -> None:
    backend, rows = search.backend, search.subsample(state)
    xp, width = backend.xp, rows.lanes.width
    is_row = xp.arange(width) < state.subsample_count
    order = xp.argsort(xp.where(is_row, state.ranks[:, :, :width], np.inf), kind="stable")
    state.subsample = backend.take(rows.table, order, rows.lanes)
    state.statistics = going_to(backend, state.statistics, search.after_ranking)


def start(search: Search, state: State) -> None:
    """For a subsample that is given."""
    state.subsample_count = search.backend.once(_raw_count, request_of(state))
    counts = state.subsample_count[:, 0, 0]
    _begin(search, state, counts, counts, None, None, None)


def subsample_of(
    estimator: Estimator, rows: Array, lanes: Lanes, frame: Array, setting: Array, *spread: Array
) -> Array:
    """All rows, normalised; or a `spread` of so many of the usable ones, with a phase."""
    frame = frame[:, :, 0] if estimator.framed else None
    arrays = frame, setting[:, :, 0], rows, *spread
    return estimator.backend.map(_subsampled_row, lanes, *arrays, dtype=setting.dtype)


def count_lost(backend: Backend, subsample: Array, lanes: Lanes) -> Array:
    """The rows that are out of float32's reach."""
    return backend.total(_is_lost, lanes, subsample)


def needs_float64(lost: Number, rows: Number) -> Number:
    return lost > _SHARE_OUT_OF_REACH * rows


def _ignores_copies(search: Search) -> bool:
    return search.estimator.ignores_copies and not search.is_trial


def _take_subsample(
    search: Search,
    state: State,
    rows: Array,
    quality: Array,
    lanes: Lanes,
    finite: Lanes,
    flaws: list[Array],
) -> None:
    backend, estimator, request = search.backend, search.estimator, request_of(state)
    epsilon = request[:, Request._fields.index("epsilon")]
    frame, single, double = measure(estimator, rows, lanes, constants_of(state), epsilon)
    setting = backend.cast(single if search.precision is np.float32 else double, search.precision)
    state.row_count, state.subsample_count, phase = backend.once(_counts, lanes.counts, request)
    state.rows, state.frame, state.setting, state.subsample_setting = rows, frame, double, setting

    picks, spread = lanes, []
    if search.is_subsampled:
        picks = backend.counted(state.subsample_count, lanes.width, exactly=True)
        spread = [lanes.counts, picks.counts, phase[:, 0, 0]]
    state.subsample = subsample_of(estimator, rows, picks, frame, setting, *spread)
    if search.is_guided:
        state.ranks = backend.map(_rank, picks, quality, *spread, dtype=np.float64)
    lost = count_lost(backend, state.subsample, picks) if search.precision is np.float32 else None
    hubs = None
    if estimator.policy.rows_are_matches:
        state.sharers = many_to_one.count_sharers(estimator, search.subsample(state))
        hubs = many_to_one.count_hubs(backend, state.sharers)
    _begin(search, state, finite.counts, lanes.counts, lost, hubs, *flaws)


def _begin(search: Search, state: State, finite: Array, rows: Array, *troubles: Array) -> None:
    backend, estimator = search.backend, search.estimator
    if search.sample_size == estimator.sample_size and estimator.policy.counts_duplicates:
        state.commonest, state.copies = duplicates.commonest_row(backend, search.subsample(state))
    lanes = backend.full_lanes(len(rows), estimator.policy.candidates)
    zeros = backend.filled((1, PARAMS.start + estimator.layout.size), 0, search.precision)
    state.optima = backend.map(each_lane, lanes, zeros)
    state.top = backend.cast(state.optima[:, :1, :1], search.precision)
    is_ranked = search.is_guided and state.ranks is not None
    arrays = request_of(state), constants_of(state)[:, 0], finite, rows, *troubles
    statistics = backend.once(_starter(Phase.RANK if is_ranked else search.after_ranking), *arrays)
    termination.plan_first_round(search, state, statistics)


@cache
def _starter(following: int) -> Formula:
    def first_statistics(
        lane: Number,
        request: Vector,
        threshold: Number,
        finite: Number,
        rows: Number,
        *troubles: Table | None,
    ) -> list[Number]:
        now, asked = Statistics(*[0.0] * len(Statistics._fields)), Request(*request)
        lost, hubs, *flaws = (0.0 if x is None else x[0][0] for x in troubles)
        subsampled = np.fmin(rows, asked.subsample_size)
        least = np.fmax(rows_in_share(asked.min_share, finite), asked.min_inliers)
        status = first_of(
            (finite < np.fmax(asked.sample_size, least), Status.TOO_FEW_ROWS),
            (rows < asked.sample_size, Status.DEGENERATE),
            (needs_float64(lost, subsampled), Status.NEEDS_FLOAT64),
            otherwise=Status.OK,
        )
        phase = first_of(
            (sum(flaws) > 0, Phase.CLEAN),
            (status > 0, DONE),
            (hubs > 0, Phase.ERASE_HUBS),
            otherwise=following,
        )
        return now.after(
            phase=phase,
            status=status,
            threshold=threshold,
            sample_size=asked.sample_size,
            min_inliers=least,
            finite_rows=finite,
            usable_rows=rows,
            subsampled=subsampled,
            log_false_alarms=np.nan,
        )

    return first_statistics


def _raw_count(lane: Number, request: Vector) -> Number:
    return as_integer(Request(*request).rows, lane)


def _counts(lane: Number, rows: Number, request: Vector) -> tuple[Number, Number, Number]:
    asked = Request(*request)
    subsampled = as_integer(np.fmin(rows, asked.subsample_size), lane)
    return rows, subsampled, (asked.seed + 1) * GOLDEN % 1


def _is_finite(lane: Number, table: Table) -> Number:
    return all_finite(table[lane])


def _is_not_finite(lane: Number, row: Number, table: Table) -> Number:
    return ~all_finite(table[row])


def _is_lost(lane: Number, row: Number, table: Table) -> Number:
    return ~all_finite(table[row][:1])


def _picked(lane: Number, table: Table, *spread: Number) -> Vector:
    return spread_row(lane, table, *spread) if spread else table[lane]


def _rank(lane: Number, quality: Table, *spread: Number) -> Number:
    """Rows of unknown quality come last."""
    return np.fmin(-_picked(lane, quality, *spread)[0], _LAST_RANK)


def _subsampled_row(lane: Number, frame: Any, setting: Vector, *rows: Any) -> Vector:
    fields = normalised(_picked(lane, *rows), frame)
    # A model through a row that is out of reach would be all rounding, and could claim anything.
    return where(largest(abs(fields)) <= Setting.read(setting).reach, fields, np.nan)
