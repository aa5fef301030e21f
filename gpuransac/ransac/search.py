"""The RANSAC loop, over a batch of problems, in rounds that grow."""

from collections.abc import Callable, Iterator

import numpy as np

from gpuransac.backends import Array, Lanes
from gpuransac.ransac.history import History
from gpuransac.ransac.options import Options
from gpuransac.ransac.rows import Members, Rows, members_where
from gpuransac.ransac.sampling import Sampler
from gpuransac.ransac.scoring import leaders, preview
from gpuransac.ransac.steps import INLIERS, PARAMS, SCORE, Steps
from gpuransac.ransac.stopping import Tally

FIRST_ROUND = 128
_GROWTH = 4
_WIDEST_ROUND = 32_768
_MOST_SAMPLED_ROWS = 1 << 20  # in one problem's round
_SEARCH_PASSES = 5
_POLISH_PASSES = 30
_STILL_IN_THE_RUNNING = 0.8  # of the best score on the pool


class Search:
    """Searches problems of one precision and sample size."""

    def __init__(self, steps: Steps, options: Options, sampler: Sampler, pool: Rows, whole: Rows):
        self.tally = Tally(options, sampler.size, pool.counts, whole.counts)
        self.history = History(steps, len(pool.counts)) if options.history else None
        self._steps, self._backend = steps, steps.backend
        self._options, self._sampler = options, sampler
        self._pool, self._whole = pool, whole
        self._champions: Array = None
        """The best refined model yet in each of the lanes of `scoring.leaders`."""

    def run(self, after_round: Callable[[Tally], None]) -> Array:
        """Each problem's best model, as (problems, parameters); None if none has any."""
        for width in self._round_widths():
            wanted, draws = self.tally.plan(width)
            most = int(draws.max())
            if not most:
                break
            self._sampler.start_round(width, most)
            for members in self._groups(draws > 0, most):
                self._play(members, wanted[members], draws[members])
            self.tally.end_round()
            after_round(self.tally)
        return None if self._champions is None else self._polish()

    def _round_widths(self) -> Iterator[int]:
        widest = min(_WIDEST_ROUND, max(_MOST_SAMPLED_ROWS // self._sampler.size, 1))
        width = FIRST_ROUND
        while True:
            yield (width := min(width, widest))
            width *= _GROWTH

    def _groups(self, is_searching: Array, draws: int) -> list[Members]:
        """The problems still searching, as many at a time as half of the memory budget holds."""
        columns = self._pool.table.shape[1]
        each = draws * (self._steps.bytes_a_sample + 8 * self._sampler.size * (1 + 2 * columns))
        at_once = max(self._options.memory_budget // (2 * each), 1)
        if len(is_searching) <= at_once:
            return [members_where(is_searching)]
        members = np.flatnonzero(is_searching)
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

        padded = Lanes(alive.counts, alive.width + -alive.width % steps.candidates)
        scores = steps.score(models, padded, pool)
        best, candidates = leaders(backend, scores, padded, steps.candidates)
        refined = steps.refine(
            backend.take(models, best, candidates), candidates, pool, _SEARCH_PASSES
        )
        champions = self._crown(members, refined)

        facts = [iteration[:, 0, -1:], model_counts[:, None], scores.max(axis=2)]
        report = backend.to_host(
            xp.concatenate([*facts, champions[:, SCORE], champions[:, INLIERS]], 1)
        )
        samples = np.minimum(report[:, 0], wanted)
        if self.history:
            done = tally.samples[members]
            self.history.note_round(members, done, iteration, origins, models, scores, alive)
            self.history.note_refined(members, done + samples, champions)
        tally.add(members, draws, samples, report[:, 1])
        tally.best_unrefined[members] = np.maximum(to_beat, report[:, 2])
        champion_scores, inliers = report[:, 3:].reshape(len(draws), 2, -1).swapaxes(0, 1)
        tally.inliers[members] = inliers[np.arange(len(draws)), champion_scores.argmax(axis=1)]

    def _crown(self, members: Members, refined: Array) -> Array:
        xp = self._backend.xp
        if self._champions is None:
            self._champions = xp.zeros((len(self._pool.counts), *refined.shape[1:]), refined.dtype)
        reigning = self._champions[members]
        is_better = refined[:, SCORE, None] > reigning[:, SCORE, None]
        self._champions[members] = champions = xp.where(is_better, refined, reigning)
        return champions

    def _polish(self) -> Array:
        """Choose among the champions on all rows, and refine that one in float64."""
        steps, backend, whole = self._steps, self._backend, self._whole
        problems = len(whole.counts)
        champions = self._champions.astype(np.float64)
        scores = champions[:, SCORE, None]
        contends = scores > _STILL_IN_THE_RUNNING * scores.max(axis=2, keepdims=True)
        lanes = backend.full_lanes(problems, steps.candidates)
        scores = steps.score(champions[:, PARAMS], lanes, whole, only=contends)

        one_lane = backend.lanes((self.tally.inliers > 0).astype(np.int32))._replace(width=1)
        winner = backend.take(champions[:, PARAMS], scores.argmax(axis=2, keepdims=True), one_lane)
        polished = steps.refine(winner, one_lane, whole, _POLISH_PASSES)[:, PARAMS]
        return steps.restore(polished, one_lane, whole)[:, :, 0]
