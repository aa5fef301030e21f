"""A last round, for models that most of their inliers cannot tell from a wrong one.

Each sample is mostly the champion's inliers, and a few of the rows that it fails to explain. What
comes of it is judged on those rows alone, where the right model stands out from its many imitators.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Lanes
from gpuransac.formula import Number
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.rows import Rows
from gpuransac.ransac.sampling import Sampler, distinct_rows
from gpuransac.ransac.scoring import Leaders, leaders
from gpuransac.ransac.steps import PARAMS, Hypotheses, Steps

Sides = list[tuple[Array, Lanes]]
"""The positions of a model's inliers, and of its outliers."""

_PROBE_DRAWS = 96
_IMITATORS = 3  # so many of a probe's models with half the champion's score show that it is loose
_IMITATOR_PASSES = 2
_MISSED_SHARE = 0.1  # the inliers that the champion may lack, against those that it has
_CLEAN_SAMPLES = 24  # to expect among the draws, because noise spoils most
_MOST_DRAWS = 4096
_CHANCE_SCORE = 8.0


def draws(steps: Steps, inliers: Array, rows: Array, cap: int) -> Array:
    outliers, deciding = rows - inliers, steps.rows_that_decide
    chance = np.clip(_MISSED_SHARE * inliers / np.maximum(outliers, 1), 1e-3, 0.7) ** deciding
    enough = np.minimum(_CLEAN_SAMPLES / chance, min(_MOST_DRAWS, cap))
    is_possible = (outliers > deciding) & (inliers >= steps.sample_size)
    return (enough * is_possible).astype(np.int32)


def challengers(
    steps: Steps,
    champion: Array,
    scores: Array,
    pool: Rows,
    sampler: Sampler,
    draws: Array,
    is_cut_short: Array,
) -> Leaders | None:
    """For (problems, parameters) champions with these scores; None if none is in doubt."""
    backend, xp = steps.backend, steps.backend.xp
    inside, outside = steps.sides(champion, pool)
    sides = [backend.compact(inside), backend.compact(outside)]
    probes = _hypotheses(steps, sides, pool, sampler, np.full(len(scores), _PROBE_DRAWS))
    theirs = backend.to_host(steps.score(probes.models, probes.lanes, pool))[:, 0]
    imitators = (theirs > scores[:, None] / 2).sum(axis=1)
    is_loose = imitators >= _IMITATORS
    # A search that was cut short may have found only part of the model.
    draws = np.where(is_loose, draws, draws // 4 * is_cut_short)
    if not draws.any():
        return None
    if is_loose.any():
        # The champion may hold some deciding rows by luck, which an imitator does not share.
        middling = np.argsort(-theirs, kind="stable")[np.arange(len(draws)), imitators // 2]
        one_lane = backend.full_lanes(len(draws), 1)
        imitator = backend.take(probes.models, xp.asarray(middling[:, None, None]), one_lane)
        imitator = steps.refine(imitator, one_lane, pool, _IMITATOR_PASSES)[:, PARAMS, 0]
        other = steps.sides(xp.where(xp.asarray(is_loose)[:, None], imitator, champion), pool)
        sides = [backend.compact(inside & other[0]), backend.compact(outside | other[1])]

    models, _, lanes = _hypotheses(steps, sides, pool, sampler, draws)
    unexplained = pool._replace(table=backend.take(pool.table, *sides[1]), lanes=sides[1][1])
    return leaders(steps, models, lanes, unexplained, np.full(len(draws), _CHANCE_SCORE))


def _hypotheses(
    steps: Steps, sides: Sides, pool: Rows, sampler: Sampler, draws: Array
) -> Hypotheses:
    backend, lanes = steps.backend, steps.backend.lanes(draws)
    arrays = sampler.spare(lanes.width), *[x for rows, own in sides for x in (rows, own.counts)]
    samples = backend.map(_mixer(steps.rows_that_decide), lanes, *arrays, dtype=np.int32)
    solved = steps.solve(samples, lanes, pool)
    chosen = Hypotheses(None, *backend.compact(solved.accepted.reshape(len(draws), 1, -1)))
    return steps.collect(solved, chosen, samples, pool)


@cache
def _mixer(deciding: int) -> Formula:
    def mixed_rows(lane: Number, uniforms: Table, *sides: Any) -> list[Number]:
        parts = np.split(uniforms[lane], [-deciding])
        return [
            table[np.fmax(np.fmin(index, count - 1), 0)][0]  # rounding may leave too few rows
            for own, table, count in zip(parts, sides[::2], sides[1::2], strict=True)
            for index in distinct_rows(own, count)
        ]

    return mixed_rows
