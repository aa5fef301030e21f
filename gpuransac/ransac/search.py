"""The RANSAC loop, over a batch of problems, in rounds that grow."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, Backend, Lanes, replayed
from gpuransac.formula import Number, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.copies import Copies
from gpuransac.ransac.data.batching import groups
from gpuransac.ransac.data.rows import EVERYONE, Members, Rows, members_where, of_members
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator, Hypotheses
from gpuransac.ransac.history import History
from gpuransac.ransac.options import Options
from gpuransac.ransac.stages.local_optimization import COMPLETING_DRAWS, completed, optimized
from gpuransac.ransac.stages.sampling import WIDEST_REPLAYED, Sampler
from gpuransac.ransac.stages.termination import Report, Tally
from gpuransac.ransac.stages.verification import leaders, preview, rivals

_SAME_OPTIMUM, _STILL_GAINING = 0.999, 1.01  # of the score
_MOST_OPTIMIZATIONS = 5


def _within_cap(lane: Number, accepted: Table, usable: Table, count: Number, wanted: Number) -> Any:
    """The solutions of the first `wanted` samples that are not degenerate."""
    last = usable[np.fmax(np.fmin(wanted, count) - 1, 0)][0]
    return [is_accepted & (lane <= last) for is_accepted in accepted[lane]]


@cache
def _crowner(candidates: int, sample_size: int) -> Formula:
    def crown(
        lane: Number, reigning: Table, refined: Table, top: Table, samples: Number, models: Number
    ) -> Any:
        """The champions; and all that the host needs to know of a round, to read at once."""
        best = where(refined[lane][SCORE] > reigning[lane][SCORE], refined[lane], reigning[lane])
        scores = [np.fmax(refined[x][SCORE], reigning[x][SCORE]) for x in range(candidates)]
        # An optimum that two starts have reached is seldom a local one, unless it has few rows.
        reached = sum(where(x >= _SAME_OPTIMUM * best[SCORE], 1.0, 0.0) for x in scores)
        doubt = where((reached < 2) | (best[SCORE] < 2 * sample_size), best[SCORE], 0.0)
        return best, [best[SCORE], doubt, *Report(best[INLIERS], top[lane][0], samples, models)]

    return crown


class _Round(NamedTuple):
    determined: Array
    alive: Hypotheses
    """The models that were scored on all of the pool."""
    scores: Array
    refined: Array
    """The best of them."""
    facts: tuple[Array, Array, Array]
    """The best score, and how many usable samples and models there were."""


@replayed
def _round(
    estimator: Estimator,
    samples: Array,
    lanes: Lanes,
    subsample: Rows,
    plan: Array,
    picks: Any,
    bits: Array,
) -> _Round | None:
    """Solve, score, and refine the best. The plan has each problem's quota and score to beat."""
    backend, problems = estimator.backend, len(plan)
    solved = estimator.solve(samples, lanes, subsample)
    if not solved.models.shape[1]:  # an ArrayModel that has yet to see a usable sample
        return None
    usable, drawn = backend.compact(solved.determined)
    counted = backend.map(_within_cap, lanes, solved.accepted, usable, drawn.counts, plan[:, 0])
    chosen = Hypotheses(None, *backend.compact(counted.reshape(problems, 1, -1)))
    alive = solutions = estimator.collect(solved, chosen, samples, subsample)
    if picks:
        passed = preview(estimator, alive.models, alive.lanes, subsample, picks, bits[:, 0, 0])
        alive = alive.subset(backend, *passed)
    best = leaders(estimator, alive.models, alive.lanes, subsample, plan[:, 1])
    lanes = backend.full_lanes(problems, estimator.candidates)
    refined = estimator.refine(best.models, lanes, subsample, estimator.passes, best.is_promising)
    facts = best.top, drawn.counts, solutions.lanes.counts
    return _Round(solved.determined, alive, best.scores, refined, facts)


@replayed
def _crowned(estimator: Estimator, champions: Array, played: _Round) -> Any:
    formula = _crowner(estimator.candidates, estimator.sample_size)
    lanes = estimator.backend.full_lanes(len(champions), estimator.candidates)
    return estimator.backend.map(formula, lanes, champions, played.refined, *played.facts)


@replayed
def _chosen(backend: Backend, champions: Array, lanes: Array) -> Array:
    return backend.take(champions, lanes[:, None, None], backend.full_lanes(len(lanes), 1))


class Search:
    """Searches problems of one precision and sample size."""

    def __init__(
        self,
        estimator: Estimator,
        options: Options,
        sample_size: int,
        subsample: Rows,
        all_rows: Rows,
        is_ranked: bool,
        sought: Array = 0,
    ) -> None:
        """No model with fewer inliers than are `sought` among all rows needs to be found."""
        self.sampler = Sampler(
            estimator.backend, options.seed, sample_size, is_ranked, estimator.samples_nearby
        )
        share = self.sampler.uniform_share
        self.tally = Tally(
            options, sample_size, subsample.counts, all_rows.counts, share, estimator.growth
        )
        if isinstance(sought, np.ndarray) or sought > estimator.sample_size:
            self.tally["sought"][:] = np.maximum(sought, 0) * (subsample.counts / all_rows.counts)
        may_be_fooled = sample_size == estimator.sample_size and not estimator.spots_copies
        self._copies = Copies(estimator, subsample) if may_be_fooled else None
        self.history = History(estimator, len(subsample.counts)) if options.history else None
        self._estimator, self._backend, self._options = estimator, estimator.backend, options
        self._subsample, self._all_rows = subsample, all_rows
        self._champions: Array = None
        """The best refined model yet in each of the lanes of `scoring.leaders`."""
        self._scores = np.zeros((len(subsample.counts), estimator.candidates))
        """The champions' scores, on the host."""
        self._doubts = np.zeros(len(subsample.counts))
        """The best of those if it may be a local optimum, and otherwise zero."""

    def run(self, after_round: Callable[[Tally], None] | None) -> Array:
        """Each problem's best model, as a (problems, fields, 1) table; None if none has any."""
        if self.explore(after_round) is None:
            return None
        lanes = self._backend.held("best", self._ranking().argmax(axis=1))
        best = _chosen(self._backend, self._champions, lanes)
        is_open = top = self._doubts
        if self._estimator.rows_that_decide > 1:
            is_cut_short = (self.tally["converged"] == 0) & (self.tally["inliers"] > 0)
            for members in self._groups(COMPLETING_DRAWS * is_cut_short):
                self._improve(completed, best, members)
        for _ in range(_MOST_OPTIMIZATIONS if self._estimator.dof else 0):
            if not np.count_nonzero(is_open):
                break
            self._improve(partial(optimized, scores=top[is_open > 0]), best, members_where(is_open))
            before, top = top, self._backend.to_host(best)[:, SCORE, 0].copy()
            is_open = (is_open > 0) & (top > _STILL_GAINING * before)
        return best

    def _improve(self, method: Callable[..., Array], best: Array, members: Members) -> None:
        subsample = self._subsample.select(self._backend, members)
        best[members] = method(self._estimator, of_members(best, members), subsample, self.sampler)

    def explore(self, after_round: Callable[[Tally], None] | None = None) -> Array:
        """The champions, as `Estimator.refine` gives them; None if no problem has any."""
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
        each = self._estimator.bytes_a_sample(self.sampler.size)
        return groups(draws, self._options.memory_budget // (2 * each), self._backend)

    def _play(self, members: Members) -> Array:
        """One round for some problems. Gives the report for the tally."""
        estimator, backend = self._estimator, self._backend
        subsample, plan = self._subsample.select(backend, members), self.tally.plan(members)
        is_small = self.sampler.used * estimator.solutions <= WIDEST_REPLAYED
        lanes = backend.held_lanes("draws", plan.draws) if is_small else backend.lanes(plan.draws)
        picks = None
        if np.count_nonzero(plan.previewed):
            picks = backend.held_lanes("previewed", plan.previewed, subsample.lanes.width)
        samples, limits = self.sampler.draw(lanes, subsample), backend.held("plan", plan.limits)
        if not (
            played := _round(estimator, samples, lanes, subsample, limits, picks, self.sampler.bits)
        ):
            return np.zeros((len(subsample.counts), len(Report._fields)))

        champions, report = self._promote(members, played)
        if self._copies:
            leading = self._scores[members].argmax(axis=1)
            Report(*report.T).copies[:] = self._copies.among_inliers(members, champions, leading)
        if self.history:
            done = self.tally["samples"][members]
            counted = np.minimum(Report(*report.T).samples, plan.limits[:, 0])
            self.history.note_round(members, done, played.determined, played.alive, played.scores)
            self.history.note_refined(members, done + counted, champions)
        return report

    def _promote(self, members: Members, played: _Round) -> tuple[Array, Array]:
        """Keep the refined models that beat their lane's champion."""
        backend, refined = self._backend, played.refined
        if self._champions is None:
            shape = len(self._scores), *refined.shape[1:]
            self._champions = backend.held("champions", backend.xp.zeros(shape, refined.dtype))
        reigning = of_members(self._champions, members)
        champions, fields = _crowned(self._estimator, reigning, played)
        self._champions[members] = champions

        fields = backend.to_host(fields)
        self._scores[members] = scores = fields[:, 0]
        if len(fields) == 1:  # the same, without the slow kind of indexing
            of_best = fields[:, :, scores.argmax()].astype(float)
        else:
            of_best = fields[np.arange(len(fields)), :, scores.argmax(axis=1)].astype(float)
        self._doubts[members] = of_best[:, 1]
        return champions, of_best[:, 2:]

    def _ranking(self) -> Array:
        """The champions' scores: on all rows, if the pool cannot tell some of them apart."""
        estimator, backend, all_rows = self._estimator, self._backend, self._all_rows
        if all_rows.lanes.width <= self._subsample.lanes.width:
            return self._scores
        contends = rivals(self._scores) & (all_rows.counts > self._subsample.counts)[:, None]
        if not contends.any():
            return self._scores
        lanes, only = backend.full_lanes(*contends.shape), backend.xp.asarray(contends[:, None])
        precise = self._champions[:, PARAMS].astype(np.float64)
        scores = backend.to_host(estimator.score(precise, lanes, all_rows, only, strict=True))[:, 0]
        is_contested = contends.any(axis=1, keepdims=True)
        return np.where(is_contested, scores, self._scores)
