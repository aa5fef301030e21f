"""Each problem's centre and scale, and its `Setting` in those coordinates."""

from functools import lru_cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Lanes
from gpuransac.formula import Number, Vector, largest, where
from gpuransac.formula.program import Formula, Table
from gpuransac.models.base import split_columns
from gpuransac.models.traced import TracedModel
from gpuransac.ransac.data.rows import Setting, spread_row
from gpuransac.ransac.estimators.base import Estimator

_FRAME_ROWS = 31  # the rows whose medians give a problem's centre and scale
_MIDDLE = _FRAME_ROWS // 2
_ROUNDINGS_A_THRESHOLD = 400  # a row is precise enough if so many of its roundings fit a threshold
_ALWAYS_IN_REACH = 1e3  # in float64, and in scales from the centre, however small the threshold


def measure(
    estimator: Estimator, table: Array, lanes: Lanes, constants: Array, epsilon: Array
) -> tuple[Array, Array, Array]:
    """Tables of each problem's frame, and of its settings for float32 and for float64.

    `epsilon` is the relative rounding error of the data.
    """
    backend, sample, deviations = estimator.backend, None, None
    if estimator.framed:
        picks = backend.full_lanes(len(table), _FRAME_ROWS)
        sample = backend.map(
            _frame_row, picks, table[:, : estimator.width], lanes.counts, dtype=np.float64
        )
        sample = backend.sorted(sample)
        deviations = backend.sorted(backend.map(_deviation, picks, sample))
    frame, single, double = backend.once(
        _settler(estimator.framed), constants, epsilon, sample, deviations
    )
    return frame, single, double


@lru_cache(128)
def _settler(traced: TracedModel | None) -> Formula:
    def settle(
        lane: Number, constants: Vector, input_epsilon: Number, sample: Table, deviations: Table
    ) -> Any:
        threshold, options = constants[0], constants[1:]
        frame, absolute_blur, nearness = [0.0], 0.0, [0.0, 0.0]
        if traced:
            sizes = deviations[_MIDDLE], deviations[_FRAME_ROWS - 1]
            frame, unit = _frame(traced, sample[_MIDDLE], *sizes, threshold)
            center, scale, extent = np.split(frame, 3)
            options, threshold = traced.reframe(options, threshold, unit, frame), threshold / unit
            nearness = [
                np.fmin(2 * threshold, 0.02 * extent[at] / scale[at]) ** 2 for at in (0, -1)
            ]
            offset = largest(abs(center) / scale)
            absolute_blur = np.fmin(2 * input_epsilon * offset, threshold)

        def setting(dtype: type, least_reach: float, settled: float) -> list[Number]:
            epsilon, most = float(np.finfo(dtype).eps), float(np.finfo(dtype).max)
            reach = np.fmax(threshold / (_ROUNDINGS_A_THRESHOLD * epsilon), least_reach)
            blurs = 8 * epsilon + 2 * input_epsilon, absolute_blur
            reach = np.fmin(reach, most) if traced else np.inf
            if traced and traced.own_limits and dtype is np.float32:
                reach = where(offset < reach, reach, 0.0)  # or map coordinates would be blurred
            inverse_square = np.fmin(np.fmax(threshold**-2, 1 / most), most)
            fields = inverse_square, epsilon, settled, 0.0, *blurs, reach, *nearness, options
            # What would overflow the type becomes infinite here, where that raises no warning.
            return [where(abs(x) > most, x * np.inf, x) for x in Setting._make(fields).numbers()]

        return frame, setting(np.float32, 0.0, 1e-3), setting(np.float64, _ALWAYS_IN_REACH, 1e-6)

    return settle


def _frame(
    traced: TracedModel, center: Vector, spread: Vector, extent: Vector, threshold: Number
) -> tuple[Vector, Number]:
    """Each column's centre, then scale, then extent; and the scale of the residual."""
    widths = [count or 1 for count in traced.columns]
    arrays = np.repeat(range(len(widths)), widths)
    shift = where(np.isin(arrays, traced.model.uncentered), center, 0.0)
    center = where(np.isin(arrays, traced.model.uncentered), 0.0, center)
    spread, extent = spread + abs(shift), extent + abs(shift)
    # If most rows are one "no data" value such as 1e30, the others would vanish around it.
    coarse = _ROUNDINGS_A_THRESHOLD * np.finfo(float).eps * abs(center)
    pairs = zip(spread, coarse, strict=True)
    center = where([(x == 0) & (error > threshold) for x, error in pairs], 0.0, center)

    def by_array(numbers: Vector) -> list[Number]:
        return [largest(np.ravel(part)) for part in split_columns(numbers, traced.columns)]

    scales = [where(x > 0, x, threshold) for x in by_array(spread)]
    unit = largest(scales[at] for at in traced.model.measured_in)
    for at in traced.model.measured_in:
        scales[at] = unit
    frame = np.array([center, np.repeat(scales, widths), np.repeat(by_array(extent), widths)])
    for column, array in enumerate(arrays):
        if array in traced.model.features_in:
            rare = where(extent[column] > 0, extent[column], 1.0)
            frame[1, column] = where(spread[column] > 0, spread[column], rare)
    return frame.ravel(), unit


def _frame_row(lane: Number, table: Table, rows: Number) -> Vector:
    fields = spread_row(lane, table, rows, _FRAME_ROWS, 0.5)
    return np.array([where(np.isnan(x), 0.0, x) for x in fields])  # such rows are yet to be dropped


def _deviation(lane: Number, rising: Table) -> Vector:
    return abs(rising[lane] - rising[_MIDDLE])
