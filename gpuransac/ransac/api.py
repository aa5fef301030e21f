"""`fit` and `fit_many`."""

from functools import partial
from typing import Any

import numpy as np

from gpuransac.backends import Array, device_for
from gpuransac.models import AnyModel
from gpuransac.ransac.data.batching import batches
from gpuransac.ransac.data.problems import Problems, many_problems, one_problem
from gpuransac.ransac.engine import fit_batch
from gpuransac.ransac.estimators.choosing import like_input
from gpuransac.ransac.jobs import Job
from gpuransac.ransac.outcome import (
    AMBIGUOUS,
    DEGENERATE,
    NO_STRUCTURE,
    OK,
    TOO_FEW_INLIERS,
    TOO_FEW_ROWS,
    Outcome,
)
from gpuransac.ransac.progress import Progress
from gpuransac.ransac.results import Call, Fit, Fits
from gpuransac.ransac.threshold import RUNGS, estimate_thresholds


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
    keywords = _keywords(locals())
    call, [(_, outcome)] = _fit_all(model, one_problem(data), threshold, **keywords)
    return Fit._of(call, 0, outcome, 0)


def fit_many(
    model: AnyModel,
    problems: Any,
    threshold: Any,
    *,
    confidence: float = 0.999,
    min_iterations: int | None = None,
    max_iterations: int | None = None,
    min_inliers: int | float | None = None,
    max_false_alarms: float | None = 1,
    sample_size: int | float | None = None,
    quality: Any = None,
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
        threshold: "auto", one for all problems, or one for each. So are `quality` and cameras.
    """
    keywords = _keywords(locals())
    return Fits(*_fit_all(model, many_problems(problems), threshold, **keywords))


def _keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in fit.__kwdefaults__ or ()}


def _fit_all(
    model: AnyModel, problems: Problems, threshold: Any, *, progress: bool, **keywords: Any
) -> tuple[Call, list[tuple[Array, Outcome]]]:
    with device_for(keywords["backend"], problems.device):
        job = Job.checked(model, problems, threshold, **keywords)
        outcomes: list[tuple[Array, Outcome]] = []
        with Progress(len(problems.counts), shown=progress) as bar:
            job.within_memory(partial(_fit_the_rest, outcomes, bar))
    return job.call(), outcomes


def _fit_the_rest(outcomes: list[tuple[Array, Outcome]], bar: Progress, job: Job) -> None:
    budget = job.options.memory_budget // (len(RUNGS) if job.is_auto else 1)
    waiting = batches(job.problems, job.runner, budget, [members for members, _ in outcomes])
    for outcome in job.runner.each(partial(_fit_members, job, bar), waiting):
        outcomes.append(outcome)  # one by one, so that they outlast an error


def _fit_members(job: Job, bar: Progress, members: Array) -> tuple[Array, Outcome]:
    if job.estimator is None or not np.count_nonzero(job.problems.counts[members]):
        outcome = Outcome.without_rows(len(members), job.minimal)
    elif job.is_auto:
        outcome = _fit_with_own_thresholds(job, bar, members)
    else:
        outcome = fit_batch(job.estimator, job.batch(members), job.options, bar.after_round)
    for own in (outcome, *outcome.candidates):
        own.residuals = like_input(own.residuals, job.problems)
        if own is not outcome or job.runner.on_host or job.problems.device:
            own.inliers = like_input(own.inliers, job.problems)
        else:  # quicker than waiting for the device again
            own.inliers = own.residuals <= job.thresholds[members, None]
    bar.after_batch(len(members))
    return members, outcome


def _fit_with_own_thresholds(job: Job, bar: Progress, members: Array) -> Outcome:
    batch = job.batch(members)
    batch.thresholds[:], _ = estimate_thresholds(job.estimator, batch, job.options)
    has_no_noise = np.isnan(batch.thresholds)  # since no row is left over from a sample
    batch.thresholds[has_no_noise] = 1
    outcome = fit_batch(job.estimator, batch, job.options, bar.after_round)
    status = outcome.facts["status"]
    if np.count_nonzero(unmeasured := has_no_noise & ~np.isin(status, (TOO_FEW_ROWS, DEGENERATE))):
        status[unmeasured], outcome.facts["support"][unmeasured] = NO_STRUCTURE, 0
        outcome.forget(np.flatnonzero(unmeasured))
    has_model = np.isin(status, (OK, TOO_FEW_INLIERS, NO_STRUCTURE, AMBIGUOUS)) & ~has_no_noise
    job.thresholds[members] = np.where(has_model, batch.thresholds, np.nan)
    return outcome
