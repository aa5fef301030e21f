"""Polishing a model on all rows, measuring them against it, and judging the fit."""

from functools import cache

import numpy as np

from gpuransac.backends import DONE, Array, State
from gpuransac.formula import Number, Vector
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.base import PARAMS, Estimator
from gpuransac.ransac.state import Search, Status, constants_of, first_of, read, request_of
from gpuransac.ransac.validation.precision import is_imprecise

_PASSES = 30


def finish(search: Search, state: State) -> None:
    _finish(search, state, search.estimator, state.best)


def finish_simpler(search: Search, state: State) -> None:
    assert search.estimator.simpler
    _finish(search, state, search.estimator.simpler.on(search.backend), state.best)


def finish_rival(search: Search, state: State) -> None:
    _finish(search, state, search.estimator, state.rival)


def finish_core(search: Search, state: State) -> None:
    _finish(search, state, search.estimator, state.core)


def reported(
    estimator: Estimator, model: Array, rows: Rows, passes: int, dof: int
) -> tuple[Array, Array]:
    """The polished model, and its report, with room for the equations of so many `dof`.

    A report has the parameters in the data's frame, and then what `standard_errors` needs.
    """
    backend, one_lane = estimator.backend, estimator.backend.full_lanes(len(model), 1)
    polished, equations = estimator.polish(backend.cast(model, np.float64), one_lane, rows, passes)
    restored = estimator.restore(polished, one_lane, rows)
    if equations is None:
        return polished, restored
    unused = (dof * (dof + 3) - estimator.dof * (estimator.dof + 3)) // 2
    return polished, backend.once(_reporter(unused), restored, rows.setting, rows.frame, equations)


def _finish(search: Search, state: State, estimator: Estimator, model: Array) -> None:
    backend, lanes, constants = search.backend, search.raw_lanes(state), constants_of(state)
    rows, dof = search.all_rows(state), search.estimator.dof
    _, state.report = reported(estimator, model[:, PARAMS], rows, _PASSES, dof)
    # From the very parameters that are returned, so that `Fit.distance` gives the same bits.
    params = state.report[:, : estimator.layout.size, 0]
    state.residuals = estimator.distances(params, state.raw, lanes, constants)
    support = backend.total(_is_inlier, lanes, state.residuals, constants[:, 0])
    arrays = state.report, rows, state.residuals, lanes, constants[:, 0]
    facts = request_of(state), support, is_imprecise(estimator, *arrays)
    state.statistics = backend.once(_judged, state.statistics, *facts)


@cache
def _reporter(unused: int) -> Formula:
    def report(lane: Number, params: Table, setting: Vector, frame: Vector, sums: Table) -> Vector:
        return [*params[0], *sums[0], *[0.0] * unused, *([] if frame is None else frame), *setting]

    return report


def _is_inlier(lane: Number, row: Number, residuals: Table, threshold: Number) -> Number:
    return residuals[row][0] <= threshold


def _judged(
    lane: Number, statistics: Table, request: Vector, support: Table, is_loose: Table | None
) -> list[Number]:
    now, asked = read(statistics, request)
    now = now._replace(is_imprecise=0.0 if is_loose is None else is_loose[0][0])
    has_too_few = support[0][0] < now.min_inliers
    status = first_of(
        (has_too_few & (now.min_inliers > now.sample_size), Status.TOO_FEW_INLIERS),
        (now.log_false_alarms > asked.log_max_false_alarms, Status.NO_STRUCTURE),
        (has_too_few, Status.TOO_FEW_INLIERS),
        (now.is_undetermined + now.is_imprecise + now.has_rival > 0, Status.AMBIGUOUS),
        otherwise=Status.OK,
    )
    return now.after(phase=DONE, status=status, has_model=1.0, support=support[0][0])
