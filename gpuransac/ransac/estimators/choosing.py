"""Putting a model on a backend, and measuring new rows against fitted parameters."""

from collections.abc import Callable
from contextlib import nullcontext
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from gpuransac import backends
from gpuransac.arguments import checked_count
from gpuransac.backends import Array, Backend
from gpuransac.models import AnyModel, ArrayModel, Model
from gpuransac.models.base import Columns, describe_columns, flatten, total_columns
from gpuransac.models.dependencies import snapshot
from gpuransac.models.integers import with_integers_as_floats
from gpuransac.models.options import NumericOptions
from gpuransac.models.traced import TracedModel
from gpuransac.ransac.data.problems import FIRST, Problems, on_grid, one_problem
from gpuransac.ransac.estimators.arrays import ArrayEstimator
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.estimators.formulas import FormulaEstimator
from gpuransac.recent import Recent

_MOST_COLUMNS, _MOST_COLUMNS_IN_FORMULAS = 10_000, 1000
_NO_NUMBERS = np.empty((1, 0))


class Use(Enum):
    """What a surface's rows have normals for."""

    NONE = auto()
    CHECKING = auto()
    """A row supports a model only if their normals agree."""
    SOLVING = auto()
    """That, and a smaller sample if the model has a solver for one."""


class Placed(NamedTuple):
    """A model on a backend."""

    runner: Backend
    estimator: Any = None
    numbers: Array = _NO_NUMBERS
    """A row for each problem of the call, or one that they share."""
    sample_size: int = 0
    usual_iterations: int | None = None
    suited: Model | None = None
    """What the estimator's kernels must be traced from."""


_by_value: Recent[Placed] = Recent(64)
_by_form: Recent[FormulaEstimator] = Recent(128)
"""For a model that differs from an earlier one only in its numbers, such as its camera."""


def placed(model: Any, columns: Columns | None, backend: Backend) -> Placed:
    key = isinstance(model, Model) and (state := snapshot(model)) and (state, columns, backend)
    if known := _by_value.get(key):
        # Kernels are traced when first needed, and an earlier model's globals may have changed.
        known.estimator.formulas.traced.model = known.suited
        return known
    minimal = checked_count("the model's sample_size", getattr(model, "sample_size", None), 1)
    if not (columns := columns or getattr(model, "columns", None)):
        return Placed(backend, sample_size=minimal)
    found, numbers = estimator_for(model, columns, backend)
    suited = found.formulas.traced.model if isinstance(found, FormulaEstimator) else None
    made = Placed(found.backend, found, numbers, found.sample_size, found.usual_iterations, suited)
    return _by_value.add(key, made) if key and suited else made


def estimator_for(
    model: AnyModel, columns: Columns, backend: Backend, normals: Use = Use.NONE
) -> tuple[Estimator, Array]:
    """With the model's numbers: a row for each problem of the call, or one that they share."""
    suited = model.for_columns(columns)
    if normals is Use.SOLVING and isinstance(model, Model):
        suited = model.with_normals() or suited
    if isinstance(suited, ArrayModel):
        _check_width(model, columns, _MOST_COLUMNS)
        return ArrayEstimator(backend, suited, columns), _NO_NUMBERS
    options = NumericOptions(suited := with_integers_as_floats(suited, columns))
    state = snapshot(suited, options.shapes)
    key = state and (backend, state, columns, normals, *options.shapes.items())
    if estimator := _by_form.get(key):
        estimator.formulas.traced.model = suited
        return estimator, options.numbers
    _check_width(model, columns, _MOST_COLUMNS_IN_FORMULAS)
    estimator = FormulaEstimator.of(backend, TracedModel(suited, columns, normals is not Use.NONE))
    return _by_form.add(key, estimator) if key else estimator, options.numbers


def _check_width(model: AnyModel, columns: Columns, limit: int) -> None:
    if (width := total_columns(columns)) > limit:
        raise ValueError(
            f"data has {width:,} columns, but the limit for {type(model).__name__} is {limit:,}. "
            "Each row must be one point: is it transposed?"
        )


def like_input(array: Array, problems: Problems) -> Array:
    """A per-row result, on the host or the device as the data was."""
    if problems.device is None:
        return backends.on_host(array)
    return backends.cupy().asarray(array)


def distances(model: AnyModel, params: Any, data: Any, columns: Columns, name: str) -> Array:
    def measure(estimator: Estimator, *arguments: Any) -> Array:
        return estimator.distances(*arguments)[0, 0]

    return for_each_row(measure, model, params, data, columns, name)


def for_each_row(
    work: Callable[..., Array],
    model: AnyModel,
    params: Any,
    data: Any,
    columns: Columns,
    name: str,
    threshold: float = np.nan,
) -> Array:
    """What `work` makes of new rows. It gets an estimator, and the arguments of its `distances`."""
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
        estimator, own = estimator_for(model, columns, backend)
        numbers = backend.xp.asarray(np.concatenate([np.ravel(part) for part in params])[None])
        table = problems.stack(FIRST, backend.xp).transpose(0, 2, 1)
        constants = backend.xp.asarray(np.append(threshold, own)[None])
        found = work(estimator, numbers, table, backend.lanes(problems.counts), constants)
        return on_grid(like_input(found, problems), problems.grids.get(0))


def signed_residuals(model: AnyModel, params: Any, points: Array) -> Array:
    """Of (N, D) points on the host; or None, unless the model's residual of one is a number."""
    backend = backends.get("numpy")
    try:
        estimator, own = estimator_for(model, (points.shape[1],), backend)
    except ValueError:  # the points are only the first array of its rows
        return None
    if not isinstance(estimator, FormulaEstimator) or not estimator.has_gradient:
        return None
    arrays = flatten(params).astype(float)[None], points.T[None], np.append(np.nan, own)[None]
    return backend.map(estimator.formulas.residual, backend.full_lanes(1, len(points)), *arrays)[
        0, 0
    ]
