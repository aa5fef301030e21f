"""Taking instances out of the rows, one by one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.detection.cells import local_proposals, some_of
from gpuransac.detection.patches import Patch, in_box, patches
from gpuransac.detection.proposals import Proposals
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.engine import explore
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator
from gpuransac.ransac.options import Options, rows_for
from gpuransac.ransac.outcome import false_alarms
from gpuransac.ransac.plans import subsample_size
from gpuransac.ransac.stages.termination import iterations_for
from gpuransac.ransac.state import Statistics
from gpuransac.ransac.validation import significance
from gpuransac.ransac.validation.consensus import Consensus

_FIRST_PARTS = 64  # the first sweep seeks instances of this part of the rows
_FINER = 8  # and each later one, so many times smaller ones
_QUICK_ITERATIONS = 2048
_SUBSAMPLED_INLIERS = 64  # of the smallest instance that is sought
_SMALLEST_SUBSAMPLE = 4096
_MOST_GROWING_STEPS = 12
_TESTED_INLIERS = 512
_SURROUNDINGS = 0.25  # of a patch's size
_STILL_GROWING = 1.01
_FARTHEST = 1e150  # beyond it, a squared gap overflows


class Claim(NamedTuple):
    model: Array
    """(1, parameters, 1), in the search's coordinates."""
    patch: Patch | None
    """With a largest gap: where its rows are."""
    false_alarms: float = np.nan
    report: Array = None
    """Of its polish, on the host."""


class Claimer:
    """Sweeps over the free rows: proposes models, and lets the best claim their inliers."""

    def __init__(
        self,
        estimator: Estimator,
        rows: Rows,
        all_rows: Rows,
        options: Options,
        gap: float | None,
        is_ranked: bool,
    ) -> None:
        self._estimator, self._backend, self._options = estimator, estimator.backend, options
        self._rows, self._all_rows, self._gap, self._is_ranked = rows, all_rows, gap, is_ranked
        self._rng = np.random.default_rng(options.seed)
        self._is_free = self._backend.xp.isfinite(rows.table[0, 0])
        self._least = int(options.min_inliers)
        self.iterations, self.confidence, self.converged = 0, 1.0, True
        """Of the samples that were drawn from all free rows alike."""
        self.has_samples = self.has_models = self.has_refused = False

    def sweeps(self, after_claim: Callable[[int], None]) -> Iterator[list[Claim]]:
        """Each one's claims. The first seek large instances, and later ones smaller."""
        parts, is_thorough = _FIRST_PARTS, False
        while len(free := self._is_free.nonzero()[0]) >= max(
            self._least, self._estimator.sample_size
        ):
            sought, claims = max(self._least, len(free) // parts), []
            proposals = self._propose(free, sought, is_thorough)
            while (model := proposals.best(sought)) is not None:
                proposals.discard(model)
                model, inliers = self._grown(model.astype(np.float64))
                for claim, members in self._pieces(model, inliers, sought):
                    inliers = self._backend.xp.concatenate([inliers, members])
                    alarms = self._false_alarms(claim.model, members)
                    if alarms > self._options.max_false_alarms:
                        self.has_refused = True
                        continue
                    self._is_free[members] = False
                    after_claim(len(members))
                    claims.append(claim._replace(false_alarms=alarms))
                # Even if they were too few, or every model like this one would be tried too.
                proposals.remove(inliers)
            yield claims
            if is_thorough and not claims:
                return
            is_thorough = sought == self._least and not claims
            parts *= _FINER
        self.confidence, self.converged = 1.0, True

    def _propose(self, free: Array, sought: int, is_thorough: bool) -> Proposals:
        estimator, rows, rng, xp = self._estimator, self._rows, self._rng, self._backend.xp
        options = self._options._replace(seed=int(rng.integers(2**63)))
        models = [*local_proposals(estimator, rows, free, sought, options, rng)]
        models += self._global_proposals(free, sought, options, is_thorough)
        table = xp.hstack([xp.zeros((estimator.layout.size, 0)), *models]).astype(
            rows.table.dtype, "C"
        )
        picked = some_of(
            free, max(_SMALLEST_SUBSAMPLE, _SUBSAMPLED_INLIERS * len(free) // sought), rng
        )
        return Proposals(estimator, table[None], rows, picked, len(picked) / len(free))

    def _global_proposals(
        self, free: Array, sought: int, options: Options, is_thorough: bool
    ) -> list[Array]:
        """From samples of all free rows, which alone can find an instance that is scattered."""
        estimator, count = self._estimator, len(free)
        size = min(int(rows_for(options.sample_size, count, estimator.sample_size)), count)
        needed = iterations_for(max(sought, size), count, size, options.confidence)
        most = options.max_iterations if is_thorough else _QUICK_ITERATIONS
        cap = int(min(max(needed, options.min_iterations, 1), most, options.max_iterations))
        picked = some_of(
            free, max(subsample_size(options, estimator.sample_size), 2 * size), self._rng
        )
        subsample = self._rows.take(self._backend, picked)
        options = options._replace(max_iterations=cap, sample_size=size)
        optima, columns = explore(estimator, subsample, options, self._is_ranked)
        now = Statistics(*np.ravel(columns).tolist())
        self.has_samples |= bool(now.samples)
        self.has_models |= bool(now.models)
        self.iterations += int(now.iterations)
        self.converged = bool(now.converged or now.iterations >= needed)
        of_smallest = 1 - (1 - options.confidence) ** (now.iterations / max(needed, 1))
        self.confidence = float(max(-np.expm1(now.log_risk), of_smallest))
        return [optima[0, PARAMS][:, optima[0, SCORE] > 0]] if now.score else []

    def _grown(self, model: Array, patch: Array = None) -> tuple[Array, Array]:
        """Refit a model to its free inliers, or to those that join a patch, while they grow."""
        estimator, backend, count, inliers = self._estimator, self._backend, 0, patch
        for steps_left in reversed(range(_MOST_GROWING_STEPS)):
            if patch is None or count:
                params = model[:, :, 0].astype(self._rows.table.dtype)
                near = (estimator.classify(params, self._rows)[0][0, 0] & self._is_free).nonzero()[
                    0
                ]
                inliers = near if patch is None else self._joined(inliers, near)
            if len(inliers) <= max(_STILL_GROWING * count, estimator.sample_size) or not steps_left:
                break
            count, own = len(inliers), self._all_rows.take(backend, inliers)
            refined = estimator.refine(
                model, backend.full_lanes(1, 1), own, estimator.policy.passes
            )
            model = refined[:, PARAMS].copy()
        return model, inliers

    def _pieces(self, model: Array, inliers: Array, sought: int) -> Iterator[tuple[Claim, Array]]:
        """The instances among a model's inliers, each with its rows."""
        if len(inliers) < sought:
            return
        if self._gap is None:
            yield Claim(model, None), inliers
            return
        numbers = patches(self._points(inliers), self._gap)
        sizes = np.bincount(numbers)
        for number in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= sought / 2)]:
            seeds = inliers[self._backend.xp.asarray(numbers == number)]
            own, patch = self._grown(model, seeds[self._is_free[seeds]])
            if len(patch) >= sought:
                yield Claim(own, Patch(self._points(patch), self._gap)), patch

    def _false_alarms(self, model: Array, members: Array) -> float:
        """Among the free rows, or for a patch among those around it."""
        estimator, backend, free = self._estimator, self._backend, self._is_free.nonzero()[0]
        if self._gap is not None:
            own = self._points(members)
            margin = self._gap + _SURROUNDINGS * np.ptp(own, axis=0).max()
            free = free[backend.xp.asarray(in_box(self._points(free), own, margin))]
        wanted = _TESTED_INLIERS * len(free) // len(members)
        subsample = self._rows.take(
            backend, some_of(free, max(_SMALLEST_SUBSAMPLE, wanted), self._rng)
        )
        best = estimator.refine(
            model.astype(subsample.table.dtype), backend.full_lanes(1, 1), subsample, 1
        )
        consensus = Consensus.of(estimator, best, subsample)
        is_stated = backend.filled((1,), self._options.is_stated, np.float64)
        inliers = subsample.spread(backend, consensus.inliers, significance.QUICK_ROWS)
        alarms = significance.quick(estimator, consensus, inliers, is_stated)[0, 0].item()
        if significance.worst_case(alarms, best[0, INLIERS].item()) > 0:
            alarms = significance.careful(estimator, consensus, is_stated)[0, 0].item()
        return float(false_alarms(alarms))

    def _joined(self, patch: Array, inliers: Array) -> Array:
        """The inliers' patch that holds most of an earlier one. It may be up to twice as wide."""
        xp, gap = self._backend.xp, float(self._gap or 0)
        points, earlier = self._points(inliers), self._points(patch)
        is_near = in_box(points, earlier, gap + np.ptp(earlier, axis=0).max() / 2)
        inliers = inliers[xp.asarray(is_near)]
        was_in = self._backend.to_host(xp.isin(inliers, patch))
        if not was_in.any():
            return inliers[:0]
        numbers = patches(points[is_near], gap)
        return inliers[xp.asarray(numbers == np.bincount(numbers[was_in]).argmax())]

    def _points(self, indices: Array) -> Array:
        return first_array(self._estimator, self._all_rows, indices)


def first_array(estimator: Estimator, all_rows: Rows, indices: Array) -> Array:
    """Some rows' points, on the host: those among which gaps are measured."""
    points = all_rows.table[0].T.take(indices, axis=0)[:, : estimator.columns[0] or 1]
    return estimator.backend.to_host(points).astype(np.float64).clip(-_FARTHEST, _FARTHEST)
