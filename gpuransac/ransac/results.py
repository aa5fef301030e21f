"""What `fit` and `fit_many` return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, overload

import numpy as np

from gpuransac.backends import Array, module_of
from gpuransac.models import AnyModel
from gpuransac.models.layout import Layout, as_dict
from gpuransac.ransac.history import Improvement
from gpuransac.ransac.measuring import distances
from gpuransac.ransac.outcome import FACTS, Outcome, Status

_REASONS = np.array([None if status is Status.OK else status.name.lower() for status in Status])


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """One problem's result. Finding no model is a result too, with `ok` false."""

    model: AnyModel
    ok: bool
    reason: str | None
    """None, "too_few_rows", "degenerate", "rejected" or "too_few_inliers"."""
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
    _columns: Any = field(default=None)

    def distance(self, data: Any) -> Array:
        """The distance of new rows from the model, as in `residuals`."""
        return distances(self.model, self._require_params(), data, self._columns, self.backend)

    def transform(self, points: Any) -> Array:
        """Map points by the model, if it is a transform."""
        if not hasattr(self._require_params(), "transform"):
            raise TypeError(f"{type(self.model).__name__} is not a transform")
        return self.params.transform(points)

    def _require_params(self) -> Any:
        if not self.ok:
            raise ValueError(f"this fit has no model. {self.message}")
        return self.params

    def __repr__(self) -> str:
        name = type(self.model).__name__
        if not self.ok:
            return f"{name} fit failed ({self.reason}). {self.message}"
        named = as_dict(self.params) if hasattr(self.params, "_fields") else {"params": self.params}
        lines = [f"{name} fit on {self.backend}. {self.message}"]
        for key, value in named.items():
            label = f"  {key:<{max(map(len, named))}}  "
            digits: Any = {"float_kind": "{:.10g}".format}
            lines.append(label + np.array2string(np.asarray(value), prefix=label, formatter=digits))
        return "\n".join(lines)


class Fits(Sequence[Fit]):
    """Many problems' results, as columns with one entry a problem. Indexing gives a `Fit`."""

    def __init__(
        self,
        template: dict[str, Any],
        layout: Layout,
        thresholds: Array,
        rows: Array,
        outcomes: list[tuple[Array, Outcome]],
        *,
        is_stacked: bool,
        has_history: bool,
    ) -> None:
        self.model: AnyModel = template["model"]
        self.backend: str = template["backend"]
        self.threshold = thresholds
        self._template, self._layout, self._rows = template, layout, rows
        self._is_stacked, self._has_history = is_stacked, has_history
        self._outcomes = [outcome for _, outcome in outcomes]
        self._facts = np.empty(len(rows), FACTS)
        self._params = np.full((len(rows), layout.size), np.nan)
        self._places = np.empty((2, len(rows)), np.int64)
        for number, (members, outcome) in enumerate(outcomes):
            self._facts[members] = outcome.facts
            self._params[members, : outcome.params.shape[1]] = outcome.params
            self._places[0, members], self._places[1, members] = number, np.arange(len(members))

    @property
    def ok(self) -> Array:
        return self._facts["status"] == Status.OK

    @property
    def reason(self) -> Array:
        return _REASONS[self._facts["status"]]

    @property
    def message(self) -> list[str]:
        return [fit.message for fit in self]

    @property
    def params(self) -> Any:
        """The model's parameters, each with a leading axis of problems; NaN where one failed."""
        return self._layout.unflatten(self._params)

    @property
    def n_inliers(self) -> Array:
        return self._facts["support"] * self.ok

    @property
    def converged(self) -> Array:
        return self._facts["converged"]

    @property
    def confidence(self) -> Array:
        return self._facts["confidence"]

    @property
    def iterations(self) -> Array:
        return self._facts["iterations"]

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
        return len(self._rows)

    def __iter__(self) -> Iterator[Fit]:
        return (self[position] for position in range(len(self)))

    @overload
    def __getitem__(self, position: int) -> Fit: ...

    @overload
    def __getitem__(self, position: slice) -> list[Fit]: ...

    def __getitem__(self, position: int | slice) -> Fit | list[Fit]:
        if isinstance(position, slice):
            return [self[at] for at in range(len(self))[position]]
        facts = dict(zip(FACTS.names or (), self._facts[position].item(), strict=True))
        number, at = self._places[:, position].tolist()
        outcome, rows = self._outcomes[number], int(self._rows[position])
        ok, threshold = facts["status"] == Status.OK, float(self.threshold[position])
        return Fit(
            **self._template,
            ok=ok,
            reason=_REASONS[facts["status"]],
            message=_message(threshold=threshold, **facts),
            params=self._layout.unflatten(self._params[position].copy()) if ok else None,
            inliers=outcome.inliers[at, :rows],
            residuals=outcome.residuals[at, :rows],
            n_inliers=facts["support"] if ok else 0,
            converged=facts["converged"],
            confidence=facts["confidence"],
            threshold=threshold,
            iterations=facts["iterations"],
            history=outcome.history.get(at, []) if self._has_history else None,
        )

    def __repr__(self) -> str:
        ok = self.ok
        text = f"{len(self):,} {type(self.model).__name__} fits on {self.backend}: {ok.sum():,} ok"
        if capped := (ok & ~self.converged).sum():
            text += f" ({capped:,} stopped by max_iterations)"
        reasons, counts = np.unique(self.reason[~ok].astype(str), return_counts=True)
        return ", ".join([text, *[f"{n:,} {why}" for why, n in zip(reasons, counts, strict=True)]])

    def _per_row(self, name: str) -> Any:
        arrays = [getattr(outcome, name) for outcome in self._outcomes]
        if not self._is_stacked:
            places = zip(*self._places.tolist(), self._rows.tolist(), strict=True)
            return [arrays[number][at, :rows] for number, at, rows in places]
        if len(arrays) <= 1:
            return arrays[0] if arrays else np.empty((0, 0), bool if name == "inliers" else float)
        return module_of(arrays[0]).concatenate(arrays)


def _message(
    *,
    status: int,
    converged: bool,
    confidence: float,
    iterations: int,
    draws: int,
    support: int,
    finite_rows: int,
    sample_size: int,
    min_inliers: int,
    threshold: float,
) -> str:
    match status:
        case Status.TOO_FEW_ROWS if finite_rows < sample_size:
            return (
                f"A sample takes {sample_size:,} rows, but the data has {finite_rows:,} that are "
                "finite. Give more rows, or a smaller sample_size if you set one."
            )
        case Status.TOO_FEW_ROWS:
            return (
                f"min_inliers asks for {min_inliers:,} rows, but the data has {finite_rows:,} that "
                "are finite. Give more rows or lower min_inliers."
            )
        case Status.DEGENERATE:
            return (
                f"All {draws:,} samples were degenerate: their rows determine no model, as when "
                "they coincide or are collinear. Check the data's columns, or fit a simpler model."
            )
        case Status.REJECTED:
            return (
                f"The model's checks rejected all {iterations:,} samples. Loosen its constraints "
                "or raise max_iterations."
            )
        case Status.TOO_FEW_INLIERS:
            return (
                f"The best model has {support:,} inliers, but min_inliers is {min_inliers:,}. "
                "Raise threshold or max_iterations, or lower min_inliers."
            )
    found = f"{support:,} of {finite_rows:,} rows are within {threshold:g}"
    if converged:
        return f"{found}, after {iterations:,} iterations."
    return (
        f"{found}. Not converged: max_iterations ended the search after {iterations:,} "
        f"iterations, at confidence {confidence:.3g}."
    )
