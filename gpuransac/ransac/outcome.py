"""What the engine knows about each problem of a batch when it is done."""

from dataclasses import dataclass, field
from math import expm1
from typing import Any

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.history import Improvement
from gpuransac.ransac.stages.termination import DRAWS_AN_ITERATION
from gpuransac.ransac.state import Statistics, Status, of_host

REASONS = (None, *[status.name.lower() for status in Status][1:])
"""The stable codes of `Fit.reason`, by status."""

NO_STRUCTURE_MESSAGE = (
    "No model holds more rows than chance would give it, so there is no noise to measure. Check "
    "the model and the data's columns, raise max_iterations, or give a threshold."
)


@dataclass(slots=True)
class Outcome:
    members: Array
    """The problems' positions in the call; or for `others`, in the outcome that has them."""
    statistics: Array
    """(problems, fields) on the host."""
    reports: Array = None
    """The same, from `finishing.reported`. They mean nothing for a problem without a model."""
    residuals: Array = None
    """(problems, rows), likewise."""
    others: tuple[Outcome, ...] = ()
    """Models that fit as well as the best."""
    histories: list[list[Improvement]] | None = None
    equations: dict[bool, Any] = field(default_factory=dict)
    """Once asked for: those of the models that are simpler than was asked, and of the rest."""

    @classmethod
    def without_rows(cls, members: Array, sample_size: int, thresholds: Array) -> Outcome:
        statistics = np.zeros((len(members), len(Statistics._fields)))
        now = Statistics(*statistics.T)
        now.status[:] = Status.TOO_FEW_ROWS
        now.threshold[:] = thresholds
        now.log_false_alarms[:] = np.nan
        now.sample_size[:] = now.min_inliers[:] = sample_size
        return cls(members, statistics)


def false_alarms(logarithm: Any) -> Any:
    return np.exp(np.minimum(logarithm, 700))


def explain(reason: str | None, now: Statistics) -> str:
    """A sentence on one problem: what was found, or why not and what to change."""
    iterations, draws, support = map(int, (now.iterations, now.draws, now.support))
    finite_rows, sample_size, min_inliers = map(
        int, (now.finite_rows, now.sample_size, now.min_inliers)
    )
    found = f"{support:,} of {finite_rows:,} rows are within {now.threshold:g}"
    match reason:
        case "too_few_rows" if finite_rows < sample_size:
            return (
                f"A sample takes {sample_size:,} rows, but the data has {finite_rows:,} that are "
                "finite. Give more rows, or a smaller sample_size if you set one."
            )
        case "too_few_rows":
            return (
                f"min_inliers asks for {min_inliers:,} rows, but the data has {finite_rows:,} that "
                "are finite. Give more rows or lower min_inliers."
            )
        case "degenerate" if not draws:
            return (
                f"A sample takes {sample_size:,} rows, but fewer differ. Check the data's columns."
            )
        case "degenerate":
            return (
                f"All {draws:,} samples were degenerate: their rows determine no model, as when "
                "they coincide or are collinear. Check the data's columns, or fit a simpler model."
            )
        case "rejected":
            return (
                f"The model's checks rejected all {iterations:,} samples. Check that the data "
                "suits it, in its units and their order, or raise threshold or max_iterations."
            )
        case "too_few_inliers":
            return (
                f"The best model has {support:,} inliers, but min_inliers is {min_inliers:,}. "
                "Raise threshold or max_iterations, or lower min_inliers."
            )
        case "no_structure" if not support:
            return NO_STRUCTURE_MESSAGE
        case "no_structure":
            return (
                f"{found} of the best model, which is no better than chance: data without "
                f"structure would hold {false_alarms(now.log_false_alarms):.2g} such models. "
                "Check the model, the data's columns and the threshold, or raise max_iterations."
            )
        case "ambiguous" if now.is_imprecise:
            return (
                f"{found} of the best model, but they do not determine its focal length, as when "
                "a camera slides without turning, circles a point, or faces a flat scene. Give "
                "the camera's matrix, or take another view."
            )
        case "ambiguous" if now.is_undetermined:
            return (
                f"{found} of the best model, but many others fit them as well: to within their "
                "noise, they lie on a line or a plane, or are otherwise too alike. Add rows away "
                "from these, or fit a simpler model."
            )
        case "ambiguous":
            return (
                f"{found} of the best model, but a quite different one fits as well, as happens "
                "with views of a plane or with little parallax. Choose among the candidates by "
                "what else you know, or add rows at other depths."
            )
    if now.converged:
        return f"{found}, after {iterations:,} iterations."
    limit = "max_iterations"
    if draws >= DRAWS_AN_ITERATION * iterations:
        limit = "the limit on redrawing degenerate samples"
    return (
        f"{found}. Not converged: {limit} ended the search after {iterations:,} "
        f"iterations, at confidence {-expm1(now.log_risk):.3g}."
    )


def merged(outcomes: list[Outcome], problems: int) -> Statistics:
    """Columns for the problems of a call."""
    statistics = np.empty((problems, len(Statistics._fields)))
    for outcome in outcomes:
        statistics[outcome.members] = outcome.statistics
    return of_host(statistics)
