"""How long each problem's search goes on."""

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.options import Options
from gpuransac.ransac.rows import Members
from gpuransac.ransac.scoring import PREVIEW_RISK

DRAWS_AN_ITERATION = 100
"""An iteration whose samples are all degenerate is spent after so many draws."""

_HOPELESS_DRAWS = 100_000  # all of them degenerate
_FEWEST_AT_FIRST = 16
_POOL_ERRORS = 3  # standard errors, by which a pool's inliers may overstate the data's


def clean_chance(inliers: Array, rows: Array, sample_size: int) -> Array:
    """The probability that a sample is all inliers: C(inliers, s) / C(rows, s).

    The textbook's ``(inliers / rows) ** s`` is far too hopeful when there are few rows.
    """
    taken = np.arange(sample_size)
    return (np.maximum(inliers[:, None] - taken, 0) / (rows[:, None] - taken)).prod(axis=1)


class Tally:
    """Each problem's progress, on the host."""

    def __init__(self, options: Options, sample_size: int, pooled: Array, rows: Array) -> None:
        self._options = options
        self._sample_size = sample_size
        self._pooled = pooled
        self._left_out = 1 - pooled / rows
        first = min(max(options.min_iterations, _FEWEST_AT_FIRST), options.max_iterations)
        self._target = np.full(len(rows), float(first))
        self.draws, self.samples, self.models, self.iterations = np.zeros((4, len(rows)))
        """Samples drawn, samples that were not degenerate, and models that passed their checks."""
        self.inliers, self.best_unrefined = np.zeros((2, len(rows)))
        self._log_miss = np.zeros(len(rows))

    def plan(self, width: int) -> tuple[Array, Array]:
        """The iterations that each problem still wants, and the draws to make for them now."""
        wanted = np.maximum(self._target - self.iterations, 0)
        # A few spare draws save a whole round for the sake of one degenerate sample.
        likely_enough = np.ceil(1.1 * wanted * (self.draws + 1) / (self.samples + 1)) + 8
        left = DRAWS_AN_ITERATION * self._options.max_iterations - self.draws
        draws = np.minimum(np.minimum(likely_enough, width), left) * (wanted > 0)
        return np.minimum(wanted, width).astype(np.int32), draws.astype(np.int32)

    def add(self, members: Members, draws: Array, samples: Array, models: Array) -> None:
        self.draws[members] += draws
        self.samples[members] += samples
        self.models[members] += models

    def end_round(self) -> None:
        options = self._options
        self.iterations = np.maximum(self.samples, self.draws // DRAWS_AN_ITERATION)
        variance = self.inliers * (1 - self.inliers / self._pooled) * self._left_out
        inliers = self.inliers - _POOL_ERRORS * np.sqrt(variance)
        chance = clean_chance(inliers, self._pooled, self._sample_size)
        self._log_miss = np.log1p(-(1 - PREVIEW_RISK) * chance)
        self._target = np.clip(self._needed(), options.min_iterations, options.max_iterations)
        self._target[(self.samples == 0) & (self.draws >= _HOPELESS_DRAWS)] = 0

    @property
    def target(self) -> Array:
        return np.maximum(self._target, self.iterations)

    @property
    def converged(self) -> Array:
        return self.samples >= self._needed()

    @property
    def confidence(self) -> Array:
        return -np.expm1(self.samples * self._log_miss)

    def _needed(self) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return np.ceil(-np.log1p(-self._options.confidence) / abs(self._log_miss))
