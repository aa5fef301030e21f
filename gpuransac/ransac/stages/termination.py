"""How long each problem's search goes on."""

from math import log1p
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.data.rows import Members
from gpuransac.ransac.numbers import Numbers, least, most, root, rounded_up
from gpuransac.ransac.options import Options
from gpuransac.ransac.stages.verification import PREVIEW_RISK, preview_rows

DRAWS_AN_ITERATION = 100
"""An iteration whose samples are all degenerate is spent after so many draws."""

_FIRST_ROUND = 128
_WIDEST_ROUND = 32_768
_MOST_SAMPLED_ROWS = 1 << 20  # in one problem's round
_HOPELESS_DRAWS = 100_000  # if all of them were degenerate
_HOPELESS_SCORE = 0.1  # of the fewest inliers that the search can hope to find
_FEWEST_AT_FIRST = 16
_POOL_ERRORS = 3  # standard errors, by which a pool's inliers may overstate the data's
_TINY, _NEVER = 1e-200, 1e100
_MOST_FACTORS = 12  # that are multiplied one at a time


def clean_chance(inliers: Numbers, rows: Numbers, sample_size: int) -> Numbers:
    """The probability that a sample is all inliers: C(inliers, s) / C(rows, s).

    The textbook's ``(inliers / rows) ** s`` is far too hopeful when there are few rows.
    """
    chance = 1.0
    for taken in range(min(sample_size, _MOST_FACTORS)):
        chance = chance * (most(inliers - taken, 0) / (rows - taken))
    if sample_size <= _MOST_FACTORS:
        return chance
    rest = np.arange(_MOST_FACTORS, sample_size)
    factors = np.maximum(np.subtract.outer(inliers, rest), 0) / np.subtract.outer(rows, rest)
    return chance * factors.prod(axis=-1)


def iterations_for(inliers: Numbers, rows: Numbers, sample_size: int, confidence: float) -> Numbers:
    """How many uniform samples hold a clean one that the preview keeps, with this confidence."""
    return _needed(_log_miss(inliers, rows, sample_size), confidence)


def _log_miss(inliers: Numbers, rows: Numbers, sample_size: int) -> Numbers:
    log_miss = np.log1p((PREVIEW_RISK - 1) * clean_chance(inliers, rows, sample_size))
    return log_miss if log_miss.ndim else float(log_miss)


def _needed(log_miss: Numbers, confidence: float) -> Numbers:
    log_risk = log1p(-confidence) if confidence < 1 else -_NEVER
    return rounded_up(log_risk / (log_miss - _TINY))


class Report(NamedTuple):
    """What a round found."""

    inliers: Numbers
    """Of the best refined model so far."""
    top: Numbers
    """The best score so far before refinement."""
    samples: Numbers
    models: Numbers
    copies: Numbers = 0.0
    """Of one row, among those inliers."""


class Standing(NamedTuple):
    """Where each problem's search stands."""

    pooled: Numbers
    rows: Numbers
    sought: Numbers
    """The fewest inliers in the pool of a model that is of any use."""
    stage: Numbers
    """How many of these there have been: a sample, a model, and an inlier."""
    draws: Numbers
    degenerate: Numbers
    samples: Numbers
    """The other draws, without those that were spare."""
    models: Numbers
    """Those that passed their checks."""
    inliers: Numbers
    best_unrefined: Numbers
    previewed: Numbers
    """The rows of the next round's preview."""
    iterations: Numbers
    converged: Numbers
    log_risk: Numbers
    """Of having drawn no clean sample yet."""
    wanted: Numbers
    """The iterations still to do, as far as is known."""
    quota: Numbers
    """The most of them that the next round may do."""
    next_draws: Numbers


_COLUMNS = {field: column for column, field in enumerate(Standing._fields)}
_LIMITS = np.array([_COLUMNS["quota"], _COLUMNS["best_unrefined"]])


class Plan(NamedTuple):
    """For some problems' next round."""

    draws: Array
    previewed: Array
    limits: Array
    """(problems, 2): the quota, and the score to beat."""


class Tally:
    """Counts each problem's rounds, on the host, and plans the next."""

    def __init__(
        self,
        options: Options,
        sample_size: int,
        pooled: Array,
        rows: Array,
        uniform_share: float,
        growth: int,
    ) -> None:
        self._options, self._sample_size, self._uniform_share = options, sample_size, uniform_share
        self._growth = growth
        # Guided samples find models of any size.
        is_uniform = uniform_share == 1
        self._hopeless = _HOPELESS_SCORE * options.findable_share(sample_size) * is_uniform
        self._widest = min(_WIDEST_ROUND, max(_MOST_SAMPLED_ROWS // sample_size, 1))
        self.width = min(_FIRST_ROUND, self._widest)
        """Of the round that is planned."""
        first = min(max(options.min_iterations, _FEWEST_AT_FIRST), options.max_iterations)
        self._table = np.zeros((len(rows), len(Standing._fields)))
        self["pooled"][:], self["rows"][:] = pooled, rows
        self["quota"][:], self["next_draws"][:] = self._plan(first, 0, 0)

    def __getitem__(self, field: str) -> Array:
        """Every problem's entry in a field of `Standing`, as a view."""
        return self._table[:, _COLUMNS[field]]

    def plan(self, members: Members) -> Plan:
        own = self._table[members]
        draws, previewed = own[:, _COLUMNS["next_draws"]], own[:, _COLUMNS["previewed"]]
        return Plan(draws, previewed, own.take(_LIMITS, axis=1))

    def start_round(self) -> None:
        """From here on, plans are for the round after this."""
        self.width = min(self.width * 4 * self._growth, self._widest)

    def add(self, members: Members, report: Array) -> None:
        """Count a round, from a row of a `Report`'s numbers for each member."""
        before = self._table[members]
        if len(before) == 1:
            after = self._after(Standing(*before.tolist()[0]), Report(*report.tolist()[0]))
            self._table[members] = after[:]  # NumPy is slow to read a subclass of tuple
        else:
            self._table[members] = np.transpose(self._after(Standing(*before.T), Report(*report.T)))

    def _after(self, now: Standing, report: Report) -> Standing:
        options, pooled, inliers = self._options, now.pooled, report.inliers
        draws, models = now.draws + now.next_draws, now.models + report.models
        degenerate = now.degenerate + now.next_draws - report.samples
        samples = now.samples + least(report.samples, now.quota)

        least_missed = most(inliers, now.sought)
        unseen = (1 - least_missed / pooled) * (1 - pooled / now.rows)
        doubt = _POOL_ERRORS * root(least_missed * most(unseen, 0))
        # Copies of a row swell the inliers, but the clean samples that they add are of no use.
        surplus = report.copies * (1 - 1 / self._sample_size) * (inliers < pooled)
        worth = self._uniform_share * (1 - degenerate / draws)
        log_miss = _log_miss(least_missed - doubt - surplus, pooled, self._sample_size) * worth
        needed = _needed(log_miss, options.confidence)

        iterations = most(samples, draws // DRAWS_AN_ITERATION)
        target = least(most(needed, options.min_iterations), options.max_iterations)
        wanted = most(target - iterations, 0) * ((samples > 0) | (draws < _HOPELESS_DRAWS))
        quota, next_draws = self._plan(wanted, draws, samples)
        to_beat = most(report.top, self._hopeless * pooled) * (report.top > 0)
        return Standing(
            pooled=pooled,
            rows=now.rows,
            sought=now.sought,
            stage=1 * (samples > 0) + (models > 0) + (inliers > 0),
            draws=draws,
            degenerate=degenerate,
            samples=samples,
            models=models,
            inliers=inliers,
            best_unrefined=report.top,
            previewed=preview_rows(to_beat, pooled),
            iterations=iterations,
            converged=samples >= needed,
            log_risk=samples * log_miss,
            wanted=wanted,
            quota=quota,
            next_draws=next_draws,
        )

    def _plan(self, wanted: Numbers, draws: Numbers, samples: Numbers) -> tuple[Numbers, Numbers]:
        """The most iterations that the next round may do, and the draws for them."""
        # A better model may cut the search short, so a round is a few times those before it. But
        # it takes on a remainder that is not much larger, rather than leave it to another round.
        usual = least(most(self._growth * draws, _FIRST_ROUND), self.width)
        quota = wanted - (wanted - usual) * (wanted > least(3 * usual, self.width))
        # Spare draws save a whole round for the sake of a few degenerate samples.
        likely_enough = rounded_up(8 + quota * 1.05 * ((draws + 1) / (samples + 1)))
        left = DRAWS_AN_ITERATION * self._options.max_iterations - draws
        return quota, least(least(likely_enough, self.width), left) * (quota > 0)
