"""The tests of a best model, in order. A clear case takes one read from the device."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import log
from typing import Any

import numpy as np

from gpuransac.backends import Array, replayed
from gpuransac.formula import Number, where
from gpuransac.formula.program import Table
from gpuransac.ransac.local_optimization import graduated
from gpuransac.ransac.options import Options
from gpuransac.ransac.rows import Rows, subsample
from gpuransac.ransac.sampling import Sampler
from gpuransac.ransac.steps import INLIERS, PARAMS, SCORE, Steps
from gpuransac.ransac.validation import significance
from gpuransac.ransac.validation.consensus import Consensus
from gpuransac.ransac.validation.degeneracy import Split, is_settled, of_core, recovered
from gpuransac.ransac.validation.rivals import contested

_BYTES_A_NUMBER = 48  # of a null row, with what is made of it
_RECOVERY_SAMPLES = 4096
_SIMPLER_SHARE = 0.5  # of the inliers, which a simpler model must keep


@dataclass
class Verdicts:
    """Models are tables on the device, as `Steps.refine` gives them. The rest is on the host."""

    best: Array
    log_false_alarms: Array
    chance: Array
    """How likely a row is to be an inlier by chance."""
    is_undetermined: Array
    is_simpler: Array
    """The best model is one of `Steps.simpler`."""
    has_rival: Array
    others: list[tuple[Array, Array]] = field(default_factory=list)
    """Models that fit as well as the best, each with the mask of the problems that have one."""


def validate(
    steps: Steps, best: Array, pool: Rows, setting: Array, sampler: Any, options: Options
) -> Verdicts:
    """Test each problem's best model, which may give a better one.

    `setting` is the pool's in float64. Only the search for ambiguity needs a sampler.
    """
    return _Tests(steps, pool, setting, sampler, options).run(best)


@dataclass
class _Tests:
    steps: Steps
    pool: Rows
    setting: Array
    sampler: Sampler
    options: Options

    def run(self, best: Array) -> Verdicts:
        steps, backend, options = self.steps, self.steps.backend, self.options
        arrays = best, self.pool, self.setting
        consensus, state, report = _quick_tests(steps, *arrays, options.is_stated, options.is_trial)
        scores, is_weak, alarms, chance, doubt = backend.to_host(report)[:, :, 0].T
        is_set = np.zeros((3, len(best)), bool)
        verdicts = Verdicts(best, alarms, chance, is_set[0], is_set[1], is_set[2])
        limit, seeks_twins = log(options.max_false_alarms), steps.has_twins and not options.is_trial
        is_unclear = doubt > 0  # whatever the limit, so that it does not change the estimate
        if not (seeks_twins or np.count_nonzero(is_unclear) or np.count_nonzero(is_weak)):
            return verdicts

        self._count_carefully(verdicts, is_unclear)
        is_real = (scores > 0) & (alarms <= limit)
        if np.count_nonzero(is_weak := is_real & (is_weak > 0)):
            cores = backend.xp.zeros_like(best)
            for members in self._groups(is_weak, _RECOVERY_SAMPLES * steps.bytes_a_sample(1)):
                self._settle(verdicts, cores, members, backend.to_host(state)[members])
            verdicts.others.append((cores, verdicts.is_undetermined))
            consensus = Consensus.of(steps, verdicts.best, self.pool)
        if seeks_twins:
            is_open = is_real & ~verdicts.is_simpler
            if is_open.any() and (
                found := contested(steps, consensus, scores * is_open, chance, self.sampler)
            ):
                verdicts.best, rivals, verdicts.has_rival = found
                verdicts.others.insert(0, (rivals, verdicts.has_rival))
        return verdicts

    def _count_carefully(self, verdicts: Verdicts, is_unclear: Array) -> None:
        backend, table = self.steps.backend, self.pool.table
        each = _BYTES_A_NUMBER * table.shape[1] * significance.careful_rows(table)
        for members in self._groups(is_unclear, each):
            own = verdicts.best[backend.xp.asarray(members)]
            consensus = Consensus.of(self.steps, own, self.pool.select(backend, members))
            alarms, chance = self._careful(consensus)
            verdicts.log_false_alarms[members], verdicts.chance[members] = alarms, chance

    def _careful(self, consensus: Consensus) -> Array:
        found = significance.careful(self.steps, consensus, self.options.is_stated)
        return self.steps.backend.to_host(found)[:, :, 0].T

    def _settle(self, verdicts: Verdicts, cores: Array, members: Array, state: Array) -> None:
        """For models that most inliers leave open: find the rows that decide, if any do."""
        steps, backend = self.steps, self.steps.backend
        places, pool = backend.xp.asarray(members), self.pool.select(backend, members)
        best = verdicts.best[places]
        split = Split.of(steps, Consensus.of(steps, best, pool), state)
        best = recovered(steps, best, pool, split, self.sampler)

        consensus = Consensus.of(steps, best, pool)
        inliers = subsample(backend, pool, consensus.inliers, significance.QUICK_ROWS)
        state = steps.conditioning.run(backend, best, *inliers, self.setting[places])
        split = Split.of(steps, consensus, backend.to_host(state))
        is_open = ~is_settled(steps, pool, split, chance=self._careful(consensus)[1])

        if is_open.any():
            cores[places] = of_core(steps, best, pool, split)
        if steps.simpler and is_open.any():
            only = backend.xp.asarray(is_open[:, None, None])
            simpler = graduated(steps.simpler, best[:, PARAMS].copy(), pool, only)
            holds = backend.to_host(simpler[:, INLIERS, 0] > _SIMPLER_SHARE * best[:, INLIERS, 0])
            best = backend.xp.where(backend.xp.asarray(holds[:, None, None]), simpler, best)
            verdicts.is_simpler[members], is_open = holds, is_open & ~holds
        verdicts.best[places], verdicts.is_undetermined[members] = best, is_open

    def _groups(self, is_wanted: Array, bytes_each: int) -> Iterator[Array]:
        wanted, size = np.flatnonzero(is_wanted), max(self.options.memory_budget // bytes_each, 1)
        return (wanted[start : start + size] for start in range(0, len(wanted), size))


@replayed
def _quick_tests(
    steps: Steps, best: Array, pool: Rows, setting: Array, is_stated: bool, is_trial: bool
) -> tuple[Consensus, Array, Array]:
    """With the result of `Conditioning.run` if there is one, and a report for the host."""
    backend, consensus = steps.backend, Consensus.of(steps, best, pool)
    inliers = subsample(backend, pool, consensus.inliers, significance.QUICK_ROWS)
    quick, state = significance.quick(steps, consensus, inliers, is_stated), None
    if steps.conditioning and not is_trial:
        state = steps.conditioning.run(backend, best, *inliers, setting)
    report = backend.map(_report, backend.full_lanes(len(best), 1), best, quick, state)
    return consensus, state, report


def _report(lane: Number, best: Table, quick: Table, conditioning: Table | None) -> list[Number]:
    """The last field is the most that the false alarms could be, if there is a model."""
    score, is_weak = best[lane][SCORE], 0.0 if conditioning is None else conditioning[lane][0]
    doubt = significance.worst_case(quick[lane][0], best[lane][INLIERS])
    return [score, is_weak, *quick[lane], where(score > 0, doubt, -np.inf)]
