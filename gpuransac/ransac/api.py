"""`fit` and `fit_many`."""

import copy
from contextlib import nullcontext
from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.arguments import checked_count
from gpuransac.backends import Array
from gpuransac.models import AnyModel, ArrayModel, Model
from gpuransac.models.layout import Layout
from gpuransac.models.options import check_problem_count
from gpuransac.ransac.batching import batches
from gpuransac.ransac.engine import fit_batch
from gpuransac.ransac.measuring import like_input, steps_for
from gpuransac.ransac.options import Options, checked_thresholds
from gpuransac.ransac.outcome import Outcome
from gpuransac.ransac.problems import Problems, Stacked, many_problems, one_problem
from gpuransac.ransac.progress import Progress
from gpuransac.ransac.quality import qualities
from gpuransac.ransac.results import Call, Fit, Fits
from gpuransac.ransac.rows import Batch
from gpuransac.ransac.steps import Steps


def fit(
    model: AnyModel,
    data: Any,
    threshold: float,
    *,
    confidence: float = 0.999,
    min_iterations: int | None = None,
    max_iterations: int | None = None,
    min_inliers: int | float | None = None,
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
        data: An (N, D) array-like, or a tuple of them with N rows each. Rows that are not finite
            are skipped. Arrays on a CUDA device stay there, as do the per-row results.
        threshold: The largest distance of an inlier, in the data's units.
        confidence: Stop when a sample has been all inliers with this probability.
        min_iterations: The fewest samples to try: 100 by default, or `max_iterations` if less.
        max_iterations: The most samples to try: 100,000 by default, and fewer for a regression on
            over 13 features. Degenerate ones are redrawn.
        min_inliers: A count, or a float share of the finite rows. Less is a failure.
        sample_size: A count, or a float share. One above the minimum is fitted by least squares.
        quality: A score for each row, higher for a likelier inlier, which guides the sampling.
        seed: The same seed gives the same result. None draws a fresh one.
        backend: "auto", "cuda", "cpu", "cupy" or "numpy". ``GPURANSAC_BACKEND`` sets the default.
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
        threshold: One for all problems, or one for each. So are `quality` and a model's cameras.
    """
    keywords = _keywords(locals())
    return Fits(*_fit_all(model, many_problems(problems), threshold, **keywords))


def _keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in fit.__kwdefaults__ or ()}


def _fit_all(
    model: AnyModel,
    problems: Problems,
    threshold: Any,
    *,
    quality: Any,
    backend: str | None,
    progress: bool,
    memory_budget: int | None,
    **keywords: Any,
) -> tuple[Call, list[tuple[Array, Outcome]]]:
    model, count = _checked_copy(model), len(problems.counts)
    check_problem_count(model, count)
    thresholds = checked_thresholds(threshold, count)
    scores = None if quality is None else qualities(quality, problems)

    with problems.device or nullcontext(), Progress(count, shown=progress) as bar:
        rows = int(np.add.reduce(problems.counts))
        chosen = backends.choose(backend, rows=rows, on_device=problems.device is not None)
        minimal = checked_count("the model's sample_size", getattr(model, "sample_size", None), 1)
        # Data without rows may have no columns either, and then there is nothing to trace.
        columns = problems.columns or getattr(model, "columns", None)
        steps = steps_for(model, columns, chosen) if columns else None
        runner, minimal = (steps.backend, steps.sample_size) if steps else (chosen, minimal)
        budget = runner.memory_budget if memory_budget is None else memory_budget
        options = Options.checked(
            minimal, steps and steps.usual_iterations, memory_budget=budget, **keywords
        )
        is_minimal = options.sample_size == minimal and isinstance(options.sample_size, int)
        if isinstance(model, ArrayModel) and model.refit is None and not is_minimal:
            raise ValueError("a sample_size above the model's own needs an ArrayModel with refit")
        if count > 1:
            options = options._replace(memory_budget=options.memory_budget // runner.workers)

        def run(members: Array) -> tuple[Array, Outcome]:
            if steps is None or not np.count_nonzero(problems.counts[members]):
                outcome = Outcome.without_rows(len(members), minimal)
            else:
                batch = _batch(steps, problems, thresholds, members)
                own = scores and scores.stack(members, runner.xp).transpose(0, 2, 1)
                outcome = fit_batch(steps, batch, own, options, bar.after_round)
            outcome.residuals = like_input(outcome.residuals, problems)
            if runner.on_host or problems.device:
                outcome.inliers = like_input(outcome.inliers, problems)
            else:  # quicker than waiting for the device again
                outcome.inliers = outcome.residuals <= thresholds[members, None]
            bar.after_batch(len(members))
            return members, outcome

        outcomes = list(runner.each(run, batches(problems, runner, options.memory_budget)))

    layout = steps.layout if steps else Layout(None, ((0,),))
    forms = isinstance(problems, Stacked), options.history
    return Call(model, chosen.name, columns, layout, thresholds, problems.counts, *forms), outcomes


def _batch(steps: Steps, problems: Problems, thresholds: Array, members: Array) -> Batch:
    counts, options = problems.counts[members], steps.options
    constants = np.empty((len(members), 1 + options.shape[1]))
    constants[:, 0] = thresholds[members]
    constants[:, 1:] = options if len(options) == 1 else options[members]
    raw = problems.stack(members, steps.backend.xp)
    return Batch(raw, steps.backend.lanes(counts), counts, constants)


def _checked_copy(model: Any) -> AnyModel:
    """A copy, so that changing the model's options later cannot change a result's distances."""
    if isinstance(model, Model | ArrayModel):
        return copy.copy(model)
    if isinstance(model, type) and issubclass(model, Model):
        raise TypeError(f"model must be an instance: write {model.__name__}()")
    raise TypeError(f"model must be a Model or an ArrayModel, not {type(model).__name__}")
