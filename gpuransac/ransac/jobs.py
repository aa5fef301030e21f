"""A call's arguments, checked and made ready for the engine."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuransac import backends
from gpuransac.backends import Backend
from gpuransac.backends.probing import is_out_of_memory
from gpuransac.models import AnyModel, ArrayModel, Model
from gpuransac.models.layout import Layout
from gpuransac.models.options import check_problem_count
from gpuransac.ransac.data.conversion import Names
from gpuransac.ransac.data.initial import initial_rows
from gpuransac.ransac.data.normals import are_given, checked_angle, with_normals
from gpuransac.ransac.data.problems import Problems, Stacked
from gpuransac.ransac.data.quality import qualities
from gpuransac.ransac.engine import Task
from gpuransac.ransac.estimators.choosing import Use, estimator_for, placed
from gpuransac.ransac.options import Defaults, Keywords, Options, checked_thresholds
from gpuransac.ransac.results import Call

_LEAST_BUDGET = 1 << 16
_NO_LAYOUT = Layout(None, ((0,),))


class Job(NamedTuple):
    model: AnyModel
    backend_name: str
    runner: Backend
    """The backend, or for an `ArrayModel` the one with the same arrays and no compiler."""
    task: Task
    names: Sequence[Names] = ()

    @classmethod
    def checked(
        cls,
        model: AnyModel,
        problems: Problems,
        threshold: Any,
        quality: Any,
        seed: Any,
        backend: str | None,
        keywords: Keywords,
    ) -> Job:
        counts = problems.counts.tolist()
        is_auto = isinstance(threshold, str) and threshold == "auto"
        thresholds = np.nan if is_auto else checked_thresholds(threshold, len(counts))
        scores = None if quality is None else qualities(quality, problems)

        chosen = backends.choose(backend, rows=sum(counts), on_device=problems.device is not None)
        model = _checked_copy(model)
        runner, estimator, numbers, minimal, usual, _ = placed(model, problems.columns, chosen)
        if getattr(model, "per_problem", None):
            check_problem_count(model, len(counts))
        if is_auto and estimator and not estimator.noise_dimensions:
            raise ValueError(
                f'threshold must be a number for this {type(model).__name__}: "auto" needs a '
                "model that sets noise_dimensions"
            )
        least = estimator.policy.min_iterations if estimator else 0
        defaults = Defaults(minimal, least, usual, runner.memory_budget)
        options = Options.checked(keywords, seed, defaults)
        is_minimal = options.sample_size == minimal and type(options.sample_size) is int
        if not is_minimal and isinstance(model, ArrayModel) and model.refit is None:
            raise ValueError("a sample_size above the model's own needs an ArrayModel with refit")
        if is_auto:
            options = options._replace(is_stated=False)
        task = Task(estimator, problems, thresholds, numbers, options, scores)
        return cls(model, chosen.name, runner, task, problems.names)

    def with_normals(self, normals: Any, max_angle: Any) -> Job:
        """For `fit`, which estimates them only for a solver that needs them."""
        estimator, problems, thresholds = self.task[:3]
        max_angle, is_given = checked_angle(max_angle), are_given(normals)
        if not estimator or not problems.columns or not (is_given or estimator.needs_normals):
            return self
        check_surface(self.model, estimator)
        estimator, numbers = estimator_for(self.model, (3,), self.runner, Use.SOLVING)
        problems = with_normals(problems, normals, max_angle, thresholds, self.runner)
        options = self.task.options
        if options.sample_size == self.task.estimator.sample_size > 1:
            options = options._replace(sample_size=estimator.sample_size)
        return self._replace(
            task=Task(estimator, problems, thresholds, numbers, options, self.task.quality)
        )

    def starting_from(self, initial: Any) -> Job:
        if initial is None or not (task := self.task).estimator:
            return self
        rows = initial_rows(initial, task.estimator.layout, len(task.problems.counts))
        options = task.options._replace(has_initial=True)
        return self._replace(task=task._replace(options=options, initial=rows))

    def with_budget(self, budget: int) -> Job:
        options = self.task.options._replace(memory_budget=budget)
        return self._replace(task=self.task._replace(options=options))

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
                job.task.options.memory_budget // 4, int(self.runner.xp.cuda.Device().mem_info[0])
            )
            if budget < _LEAST_BUDGET:
                rows = self.task.problems.counts.max()
                raise MemoryError(
                    f"a problem of {rows:,} rows does not fit on the device: "
                    f"free its memory, or use the cpu backend. {cause}"
                )
            job = self.with_budget(budget)

    def call(self) -> Call:
        """Only after the search, when an `ArrayModel` has shown how many parameters it has."""
        estimator, problems = self.task[:2]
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
            self.task.options.history,
            self.names,
        )


def check_surface(model: AnyModel, estimator: Any) -> None:
    if not estimator.is_surface:
        raise ValueError(
            f"normals are for a surface among (N, 3) points, which this {type(model).__name__} "
            "is not"
        )


def _checked_copy(model: Any) -> AnyModel:
    """A copy, so that changing the model's options later cannot change a result's distances."""
    if isinstance(model, Model | ArrayModel):
        return copy.copy(model)
    if isinstance(model, type) and issubclass(model, Model):
        raise TypeError(f"model must be an instance: write {model.__name__}()")
    raise TypeError(f"model must be a Model or an ArrayModel, not {type(model).__name__}")
