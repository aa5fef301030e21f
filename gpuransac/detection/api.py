"""`detect`."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from gpuransac.arguments import checked_count, checked_number
from gpuransac.backends import Array, device_for, module_of, on_host
from gpuransac.detection.claiming import Claimer
from gpuransac.detection.labelling import Instance, Labeller
from gpuransac.detection.preparing import normalized, ranked
from gpuransac.detection.results import Detection, InstanceFit
from gpuransac.detection.thresholds import scene_threshold
from gpuransac.models import AnyModel
from gpuransac.models.base import split_columns
from gpuransac.models.options import for_problem
from gpuransac.ransac.data.problems import FIRST, on_grid, one_problem
from gpuransac.ransac.data.rows import Batch
from gpuransac.ransac.estimators.choosing import like_input
from gpuransac.ransac.jobs import Job
from gpuransac.ransac.options import Keywords, rows_for
from gpuransac.ransac.outcome import NO_STRUCTURE_MESSAGE
from gpuransac.ransac.progress import Progress, progress_bar
from gpuransac.ransac.stages.preparation import usable_rows
from gpuransac.ransac.standard_errors import normal_equations


def detect(
    model: AnyModel,
    data: Any,
    threshold: float | str,
    *,
    min_inliers: int | float,
    max_false_alarms: float | None = 1,
    max_instances: int | None = None,
    max_gap: float | None = None,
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
        model: What to find, such as ``Catenary()``.
        data: As for `fit`.
        threshold: The largest distance of a row from its instance, in the data's units.
        min_inliers: The fewest rows of an instance: a count, or a float share of the finite rows.
        max_false_alarms: As for `fit`, for each instance among the rows that were still free.
        max_instances: Keep so many of the largest, and search no further than that takes.
        max_gap: Tell apart patches of one model that are farther apart than this. For a tuple, the
            gap is measured in its first array.

    >>> import gpuransac as gr
    >>> points = [(x, 0) for x in range(1, 6)] + [(0, y) for y in range(1, 5)] + [(7, 9)]
    >>> gr.detect(gr.Line(), points, threshold=0.1, min_inliers=4).labels
    array([ 0,  0,  0,  0,  0,  1,  1,  1,  1, -1])
    """
    if min_inliers is None:
        raise TypeError("min_inliers must be a count or a share, not None")
    most = None if max_instances is None else checked_count("max_instances", max_instances, least=1)
    if max_gap is not None and not 0 < checked_number("max_gap", max_gap) < np.inf:
        raise ValueError(f"max_gap must be positive and finite, not {max_gap}")
    problems = one_problem(data)
    with device_for(backend, problems.device):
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
        job = Job.checked(model, problems, threshold, quality, seed, backend, keywords)
        if not problems.counts[0]:
            return _nothing(job, "too_few_rows", "The data has no rows.")
        with progress_bar(int(problems.counts[0]), progress, "rows") as bar:
            return job.within_memory(_detect, most, max_gap, bar)


def _detect(job: Job, most: int | None, gap: float | None, bar: Progress | None) -> Detection:
    estimator, batch = job.task.estimator, job.task.batch(FIRST)
    finite = usable_rows(estimator.backend, batch)
    rows = int(finite.counts[0])
    least = int(rows_for(job.task.options.min_inliers, rows, estimator.sample_size))
    if rows < least:
        message = f"An instance takes {least:,} rows, but the data has {rows:,} that are finite."
        return _nothing(job, "too_few_rows", f"{message} Give more rows or lower min_inliers.")
    distinct = usable_rows(estimator.backend, finite, estimator.ignores_copies)
    if distinct.counts[0] >= estimator.sample_size:
        finite = distinct
    threshold = batch.thresholds.item()
    if not job.task.options.is_stated:
        if (found := scene_threshold(estimator, finite, least, job.task.options)) is None:
            return _nothing(job, "no_structure", NO_STRUCTURE_MESSAGE)
        threshold = batch.thresholds[:] = finite.thresholds[:] = found

    options, is_ranked = job.task.options._replace(min_inliers=least), batch.quality is not None
    # Ranked here, because a row must have the same index in both tables.
    searched_rows, all_rows = normalized(
        estimator, ranked(estimator, finite) if is_ranked else finite
    )
    claimer = Claimer(estimator, searched_rows, all_rows, options, gap, is_ranked)
    labeller = Labeller(estimator, batch, all_rows, least)
    for claims in claimer.sweeps(bar.after_batch if bar else lambda _: None):
        if labeller.add(claims) >= (most or np.inf):
            break
    instances, labels = labeller.finish(most)
    searched = claimer.converged, claimer.confidence, threshold, claimer.iterations
    if not instances and not claimer.has_models:
        message = "No sample gave a model that its checks accept. Check the data and its columns."
        return _nothing(job, "rejected" if claimer.has_samples else "degenerate", message, searched)
    if not instances and claimer.has_refused:
        message = (
            f"No model with {least:,} rows within {threshold:g} is better than chance. "
            "Check the model, the data's columns and the threshold."
        )
        return _nothing(job, "no_structure", message, searched)
    if not instances:
        message = (
            f"No instance has {least:,} rows within {threshold:g}. Raise threshold"
            f"{'' if gap is None else ' or max_gap'}, or lower min_inliers."
        )
        return _nothing(job, "too_few_inliers", message, searched)

    labels = like_input(labels, job.task.problems)
    counts = on_host(module_of(labels).bincount(labels + 1))[1:]
    message = (
        f"{len(counts):,} instance{'s hold' if len(counts) > 1 else ' holds'} {counts.sum():,} of "
        f"{rows:,} rows, within {threshold:g}."
    )
    fits = _fits(job, batch, instances, counts, claimer)
    labels = on_grid(labels, job.task.problems.grids.get(0))
    return Detection(
        copy(job.model), fits, labels, counts, None, message, *searched, job.backend_name
    )


def _fits(
    job: Job, batch: Batch, instances: list[Instance], counts: Array, claimer: Claimer
) -> list[InstanceFit]:
    # A copy, so that changing the data later cannot change the residuals.
    own = like_input(batch.raw[0], job.task.problems).copy()
    data, threshold = tuple(split_columns(own, job.task.estimator.columns)), batch.thresholds.item()
    return [
        InstanceFit(
            data,
            job.task.problems.grids.get(0),
            model=for_problem(job.model, 0),
            ok=True,
            reason=None,
            message=f"{x.n_inliers:,} rows are within {threshold:g}, and {count:,} have its label.",
            params=job.task.estimator.layout.unflatten(x.params),
            n_inliers=x.n_inliers,
            converged=claimer.converged,
            confidence=claimer.confidence,
            threshold=threshold,
            iterations=claimer.iterations,
            backend=job.backend_name,
            history=None,
            false_alarms=x.claim.false_alarms,
            candidates=(),
            _columns=job.task.estimator.columns,
            _equations=partial(
                _equations,
                for_problem(job.model, 0),
                job.task.estimator.columns,
                job.backend_name,
                x.claim.report,
            ),
        )
        for x, count in zip(instances, counts, strict=True)
    ]


def _equations(*arguments: Any) -> tuple[Any, int]:
    return normal_equations(*arguments), 0


def _nothing(
    job: Job, reason: str, message: str, searched: tuple[bool, float, float, int] | None = None
) -> Detection:
    labels = like_input(np.full(job.task.problems.counts[0], -1), job.task.problems)
    labels = on_grid(labels, job.task.problems.grids.get(0))
    known: tuple[bool, float, float, int] = searched or (
        False,
        0.0,
        job.task.thresholds_of(FIRST).item(),
        0,
    )
    return Detection(
        copy(job.model), [], labels, FIRST[:0], reason, message, *known, job.backend_name
    )
