"""What `fit` returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuransac import backends
from gpuransac.arguments import is_tensor
from gpuransac.backends import Array, at_device_of, module_of
from gpuransac.models import AnyModel
from gpuransac.models.layout import Layout, as_dict
from gpuransac.models.options import for_problem
from gpuransac.ransac.data.conversion import Names, as_numbers, check_order
from gpuransac.ransac.data.problems import Grids, on_grid
from gpuransac.ransac.estimators.choosing import distances
from gpuransac.ransac.history import Improvement
from gpuransac.ransac.outcome import REASONS, Outcome, explain, false_alarms
from gpuransac.ransac.standard_errors import normal_equations
from gpuransac.ransac.state import Statistics, Status
lazy from gpuransac.ransac import triangulation


class Call(NamedTuple):
    """What the results of one call share."""

    model: AnyModel
    backend: str
    columns: Any
    layout: Layout
    rows: Array
    grids: Grids
    is_stacked: bool
    device: int | None
    has_history: bool
    names: Sequence[Names] = ()


class Fit:
    """One problem's result. Finding no model is a result too, with `ok` false.

    Each field is worked out when it is first read.
    """

    _names: Names = ()

    def __init__(self, call: Call, problem: int, outcome: Outcome, at: int) -> None:
        self._source = call, problem, outcome, at
        self.backend, self._columns = call.backend, call.columns
        self._names = call.names[problem] if call.names else ()
        self.ok: bool = outcome.statistics.item(at, 1) == Status.OK

    @cached_property
    def _statistics(self) -> Statistics:
        return Statistics._make(self._source[2].statistics[self._source[3]].tolist())

    @cached_property
    def model(self) -> AnyModel:
        model: AnyModel = for_problem(self._source[0].model, self._source[1])
        return model

    @cached_property
    def reason(self) -> str | None:
        """None, or a stable code for the failure, such as "no_structure" or "ambiguous"."""
        return None if self.ok else REASONS[int(self._statistics.status)]

    @cached_property
    def message(self) -> str:
        """A sentence for people: what was found, or the cause of failure and what to change."""
        return explain(self.reason, self._statistics)

    @cached_property
    def params(self) -> Any:
        """The model's parameters as float64 in the data's frame, or None."""
        call, _, outcome, at = self._source
        return (
            call.layout.unflatten(outcome.reports[at, : call.layout.size].copy())
            if self.ok
            else None
        )

    @cached_property
    def residuals(self) -> Array:
        """Each input row's distance from the model: NaN for a skipped row, or without a model."""
        call, problem, outcome, at = self._source
        rows = call.rows.item(problem)
        found = outcome.residuals[at, :rows] if self.ok else unmeasured(call, (rows,))
        return on_grid(found, call.grids.get(problem))

    @cached_property
    def inliers(self) -> Array:
        """Exactly ``residuals <= threshold``."""
        return within(self.residuals, self.threshold)

    @cached_property
    def n_inliers(self) -> int:
        return int(self._statistics.support) if self.ok else 0

    @cached_property
    def converged(self) -> bool:
        """False if `max_iterations` ended the search before it reached the confidence asked for."""
        return bool(self._statistics.converged)

    @cached_property
    def confidence(self) -> float:
        return abs(float(np.expm1(self._statistics.log_risk)))

    @cached_property
    def threshold(self) -> float:
        return float(self._source[2].statistics.item(self._source[3], 2))

    @cached_property
    def iterations(self) -> int:
        return int(self._statistics.iterations)

    @cached_property
    def history(self) -> list[Improvement] | None:
        call, _, outcome, at = self._source
        return (outcome.histories[at] if outcome.histories else []) if call.has_history else None

    @cached_property
    def false_alarms(self) -> float:
        """How many models this well supported would be expected in data without structure."""
        return float(false_alarms(self._statistics.log_false_alarms))

    @cached_property
    def candidates(self) -> tuple[Fit, ...]:
        """For "no_structure" and "ambiguous": the models that were found, best first."""
        if self.reason not in ("no_structure", "ambiguous") or not self._statistics.has_model:
            return ()
        call, problem, outcome, at = self._source
        others = [
            (x, int(place)) for x in outcome.others for place in np.flatnonzero(x.members == at)
        ]
        found = tuple(Fit(call, problem, *source) for source in [(outcome, at), *others])
        for candidate in found:
            candidate.ok = True
        return found

    @cached_property
    def standard_errors(self) -> Any:
        """Named and shaped like `params`. None for a failure, and for a model without formulas."""
        equations, at = self._equations() if self.ok else (None, 0)
        if equations is None:
            return None
        with at_device_of(self.residuals):
            return equations.errors(at, self.params, self.residuals[self.inliers] / self.threshold)

    def _equations(self) -> tuple[Any, int]:
        (call, _, outcome, at), is_simpler = self._source, bool(self._statistics.is_simpler)
        if is_simpler not in outcome.equations:
            facts = self.model, call.columns, call.backend, outcome.reports, is_simpler
            outcome.equations[is_simpler] = normal_equations(*facts)
        return outcome.equations[is_simpler], at

    def __bool__(self) -> bool:
        return self.ok

    def __getstate__(self) -> dict[str, Any]:
        """Without the rest of the batch."""
        lazy = [name for name, x in vars(Fit).items() if isinstance(x, cached_property)]
        names = "ok", "backend", "_columns", "_names", *[name for name in lazy if name[0] != "_"]
        return {name: getattr(self, name) for name in names}

    def distance(self, data: Any) -> Array:
        """The distance of new rows from the model, as in `residuals`."""
        check_order(data, self._names)
        return distances(self.model, self._require_params(), data, self._columns, self.backend)

    def transform(self, points: Any) -> Array:
        """Map points by the model, if it is a transform."""
        check_order(points, self._names)
        return self._method("transform", "transform")(as_numbers(points, "points"))

    def triangulate(self, matches: Any, *, min_parallax: float | None = None) -> Array:
        """The (N, 3) points of matches ``(x1, x2)`` under a `RelativePose`.

        They are in the first camera's frame, in units of the baseline. One is NaN if it is behind
        either camera, or if its rays meet at under `min_parallax` degrees. By default, that is the
        angle that the threshold can explain. Outliers get points too, so mask them with `inliers`.
        """
        facts = self._require_params(), matches, self.backend, self.threshold, min_parallax
        return triangulation.triangulated(self.model, *facts)

    def predict(self, X: Any) -> Array:
        """The targets of new rows, if the model is a regression."""
        check_order(X, self._names)
        return self._method("predict", "regression")(as_numbers(X, "X") if is_tensor(X) else X)

    def _method(self, name: str, kind: str) -> Any:
        if not hasattr(self._require_params(), name):
            raise TypeError(f"{type(self.model).__name__} is not a {kind}")
        return getattr(self.params, name)

    def _require_params(self) -> Any:
        if not self.ok:
            raise ValueError(f"this fit has no model. {self.message}")
        return self.params

    def __repr__(self) -> str:
        name = type(self.model).__name__
        if not self.ok:
            return f"{name} fit failed ({self.reason}). {self.message}"
        named = describe_params(self.params)
        lines = [f"{name} fit on {self.backend}. {self.message}"]
        for key, value in named.items():
            label = f"  {key:<{max(map(len, named))}}  "
            digits: Any = {"float_kind": "{:.10g}".format}
            lines.append(label + np.array2string(np.asarray(value), prefix=label, formatter=digits))
        return "\n".join(lines)


def describe_params(params: Any) -> dict[str, Any]:
    return as_dict(params) if hasattr(params, "_fields") else {"params": params}


def unmeasured(call: Call, shape: tuple[int, ...]) -> Array:
    if call.device is None:
        return np.full(shape, np.nan)
    with backends.cupy().cuda.Device(call.device):
        return backends.cupy().full(shape, np.nan)


def within(residuals: Array, threshold: Any) -> Array:
    if type(residuals) is np.ndarray:
        return residuals <= threshold
    with residuals.device:
        return residuals <= module_of(residuals).asarray(threshold)
