"""What `fit` and `fit_many` return."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from gpuransac.backends import Array, device_of, module_of
from gpuransac.models import AnyModel
from gpuransac.models.layout import Layout, as_dict
from gpuransac.models.options import for_problem
from gpuransac.ransac.data.problems import Grids, on_grid
from gpuransac.ransac.estimators.choosing import distances
from gpuransac.ransac.history import Improvement
from gpuransac.ransac.outcome import FACTS, OK, REASONS, Facts, Outcome, explain, false_alarms


class Call(NamedTuple):
    """What the results of one call share."""

    model: AnyModel
    backend: str
    columns: Any
    layout: Layout
    thresholds: Array
    rows: Array
    grids: Grids
    is_stacked: bool
    has_history: bool


@dataclass(eq=False, repr=False)
class Fit:
    """One problem's result. Finding no model is a result too, with `ok` false."""

    model: AnyModel
    ok: bool
    reason: str | None
    """None, or a stable code for the failure, such as "no_structure" or "ambiguous"."""
    message: str
    """A sentence for people: what was found, or the cause of failure and what to change."""
    params: Any
    """The model's parameters as float64 in the data's frame, or None."""
    inliers: Array
    """Exactly ``residuals <= threshold``."""
    residuals: Array
    """Each input row's distance from the model: NaN for a skipped row, or if there is no model."""
    n_inliers: int
    converged: bool
    """False if `max_iterations` ended the search before it reached the confidence asked for."""
    confidence: float
    threshold: float
    iterations: int
    backend: str
    history: list[Improvement] | None
    false_alarms: float
    """How many models this well supported would be expected in data without structure."""
    candidates: tuple[Fit, ...]
    """For "no_structure" and "ambiguous": the models that were found, best first."""
    _columns: Any
    _equations: Callable[[], tuple[Any, int] | None]

    @classmethod
    def _of(cls, call: Call, problem: int, outcome: Outcome, at: int) -> Fit:
        facts = Facts(*outcome.facts.item(at))
        ok, rows = facts.status == OK, call.rows.item(problem)
        threshold, grid = call.thresholds.item(problem), call.grids.get(problem)
        candidates = [
            cls._of(call, problem, other, int(place))
            for other in outcome.candidates
            for place in np.flatnonzero(other.positions == at)
        ]
        return cls(
            model=for_problem(call.model, problem),
            ok=ok,
            reason=REASONS[facts.status],
            message=explain(facts, threshold),
            params=call.layout.unflatten(outcome.params[at].copy()) if ok else None,
            inliers=on_grid(outcome.inliers[at, :rows], grid),
            residuals=on_grid(outcome.residuals[at, :rows], grid),
            n_inliers=facts.support if ok else 0,
            converged=facts.converged,
            confidence=abs(float(np.expm1(facts.log_risk))),
            threshold=threshold,
            iterations=facts.iterations,
            backend=call.backend,
            history=outcome.history.get(at, []) if call.has_history else None,
            false_alarms=float(false_alarms(facts.log_false_alarms)),
            candidates=tuple(candidates),
            _columns=call.columns,
            _equations=partial(outcome.equations, at),
        )

    def __bool__(self) -> bool:
        return self.ok

    @cached_property
    def standard_errors(self) -> Any:
        """Named and shaped like `params`. None for a failure, and for a model without formulas."""
        if not self.ok or not (found := self._equations()):
            return None
        with device_of([self.residuals]) or nullcontext():
            ratios = self.residuals[self.inliers] / self.threshold
            return found[0].errors(found[1], self.params, ratios)

    def __getstate__(self) -> dict[str, Any]:
        """The equations belong to a whole batch, and to kernels that cannot be pickled."""
        return vars(self) | {"standard_errors": self.standard_errors, "_equations": None}

    def distance(self, data: Any) -> Array:
        """The distance of new rows from the model, as in `residuals`."""
        return distances(self.model, self._require_params(), data, self._columns, self.backend)

    def transform(self, points: Any) -> Array:
        """Map points by the model, if it is a transform."""
        return self._method("transform", "transform")(points)

    def predict(self, X: Any) -> Array:
        """The targets of new rows, if the model is a regression."""
        return self._method("predict", "regression")(X)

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


class Fits(Sequence[Fit]):
    """Many problems' results, as columns with one entry a problem. Indexing gives a `Fit`."""

    def __init__(self, call: Call, batches: list[tuple[Array, Outcome]]) -> None:
        self.model, self.backend, self.threshold = call.model, call.backend, call.thresholds
        self._call = call
        self._outcomes = [outcome for _, outcome in batches]
        self._facts = np.empty(len(self), FACTS)
        self._params = np.full((len(self), call.layout.size), np.nan)
        self._places = np.empty((2, len(self)), np.int64)
        for number, (members, outcome) in enumerate(batches):
            self._facts[members] = outcome.facts
            self._params[members, : outcome.params.shape[1]] = outcome.params
            self._places[0, members], self._places[1, members] = number, np.arange(len(members))

    @property
    def ok(self) -> Array:
        return self._facts["status"] == OK

    @property
    def reason(self) -> Array:
        return np.array(REASONS)[self._facts["status"]]

    @property
    def message(self) -> list[str]:
        return [fit.message for fit in self]

    @property
    def params(self) -> Any:
        """The model's parameters, each with a leading axis of problems; NaN where one failed."""
        return self._call.layout.unflatten(self._params)

    @property
    def n_inliers(self) -> Array:
        return self._facts["support"] * self.ok

    @property
    def converged(self) -> Array:
        return self._facts["converged"]

    @property
    def confidence(self) -> Array:
        return abs(np.expm1(self._facts["log_risk"]))

    @property
    def iterations(self) -> Array:
        return self._facts["iterations"]

    @property
    def false_alarms(self) -> Array:
        return false_alarms(self._facts["log_false_alarms"])

    @property
    def candidates(self) -> list[tuple[Fit, ...]]:
        return [fit.candidates for fit in self]

    @property
    def standard_errors(self) -> list[Any]:
        return [fit.standard_errors for fit in self]

    @property
    def history(self) -> list[list[Improvement] | None]:
        return [fit.history for fit in self]

    @cached_property
    def inliers(self) -> Any:
        """A (problems, rows) array for stacked problems, and a list of arrays for a list."""
        return self._per_row("inliers")

    @cached_property
    def residuals(self) -> Any:
        """In the same form as `inliers`."""
        return self._per_row("residuals")

    def __len__(self) -> int:
        return len(self._call.rows)

    def __iter__(self) -> Iterator[Fit]:
        return (self[position] for position in range(len(self)))

    @overload
    def __getitem__(self, position: int) -> Fit: ...

    @overload
    def __getitem__(self, position: slice | NDArray[Any]) -> list[Fit]: ...

    def __getitem__(self, position: int | slice | NDArray[Any]) -> Fit | list[Fit]:
        if isinstance(position, np.ndarray) and position.ndim:  # a mask, or positions
            return [self[problem] for problem in np.arange(len(self))[position].tolist()]
        chosen = range(len(self))[position]
        if isinstance(chosen, range):
            return [self[problem] for problem in chosen]
        number, at = self._places[:, chosen].tolist()
        return Fit._of(self._call, chosen, self._outcomes[number], at)

    def __repr__(self) -> str:
        ok = self.ok
        text = f"{len(self):,} {type(self.model).__name__} fits on {self.backend}: {ok.sum():,} ok"
        if capped := (ok & ~self.converged).sum():
            text += f" ({capped:,} stopped by max_iterations)"
        reasons, counts = np.unique(self.reason[~ok].astype(str), return_counts=True)
        return ", ".join([text, *[f"{n:,} {why}" for why, n in zip(reasons, counts, strict=True)]])

    def _per_row(self, name: str) -> Any:
        arrays, grids = [getattr(outcome, name) for outcome in self._outcomes], self._call.grids
        if not self._call.is_stacked:
            places = zip(*self._places.tolist(), self._call.rows.tolist(), strict=True)
            return [
                on_grid(arrays[number][at, :rows], grids.get(problem))
                for problem, (number, at, rows) in enumerate(places)
            ]
        if not arrays:
            return np.empty((0, 0), bool if name == "inliers" else float)
        with device_of(arrays) or nullcontext():
            joined = module_of(arrays[0]).concatenate(arrays) if arrays[1:] else arrays[0]
        return on_grid(joined, grids.get(0))
