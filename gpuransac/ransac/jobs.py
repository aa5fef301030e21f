"""A call's arguments, checked and made ready for the engine."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuransac import backends
from gpuransac.arguments import checked_count
from gpuransac.backends import Array, Backend
from gpuransac.backends.probing import is_out_of_memory
from gpuransac.models import AnyModel, ArrayModel, Model
from gpuransac.models.base import Columns
from gpuransac.models.dependencies import snapshot
from gpuransac.models.layout import Layout
from gpuransac.models.options import check_problem_count
from gpuransac.ransac.data.problems import Problems, Stacked
from gpuransac.ransac.data.quality import qualities
from gpuransac.ransac.data.rows import Batch
from gpuransac.ransac.estimators.choosing import estimator_for
from gpuransac.ransac.estimators.formulas import FormulaEstimator
from gpuransac.ransac.options import Options, checked_thresholds
from gpuransac.ransac.results import Call
from gpuransac.recent import Recent

_LEAST_BUDGET = 1 << 16
_NO_LAYOUT = Layout(None, ((0,),))


class _Placed(NamedTuple):
    """A model on a backend. Later calls with an equal model and like data share it."""

    runner: Backend
    estimator: Any = None
    numbers: Array = None
    minimal: int = 0
    usual_iterations: int | None = None
    suited: Model | None = None
    """What the estimator's kernels must be traced from."""

    @classmethod
    def of(cls, model: Any, columns: Columns | None, backend: Backend) -> _Placed:
        minimal = checked_count("the model's sample_size", getattr(model, "sample_size", None), 1)
        if not (columns := columns or getattr(model, "columns", None)):
            return cls(backend, minimal=minimal)
        found, numbers = estimator_for(model, columns, backend)
        suited = found.formulas.traced.model if isinstance(found, FormulaEstimator) else None
        return cls(found.backend, found, numbers, found.sample_size, found.usual_iterations, suited)


_placed: Recent[_Placed] = Recent(64)


class Job(NamedTuple):
    model: AnyModel
    problems: Problems
    thresholds: Any
    """One float, or one for each problem; None for "auto"."""
    quality: Problems | None
    backend_name: str
    runner: Backend
    estimator: Any
    """None for data without rows or columns, for which there is nothing to trace."""
    numbers: Array
    """The model's: a row for each problem, or one that they share."""
    options: Options

    @classmethod
    def checked(
        cls,
        model: AnyModel,
        problems: Problems,
        threshold: Any,
        quality: Any,
        backend: str | None,
        memory_budget: int | None,
        seed: Any,
        *keywords: Any,
    ) -> Job:
        """The keywords are as for `Options.checked`."""
        counts = problems.counts.tolist()
        is_auto = isinstance(threshold, str) and threshold == "auto"
        thresholds = None if is_auto else checked_thresholds(threshold, len(counts))
        scores = None if quality is None else qualities(quality, problems)

        chosen = backends.choose(backend, rows=sum(counts), on_device=problems.device is not None)
        model = _checked_copy(model)
        key = (
            isinstance(model, Model)
            and (state := snapshot(model))
            and (state, problems.columns, chosen)
        )
        if not (placed := _placed.get(key)):
            placed = _Placed.of(model, problems.columns, chosen)
            if key and isinstance(placed.estimator, FormulaEstimator):
                _placed.add(key, placed)
        runner, estimator, numbers, minimal, usual, suited = placed
        if suited:
            estimator.formulas.traced.model = suited
        if getattr(model, "per_problem", None):
            check_problem_count(model, len(counts))
        if is_auto and estimator and not estimator.noise_dimensions:
            raise ValueError(
                f'threshold must be a number for this {type(model).__name__}: "auto" needs a '
                "model that sets noise_dimensions"
            )
        budget = runner.memory_budget if memory_budget is None else memory_budget
        options = Options.checked(minimal, usual, seed, *keywords, budget)
        is_minimal = options.sample_size == minimal and type(options.sample_size) is int
        if not is_minimal and isinstance(model, ArrayModel) and model.refit is None:
            raise ValueError("a sample_size above the model's own needs an ArrayModel with refit")
        if is_auto:
            options = options._replace(is_stated=False)
        if len(counts) > 1:
            options = options._replace(memory_budget=options.memory_budget // runner.workers)
        return cls(
            model, problems, thresholds, scores, chosen.name, runner, estimator, numbers, options
        )

    def within_memory[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Do the work, and again with a smaller budget whenever the device runs out of memory."""
        job = self
        while True:
            try:
                return work(job, *arguments)
            except (MemoryError, RuntimeError) as error:
                if self.runner.on_host or not is_out_of_memory(error):
                    raise
                cause = str(error)
            # Only now, with the traceback gone, are the failed attempt's arrays free.
            self.runner.xp.get_default_memory_pool().free_all_blocks()
            budget = min(
                job.options.memory_budget // 4, int(self.runner.xp.cuda.Device().mem_info[0])
            )
            if budget < _LEAST_BUDGET:
                raise MemoryError(
                    f"a problem of {self.problems.counts.max():,} rows does not fit on the device: "
                    f"free its memory, or use the cpu backend. {cause}"
                )
            job = self._replace(options=self.options._replace(memory_budget=budget))

    def thresholds_of(self, members: Array) -> Array:
        """NaN for "auto"."""
        given = np.nan if self.thresholds is None else self.thresholds
        return np.broadcast_to(given, len(self.problems.counts))[members]

    def batch(self, members: Array) -> Batch:
        counts, numbers, xp = self.problems.counts[members], self.numbers, self.runner.xp
        constants = np.empty((len(members), 1 + numbers.shape[1]))
        constants[:, 0] = self.thresholds_of(members)
        constants[:, 1:] = numbers if len(numbers) == 1 else numbers[members]
        quality = self.quality and self.quality.stack(members, xp).mT
        return Batch(
            self.problems.stack(members, xp), self.runner.lanes(counts), counts, constants, quality
        )

    def call(self) -> Call:
        """Only after the search, when an `ArrayModel` has shown how many parameters it has."""
        estimator, problems = self.estimator, self.problems
        columns, layout = (estimator.columns, estimator.layout) if estimator else (None, _NO_LAYOUT)
        forms = (
            problems.grids,
            isinstance(problems, Stacked),
            problems.device and problems.device.id,
        )
        return Call(
            self.model,
            self.backend_name,
            columns,
            layout,
            problems.counts,
            *forms,
            self.options.history,
        )


def _checked_copy(model: Any) -> AnyModel:
    """A copy, so that changing the model's options later cannot change a result's distances."""
    if isinstance(model, Model | ArrayModel):
        return copy.copy(model)
    if isinstance(model, type) and issubclass(model, Model):
        raise TypeError(f"model must be an instance: write {model.__name__}()")
    raise TypeError(f"model must be a Model or an ArrayModel, not {type(model).__name__}")
