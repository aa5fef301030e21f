"""How long each problem's search goes on."""

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.options import Options
from gpuransac.ransac.rows import Members
from gpuransac.ransac.scoring import PREVIEW_RISK

DRAWS_AN_ITERATION = 100
"""An iteration whose samples are all degenerate is spent after so many draws."""

FIRST_ROUND = 128
MOST_GROWTH = 12
"""From the widest that one round can be to the next."""

_HOPELESS_DRAWS = 100_000  # if all of them were degenerate
_FEWEST_AT_FIRST = 16
_POOL_ERRORS = 3  # standard errors, by which a pool's inliers may overstate the data's
_TINY = 1e-300


def clean_chance(inliers: Array, rows: Array, sample_size: int) -> Array:
    """The probability that a sample is all inliers: C(inliers, s) / C(rows, s).

    The textbook's ``(inliers / rows) ** s`` is far too hopeful when there are few rows.
    """
    taken = np.arange(float(sample_size))[:, None]
    return np.multiply.reduce(np.maximum(inliers - taken, 0) / (rows - taken))


def iterations_for(inliers: Array, rows: Array, sample_size: int, confidence: float) -> Array:
    """How many uniform samples hold a clean one that the preview keeps, with this confidence."""
    return _needed(_log_miss(inliers, rows, sample_size), confidence)


def _log_miss(inliers: Array, rows: Array, sample_size: int) -> Array:
    return np.log1p((PREVIEW_RISK - 1) * clean_chance(inliers, rows, sample_size))


def _needed(log_miss: Array, confidence: float) -> Array:
    log_risk = np.log1p(-confidence) if confidence < 1 else -np.inf
    return np.ceil(log_risk / (log_miss - _TINY))


class Tally:
    """Each problem's progress, on the host."""

    def __init__(
        self, options: Options, sample_size: int, pooled: Array, rows: Array, uniform_share: float
    ) -> None:
        self._options, self._sample_size = options, sample_size
        self._pooled, self._uniform_share = pooled, uniform_share
        self._left_out = 1 - pooled / rows
        self.draws, self.samples, self.models, self.inliers, self.best_unrefined = np.zeros(
            (5, len(rows))
        )
        """Samples drawn, those that were not degenerate, and models that passed their checks."""
        self.iterations = self._log_miss = self._needed = np.zeros(len(rows))
        first = min(max(options.min_iterations, _FEWEST_AT_FIRST), options.max_iterations)
        self.wanted = self.iterations + first
        """The iterations still to do, as far as is known."""

    @property
    def is_searching(self) -> bool:
        return bool(np.count_nonzero(self.wanted))

    @property
    def converged(self) -> Array:
        return self.samples >= self._needed

    @property
    def confidence(self) -> Array:
        return -np.expm1(self.samples * self._log_miss)

    def plan(self, width: int) -> tuple[Array, Array]:
        """The most iterations that each problem may do in a round, and the draws for them."""
        # A better model may cut the search short, so a round is three times those before it. But
        # it takes on a remainder that is not much larger, rather than leave it to another round.
        usual = np.minimum(np.maximum(3 * self.draws, FIRST_ROUND), width)
        wanted = np.where(self.wanted <= np.minimum(3.5 * usual, width), self.wanted, usual)
        # Spare draws save a whole round for the sake of a few degenerate samples.
        likely_enough = np.ceil(8 + wanted * 1.05 * ((self.draws + 1) / (self.samples + 1)))
        left = DRAWS_AN_ITERATION * self._options.max_iterations - self.draws
        draws = np.minimum(np.minimum(likely_enough, width), left) * (wanted > 0)
        return wanted.astype(np.int32), draws.astype(np.int32)

    def add(self, members: Members, draws: Array, samples: Array, models: Array) -> None:
        self.draws[members] += draws
        self.samples[members] += samples
        self.models[members] += models

    def end_round(self) -> None:
        options, inliers = self._options, self.inliers
        if np.count_nonzero(self._left_out):
            variance = inliers * (1 - inliers / self._pooled) * self._left_out
            inliers = inliers - _POOL_ERRORS * np.sqrt(variance)
        self._log_miss = _log_miss(inliers, self._pooled, self._sample_size) * self._uniform_share
        self._needed = _needed(self._log_miss, options.confidence)

        self.iterations = np.maximum(self.samples, self.draws // DRAWS_AN_ITERATION)
        target = np.minimum(
            np.maximum(self._needed, options.min_iterations), options.max_iterations
        )
        self.wanted = np.maximum(target - self.iterations, 0)
        self.wanted[(self.samples == 0) & (self.draws >= _HOPELESS_DRAWS)] = 0
