"""The RANSAC loop, over a batch of problems, in rounds that grow."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuransac.backends import Array
from gpuransac.formula import Number, where
from gpuransac.formula.program import Table
from gpuransac.ransac.batching import groups
from gpuransac.ransac.copies import Copies
from gpuransac.ransac.history import History
from gpuransac.ransac.local_optimization import optimized
from gpuransac.ransac.options import Options
from gpuransac.ransac.rows import EVERYONE, Members, Rows, members_where
from gpuransac.ransac.sampling import Sampler
from gpuransac.ransac.scoring import Leaders, leaders, preview, rivals
from gpuransac.ransac.steps import INLIERS, PARAMS, SCORE, Hypotheses, Steps
from gpuransac.ransac.stopping import Report, Tally

_SAME_OPTIMUM, _STILL_GAINING = 0.999, 1.01  # of the score
_MOST_OPTIMIZATIONS = 5


def _within_cap(lane: Number, accepted: Table, usable: Table, count: Number, wanted: Number) -> Any:
    """The solutions of the first `wanted` samples that are not degenerate."""
    last = usable[np.fmax(np.fmin(wanted, count) - 1, 0)][0]
    return [is_accepted & (lane <= last) for is_accepted in accepted[lane]]


def _crown(
    lane: Number, reigning: Table, refined: Table, top: Table, samples: Number, models: Number
) -> Any:
    """The champions; and all that the host needs to know of a round, to come over in one read."""
    best = where(refined[lane][SCORE] > reigning[lane][SCORE], refined[lane], reigning[lane])
    return best, [best[SCORE], *Report(best[INLIERS], top[lane][0], samples, models)]


class Search:
    """Searches problems of one precision and sample size."""

    def __init__(
        self,
        steps: Steps,
        options: Options,
        sample_size: int,
        pool: Rows,
        whole: Rows,
        is_ranked: bool,
        sought: Array = 0,
    ) -> None:
        """No model with fewer inliers than are `sought` among all rows needs to be found."""
        self.sampler = Sampler(
            steps.backend, options.seed, sample_size, is_ranked, steps.samples_nearby
        )
        share = self.sampler.uniform_share
        self.tally = Tally(options, sample_size, pool.counts, whole.counts, share, steps.growth)
        self.tally["sought"][:] = sought * pool.counts / whole.counts
        may_be_fooled = sample_size == steps.sample_size and not steps.spots_copies
        self._copies = Copies(steps, pool) if may_be_fooled else None
        self.history = History(steps, len(pool.counts)) if options.history else None
        self._steps, self._backend, self._options = steps, steps.backend, options
        self._pool, self._whole = pool, whole
        self._champions: Array = None
        """The best refined model yet in each of the lanes of `scoring.leaders`."""
        self._scores = np.zeros((len(pool.counts), steps.candidates))
        """The champions' scores, on the host."""

    def run(self, after_round: Callable[[Tally], None] | None) -> Array:
        """Each problem's best model, as a (problems, fields, 1) table; None if none has any."""
        if self.explore(after_round) is None:
            return None
        best = self._best()
        # An optimum that two starts have reached is seldom a local one, unless it has few rows.
        runner_up, top = np.sort(self._scores)[:, -2:].T
        is_open = (runner_up < _SAME_OPTIMUM * top) | (top < 2 * self._steps.sample_size)
        is_open &= (top > 0) & (self._steps.dof > 0)
        for _ in range(_MOST_OPTIMIZATIONS):
            if not np.count_nonzero(is_open):
                break
            members = members_where(is_open)
            pool = self._pool.select(self._backend, members)
            best[members] = optimized(self._steps, best[members], pool, self.sampler, top[members])
            before, top = top, self._backend.to_host(best)[:, SCORE, 0].copy()
            is_open &= top > _STILL_GAINING * before
        return best

    def explore(self, after_round: Callable[[Tally], None] | None = None) -> Array:
        """The champions, as `Steps.refine` gives them; None if no problem has any."""
        tally = self.tally
        draws = tally["next_draws"]
        while most := int(draws.item(draws.argmax())):
            self.sampler.start_round(tally.width, most)
            tally.start_round()
            for members in self._groups(draws):
                tally.add(members, self._play(members))
            if after_round:
                after_round(tally)
        return self._champions

    def _groups(self, draws: Array) -> list[Members]:
        """The problems still searching, as many at a time as half of the memory budget holds."""
        if len(draws) == 1:
            return [EVERYONE] if draws[0] else []
        each = self._steps.bytes_a_sample(self.sampler.size)
        return groups(draws, self._options.memory_budget // (2 * each), self._backend)

    def _play(self, members: Members) -> Array:
        """One round: sample, solve, score, and refine the best. Gives the report for the tally."""
        steps, backend, tally = self._steps, self._backend, self.tally
        pool, quota = self._pool.select(backend, members), tally["quota"][members]
        problems, lanes = len(quota), backend.lanes(tally["next_draws"][members])
        samples = self.sampler.draw(lanes, pool)
        solved = steps.solve(samples, lanes, pool)
        if not solved.models.shape[1]:  # an ArrayModel that has yet to see a usable sample
            return np.zeros((problems, len(Report._fields)))

        usable, drawn = backend.compact(solved.determined)
        arrays = solved.accepted, usable, drawn.counts, backend.xp.asarray(quota)
        counted = backend.map(_within_cap, lanes, *arrays)
        chosen = Hypotheses(None, *backend.compact(counted.reshape(problems, 1, -1)))
        alive = solutions = steps.collect(solved, chosen, samples, pool)
        to_beat, rows = tally["best_unrefined"][members], tally["previewed"][members]
        if passed := preview(steps, alive.models, alive.lanes, pool, rows, self.sampler.phase):
            alive = alive.subset(backend, *passed)
        best = leaders(steps, alive.models, alive.lanes, pool, to_beat)

        facts = drawn.counts, solutions.lanes.counts
        champions, report = self._promote(members, best, pool, *facts)
        if self._copies:
            leading = self._scores[members].argmax(axis=1)
            Report(*report.T).copies[:] = self._copies.among_inliers(members, champions, leading)
        if self.history:
            done, counted = tally["samples"][members], np.minimum(Report(*report.T).samples, quota)
            self.history.note_round(members, done, solved.determined, alive, best.scores)
            self.history.note_refined(members, done + counted, champions)
        return report

    def _promote(
        self, members: Members, best: Leaders, pool: Rows, samples: Array, models: Array
    ) -> tuple[Array, Array]:
        """Refine the leaders, and keep those that beat their lane's champion."""
        steps, backend = self._steps, self._backend
        lanes = backend.full_lanes(len(pool.counts), steps.candidates)
        refined = steps.refine(best.models, lanes, pool, steps.passes, best.is_promising)
        if self._champions is None:
            self._champions = backend.xp.zeros(
                (len(self._scores), *refined.shape[1:]), refined.dtype
            )
        arrays = self._champions[members], refined, best.top, samples, models
        champions, fields = backend.map(_crown, lanes, *arrays)
        if members is EVERYONE:
            self._champions = champions
        else:
            self._champions[members] = champions

        fields = backend.to_host(fields)
        self._scores[members] = scores = fields[:, 0]
        if len(fields) == 1:  # the same, without the slow kind of indexing
            return champions, fields[:, 1:, scores.argmax()].astype(float)
        return champions, fields[np.arange(len(fields)), 1:, scores.argmax(axis=1)].astype(float)

    def _best(self) -> Array:
        """Among champions that the pool cannot tell apart, all rows decide."""
        steps, backend, xp, whole = self._steps, self._backend, self._backend.xp, self._whole
        champions, ranking = self._champions[:, PARAMS], self._scores
        if whole.lanes.width > self._pool.lanes.width:
            contends = rivals(ranking) & (whole.counts > self._pool.counts)[:, None]
            if contends.any():
                lanes = backend.full_lanes(len(champions), steps.candidates)
                only, precise = xp.asarray(contends[:, None]), champions.astype(np.float64)
                scores = steps.score(precise, lanes, whole, only, strict=True)
                on_all_rows = backend.to_host(scores)[:, 0]
                ranking = np.where(contends.any(axis=1, keepdims=True), on_all_rows, ranking)

        best = xp.asarray(ranking.argmax(axis=1)[:, None, None])
        return backend.take(self._champions, best, backend.full_lanes(len(best), 1))
