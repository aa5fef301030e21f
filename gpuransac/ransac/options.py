"""The keywords of `fit` and `fit_many`, checked in one place."""

from functools import lru_cache
from numbers import Integral
from random import SystemRandom
from typing import Any, NamedTuple

import numpy as np

from gpuransac.arguments import checked_count, checked_number, for_numpy

DEFAULT_MAX_ITERATIONS = 100_000


class Keywords(NamedTuple):
    """As the user gave them."""

    confidence: Any
    min_iterations: Any
    max_iterations: Any
    min_inliers: Any
    max_false_alarms: Any
    sample_size: Any
    history: Any
    memory_budget: Any


class Defaults(NamedTuple):
    """Those that depend on the model or the backend."""

    sample_size: int
    min_iterations: int
    max_iterations: int | None
    memory_budget: int


class Options(NamedTuple):
    confidence: float
    min_iterations: int
    max_iterations: int
    min_inliers: int | float
    sample_size: int | float
    history: bool
    memory_budget: int
    max_false_alarms: float
    """Infinite if the test is off."""
    is_stated: bool = True
    """Whether the user gave the threshold."""
    is_trial: bool = False
    """A step of "auto" or of `detect`: spikes are gone already, and ambiguity does not matter."""
    sought_share: float = 0.0
    """Of the rows: a model with fewer inliers is of no use."""
    has_initial: bool = False
    seed: int = 0

    def findable_share(self, sample_size: int) -> float:
        """The share of inliers that gives one all-inlier sample in a whole search."""
        return float(self.max_iterations ** (-1 / sample_size))

    @classmethod
    def checked(cls, keywords: Keywords, seed: Any, defaults: Defaults) -> Options:
        try:
            options = _checked(defaults, *keywords)
        except TypeError:  # perhaps only that one of them cannot be hashed
            options = _checked.__wrapped__(defaults, *keywords)
        seed = (
            SystemRandom().getrandbits(128)
            if seed is None
            else checked_count("seed", seed, least=0)
        )
        return cls._make((*options[:-1], seed))


@lru_cache(64, typed=True)
def _checked(
    defaults: Defaults,
    confidence: Any,
    min_iterations: Any,
    max_iterations: Any,
    min_inliers: Any,
    max_false_alarms: Any,
    sample_size: Any,
    history: Any,
    memory_budget: Any,
) -> Options:
    minimal, least, usual_iterations, budget = defaults
    if not 0 < checked_number("confidence", confidence) <= 1:
        raise ValueError(f"confidence must be above 0 and at most 1, not {confidence}")
    most_alarms = np.inf if max_false_alarms is None else max_false_alarms
    if not checked_number("max_false_alarms", most_alarms) > 0:
        raise ValueError(f"max_false_alarms must be positive or None, not {max_false_alarms}")
    least = least if min_iterations is None else min_iterations
    least = checked_count("min_iterations", least, least=0)
    if max_iterations is None:
        usual = DEFAULT_MAX_ITERATIONS if usual_iterations is None else usual_iterations
        max_iterations = min(max(usual, least, 1), DEFAULT_MAX_ITERATIONS)
    max_iterations = checked_count("max_iterations", max_iterations, least=1)
    min_iterations = min(least, max_iterations) if min_iterations is None else least
    if min_iterations > max_iterations:
        raise ValueError(
            f"min_iterations ({min_iterations}) exceeds max_iterations ({max_iterations})"
        )
    return Options(
        float(confidence),
        min_iterations,
        max_iterations,
        minimal if min_inliers is None else _count_or_share("min_inliers", min_inliers, 0),
        minimal if sample_size is None else _count_or_share("sample_size", sample_size, minimal),
        bool(history),
        budget if memory_budget is None else checked_count("memory_budget", memory_budget, least=1),
        float(most_alarms),
    )


def rows_for(amount: int | float, rows: Any, least: int) -> Any:
    """The rows that a count stands for; or a share, of each number of `rows`."""
    if isinstance(amount, int):
        return max(amount, least)
    return np.maximum(rows_in_share(amount, rows).astype(np.int64), least)


def rows_in_share(share: Any, rows: Any) -> Any:
    """Rounded up. 0.07 * 100 is a hair above 7 in binary, and must not come to 8."""
    return np.ceil(share * rows * (1 - 1e-12))


def checked_thresholds(threshold: Any, problems: int) -> Any:
    """One float, or an array with one for each problem."""
    if type(threshold) is float and 0 < threshold < np.inf:
        return threshold
    values = np.asarray(for_numpy(threshold))
    if values.dtype.kind not in "fiu":
        raise TypeError(f'threshold must be a positive number or "auto", not {threshold!r}')
    if values.shape not in ((), (problems,)):
        raise ValueError(
            f"threshold must be one number or one per problem ({problems}), not {values.shape}"
        )
    valid = (values > 0) & (values < np.inf)
    if np.count_nonzero(valid) < valid.size:
        raise ValueError(f"threshold must be positive and finite, not {values[~valid].flat[0]}")
    return values.astype(float) if values.ndim else float(values)


def _count_or_share(name: str, value: Any, least: int) -> int | float:
    share = checked_number(name, value)
    if isinstance(value, Integral):
        return checked_count(name, value, least)
    if not 0 < share <= 1:
        raise ValueError(
            f"{name} must be a count (an int) or a share above 0 and at most 1, not {value}"
        )
    return share
