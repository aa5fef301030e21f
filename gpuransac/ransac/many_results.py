"""What `fit_many` returns."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from gpuransac.backends import Array, at_device_of
from gpuransac.ransac.data.problems import on_grid
from gpuransac.ransac.history import Improvement
from gpuransac.ransac.outcome import REASONS, Outcome, false_alarms, merged
from gpuransac.ransac.results import Call, Fit, unmeasured, within
from gpuransac.ransac.state import Status, of_host


class Results[Result](Sequence[Result]):
    """One result for each problem. A slice, a mask or an array of positions gives a list."""

    @abstractmethod
    def _result(self, problem: int) -> Result: ...

    def __iter__(self) -> Iterator[Result]:
        return map(self._result, range(len(self)))

    @overload
    def __getitem__(self, position: int) -> Result: ...
    @overload
    def __getitem__(self, position: slice | NDArray[Any]) -> list[Result]: ...
    def __getitem__(self, position: Any) -> Result | list[Result]:
        if np.ndim(position):
            return [*map(self._result, np.arange(len(self))[position].tolist())]
        chosen = range(len(self))[position]
        return [*map(self._result, chosen)] if isinstance(chosen, range) else self._result(chosen)


class Fits(Results[Fit]):
    """Many problems' results, as columns with one entry a problem. Indexing gives a `Fit`."""

    def __init__(self, call: Call, outcomes: list[Outcome]) -> None:
        self.model, self.backend = copy(call.model), call.backend
        self._call, self._outcomes = call, outcomes
        self._places = np.empty((2, len(self)), np.int64)
        for number, outcome in enumerate(outcomes):
            members = outcome.members
            self._places[0, members], self._places[1, members] = number, np.arange(len(members))
        self._statistics = merged(outcomes, len(self))
        self.threshold = self._statistics.threshold

    @property
    def ok(self) -> Array:
        return self._statistics.status == Status.OK

    @property
    def reason(self) -> Array:
        return np.array(REASONS)[self._statistics.status.astype(int)]

    @property
    def message(self) -> list[str]:
        return [fit.message for fit in self]

    @cached_property
    def params(self) -> Any:
        """The model's parameters, each with a leading axis of problems; NaN where one failed."""
        params = np.empty((len(self), size := self._call.layout.size))
        for outcome in self._outcomes:
            if outcome.reports is not None:
                params[outcome.members] = outcome.reports[:, :size]
        params[~self.ok] = np.nan
        return self._call.layout.unflatten(params)

    @property
    def n_inliers(self) -> Array:
        return self._statistics.support.astype(np.int64) * self.ok

    @property
    def converged(self) -> Array:
        return self._statistics.converged > 0

    @property
    def confidence(self) -> Array:
        return abs(np.expm1(self._statistics.log_risk))

    @property
    def iterations(self) -> Array:
        return self._statistics.iterations.astype(np.int64)

    @property
    def false_alarms(self) -> Array:
        return false_alarms(self._statistics.log_false_alarms)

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
        if not self._call.is_stacked:
            return [*map(within, self.residuals, self.threshold.tolist(), strict=True)]
        return within(self.residuals, self.threshold.reshape(-1, *[1] * (self.residuals.ndim - 1)))

    @cached_property
    def residuals(self) -> Any:
        """In the same form as `inliers`."""
        if not self._call.is_stacked:
            return [fit.residuals for fit in self]
        if not len(self):
            return np.empty((0, 0))
        return on_grid(self._stacked_residuals(), self._call.grids.get(0))

    def in_batches(self) -> Iterator[Outcome]:
        """As the engine left them. A later one replaces an earlier one."""
        return iter(self._outcomes)

    def __len__(self) -> int:
        return len(self._call.rows)

    def _result(self, problem: int) -> Fit:
        number, at = self._places[:, problem].tolist()
        return Fit(self._call, problem, self._outcomes[number], at)

    def __repr__(self) -> str:
        ok = self.ok
        text = f"{len(self):,} {type(self.model).__name__} fits on {self.backend}: {ok.sum():,} ok"
        if capped := (ok & ~self.converged).sum():
            text += f" ({capped:,} stopped by max_iterations)"
        reasons, counts = np.unique(self.reason[~ok].astype(str), return_counts=True)
        return ", ".join([text, *[f"{n:,} {why}" for why, n in zip(reasons, counts, strict=True)]])

    def _stacked_residuals(self) -> Array:
        first, *others = self._outcomes
        if not others and self.ok.all():
            return first.residuals
        joined = unmeasured(self._call, (len(self), self._call.rows[0]))
        with at_device_of(joined):
            for outcome in self._outcomes:
                if len(ok := np.flatnonzero(of_host(outcome.statistics).status == Status.OK)):
                    joined[outcome.members[ok]] = outcome.residuals[ok]
        return joined
