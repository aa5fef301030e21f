"""`fit` and `fit_many`."""

from functools import partial
from typing import Any

from gpuransac.backends import Array, device_for, named
from gpuransac.models import AnyModel, Cylinder
from gpuransac.ransac.data.batching import batches
from gpuransac.ransac.data.normals import DEFAULT_MAX_ANGLE
from gpuransac.ransac.data.problems import FIRST, many_problems, one_problem
from gpuransac.ransac.estimators.choosing import like_input
from gpuransac.ransac.jobs import Job
from gpuransac.ransac.many_results import Fits
from gpuransac.ransac.options import Keywords, rows_for
from gpuransac.ransac.outcome import Outcome
from gpuransac.ransac.progress import Progress, progress_bar
from gpuransac.ransac.results import Fit
from gpuransac.ransac.threshold import RUNGS, fit_at_any_threshold
from gpuransac.ransac.validation import strips


def fit(
    model: AnyModel,
    data: Any,
    threshold: float | str,
    *,
    confidence: float = 0.999,
    min_iterations: int | None = None,
    max_iterations: int | None = None,
    min_inliers: int | float | None = None,
    max_false_alarms: float | None = 1,
    sample_size: int | float | None = None,
    quality: Any = None,
    initial: Any = None,
    normals: Any = "auto",
    max_angle: float = DEFAULT_MAX_ANGLE,
    seed: int | None = 0,
    backend: str | None = None,
    history: bool = False,
    progress: bool = False,
    memory_budget: int | None = None,
) -> Fit:
    """Fit a model to data that is full of outliers.

    Args:
        model: What to fit, such as ``Plane()``.
        data: An (N, D) array-like, or a tuple of them with N rows each. A cloud may also be
            (H, W, 3), or records with fields x, y and z. Rows that are not finite are skipped.
            Arrays on a CUDA device stay there, as do the per-row results.
        threshold: The largest distance of an inlier, in the data's units. "auto" estimates it.
        confidence: Stop when a sample has been all inliers with this probability.
        min_iterations: The fewest samples to try: 100 by default, or `max_iterations` if less.
        max_iterations: The most samples to try: 100,000 by default, and fewer for a regression on
            a dozen features or more. Degenerate ones are redrawn.
        min_inliers: A count, or a float share of the finite rows. Less is a failure.
        max_false_alarms: Fail with "no_structure" if data without structure would be expected to
            hold more models that are as well supported. None turns that test off.
        sample_size: A count, or a float share. One above the minimum is fitted by least squares.
        quality: A score for each row, higher for a likelier inlier, which guides the sampling.
        initial: The `params` of an earlier fit, such as the last frame's, or None. It is tried
            first, and kept only if the search finds nothing better.
        normals: For a surface in 3D, an (N, 3) array: a row then supports a model only if their
            normals agree. "auto" estimates them for a `Cone` or a `Torus`, and None goes by
            distance alone.
        max_angle: The most degrees between normals that agree.
        seed: The same seed gives the same result. None draws a fresh one.
        backend: "auto", "cuda", "cpu", "cupy" or "numpy"; "cuda:1" names a device.
            ``GPURANSAC_BACKEND`` sets the default.
        history: Record each improvement of the best model in `Fit.history`.
        progress: Show a progress bar.
        memory_budget: Roughly the most bytes to use for temporaries. By default 192 MiB, or on a
            device a quarter of its memory, up to 4 GiB.

    >>> import gpuransac as gr
    >>> points = [(0, 1), (1, 3), (2, 5), (3, 7), (2, -9)]
    >>> line = gr.fit(gr.Line(), points, threshold=0.1)
    >>> print(f"y = {line.params.slope:.1f} x + {line.params.intercept:.1f}", line.inliers)
    y = 2.0 x + 1.0 [ True  True  True  True False]
    """
    keywords = Keywords(
        confidence,
        min_iterations,
        max_iterations,
        min_inliers,
        max_false_alarms,
        sample_size,
        history,
        memory_budget,
    )
    problems, backend = one_problem(data), named(backend)
    with device_for(backend, problems.device), progress_bar(1, progress) as bar:
        job = Job.checked(model, problems, threshold, quality, seed, backend, keywords)
        job = job.with_normals(normals, max_angle).starting_from(initial)
        outcomes = job.within_memory(_fit_batch, FIRST, bar)
    return Fit(job.call(), 0, outcomes[-1], 0)


def fit_many(
    model: AnyModel,
    problems: Any,
    threshold: Any,
    *,
    mask: Any = None,
    confidence: float = 0.999,
    min_iterations: int | None = None,
    max_iterations: int | None = None,
    min_inliers: int | float | None = None,
    max_false_alarms: float | None = 1,
    sample_size: int | float | None = None,
    quality: Any = None,
    initial: Any = None,
    normals: Any = "auto",
    max_angle: float = DEFAULT_MAX_ANGLE,
    seed: int | None = 0,
    backend: str | None = None,
    history: bool = False,
    progress: bool = False,
    memory_budget: int | None = None,
) -> Fits:
    """Fit a model to each of many problems at once. The keywords are those of `fit`.

    Args:
        model: What to fit.
        problems: A list with each problem's data, or that data stacked as (B, N, D) arrays and
            padded with NaN.
        threshold: "auto", one for all problems, or one for each. So are `quality`, `initial`
            and cameras. `normals` has an array for each.
        mask: For stacked problems, (B, N) booleans that are false for the rows of padding.
    """
    keywords = Keywords(
        confidence,
        min_iterations,
        max_iterations,
        min_inliers,
        max_false_alarms,
        sample_size,
        history,
        memory_budget,
    )
    problems, outcomes = many_problems(problems, mask), list[Outcome]()
    with device_for(backend, problems.device), progress_bar(len(problems.counts), progress) as bar:
        job = Job.checked(model, problems, threshold, quality, seed, backend, keywords)
        job = job.with_normals(normals, max_angle).starting_from(initial)
        job.within_memory(_fit_the_rest, outcomes, bar)
    return Fits(job.call(), outcomes)


def _fit_the_rest(job: Job, outcomes: list[Outcome], bar: Progress | None) -> None:
    problems, options = job.task.problems, job.task.options
    threads = max(min(job.runner.workers, len(problems.counts)), 1)
    job = job.with_budget(options.memory_budget // threads)
    budget = job.task.options.memory_budget // (1 if options.is_stated else len(RUNGS))
    waiting = batches(problems, job.runner, budget, [x.members for x in outcomes])
    for found in job.runner.each(partial(_fit_batch, job, bar=bar), waiting):
        outcomes += found  # one by one, so that they outlast an error


def _fit_batch(job: Job, members: Array, bar: Progress | None) -> list[Outcome]:
    model, _, runner, task, _ = job
    estimator, problems, _, _, options, *_ = task
    if estimator is None or not problems.counts.item(members.item(0)):
        size = rows_for(options.sample_size, 0, model.sample_size)
        return [Outcome.without_rows(members, size, task.thresholds_of(members))]
    if bar:
        task = task._replace(after_each=bar.after_phase)
    outcomes = fit_at_any_threshold(task, members)
    if isinstance(model, Cylinder):
        outcomes += [x for first in outcomes for x in strips.poles(model, task, first)]
    if problems.device is not None or not runner.on_host:
        for outcome in [x for first in outcomes for x in (first, *first.others)]:
            if outcome.residuals is not None:
                outcome.residuals = like_input(outcome.residuals, problems)
    if bar:
        bar.after_batch(len(members))
    return outcomes
