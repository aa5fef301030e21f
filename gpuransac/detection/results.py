"""What `detect` returns."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuransac.backends import Array, device_of
from gpuransac.models import AnyModel
from gpuransac.ransac.data.problems import on_grid
from gpuransac.ransac.results import Fit, describe_params

_MOST_LISTED = 20


class InstanceFit(Fit):
    """One instance. Its per-row arrays are made when they are first read."""

    def __init__(self, data: Any, grid: tuple[int, int] | None, **known: Any) -> None:
        self._data, self._grid = data, grid
        self.__dict__.update(known)

    @cached_property
    def residuals(self) -> Array:
        return on_grid(self.distance(self._data), self._grid)

    @cached_property
    def inliers(self) -> Array:
        with device_of(self._data) or nullcontext():
            return on_grid(self.distance(self._data), self._grid) <= self.threshold


@dataclass(eq=False, repr=False)
class Detection:
    """Every instance that was found, largest first. Iterating gives their fits."""

    model: AnyModel
    fits: Sequence[Fit]
    """Each has the usual `inliers`, which may include rows that another is nearer to."""
    labels: Array
    """For each input row, the position of its instance in `fits`, or -1."""
    counts: Array
    """How many rows have each label."""
    reason: str | None
    """None, or why there is no instance, as in `Fit.reason`."""
    message: str
    converged: bool
    """False if `max_iterations` was too few to rule out an instance that is small and scattered."""
    confidence: float
    threshold: float
    iterations: int
    """The samples that were drawn from all remaining rows, rather than from a neighbourhood."""
    backend: str

    @property
    def ok(self) -> bool:
        return bool(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def __iter__(self) -> Iterator[Fit]:
        return iter(self.fits)

    def __getitem__(self, position: int) -> Fit:
        return self.fits[position]

    def __repr__(self) -> str:
        name = type(self.model).__name__
        if not self.ok:
            return f"{name} detection failed ({self.reason}). {self.message}"
        lines = [f"{name} detection on {self.backend}. {self.message}"]
        for label, (fit, count) in enumerate(
            zip(self.fits[:_MOST_LISTED], self.counts, strict=False)
        ):
            named = describe_params(fit.params).items()
            params = ", ".join(f"{key} {_brief(value)}" for key, value in named)
            lines.append(f"  {label}: {count:,} rows, {params}")
        if len(self) > _MOST_LISTED:
            lines.append(f"  and {len(self) - _MOST_LISTED:,} more")
        return "\n".join(lines)


def _brief(value: Any) -> str:
    digits: Any = {"float_kind": lambda x: f"{x:.2f}" if 100 <= abs(x) < 1e9 else f"{x:.4g}"}
    return " ".join(np.array2string(np.asarray(value), formatter=digits, threshold=16).split())
