"""What the loop knows of each problem, and what it has been asked to do."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, Backend, Lanes, State
from gpuransac.formula import Number, Vector, where
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.base import Estimator


class Phase(IntEnum):
    """In the order in which a problem may need them. `loop.PHASES` has their functions."""

    PREPARE = 0
    CLEAN = 1
    ERASE_HUBS = 2
    RANK = 3
    START = 4
    TRY_INITIAL = 5
    SAMPLE = 6
    SAMPLE_WIDELY = 7
    BREAK_TIES = 8
    COMPLETE = 9
    OPTIMIZE = 10
    VALIDATE = 11
    RECOUNT = 12
    SETTLE = 13
    SEEK_RIVALS = 14
    WEIGH_RIVALS = 15
    FINISH = 16
    FINISH_SIMPLER = 17
    FINISH_RIVAL = 18
    FINISH_CORE = 19


class Status(IntEnum):
    """In lower case, all but the first and the last are the stable codes of `Fit.reason`."""

    OK = 0
    TOO_FEW_ROWS = 1
    DEGENERATE = 2
    REJECTED = 3
    TOO_FEW_INLIERS = 4
    NO_STRUCTURE = 5
    AMBIGUOUS = 6
    NEEDS_FLOAT64 = 7


class Request(NamedTuple):
    """A problem's options. They are numbers in a table, so that no new value compiles anything."""

    rows: Number
    seed: Number
    narrow_draws: Number
    """After so many, a search is long enough to be worth a whole device."""
    epsilon: Number
    """The relative rounding error of the data."""
    subsample_size: Number
    sample_size: Number
    log_risk: Number
    """The logarithm of one less the confidence."""
    min_iterations: Number
    max_iterations: Number
    min_inliers: Number
    min_share: Number
    log_max_false_alarms: Number
    is_stated: Number
    """Whether the user gave the threshold."""
    uniform_share: Number
    """Of the samples, those that treat all rows alike."""
    hopeless_share: Number
    """Of the rows: a score that is not worth beating."""
    optimizations: Number
    completes: Number
    seeks_rivals: Number


class Statistics(NamedTuple):
    """Where a problem stands."""

    phase: Number
    """The one that it needs next."""
    status: Number
    threshold: Number
    sample_size: Number
    min_inliers: Number
    finite_rows: Number
    usable_rows: Number
    """Those, less the copies of a row that has very many."""
    subsampled: Number
    draws: Number
    degenerate: Number
    samples: Number
    """The other draws, without those that were spare."""
    models: Number
    """Those that passed their checks."""
    iterations: Number
    converged: Number
    log_risk: Number
    """Of having drawn no all-inlier sample yet."""
    wanted: Number
    """The iterations still to do, as far as is known."""
    top: Number
    """The best score so far before refinement."""
    score: Number
    """Of the best model, on the subsample."""
    optimizations: Number
    """How many more may be tried."""
    log_false_alarms: Number
    chance: Number
    """How likely a row is to be an inlier by chance."""
    is_weak: Number
    """Most inliers say nothing of some direction in which the model can change."""
    is_undetermined: Number
    is_imprecise: Number
    """The inliers say too little of a focal length."""
    is_simpler: Number
    has_rival: Number
    has_model: Number
    support: Number
    """The inliers among all rows, even if they are too few."""

    def after(self, **changes: Any) -> list[Number]:
        """As a formula's output."""
        return list(self._replace(**changes))


def first_of(*cases: tuple[Number, Number], otherwise: Number) -> Number:
    """In a formula: the value of the first case whose condition holds."""
    for condition, value in reversed(cases):
        otherwise = where(condition, value, otherwise)
    return otherwise


def after_search(now: Statistics, asked: Request, done: int) -> Number:
    """The phase that follows one in which the best model was chosen."""
    is_cut_short = (asked.completes > 0) & (now.converged == 0) & (done < Phase.COMPLETE)
    cases = (is_cut_short, Phase.COMPLETE), (now.optimizations > 0, Phase.OPTIMIZE)
    return first_of(*cases, otherwise=Phase.VALIDATE)


def going_to(backend: Backend, statistics: Array, phase: int) -> Array:
    return backend.once(_with_phase, statistics, backend.filled((1,), phase, np.int32))


def _with_phase(lane: Number, statistics: Any, phase: Number) -> list[Number]:
    return Statistics(*statistics[0]).after(phase=phase)


def of_host(statistics: Array) -> Statistics:
    """Columns, from a (problems, fields) table."""
    return Statistics(*statistics.T)


class Search(NamedTuple):
    """All that decides which kernels the phases call; and then what only unrecorded ones use."""

    estimator: Estimator
    sample_size: int
    precision: Any
    """Of the subsample."""
    is_guided: bool = False
    is_subsampled: bool = False
    is_large: bool = False
    """The rows are not worth a copy."""
    is_trial: bool = False
    """A step of "auto" or of `detect`: spikes are gone already, and ambiguity does not matter."""
    has_initial: bool = False
    memory_budget: int = 0
    history: Any = None

    @property
    def backend(self) -> Backend:
        return self.estimator.backend

    @property
    def after_ranking(self) -> Phase:
        return Phase.TRY_INITIAL if self.has_initial else Phase.SAMPLE

    def on(self, backend: Backend) -> Search:
        return self._replace(estimator=self.estimator.on(backend))

    def is_recordable(self, phase: int) -> bool:
        return phase != Phase.SAMPLE_WIDELY

    def problems_at_once(self, phase: int, statistics: Array) -> int:
        now, samples = of_host(statistics), 0
        if phase in (Phase.SAMPLE, Phase.SAMPLE_WIDELY):
            most = np.minimum(2 * now.wanted + 16 * now.draws + 128, self.backend.widest_round)
            samples = int(most.max())
        elif phase in (Phase.COMPLETE, Phase.RECOUNT, Phase.SETTLE):
            samples = 4096
        each = 2 * samples * self.estimator.bytes_a_sample(self.sample_size)
        return max(self.memory_budget // each, 1) if each else len(statistics)

    def subsample(self, state: State) -> Rows:
        """The normalised rows that the search works on."""
        lanes = self.backend.counted(state.subsample_count, state.subsample.shape[2])
        return Rows(state.subsample, lanes, state.subsample_setting[:, :, 0])

    def all_rows(self, state: State) -> Rows:
        """The usable rows, in the data's own frame and in float64."""
        lanes = self.backend.counted(state.row_count, state.rows.shape[2])
        frame = state.frame[:, :, 0] if self.estimator.framed else None
        return Rows(state.rows, lanes, state.setting[:, :, 0], frame)

    def raw_lanes(self, state: State) -> Lanes:
        return self.backend.counted(state.raw_count, state.raw.shape[2])


def request_of(state: State) -> Array:
    """(problems, fields) of a `Request`."""
    return state.given[:, : len(Request._fields), 0]


def constants_of(state: State) -> Array:
    """(problems, fields): the threshold, and then the model's own numbers."""
    return state.given[:, len(Request._fields) :, 0]


def read(statistics: Any, request: Vector) -> tuple[Statistics, Request]:
    """Within a formula."""
    return Statistics(*statistics[0]), Request(*request)
