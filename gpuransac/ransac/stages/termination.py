"""How long each problem's search goes on, and how large its next round is."""

from math import log1p
from typing import Any

import numpy as np

from gpuransac.backends import DONE, Array, Backend, Lanes, State
from gpuransac.formula import Number, Vector, where
from gpuransac.formula.program import Table
from gpuransac.formula.values import as_integer, hashed
from gpuransac.ransac.estimators.base import Hypotheses, Solved
from gpuransac.ransac.stages.verification import PREVERIFICATION_RISK, rows_to_preverify
from gpuransac.ransac.state import (
    Phase,
    Request,
    Search,
    Statistics,
    Status,
    after_search,
    first_of,
    read,
    request_of,
)

DRAWS_AN_ITERATION = 100
"""An iteration whose samples are all degenerate is spent after so many draws."""

_FIRST_ROUND, _FEWEST_AT_FIRST, _GROWTH = 128, 16, 3
_MOST_SAMPLED_ROWS = 1 << 20  # in one problem's round
_HOPELESS_DRAWS = 100_000  # if all of them were degenerate
_SUBSAMPLE_ERRORS = 3  # standard errors, by which a subsample's inliers may overstate the data's
_TINY, _NEVER = 1e-200, 1e100
_MOST_FACTORS = 12  # that are multiplied one at a time


def all_inlier_chance(inliers: Number, rows: Number, sample_size: Number) -> Number:
    """The probability that a sample is all inliers: C(inliers, s) / C(rows, s).

    The textbook's ``(inliers / rows) ** s`` is far too hopeful when there are few rows.
    """
    chance = 1.0
    for taken in range(_MOST_FACTORS):
        factor = np.fmax(inliers - taken, 0) / np.fmax(rows - taken, 1)
        chance = chance * where(taken < sample_size, factor, 1.0)
    rest = _log_falling(inliers, sample_size) - _log_falling(rows, sample_size)
    return chance * where(sample_size > _MOST_FACTORS, np.exp(rest) * (inliers >= sample_size), 1.0)


def log_risk_of(confidence: float) -> float:
    return log1p(-confidence) if confidence < 1 else -_NEVER


def iterations_for(inliers: Any, rows: Any, sample_size: int, confidence: float) -> Any:
    """So many uniform samples hold an all-inlier one that is kept, with this confidence."""
    with np.errstate(all="ignore"):
        return _needed(_log_miss(inliers, rows, sample_size), log_risk_of(confidence))


def within_quota(
    backend: Backend, solved: Solved, lanes: Lanes, quota: Array
) -> tuple[Hypotheses, Lanes]:
    """The models of the first samples that are not degenerate; and all such samples."""
    indices, usable = backend.compact(solved.determined, lanes)
    counted = backend.map(_is_counted, lanes, solved.accepted, indices, usable.counts, quota)
    return Hypotheses(None, *backend.compact(counted, lanes)), usable


def plan_first_round(search: Search, state: State, statistics: Array) -> None:
    _store(state, search.backend.once(_first_plan, statistics, request_of(state), _widest(search)))


def update(search: Search, state: State, found: Array, usable: Lanes, models: Lanes) -> None:
    """Count a round, from what `local_optimization.update_best` has found."""
    counts = state.draws, state.quota, usable.counts, models.counts
    arrays = request_of(state), _widest(search), found, *counts
    _store(state, search.backend.once(_after_round, state.statistics, *arrays))


def _widest(search: Search) -> Array:
    most = min(search.backend.widest_round, max(_MOST_SAMPLED_ROWS // search.sample_size, 1))
    return search.backend.filled((1,), most, np.int32)


def _store(state: State, planned: Any) -> None:
    state.statistics, state.draws, state.quota, state.preverified, state.key = planned


def _first_plan(lane: Number, statistics: Table, request: Vector, widest: Number) -> Any:
    now, asked = read(statistics, request)
    wanted = np.fmin(np.fmax(asked.min_iterations, _FEWEST_AT_FIRST), asked.max_iterations)
    return _planned(lane, now._replace(wanted=wanted), asked, widest)


def _after_round(
    lane: Number,
    statistics: Table,
    request: Vector,
    widest: Number,
    found: Table | None,
    drawn: Table,
    quota: Table,
    usable: Number,
    models: Number,
) -> Any:
    now, asked = read(statistics, request)
    score, inliers, top, copies, is_doubtful, is_tied = [0.0] * 6 if found is None else found[0]
    draws, models = now.draws + drawn[0][0], now.models + models
    degenerate = now.degenerate + drawn[0][0] - usable
    samples = now.samples + np.fmin(usable, quota[0][0])

    # No model with fewer inliers than are sought needs to be found. Dropped copies may be inliers.
    rows, share = now.subsampled, now.subsampled / now.usable_rows
    sought = (now.min_inliers - (now.finite_rows - now.usable_rows)) * share
    least_missed = np.fmax(inliers, where(now.min_inliers > asked.sample_size, sought, 0.0))
    unseen = np.fmax((1 - least_missed / rows) * (1 - share), 0)
    doubt = _SUBSAMPLE_ERRORS * np.sqrt(least_missed * unseen)
    # Copies of a row swell the inliers, but the all-inlier samples that they add are of no use.
    surplus = copies * (1 - 1 / asked.sample_size) * (inliers < rows)
    worth = asked.uniform_share * (1 - degenerate / draws)
    log_miss = _log_miss(least_missed - doubt - surplus, rows, asked.sample_size) * worth
    needed = _needed(log_miss, asked.log_risk)

    iterations = np.fmax(samples, np.floor(draws / DRAWS_AN_ITERATION))
    target = np.fmin(np.fmax(needed, asked.min_iterations), asked.max_iterations)
    wanted = np.fmax(target - iterations, 0) * ((samples > 0) | (draws < _HOPELESS_DRAWS))
    status = first_of(
        (samples == 0, Status.DEGENERATE),
        (models == 0, Status.REJECTED),
        (inliers == 0, Status.TOO_FEW_INLIERS),
        otherwise=Status.OK,
    )
    now = now._replace(
        status=status,
        draws=draws,
        degenerate=degenerate,
        samples=samples,
        models=models,
        iterations=iterations,
        converged=samples >= needed,
        log_risk=samples * log_miss,
        wanted=wanted,
        top=top,
        score=score,
        optimizations=asked.optimizations * is_doubtful,
    )
    phase = first_of(
        (wanted > 0, where(draws < asked.narrow_draws, Phase.SAMPLE, Phase.SAMPLE_WIDELY)),
        (status > 0, DONE),
        ((is_tied > 0) & (share < 1), Phase.BREAK_TIES),
        otherwise=after_search(now, asked, Phase.SAMPLE),
    )
    return _planned(lane, now._replace(phase=phase), asked, widest)


def _planned(lane: Number, now: Statistics, asked: Request, widest: Number) -> Any:
    """The statistics; and the next round's draws, quota, rows to preverify on, and key."""
    # A better model may cut the search short, so a round is a few times those before it. But
    # it takes on a remainder that is not much larger, rather than leave it to another round.
    usual = np.fmin(np.fmax(_GROWTH * now.draws, _FIRST_ROUND), widest)
    most = where(now.draws > 0, np.fmin(1.5 * usual, widest), usual)
    quota = where(now.wanted > most, usual, now.wanted)
    # Spare draws save a whole round for the sake of a few degenerate samples.
    likely_enough = np.ceil(4 + quota * (now.draws + 1) / (now.samples + 1))
    left = DRAWS_AN_ITERATION * asked.max_iterations - now.draws
    draws = np.fmin(np.fmin(likely_enough, np.ceil(most)), left)
    to_beat = np.fmax(now.top, asked.hopeless_share * now.subsampled) * (now.top > 0)
    counts = draws, quota, rows_to_preverify(to_beat, now.subsampled)
    key = hashed(asked.seed, now.draws % 2**31)
    return now.after(), *[as_integer(x, lane) for x in counts], key


def _is_counted(lane: Number, accepted: Table, usable: Table, count: Number, quota: Table) -> Any:
    last = usable[np.fmax(np.fmin(quota[0][0], count) - 1, 0)][0]
    return [is_accepted & (lane <= last) for is_accepted in accepted[lane]]


def _log_falling(count: Number, sample_size: Number) -> Number:
    """Of the factors of ``count! / (count - sample_size)!`` beyond the first few, by Stirling."""
    high, low = (np.fmax(count - x, 0) + 0.5 for x in (_MOST_FACTORS, sample_size))
    return high * (np.log(high) - 1) - low * (np.log(low) - 1)


def _log_miss(inliers: Number, rows: Number, sample_size: Number) -> Number:
    chance = (1 - PREVERIFICATION_RISK) * all_inlier_chance(inliers, rows, sample_size)
    return where(chance < 1e-5, -chance * (1 + chance / 2), np.log(1 - chance))


def _needed(log_miss: Number, log_risk: Number) -> Number:
    return np.ceil(log_risk / (log_miss - _TINY))
