"""What the engine knows about each problem of a batch when it is done."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.history import Improvement
from gpuransac.ransac.stopping import Tally


class Status(IntEnum):
    """In lower case, these names are the stable codes of `Fit.reason`."""

    OK = 0
    TOO_FEW_ROWS = 1
    DEGENERATE = 2
    REJECTED = 3
    TOO_FEW_INLIERS = 4


FACTS = np.dtype(
    [
        ("status", np.int8),
        ("converged", bool),
        ("confidence", np.float64),
        ("iterations", np.int64),
        ("draws", np.int64),
        ("support", np.int64),  # the best model's inliers, even if they are too few
        ("finite_rows", np.int64),
        ("sample_size", np.int64),
        ("min_inliers", np.int64),
    ],
    align=True,
)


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
    def unsearched(cls, finite_rows: Array, sample_sizes: Array, min_inliers: Array) -> "Outcome":
        facts = np.zeros(len(finite_rows), FACTS)
        facts["status"], facts["finite_rows"] = Status.TOO_FEW_ROWS, finite_rows
        facts["sample_size"], facts["min_inliers"] = sample_sizes, min_inliers
        return cls(facts)

    @classmethod
    def without_rows(cls, problems: int, sample_size: int) -> "Outcome":
        outcome = cls.unsearched(np.zeros(problems), sample_size, sample_size)
        outcome.params = outcome.residuals = np.empty((problems, 0))
        outcome.inliers = np.empty((problems, 0), bool)
        return outcome

    def record(self, positions: Array, tally: Tally) -> None:
        # A model needs a sample, and inliers need a model, so the causes add up to the last one.
        status = Status.DEGENERATE + (tally.samples > 0) + (tally.models > 0)
        self.facts["status"][positions] = np.where(tally.inliers > 0, Status.OK, status)
        for name in ("converged", "confidence", "iterations", "draws"):
            self.facts[name][positions] = getattr(tally, name)
