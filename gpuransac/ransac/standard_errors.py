"""How far a fit's parameters may be from the truth, from the normal equations of its polish."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.backends import Array, Backend
from gpuransac.formula import Number, Vector, where
from gpuransac.formula.derivatives import linearize
from gpuransac.formula.matrices import symmetric
from gpuransac.formula.program import Formula
from gpuransac.models import AnyModel
from gpuransac.models.base import Columns, total_columns
from gpuransac.models.layout import Layout
from gpuransac.models.traced import TracedModel
from gpuransac.ransac.data.rows import Setting
from gpuransac.ransac.estimators.base import INLIERS, PARAMS
from gpuransac.ransac.estimators.choosing import estimator_for
from gpuransac.ransac.estimators.formulas import FormulaEstimator

_SHELL = 0.75  # thresholds, from where on the inliers show how many rows lie at the threshold
_LEAST_EIGENVALUE = 1e-15
_NUDGE = 1e-3  # standard errors


@dataclass
class NormalEquations:
    """Those of a group of problems."""

    traced: TracedModel
    backend: Backend
    reports: Array
    """(problems, fields) on the host, as `finishing.reported` gives them."""
    dof: int
    """That they have room for."""

    def errors(self, at: int, params: Any, ratios: Array) -> Any:
        """For one problem, with its inliers' distances in thresholds."""
        traced, count = self.traced, len(ratios)
        freedom, dimensions = count * traced.noise_dimensions - traced.dof, traced.noise_dimensions
        variance = float((ratios * ratios).sum()) / freedom if freedom > 0 else np.nan
        # Rows that cross the threshold as the model moves pull it further, as in any M-estimator.
        at_edge = int((ratios > _SHELL).sum()) / (1 - _SHELL) / 2
        stiffness = max(1 - at_edge / (dimensions * max(count, 1)), 0.2)
        deviations = self._deviations[at] * np.sqrt(variance / max(count, 1)) / stiffness
        if traced.layout.record is None:
            return traced.layout.unflatten(np.linalg.norm(deviations, axis=1))
        return StandardErrors(traced.layout, params, deviations)

    @cached_property
    def _deviations(self) -> Array:
        """(problems, parameters, dof): a root of the covariance of one row with noise of 1."""
        traced, size, dof = self.traced, self.traced.layout.size, self.traced.dof
        sizes = [size, 4 + size + self.dof * (self.dof + 3) // 2, 3 * total_columns(traced.columns)]
        sizes[2] *= traced.is_framed
        _, state, frame, setting = np.split(self.reports, np.cumsum(sizes), axis=1)
        params, products = np.split(state[:, PARAMS], [size], axis=1)
        arrays = params, setting, frame if traced.is_framed else None
        slopes, is_free = self.backend.once(_sensitivity(traced), *arrays)

        with np.errstate(all="ignore"):
            per_row = products[:, dof : dof + dof * (dof + 1) // 2] / state[:, INLIERS, None]
            information = symmetric(per_row * Setting.read(setting.T).inverse_square[:, None], dof)
            units = np.nan_to_num(
                is_free[:, :, 0] / np.sqrt(information.diagonal(0, 1, 2)), posinf=1e150
            )
            scaled = information * units[:, None] * units[..., None]
        values, vectors = np.linalg.eigh(np.nan_to_num(scaled) + np.eye(dof) * (1 - is_free))
        root = units[..., None] * vectors / np.sqrt(np.maximum(values, _LEAST_EIGENVALUE))[:, None]
        return slopes.reshape(-1, size, dof) @ root


class StandardErrors:
    """Named and shaped like a fit's `params`, with derived ones such as a line's ``slope``."""

    def __init__(self, layout: Layout, params: Any, deviations: Array) -> None:
        self._layout, self._params, self._deviations = layout, params, deviations
        self._values = layout.unflatten(np.linalg.norm(deviations, axis=1))
        self._record, self._fields = type(params), params._fields

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._fields:
            return getattr(self._values, name)
        if not isinstance(getattr(self._record, name, None), property):
            raise AttributeError(f"the parameters have no {name!r}")
        if getattr(self._params, name) is None:
            return None
        return self.of(attrgetter(name))

    def of(self, figure: Callable[[Any], Any]) -> Any:
        """That of any smooth function of the parameters, such as a wire's sag."""
        numbers = np.concatenate([np.ravel(part) for part in self._params])
        with np.errstate(all="ignore"):  # the slope of an upright line has no error
            moved = [self._layout.unflatten(numbers + _NUDGE * x) for x in self._deviations.T]
            changes = [np.subtract(figure(x), figure(self._params)) for x in moved]
            return np.linalg.norm(changes, axis=0) / _NUDGE

    def __iter__(self) -> Iterator[Any]:
        yield from self._values

    def __len__(self) -> int:
        return len(self._fields)

    def __getitem__(self, position: int) -> Any:
        return self._values[position]

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self._values, strict=True))

    def __repr__(self) -> str:
        return f"StandardErrors({', '.join(f'{k}={v!r}' for k, v in self._asdict().items())})"


@lru_cache(64)
def _sensitivity(traced: TracedModel) -> Formula:
    def sensitivity(lane: Number, params: Vector, numbers: Vector, frame: Vector | None) -> Any:
        """How the returned parameters follow a step, and which of its entries no limit holds."""
        model = traced.bind(Setting.read(numbers).options)

        def returned(step: Vector) -> Vector:
            moved = traced.update(model, params, step)
            return moved if frame is None else traced.restore(model, moved, frame)

        is_free: list[Number] = [1.0] * traced.dof
        for at, (low, high) in model.leeway(traced.layout.unflatten(params)).items():
            is_free[at] = where((low < 0) & (high > 0), 1.0, 0.0)
        return linearize(lane.tape, returned, traced.dof)[1], is_free

    return sensitivity


def normal_equations(
    model: AnyModel, columns: Columns, backend: str, reports: Array, is_simpler: bool = False
) -> NormalEquations | None:
    """None for a model that has no formulas."""
    host = backends.choose("numpy" if backend == "numpy" else "auto", rows=0, on_device=False)
    estimator, _ = estimator_for(model, columns, host)
    used = estimator.simpler if is_simpler else estimator
    if not isinstance(used, FormulaEstimator):
        return None
    return NormalEquations(used.formulas.traced, host, reports, estimator.dof)
