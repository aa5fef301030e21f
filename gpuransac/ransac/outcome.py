"""What the engine knows about each problem of a batch when it is done."""

from dataclasses import dataclass, field
from math import expm1, log
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.data.rows import Members
from gpuransac.ransac.history import Improvement
from gpuransac.ransac.stages.polishing import Polished
from gpuransac.ransac.stages.termination import DRAWS_AN_ITERATION, Tally
from gpuransac.ransac.validation import Verdicts

REASONS = (
    None,
    "too_few_rows",
    "degenerate",
    "rejected",
    "too_few_inliers",
    "no_structure",
    "ambiguous",
)
"""The stable codes of `Fit.reason`, by status."""
OK, TOO_FEW_ROWS, DEGENERATE, REJECTED, TOO_FEW_INLIERS, NO_STRUCTURE, AMBIGUOUS = range(
    len(REASONS)
)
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
    log_false_alarms: float
    chance: float
    """How likely a row is to be an inlier by chance."""
    is_undetermined: bool
    has_rival: bool


FACTS = np.dtype(list(Facts.__annotations__.items()), align=True)


@dataclass
class Outcome:
    facts: Array
    params: Array = None
    """(problems, parameters) on the host, with NaN for a failure."""
    residuals: Array = None
    inliers: Array = None
    """(problems, rows), on the backend's device."""
    polished: list[Polished] = field(default_factory=list)
    positions: Array = None
    """For candidates: of their problems in the batch."""
    candidates: list[Outcome] = field(default_factory=list)
    """The best models that were not accepted, and then others that are as good."""
    history: dict[int, list[Improvement]] = field(default_factory=dict)

    @classmethod
    def unsearched(cls, finite_rows: Array, sample_sizes: Array, min_inliers: Array) -> Outcome:
        facts = np.zeros(len(finite_rows), FACTS)
        facts["status"], facts["finite_rows"] = TOO_FEW_ROWS, finite_rows
        facts["sample_size"], facts["min_inliers"] = sample_sizes, min_inliers
        facts["log_false_alarms"] = np.nan
        return cls(facts)

    @classmethod
    def without_rows(cls, problems: int, sample_size: int) -> Outcome:
        outcome = cls.unsearched(np.zeros(problems), sample_size, sample_size)
        outcome.params = outcome.residuals = np.empty((problems, 0))
        outcome.inliers = np.empty((problems, 0), bool)
        return outcome

    def record_search(self, positions: Members, tally: Tally) -> None:
        self.facts["status"][positions] = _STATUS_BY_STAGE.take(tally["stage"].astype(int))
        for name in ("converged", "log_risk", "iterations", "draws"):
            self.facts[name][positions] = tally[name]

    def record_verdicts(self, positions: Members, verdicts: Verdicts) -> None:
        for name in ("log_false_alarms", "chance", "is_undetermined", "has_rival"):
            self.facts[name][positions] = getattr(verdicts, name)

    def judge(self, max_false_alarms: float) -> Array:
        """Give each measured model its status. Says which problems have failed."""
        facts, status = self.facts, self.facts["status"]
        has_too_few = facts["support"] < facts["min_inliers"]
        is_chance = facts["log_false_alarms"] > log(max_false_alarms)
        is_ambiguous = facts["is_undetermined"] | facts["has_rival"]
        if not np.count_nonzero(has_failed := has_too_few | is_chance | is_ambiguous):
            return has_failed  # since a problem without a model has too few
        facts["log_false_alarms"][status != OK] = np.nan
        for reason, has_failed in (
            (TOO_FEW_INLIERS, has_too_few & (facts["min_inliers"] > facts["sample_size"])),
            (NO_STRUCTURE, is_chance),
            (TOO_FEW_INLIERS, has_too_few),
            (AMBIGUOUS, is_ambiguous),
        ):
            status[has_failed & (status == OK)] = reason
        return status != OK

    def as_accepted(self, positions: Array) -> Outcome:
        """Some problems' models, as if they had passed."""
        arrays = self.facts, self.params, self.residuals, self.inliers
        facts, params, residuals, inliers = (array[positions] for array in arrays)
        facts["status"] = OK
        return Outcome(facts, params, residuals, inliers, self.polished, positions)

    def forget(self, positions: Array) -> None:
        self.params[positions] = self.residuals[positions] = np.nan
        self.inliers[positions] = False

    def equations(self, at: int) -> tuple[Any, int] | None:
        """A problem's `NormalEquations` and its place in them."""
        position = at if self.positions is None else self.positions[at]
        for group in self.polished:
            if group.equations and len(found := group.places[group.positions == position]):
                return group.equations, int(found[0])
        return None


def false_alarms(logarithm: Any) -> Any:
    return np.exp(np.minimum(logarithm, 700))


def explain(facts: Facts, threshold: float) -> str:
    """A sentence on one problem: what was found, or why not and what to change."""
    status, converged, log_risk, iterations, draws, support = facts[:6]
    finite_rows, sample_size, min_inliers = facts[6:9]
    found = f"{support:,} of {finite_rows:,} rows are within {threshold:g}"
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
                f"structure would hold {false_alarms(facts.log_false_alarms):.2g} such models. "
                "Check the model, the data's columns and the threshold, or raise max_iterations."
            )
        case "ambiguous" if facts.is_undetermined:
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
    if converged:
        return f"{found}, after {iterations:,} iterations."
    limit = "max_iterations"
    if draws >= DRAWS_AN_ITERATION * iterations:
        limit = "the limit on redrawing degenerate samples"
    return (
        f"{found}. Not converged: {limit} ended the search after {iterations:,} "
        f"iterations, at confidence {-expm1(log_risk):.3g}."
    )
