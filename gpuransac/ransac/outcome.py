"""What the engine knows about each problem of a batch when it is done."""

from dataclasses import dataclass, field
from math import expm1
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.history import Improvement
from gpuransac.ransac.rows import Members
from gpuransac.ransac.stopping import DRAWS_AN_ITERATION, Tally

REASONS = (None, "too_few_rows", "degenerate", "rejected", "too_few_inliers", "no_structure")
"""The stable codes of `Fit.reason`, by status."""
OK, TOO_FEW_ROWS, DEGENERATE, REJECTED, TOO_FEW_INLIERS, NO_STRUCTURE = range(len(REASONS))
_STATUS_BY_STAGE = np.array([DEGENERATE, REJECTED, TOO_FEW_INLIERS, OK])

NO_STRUCTURE_MESSAGE = (
    "No model holds more rows than chance would give it, so there is no noise to measure. Check "
    "the model and the data's columns, raise max_iterations, or give a threshold."
)


class Facts(NamedTuple):
    status: int
    converged: bool
    log_risk: float
    """The logarithm of one less the confidence."""
    iterations: int
    draws: int
    support: int
    """The best model's inliers, even if they are too few."""
    finite_rows: int
    sample_size: int
    min_inliers: int


FACTS = np.dtype(list(Facts.__annotations__.items()), align=True)


@dataclass
class Outcome:
    facts: Array
    params: Array = None
    """(problems, parameters) on the host, with NaN for a failure."""
    residuals: Array = None
    inliers: Array = None
    """(problems, rows), on the backend's device."""
    history: dict[int, list[Improvement]] = field(default_factory=dict)

    @classmethod
    def unsearched(cls, finite_rows: Array, sample_sizes: Array, min_inliers: Array) -> Outcome:
        facts = np.zeros(len(finite_rows), FACTS)
        facts["status"], facts["finite_rows"] = TOO_FEW_ROWS, finite_rows
        facts["sample_size"], facts["min_inliers"] = sample_sizes, min_inliers
        return cls(facts)

    @classmethod
    def without_rows(cls, problems: int, sample_size: int) -> Outcome:
        outcome = cls.unsearched(np.zeros(problems), sample_size, sample_size)
        outcome.params = outcome.residuals = np.empty((problems, 0))
        outcome.inliers = np.empty((problems, 0), bool)
        return outcome

    def record(self, positions: Members, tally: Tally) -> None:
        self.facts["status"][positions] = _STATUS_BY_STAGE.take(tally["stage"].astype(int))
        for name in ("converged", "log_risk", "iterations", "draws"):
            self.facts[name][positions] = tally[name]


def explain(facts: Facts, threshold: float) -> str:
    """A sentence on one problem: what was found, or why not and what to change."""
    status, converged, log_risk, iterations, draws, support = facts[:6]
    finite_rows, sample_size, min_inliers = facts[6:]
    match REASONS[status]:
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
        case "no_structure":
            return NO_STRUCTURE_MESSAGE
    found = f"{support:,} of {finite_rows:,} rows are within {threshold:g}"
    if converged:
        return f"{found}, after {iterations:,} iterations."
    limit = "max_iterations"
    if draws >= DRAWS_AN_ITERATION * iterations:
        limit = "the limit on redrawing degenerate samples"
    return (
        f"{found}. Not converged: {limit} ended the search after {iterations:,} "
        f"iterations, at confidence {-expm1(log_risk):.3g}."
    )
