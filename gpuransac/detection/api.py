"""`detect`."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.arguments import check_positive, checked_count
from gpuransac.backends import Array, device_for
from gpuransac.detection.claiming import Claimer
from gpuransac.detection.kinds import Kind
from gpuransac.detection.labelling import Instance, labelled
from gpuransac.detection.proposals import Coverage
from gpuransac.detection.results import Detection, InstanceFit, KeptRows
from gpuransac.detection.scene import Scene
from gpuransac.detection.thresholds import scene_threshold
from gpuransac.models import AnyModel, Cone, Cylinder, Plane, Sphere, Torus
from gpuransac.ransac.data.normals import DEFAULT_MAX_ANGLE, are_given, checked_angle
from gpuransac.ransac.data.problems import FIRST, on_grid, one_problem
from gpuransac.ransac.estimators.choosing import like_input
from gpuransac.ransac.jobs import Job, check_surface
from gpuransac.ransac.options import Keywords, rows_for
from gpuransac.ransac.outcome import NO_STRUCTURE_MESSAGE
from gpuransac.ransac.progress import Progress, progress_bar

_NOT_SEARCHED = Coverage(0, False, 0.0, False, False)


def detect(
    model: AnyModel | Sequence[AnyModel],
    data: Any,
    threshold: float | str,
    *,
    min_inliers: int | float,
    max_false_alarms: float | None = 1,
    max_instances: int | None = None,
    max_gap: float | None = None,
    normals: Any = "auto",
    max_angle: float = DEFAULT_MAX_ANGLE,
    confidence: float = 0.999,
    min_iterations: int | None = None,
    max_iterations: int | None = None,
    sample_size: int | float | None = None,
    quality: Any = None,
    seed: int | None = 0,
    backend: str | None = None,
    progress: bool = False,
    memory_budget: int | None = None,
) -> Detection:
    """Find every instance of a model, and give each row to the nearest that it fits.

    The other keywords are those of `fit`. The limits on iterations hold for each search, and
    "auto" finds one threshold for all instances.

    Args:
        model: What to find, such as ``Catenary()``; or a list of models, which then compete. The
            simplest that explains some rows gets them.
        data: As for `fit`.
        threshold: The largest distance of a row from its instance, in the data's units.
        min_inliers: The fewest rows of an instance: a count, or a float share of the finite rows.
        max_false_alarms: As for `fit`, for each instance among the rows that were still free.
        max_instances: Keep so many of the largest, and search no further than that takes.
        max_gap: Tell apart patches of one model that are farther apart than this. For a tuple, the
            gap is measured in its first array.
        normals: For surfaces in 3D: "auto" estimates them, and None goes by distance alone. Or an
            (N, 3) array of any signs and lengths, with NaN or zeros where there is none.
        max_angle: The most degrees between a row's normal and that of a surface that it supports.

    >>> import gpuransac as gr
    >>> points = [(x, 0) for x in range(1, 6)] + [(0, y) for y in range(1, 5)] + [(7, 9)]
    >>> gr.detect(gr.Line(), points, threshold=0.1, min_inliers=4).labels
    array([ 0,  0,  0,  0,  0,  1,  1,  1,  1, -1])
    """
    if min_inliers is None:
        raise TypeError("min_inliers must be a count or a share, not None")
    most = None if max_instances is None else checked_count("max_instances", max_instances, least=1)
    if max_gap is not None:
        check_positive("max_gap", max_gap)
    max_angle, models = checked_angle(max_angle), _listed(model)
    keywords = Keywords(
        confidence,
        min_iterations,
        max_iterations,
        min_inliers,
        max_false_alarms,
        sample_size,
        False,
        memory_budget,
    )
    problems = one_problem(data)
    with device_for(backend, problems.device):
        first = Job.checked(models[0], problems, threshold, quality, seed, backend, keywords)
        given = problems, threshold, None, first.task.options.seed, first.backend_name
        jobs = [first, *[Job.checked(x, *given, keywords) for x in models[1:]]]
        call = _Call(model, jobs, normals, are_given(normals), max_angle, most, max_gap)
        if not problems.counts[0]:
            return call.nothing("too_few_rows", "The data has no rows.")
        if call.has_surfaces and normals is not None and _needs_a_flat_rival(models):
            call.flat = Job.checked(Plane(), *given, keywords._replace(sample_size=None))
        with progress_bar(int(problems.counts[0]), progress, "rows") as bar:
            return first.within_memory(call.run, bar)


def _listed(model: Any) -> list[AnyModel]:
    models = list(model) if isinstance(model, list | tuple) else [model]
    if not models:
        raise ValueError("model must be a model or a list of models, not an empty list")
    return models


def _needs_a_flat_rival(models: list[AnyModel]) -> bool:
    """Flat ground is also a huge sphere, unless a plane competes or the user's limits decide."""
    limits = ("radius", "tube_radius", "half_angle")
    curved = [x for x in models if isinstance(x, Sphere | Cylinder | Cone | Torus)]
    is_unlimited = any(all(getattr(x, name, None) is None for name in limits) for x in curved)
    return is_unlimited and not any(isinstance(x, Plane) and x.axis is None for x in models)


@dataclass
class _Call:
    model: Any
    jobs: list[Job]
    normals: Any
    are_given: bool
    max_angle: float
    most: int | None
    gap: float | None
    flat: Job | None = None
    """For planes that compete, but are not reported."""

    @property
    def has_surfaces(self) -> bool:
        return any(job.task.estimator.is_surface for job in self.jobs)

    def run(self, first: Job, bar: Progress | None) -> Detection:
        task, backend = first.task, backends.get(first.backend_name)
        if self.are_given and not self.has_surfaces:
            check_surface(first.model, task.estimator)
        scene = Scene(backend, task.estimator, task.batch(FIRST), self.gap)
        sample_size = max(job.task.estimator.sample_size for job in self.jobs)
        least = int(rows_for(task.options.min_inliers, len(scene), sample_size))
        if len(scene) < least:
            return self.nothing(
                "too_few_rows",
                f"An instance takes {least:,} rows, but the data has {len(scene):,} that are "
                "finite. Give more rows or lower min_inliers.",
            )

        threshold = task.thresholds_of(FIRST).item()
        needs_normals = any(job.task.estimator.needs_normals for job in self.jobs)
        jobs = [x.with_budget(task.options.memory_budget) for x in self.jobs]
        rows = task.problems.counts.item()
        if not task.options.is_stated:
            if needs_normals:
                scene.add_normals(self.normals, 90, 0.0, rows)
            if not (each := [x for job in jobs if (x := scene_threshold(Kind(job, scene), least))]):
                return self.nothing("no_structure", NO_STRUCTURE_MESSAGE)
            threshold = min(each)
        if self.has_surfaces and (self.normals is not None or needs_normals):
            scene.add_normals(self.normals, self.max_angle, threshold, rows)
        kinds = [Kind(job, scene) for job in jobs]
        if self.flat:
            kinds.append(Kind(self.flat, scene, is_reported=False))
        for kind in kinds:
            kind.prepare(threshold)

        claimer = Claimer(scene, kinds, least)
        for ruled_out in claimer.sweeps(self.most, bar.after_batch if bar else lambda _: None):
            sizes = [len(x.rows) for x, _ in claimer.claims if x.kind.is_reported]
            if self.most and sum(size >= ruled_out for size in sizes) >= self.most:
                break
        if instances := labelled(scene, claimer.claims, least, self.most):
            return self._found(scene, instances, claimer.coverage, threshold)
        return self.nothing(*self._why_none(claimer, least, threshold), claimer.coverage, threshold)

    def nothing(
        self, reason: str, message: str, coverage: Coverage = _NOT_SEARCHED, threshold: Any = None
    ) -> Detection:
        task = self.jobs[0].task
        labels = np.full(task.problems.counts[0], -1)
        threshold = threshold or task.thresholds_of(FIRST).item()
        return self._result([], labels, reason, message, coverage, threshold)

    def _why_none(self, claimer: Claimer, least: int, threshold: float) -> tuple[str, str]:
        if any(not found.kind.is_reported for found, _ in claimer.claims):
            return "too_few_inliers", (
                f"The only surfaces with {least:,} rows within {threshold:g} are flat. Add Plane() "
                "to the models, or give a radius if they are meant to be curved so little."
            )
        if not claimer.coverage.has_models:
            return "rejected" if claimer.coverage.has_samples else "degenerate", (
                "No sample gave a model that its checks accept. Check the data and its columns."
            )
        if claimer.has_refused:
            return "no_structure", (
                f"No model with {least:,} rows within {threshold:g} is better than chance. "
                "Check the model, the data's columns and the threshold."
            )
        return "too_few_inliers", (
            f"No instance has {least:,} rows within {threshold:g}. Raise threshold"
            f"{'' if self.gap is None else ' or max_gap'}, or lower min_inliers."
        )

    def _found(
        self, scene: Scene, instances: list[Instance], coverage: Coverage, threshold: float
    ) -> Detection:
        job, problems = self.jobs[0], self.jobs[0].task.problems
        scene.normals = scene.owners = None
        labels = scene.xp.full(problems.counts.item(), -1)
        for number, instance in enumerate(instances):
            labels[scene.order[instance.rows]] = number
        kept = KeptRows.of(scene, problems)
        fits = [
            InstanceFit(x, like_input(x.rows, problems), kept, coverage, job.backend_name)
            for x in instances
        ]
        message = (
            f"{len(fits):,} instance{'s hold' if len(fits) > 1 else ' holds'} "
            f"{sum(len(x.rows) for x in instances):,} of {len(scene):,} rows, within {threshold:g}."
        )
        return self._result(fits, labels, None, message, coverage, threshold)

    def _result(
        self,
        fits: list[InstanceFit],
        labels: Array,
        reason: str | None,
        message: str,
        coverage: Coverage,
        threshold: float,
    ) -> Detection:
        models, problems = [copy(job.model) for job in self.jobs], self.jobs[0].task.problems
        return Detection(
            models if isinstance(self.model, list | tuple) else models[0],
            fits,
            on_grid(like_input(labels, problems), problems.grids.get(0)),
            np.array([fit.count for fit in fits], np.int64),
            reason,
            message,
            coverage.converged,
            coverage.confidence,
            threshold,
            coverage.iterations,
            self.jobs[0].backend_name,
        )
