"""How a call's options become a search. That is worked out once, and kept for later calls."""

from bisect import bisect_left
from collections.abc import Hashable
from functools import lru_cache
from math import log
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, Workspace
from gpuransac.backends.replaying import ROW_CLASSES
from gpuransac.ransac.data.problems import MOST_ROWS
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.options import Options
from gpuransac.ransac.stages import local_optimization, sampling, termination
from gpuransac.ransac.state import Request, Search, Statistics

_SMALLEST_SUBSAMPLE = 8192
_SMALL_SIZES = sorted({*ROW_CLASSES, _SMALLEST_SUBSAMPLE})
_INLIERS_IN_A_SUBSAMPLE = 50  # at least, on average, of any structure that the search could find
_MOST_RECORDED_COLUMNS, _BYTES_TO_RECORD = 16, 8 << 20
_HOPELESS_SCORE = 0.1  # of the fewest inliers that the search can hope to find
_UNREFINED_SCORE = 0.25  # of its inliers, for a sample's model that is worth refining
_NARROW_DRAWS = 4096
_SEEDS = 2**31 - 1  # that a kernel can tell apart
_ASKED, _STATISTICS = len(Request._fields), len(Statistics._fields)


class Plan(NamedTuple):
    search: Search
    request: Array
    """The numbers of a `Request`, less those that differ from call to call."""
    key: Hashable
    """Of its recordings; None if it has none."""
    rows: int
    """The most that a workspace needs room for."""
    at_once: int
    """The most problems that one takes."""

    def opened(
        self, phase: int, problems: int, rows: list[int], seed: int, constants: int
    ) -> tuple[Workspace, Array]:
        """A workspace for problems with so many rows each; and their constants, to be filled in."""
        backend = self.search.estimator.backend
        key = None if self.search.is_large and problems > 1 else self.key
        workspace = backend.workspace(key, problems, self.rows, self.search.memory_budget)
        workspace.start(problems, _STATISTICS, phase)
        given = workspace.input("given", _ASKED + constants, 1)[:, :, 0]
        given[:, :_ASKED] = self.request
        given[:, 0], given[:, 1] = rows, seed % _SEEDS
        if problems < backend.problems_to_fill:
            given[:, 2] = _NARROW_DRAWS
        return workspace, given[:, _ASKED:]


def plan_for(
    estimator: Estimator,
    options: Options,
    rows: int,
    precision: Any,
    epsilon: float,
    is_guided: bool,
) -> Plan:
    """For problems of at most so many rows, whose numbers have that relative rounding error."""
    if rows <= _SMALLEST_SUBSAMPLE:
        rows = _SMALL_SIZES[bisect_left(_SMALL_SIZES, rows)]
    return _planned(estimator, rows, precision, epsilon, is_guided, *options[:-1])


def subsample_size(options: Options, sample_size: int) -> int:
    enough = int(_INLIERS_IN_A_SUBSAMPLE / options.findable_share(sample_size))
    return max(_SMALLEST_SUBSAMPLE, enough)


@lru_cache(256, typed=True)
def _planned(
    estimator: Estimator, rows: int, precision: Any, epsilon: float, is_guided: bool, *keywords: Any
) -> Plan:
    options = Options(*keywords)
    size, budget, is_large = int(options.sample_size), options.memory_budget, rows > ROW_CLASSES[-1]
    most = subsample_size(options, size) if size == estimator.sample_size else MOST_ROWS
    search = Search(
        estimator,
        size,
        precision,
        is_guided,
        rows > most,
        is_large,
        options.is_trial,
        options.has_initial,
        budget,
    )
    request = np.array(_request(search, options, epsilon, most), float)
    is_narrow = estimator.is_recordable and estimator.width <= _MOST_RECORDED_COLUMNS
    if not is_narrow or options.history or budget < _BYTES_TO_RECORD:
        return Plan(search, request, None, rows, MOST_ROWS)
    at_once = estimator.backend.problems_at_once(rows, budget) or MOST_ROWS
    return Plan(search, request, (search, epsilon), min(rows, most) if is_large else rows, at_once)


def _request(search: Search, options: Options, epsilon: float, most: int) -> Request:
    estimator, is_share = search.estimator, isinstance(options.min_inliers, float)
    uniform = sampling.uniform_share(
        search.sample_size, search.is_guided, estimator.policy.samples_nearby
    )
    hopeless = _HOPELESS_SCORE * options.findable_share(search.sample_size)
    hopeless *= uniform == 1  # guided samples find models of any size
    hopeless = max(hopeless, _UNREFINED_SCORE * options.sought_share)
    return Request(
        rows=0,
        seed=0,
        narrow_draws=np.inf,
        epsilon=epsilon,
        subsample_size=most,
        sample_size=search.sample_size,
        log_risk=termination.log_risk_of(options.confidence),
        min_iterations=options.min_iterations,
        max_iterations=options.max_iterations,
        min_inliers=1 if is_share else max(options.min_inliers, 1),
        min_share=options.min_inliers * is_share,
        log_max_false_alarms=log(options.max_false_alarms),
        is_stated=options.is_stated,
        uniform_share=uniform,
        hopeless_share=hopeless,
        optimizations=local_optimization.MOST_OPTIMIZATIONS * (estimator.dof > 0),
        completes=estimator.policy.rows_that_decide > 1,
        seeks_rivals=estimator.has_twins and not search.is_trial,
    )
