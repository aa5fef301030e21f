"""How a model is best searched for, as opposed to what it is."""

from typing import NamedTuple


class Policy(NamedTuple):
    """Set a model's `policy` to one of these, or to ``Base.policy._replace(...)``."""

    # Sampling
    samples_nearby: bool = False
    """For large samples of points: draw some from within a neighbourhood, as in NAPSAC."""
    solves_in_float64: bool = False
    """For a solver that float32 is too coarse for. Scoring is not affected."""

    # Local optimisation
    candidates: int = 8
    """How many of a round's best models are refined. A scan may hold several of about one size."""
    passes: int = 4
    rows_that_decide: int = 1
    """If most inliers can agree with a wrong model, how many of the others settle the right one."""

    # Termination
    min_iterations: int = 100
    """The default. A sample of noisy inliers gives a poor model, so one is not enough."""
    counts_duplicates: bool = True
    """Needless if `clearance` redraws every sample that has a row twice."""

    # Polishing and validation
    has_heavy_tails: bool = False
    """Measure the noise, and polish with a robust loss if it is not Gaussian."""
    rows_are_matches: bool = False
    """With `restore`: chance would pair their points anew, and many to one count as one."""


OF_SHAPES = Policy(counts_duplicates=False)
OF_MATCHES = OF_SHAPES._replace(candidates=4, passes=3, has_heavy_tails=True, rows_are_matches=True)
