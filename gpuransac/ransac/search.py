"""The RANSAC loop, over a batch of problems, in rounds that grow."""

from collections.abc import Callable

import numpy as np

from gpuransac.backends import Array, Lanes
from gpuransac.ransac.history import History
from gpuransac.ransac.options import Options
from gpuransac.ransac.rows import Members, Rows, members_where
from gpuransac.ransac.sampling import Sampler
from gpuransac.ransac.scoring import leaders, preview, rivals
from gpuransac.ransac.steps import INLIERS, PARAMS, SCORE, Steps
from gpuransac.ransac.stopping import Tally

_FIRST_ROUND = 128
_GROWTH = 4
_WIDEST_ROUND = 32_768
_MOST_SAMPLED_ROWS = 1 << 20  # in one problem's round
_SEARCH_PASSES = 4
_POLISH_PASSES = 30


class Search:
    """Searches problems of one precision and sample size."""

    def __init__(self, steps: Steps, options: Options, sample_size: int, pool: Rows, whole: Rows):
        self.tally = Tally(options, sample_size, pool.counts, whole.counts)
        self.history = History(steps, len(pool.counts)) if options.history else None
        self._steps, self._backend, self._options = steps, steps.backend, options
        self._sampler = Sampler(steps.backend, options.seed, sample_size)
        self._pool, self._whole = pool, whole
        self._champions: Array = None
        """The best refined model yet in each of the lanes of `scoring.leaders`."""
        self._scores = np.zeros((len(pool.counts), steps.candidates))
        """The champions' scores, on the host."""

    def run(self, after_round: Callable[[Tally], None]) -> Array:
        """Each problem's best model, as (problems, parameters); None if none has any."""
        tally = self.tally
        widest = min(_WIDEST_ROUND, max(_MOST_SAMPLED_ROWS // self._sampler.size, 1))
        width = min(_FIRST_ROUND, widest)
        while tally.is_searching:
            wanted, draws = tally.plan(width)
            most = int(draws[draws.argmax()])
            self._sampler.start_round(width, most)
            for members in self._groups(draws, most):
                self._play(members, wanted[members], draws[members])
            tally.end_round()
            after_round(tally)
            width = min(width * _GROWTH, widest)
        return None if self._champions is None else self._polish()

    def _groups(self, draws: Array, most: int) -> list[Members]:
        """The problems still searching, as many at a time as half of the memory budget holds."""
        columns = self._pool.table.shape[1]
        each = most * (self._steps.bytes_a_sample + 8 * self._sampler.size * (1 + 2 * columns))
        at_once = max(self._options.memory_budget // (2 * each), 1)
        if len(draws) <= at_once:
            return [members_where(draws)]
        members = np.flatnonzero(draws)
        return [members[start : start + at_once] for start in range(0, len(members), at_once)]

    def _play(self, members: Members, wanted: Array, draws: Array) -> None:
        """One round: sample, solve, score, and refine the best."""
        steps, backend, xp, tally = self._steps, self._backend, self._backend.xp, self.tally
        pool, lanes = self._pool.select(backend, members), backend.lanes(draws)
        solved = steps.solve(self._sampler.draw(lanes, pool), lanes, pool)
        if not solved.models.shape[1]:  # an ArrayModel that has yet to see a usable sample
            tally.add(members, draws, 0, 0)
            return

        iteration = solved.determined.cumsum(axis=2, dtype=np.int32)
        counted = solved.accepted & (iteration <= xp.asarray(wanted)[:, None, None])
        origins, alive = backend.compact(counted.reshape(len(draws), 1, -1))
        models, model_counts = backend.take(solved.models, origins, alive), alive.counts
        to_beat = tally.best_unrefined[members]
        if passed := preview(steps, models, alive, pool, to_beat, self._sampler.phase):
            survivors, alive = passed
            models = backend.take(models, survivors, alive)
            if self.history:
                origins = backend.take(origins, survivors, alive).astype(np.int32)

        scores, top, candidates, is_promising = leaders(steps, models, alive, pool, to_beat)
        every_lane = backend.full_lanes(len(draws), steps.candidates)
        refined = steps.refine(candidates, every_lane, pool, _SEARCH_PASSES, only=is_promising)
        champions = self._crown(members, refined)

        # All that the host needs comes over in one read.
        facts = iteration[:, 0, -1:], model_counts[:, None], top
        sums = champions[:, SCORE], champions[:, INLIERS]
        report = backend.to_host(xp.concatenate([*facts, *sums], axis=1))
        samples = np.minimum(report[:, 0], wanted)
        if self.history:
            done = tally.samples[members]
            self.history.note_round(members, done, iteration, origins, models, scores, alive)
            self.history.note_refined(members, done + samples, champions)
        tally.add(members, draws, samples, report[:, 1])
        tally.best_unrefined[members] = report[:, 2]
        self._scores[members] = ranking = report[:, 3 : 3 + steps.candidates]
        inliers = report[:, 3 + steps.candidates :]
        tally.inliers[members] = inliers[np.arange(len(draws)), ranking.argmax(axis=1)]

    def _crown(self, members: Members, refined: Array) -> Array:
        xp = self._backend.xp
        if self._champions is None:
            self._champions = xp.zeros((len(self._scores), *refined.shape[1:]), refined.dtype)
        reigning = self._champions[members]
        is_better = refined[:, SCORE, None] > reigning[:, SCORE, None]
        self._champions[members] = champions = xp.where(is_better, refined, reigning)
        return champions

    def _polish(self) -> Array:
        """Refine the best champion on all rows, in float64."""
        steps, backend, xp, whole = self._steps, self._backend, self._backend.xp, self._whole
        champions = self._champions[:, PARAMS].astype(np.float64)
        ranking = xp.asarray(self._scores)
        if whole.lanes.width > self._pool.lanes.width:
            contends = rivals(self._scores) & (whole.counts > self._pool.counts)[:, None]
            if contends.any():
                only = xp.asarray(contends[:, None])
                lanes = backend.full_lanes(len(champions), steps.candidates)
                on_all_rows = steps.score(champions, lanes, whole, only)[:, 0]
                ranking = xp.where(only.any(axis=2), on_all_rows, ranking)

        best = ranking.argmax(axis=1)[:, None, None]
        lanes = Lanes(xp.asarray(self.tally.inliers > 0, np.int32), 1)
        polished = steps.refine(backend.take(champions, best, lanes), lanes, whole, _POLISH_PASSES)
        return steps.restore(polished[:, PARAMS], lanes, whole)[:, :, 0]
