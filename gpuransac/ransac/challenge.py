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
from gpuransac.ransac.scoring import Leaders, leaders, preview, preview_rows
from gpuransac.ransac.steps import PARAMS, Hypotheses, Steps
from gpuransac.ransac.stopping import Tally

Sides = list[tuple[Array, Lanes]]
"""The positions of a model's inliers, and of its outliers."""

_PROBE_DRAWS = 96
_IMITATORS = 8  # so many of a probe's models with half the champion's score show that it is loose
_IMITATOR_PASSES = 2
_MISSED_SHARE = 0.1  # the inliers that the champion may lack, against those that it has
_CLEAN_SAMPLES = 24  # to expect among the draws, because noise spoils most
_MOST_DRAWS = 4096
_CHANCE_SCORE = 8.0


def draws(steps: Steps, tally: Tally, rows: Array, cap: int) -> Array:
    """The most that each problem's challenge needs."""
    inliers, deciding = tally["inliers"], steps.rows_that_decide
    outliers = rows - inliers
    chance = np.clip(_MISSED_SHARE * inliers / np.maximum(outliers, 1), 1e-3, 0.7) ** deciding
    enough = np.minimum(_CLEAN_SAMPLES / chance, min(_MOST_DRAWS, cap))
    is_possible = (outliers > deciding) & (inliers >= steps.sample_size)
    # A search that ran its course has tried many samples with one deciding row, but few with two.
    return (enough * (is_possible & ((tally["converged"] == 0) | (deciding > 1)))).astype(np.int32)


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
    backend, masks = steps.backend, steps.sides(champion, pool)
    is_loose = np.zeros(len(draws), bool)
    if steps.rows_that_decide > 1:
        is_loose, masks = _probe(steps, champion, scores, masks, pool, sampler)
    # A search that was cut short may have found only part of the model.
    draws = np.where(is_loose, draws, draws // 4 * is_cut_short)
    if not draws.any():
        return None
    sides = [backend.compact(mask) for mask in masks]
    alive = _hypotheses(steps, sides, pool, sampler, draws)
    outliers, outside = sides[1]
    about_as_many = pool.counts - scores  # the exact counts are on the device
    unexplained = Rows(
        backend.take(pool.table, outliers, outside), outside, about_as_many, pool.setting
    )
    rows = preview_rows(_MISSED_SHARE * scores, about_as_many)
    phase = backend.filled((1,), 0, np.int32)
    if passed := preview(steps, alive.models, alive.lanes, unexplained, rows, phase):
        alive = alive.subset(backend, *passed)
    return leaders(
        steps, alive.models, alive.lanes, unexplained, np.full(len(draws), _CHANCE_SCORE)
    )


def _probe(
    steps: Steps, champion: Array, scores: Array, masks: Any, pool: Rows, sampler: Sampler
) -> tuple[Array, Any]:
    """Whether each champion has imitators; and its masks, less the inliers that they lack."""
    backend, xp, problems = steps.backend, steps.backend.xp, len(scores)
    sides = [backend.compact(mask) for mask in masks]
    probes = _hypotheses(steps, sides, pool, sampler, np.full(problems, _PROBE_DRAWS))
    theirs = backend.to_host(steps.score(probes.models, probes.lanes, pool))[:, 0]
    imitators = (theirs > scores[:, None] / 2).sum(axis=1)
    is_loose = imitators >= _IMITATORS
    if not is_loose.any():
        return is_loose, masks
    # The champion may hold some deciding rows by luck, which a middling imitator does not share.
    middling = np.argsort(-theirs, kind="stable")[np.arange(problems), imitators // 2]
    one_lane = backend.full_lanes(problems, 1)
    imitator = backend.take(probes.models, xp.asarray(middling[:, None, None]), one_lane)
    imitator = steps.refine(imitator, one_lane, pool, _IMITATOR_PASSES)[:, PARAMS, 0]
    inside, outside = steps.sides(xp.where(xp.asarray(is_loose)[:, None], imitator, champion), pool)
    return is_loose, (masks[0] & inside, masks[1] | outside)


def _hypotheses(
    steps: Steps, sides: Sides, pool: Rows, sampler: Sampler, draws: Array
) -> Hypotheses:
    backend, lanes = steps.backend, steps.backend.lanes(draws)
    arrays = sampler.uniforms(lanes.width), *[x for rows, own in sides for x in (rows, own.counts)]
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
