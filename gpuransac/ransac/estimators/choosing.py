"""Putting a model on a backend, and measuring new rows against fitted parameters."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.backends import Array, Backend
from gpuransac.models import AnyModel, ArrayModel
from gpuransac.models.base import Columns, describe_columns, total_columns
from gpuransac.ransac.data.problems import Problems, on_grid, one_problem
from gpuransac.ransac.estimators.arrays import ArrayEstimator
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.estimators.formulas import FormulaEstimator

_MOST_COLUMNS, _MOST_COLUMNS_IN_FORMULAS = 10_000, 1000


def estimator_for(model: AnyModel, columns: Columns, backend: Backend) -> Estimator:
    suited = model.for_columns(columns)
    limit = _MOST_COLUMNS if isinstance(suited, ArrayModel) else _MOST_COLUMNS_IN_FORMULAS
    if (width := total_columns(columns)) > limit:
        raise ValueError(
            f"data has {width:,} columns, but the limit for {type(model).__name__} is {limit:,}. "
            "Each row must be one point: is it transposed?"
        )
    if isinstance(suited, ArrayModel):
        return ArrayEstimator(backend, suited, columns)
    return FormulaEstimator(backend, suited, columns)


def like_input(array: Array, problems: Problems) -> Array:
    """A per-row result, on the host or the device as the data was."""
    if problems.device is None:
        return backends.on_host(array)
    return backends.cupy().asarray(array)


def distances(model: AnyModel, params: Any, data: Any, columns: Columns, name: str) -> Array:
    problems = one_problem(data)
    if problems.columns not in (columns, None):
        raise ValueError(
            f"data must be {describe_columns(columns)}, as it was for the fit, not "
            f"{describe_columns(problems.columns)}"
        )
    with problems.device or nullcontext():
        if not problems.counts[0]:
            return like_input(np.empty(0), problems)
        try:
            backend = backends.get(name)  # the same kernel gives the same bits as `residuals`
        except backends.BackendError:  # the fit was pickled on another machine
            backend = backends.choose("auto", rows=0, on_device=False)
        estimator = estimator_for(model, columns, backend)
        numbers = np.concatenate([np.ravel(part) for part in params])
        table = problems.stack(np.zeros(1, int), backend.xp).transpose(0, 2, 1)
        lanes = backend.lanes(problems.counts)
        constants = backend.xp.asarray(np.append(np.nan, estimator.options)[None])
        found, _ = estimator.distances(backend.xp.asarray(numbers[None]), table, lanes, constants)
        return on_grid(like_input(found[0, 0], problems), problems.grids.get(0))
