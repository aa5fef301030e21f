"""The tests of a best model, in order. A clear case takes one read from the device."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import log
from typing import Any

import numpy as np

from gpuransac.backends import Array, replayed
from gpuransac.formula import Number, where
from gpuransac.formula.program import Table
from gpuransac.ransac.data.rows import Rows, spread_subset
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator
from gpuransac.ransac.options import Options
from gpuransac.ransac.stages.local_optimization import graduated
from gpuransac.ransac.stages.sampling import Sampler
from gpuransac.ransac.validation import significance
from gpuransac.ransac.validation.consensus import Consensus
from gpuransac.ransac.validation.degeneracy import Split, is_settled, of_core, recovered
from gpuransac.ransac.validation.rivals import contested

_BYTES_A_NUMBER = 48  # of a null row, with what is made of it
_RECOVERY_SAMPLES = 4096
_SIMPLER_SHARE = 0.5  # of the inliers, which a simpler model must keep


@dataclass
class Verdicts:
    """Models are tables on the device, as `Estimator.refine` gives them. The rest is on the host."""

    best: Array
    log_false_alarms: Array
    chance: Array
    """How likely a row is to be an inlier by chance."""
    is_undetermined: Array
    is_simpler: Array
    """The best model is one of `Estimator.simpler`."""
    has_rival: Array
    others: list[tuple[Array, Array]] = field(default_factory=list)
    """Models that fit as well as the best, each with the mask of the problems that have one."""


def validate(
    estimator: Estimator,
    best: Array,
    subsample: Rows,
    setting: Array,
    sampler: Any,
    options: Options,
) -> Verdicts:
    """Test each problem's best model, which may give a better one.

    `setting` is the pool's in float64. Only the search for ambiguity needs a sampler.
    """
    return _Tests(estimator, subsample, setting, sampler, options).run(best)


@dataclass
class _Tests:
    estimator: Estimator
    subsample: Rows
    setting: Array
    sampler: Sampler
    options: Options

    def run(self, best: Array) -> Verdicts:
        estimator, backend, options = self.estimator, self.estimator.backend, self.options
        arrays = best, self.subsample, self.setting
        consensus, state, report = _quick_tests(
            estimator, *arrays, options.is_stated, options.is_trial
        )
        scores, is_weak, alarms, chance, doubt = backend.to_host(report)[:, :, 0].T
        is_set = np.zeros((3, len(best)), bool)
        verdicts = Verdicts(best, alarms, chance, is_set[0], is_set[1], is_set[2])
        limit, seeks_twins = (
            log(options.max_false_alarms),
            estimator.has_twins and not options.is_trial,
        )
        is_unclear = doubt > 0  # whatever the limit, so that it does not change the estimate
        if not (seeks_twins or np.count_nonzero(is_unclear) or np.count_nonzero(is_weak)):
            return verdicts

        self._count_carefully(verdicts, is_unclear)
        is_real = (scores > 0) & (alarms <= limit)
        if np.count_nonzero(is_weak := is_real & (is_weak > 0)):
            cores = backend.xp.zeros_like(best)
            for members in self._groups(is_weak, _RECOVERY_SAMPLES * estimator.bytes_a_sample(1)):
                self._settle(verdicts, cores, members, backend.to_host(state)[members])
            verdicts.others.append((cores, verdicts.is_undetermined))
            consensus = Consensus.of(estimator, verdicts.best, self.subsample)
        if seeks_twins:
            is_open = is_real & ~verdicts.is_simpler
            if is_open.any() and (
                found := contested(estimator, consensus, scores * is_open, chance, self.sampler)
            ):
                verdicts.best, rivals, verdicts.has_rival = found
                verdicts.others.insert(0, (rivals, verdicts.has_rival))
        return verdicts

    def _count_carefully(self, verdicts: Verdicts, is_unclear: Array) -> None:
        backend, table = self.estimator.backend, self.subsample.table
        each = _BYTES_A_NUMBER * table.shape[1] * significance.careful_rows(table)
        for members in self._groups(is_unclear, each):
            own = verdicts.best[backend.xp.asarray(members)]
            consensus = Consensus.of(self.estimator, own, self.subsample.select(backend, members))
            alarms, chance = self._careful(consensus)
            verdicts.log_false_alarms[members], verdicts.chance[members] = alarms, chance

    def _careful(self, consensus: Consensus) -> Array:
        found = significance.careful(self.estimator, consensus, self.options.is_stated)
        return self.estimator.backend.to_host(found)[:, :, 0].T

    def _settle(self, verdicts: Verdicts, cores: Array, members: Array, state: Array) -> None:
        """For models that most inliers leave open: find the rows that decide, if any do."""
        estimator, backend = self.estimator, self.estimator.backend
        places, subsample = backend.xp.asarray(members), self.subsample.select(backend, members)
        best = verdicts.best[places]
        split = Split.of(estimator, Consensus.of(estimator, best, subsample), state)
        best = recovered(estimator, best, subsample, split, self.sampler)

        consensus = Consensus.of(estimator, best, subsample)
        inliers = spread_subset(backend, subsample, consensus.inliers, significance.QUICK_ROWS)
        state = estimator.conditioning.run(backend, best, *inliers, self.setting[places])
        split = Split.of(estimator, consensus, backend.to_host(state))
        is_open = ~is_settled(estimator, subsample, split, chance=self._careful(consensus)[1])

        if is_open.any():
            cores[places] = of_core(estimator, best, subsample, split)
        if estimator.simpler and is_open.any():
            only = backend.xp.asarray(is_open[:, None, None])
            simpler = graduated(estimator.simpler, best[:, PARAMS].copy(), subsample, only)
            holds = backend.to_host(simpler[:, INLIERS, 0] > _SIMPLER_SHARE * best[:, INLIERS, 0])
            best = backend.xp.where(backend.xp.asarray(holds[:, None, None]), simpler, best)
            verdicts.is_simpler[members], is_open = holds, is_open & ~holds
        verdicts.best[places], verdicts.is_undetermined[members] = best, is_open

    def _groups(self, is_wanted: Array, bytes_each: int) -> Iterator[Array]:
        wanted, size = np.flatnonzero(is_wanted), max(self.options.memory_budget // bytes_each, 1)
        return (wanted[start : start + size] for start in range(0, len(wanted), size))


@replayed
def _quick_tests(
    estimator: Estimator,
    best: Array,
    subsample: Rows,
    setting: Array,
    is_stated: bool,
    is_trial: bool,
) -> tuple[Consensus, Array, Array]:
    """With the result of `Conditioning.run` if there is one, and a report for the host."""
    backend, consensus = estimator.backend, Consensus.of(estimator, best, subsample)
    inliers = spread_subset(backend, subsample, consensus.inliers, significance.QUICK_ROWS)
    quick, state = significance.quick(estimator, consensus, inliers, is_stated), None
    if estimator.conditioning and not is_trial:
        state = estimator.conditioning.run(backend, best, *inliers, setting)
    report = backend.map(_report, backend.full_lanes(len(best), 1), best, quick, state)
    return consensus, state, report


def _report(lane: Number, best: Table, quick: Table, conditioning: Table | None) -> list[Number]:
    """The last field is the most that the false alarms could be, if there is a model."""
    score, is_weak = best[lane][SCORE], 0.0 if conditioning is None else conditioning[lane][0]
    doubt = significance.worst_case(quick[lane][0], best[lane][INLIERS])
    return [score, is_weak, *quick[lane], where(score > 0, doubt, -np.inf)]
