"""What `detect` returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, at_device_of, module_of, on_host
from gpuransac.detection.labelling import Instance
from gpuransac.detection.proposals import Coverage
from gpuransac.detection.scene import Scene
from gpuransac.models import AnyModel
from gpuransac.models.base import split_columns
from gpuransac.models.options import for_problem
from gpuransac.ransac.data.problems import Problems, on_grid
from gpuransac.ransac.estimators.choosing import like_input
from gpuransac.ransac.results import Fit, describe_params
from gpuransac.ransac.standard_errors import normal_equations
lazy from gpuransac.extents import Extent, extent_of

_MOST_LISTED = 20


class KeptRows(NamedTuple):
    """A copy of the finite rows, so that changing the data later cannot change a result."""

    rows: Array
    order: Array
    """Their positions among so many in `all`."""
    all: int
    grid: tuple[int, int] | None

    @classmethod
    def of(cls, scene: Scene, problems: Problems) -> KeptRows:
        rows, order = (like_input(x, problems) for x in (scene.rows, scene.order))
        return cls(rows, order, problems.counts.item(), problems.grids.get(0))


class InstanceFit(Fit):
    """One instance. What takes a pass over rows is worked out when it is first read."""

    ok, reason, history, candidates = True, None, None, ()

    def __init__(
        self, found: Instance, own: Array, kept: KeptRows, coverage: Coverage, backend: str
    ) -> None:
        kind, layout = found.kind, found.kind.estimator.layout
        self._kept, self._own, self._report = kept, own, found.report
        self._columns, self.backend = kind.estimator.columns, backend
        self.model = for_problem(kind.model, 0)
        self.params = layout.unflatten(found.report[0, : layout.size].copy())
        self.threshold = found.width * kind.threshold
        self.false_alarms = found.false_alarms
        self.iterations, self.converged, self.confidence, *_ = coverage
        self.count = len(found.rows)
        """How many rows have its label."""

    @cached_property
    def extent(self) -> Extent | None:
        """How far its own rows reach. None for a model that is no built-in shape."""
        with at_device_of(self._kept.rows):
            own = on_host(self._kept.rows[self._own])
        return extent_of(self.params, split_columns(own, self._columns)[0])

    @cached_property
    def residuals(self) -> Array:
        rows, order, count, grid = self._kept
        with at_device_of(rows):
            found = module_of(rows).full(count, np.nan)
            found[order] = self._distances(rows)
        return on_grid(found, grid)

    @cached_property
    def n_inliers(self) -> int:
        with at_device_of(self._kept.rows):
            return int((self._distances(self._kept.rows) <= self.threshold).sum())

    @cached_property
    def message(self) -> str:
        return (
            f"{self.n_inliers:,} rows are within {self.threshold:g}, and {self.count:,} have its "
            "label."
        )

    @cached_property
    def standard_errors(self) -> Any:
        equations = normal_equations(self.model, self._columns, self.backend, self._report)
        if equations is None:
            return None
        with at_device_of(self._kept.rows):
            ratios = self._distances(self._kept.rows[self._own]) / self.threshold
            return equations.errors(0, self.params, ratios)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def _distances(self, rows: Array) -> Array:
        return self.distance(tuple(split_columns(rows, self._columns)))


@dataclass(eq=False, repr=False)
class Detection:
    """Every instance that was found, largest first. Iterating gives their fits."""

    model: AnyModel | list[AnyModel]
    """As it was given. Each fit has its own."""
    fits: Sequence[InstanceFit]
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

    @property
    def name(self) -> str:
        """Of the models that were sought."""
        models = self.model if isinstance(self.model, list) else [self.model]
        return ", ".join(dict.fromkeys(type(x).__name__ for x in models))

    def __len__(self) -> int:
        return len(self.fits)

    def __iter__(self) -> Iterator[InstanceFit]:
        return iter(self.fits)

    def __getitem__(self, position: int) -> InstanceFit:
        return self.fits[position]

    def __repr__(self) -> str:
        name = self.name
        if not self.ok:
            return f"{name} detection failed ({self.reason}). {self.message}"
        lines = [f"{name} detection on {self.backend}. {self.message}"]
        for label, (fit, count) in enumerate(
            zip(self.fits[:_MOST_LISTED], self.counts, strict=False)
        ):
            named = describe_params(fit.params).items()
            params = ", ".join(f"{key} {_brief(value)}" for key, value in named)
            kind = f"{type(fit.model).__name__}, " * isinstance(self.model, list)
            lines.append(f"  {label}: {kind}{count:,} rows, {params}")
        if len(self) > _MOST_LISTED:
            lines.append(f"  and {len(self) - _MOST_LISTED:,} more")
        return "\n".join(lines)


def _brief(value: Any) -> str:
    digits: Any = {"float_kind": lambda x: f"{x:.2f}" if 100 <= abs(x) < 1e9 else f"{x:.4g}"}
    return " ".join(np.array2string(np.asarray(value), formatter=digits, threshold=16).split())
