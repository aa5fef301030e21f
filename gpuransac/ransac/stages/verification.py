"""Finding a round's best hypotheses without scoring them all on every row.

Each is first scored on a few rows, as in the T(c,d) test of Matas and Chum (2004).
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, State
from gpuransac.formula import Number, Vector, largest, some, where
from gpuransac.formula.program import Formula, Table
from gpuransac.formula.values import hashed
from gpuransac.ransac.data.rows import Rows, spread_row
from gpuransac.ransac.estimators.base import PARAMS, SCORE, Estimator, Hypotheses
from gpuransac.ransac.stages.sampling import fraction
from gpuransac.ransac.state import Phase, Search, after_search, read, request_of

PREVERIFICATION_RISK = 0.01
"""At most this often, a model that is as good as the best so far is dropped."""

# The test has as many rows as give the best model this score on average. By Chernoff's bound,
# a sum of terms in [0, 1] with mean m falls below k with probability under exp(-m) (e m / k)^k.
_EXPECTED_SCORE = 13.0
_PASS_MARK = 3.7
_MOST_PREVERIFIED = 0.55  # of the rows

_WORTH_REFINING = 0.75  # of the best unrefined score
_WORTH_CHECKING = 0.6
_STANDARD_ERRORS = 4
_SAME_SCORE = 2e-4


class Candidates(NamedTuple):
    """For local optimisation: the best model in each of a few groups."""

    scores: Array
    """Those of all models."""
    top: Array
    """(problems, 1, groups), all alike: the best score so far, of any round."""
    models: Array
    is_promising: Array


def rows_to_preverify(to_beat: Number, rows: Number) -> Number:
    """How many rows tell which models may beat a score; 0 if that would save nothing."""
    share = _EXPECTED_SCORE / np.fmax(to_beat, 1)
    return np.ceil(rows * share) * (share < _MOST_PREVERIFIED)


def preverified(search: Search, state: State, models: Hypotheses, rows: Rows) -> Hypotheses:
    backend, lanes = search.backend, models.lanes
    picks = backend.counted(state.preverified, rows.lanes.width)
    table = backend.map(_tested_row, picks, rows.table, rows.lanes.counts, picks.counts, state.key)
    scores = search.estimator.score(models.models, lanes, rows._replace(table=table, lanes=picks))
    has_passed = backend.map(_has_passed, lanes, scores, picks.counts)
    return models.subset(backend, *backend.compact(has_passed, lanes))


def best_few(
    estimator: Estimator,
    hypotheses: Hypotheses,
    rows: Rows,
    to_beat: Array = None,
    groups: int = 0,
    share: float = _WORTH_REFINING,
) -> Candidates:
    """Score models, and take the best in each of a few interleaved groups of lanes.

    That always includes the best of all, and takes one pass where the best few would take a sort.
    Those with this `share` of the best score, or of that `to_beat`, are promising.
    """
    backend, groups = estimator.backend, groups or estimator.policy.candidates
    models, _, lanes = hypotheses
    scores = estimator.score(models, lanes, rows)
    if estimator.is_strict:  # that costs too much to ask of every model
        is_good = backend.map(_is_good, lanes, scores, backend.argmax(scores, lanes, 1))
        scores = estimator.score(models, lanes, rows, is_good, strict=True)
    arrays = backend.argmax(scores, lanes, groups), models, scores, to_beat
    chosen = backend.map(_chooser(groups, share), backend.full_lanes(len(scores), groups), *arrays)
    return Candidates(scores, *chosen)


def is_tied(score: Number, best: Number) -> Number:
    """Whether a subsample is too small to tell another refined model from the best."""
    is_close = best - score < _STANDARD_ERRORS * np.sqrt(best + score)
    return is_close & (score > 0) & (best - score > _SAME_SCORE * best)


def break_ties(search: Search, state: State) -> None:
    backend, optima = search.backend, state.optima
    lanes = backend.full_lanes(*optima.shape[::2])
    contends = backend.map(_contender(lanes.width), lanes, optima[:, :1])
    rows = search.all_rows(state)
    scores = search.estimator.score(optima[:, PARAMS], lanes, rows, contends, strict=True)
    state.best = backend.once(_winner, backend.argmax(scores, lanes, 1), optima, state.best)
    state.statistics = backend.once(_after_ties, state.statistics, request_of(state))


def _tested_row(lane: Number, table: Table, rows: Number, picks: Number, key: Table) -> Vector:
    return spread_row(lane, table, rows, picks, fraction(hashed(key[0][0], -1)))


def _has_passed(lane: Number, scores: Table, rows: Number) -> Number:
    return (scores[lane][0] >= _PASS_MARK) | (rows == 0)


def _at(scores: Table, place: Number) -> Number:
    """From a result of `Backend.argmax`."""
    return where(place >= 0, scores[np.fmax(place, 0)][0], 0.0)


def _is_good(lane: Number, scores: Table, best: Table) -> Number:
    return scores[lane][0] > _WORTH_CHECKING * _at(scores, best[0][0])


@cache
def _chooser(groups: int, share: float) -> Formula:
    def choose(group: Number, places: Table, models: Table, scores: Table, to_beat: Any) -> Any:
        top = largest([_at(scores, places[x][0]) for x in range(groups)])
        top, [place] = top if to_beat is None else np.fmax(top, to_beat), places[group]
        model = where(place >= 0, models[np.fmax(place, 0)], 0.0)
        return top, model, _at(scores, place) > share * top

    return choose


@cache
def _contender(candidates: int) -> Formula:
    def contends(lane: Number, optima: Table) -> Number:
        """Those with all but the same score are one model, reached twice."""
        own, scores = optima[lane][SCORE], [optima[x][SCORE] for x in range(candidates)]
        best = largest(scores)
        is_repeat = some(
            (lane > at) & (abs(x - own) <= _SAME_SCORE * best) for at, x in enumerate(scores)
        )
        return (is_tied(own, best) | (best - own <= _SAME_SCORE * best)) & ~is_repeat

    return contends


def _winner(lane: Number, place: Table, optima: Table, best: Table) -> Vector:
    return where(place[0][0] >= 0, optima[np.fmax(place[0][0], 0)], best[0])


def _after_ties(lane: Number, statistics: Table, request: Vector) -> list[Number]:
    now, asked = read(statistics, request)
    return now.after(phase=after_search(now, asked, Phase.BREAK_TIES))
