"""The tests of a best model, in order. A clear case needs only the first."""

from gpuransac.backends import Array, State
from gpuransac.formula import Number, Vector
from gpuransac.formula.program import Table
from gpuransac.ransac.estimators.base import INLIERS, PARAMS
from gpuransac.ransac.stages.local_optimization import graduated
from gpuransac.ransac.state import Phase, Request, Search, Statistics, first_of, read, request_of
from gpuransac.ransac.validation import significance
from gpuransac.ransac.validation.consensus import Consensus
from gpuransac.ransac.validation.degeneracy import Split, is_settled, of_core, recovered

_SIMPLER_SHARE = 0.5  # of the inliers, which a simpler model must keep


def validate(search: Search, state: State) -> None:
    backend, estimator, rows = search.backend, search.estimator, search.subsample(state)
    consensus = Consensus.of(estimator, state.best, rows)
    inliers = rows.spread(backend, consensus.inliers, significance.QUICK_ROWS)
    quick, is_weak = significance.quick(estimator, consensus, inliers, _is_stated(state)), None
    if estimator.conditioning and not search.is_trial:
        setting = state.setting[:, :, 0]
        state.conditioning = estimator.conditioning.run(backend, state.best, inliers, setting)
        is_weak = state.conditioning[:, :1]
    arrays = request_of(state), quick, state.best[:, :2], is_weak
    state.statistics = backend.once(_after_validating, state.statistics, *arrays)


def recount(search: Search, state: State) -> None:
    consensus = Consensus.of(search.estimator, state.best, search.subsample(state))
    found = significance.careful(search.estimator, consensus, _is_stated(state))
    state.statistics = search.backend.once(
        _after_recounting, state.statistics, request_of(state), found
    )


def settle(search: Search, state: State) -> None:
    """For a model that most inliers leave open: find the rows that decide, if any do."""
    backend, estimator, rows = search.backend, search.estimator, search.subsample(state)
    conditioning, xp = backend.to_host(state.conditioning), backend.xp
    split = Split.of(estimator, Consensus.of(estimator, state.best, rows), conditioning)
    best = recovered(estimator, state.best, rows, split, state.key)

    consensus = Consensus.of(estimator, best, rows)
    inliers = rows.spread(backend, consensus.inliers, significance.QUICK_ROWS)
    conditioning = estimator.conditioning.run(backend, best, inliers, state.setting[:, :, 0])
    split = Split.of(estimator, consensus, backend.to_host(conditioning))
    chance = backend.to_host(significance.careful(estimator, consensus, _is_stated(state)))[:, 1, 0]
    is_open = ~is_settled(estimator, rows, split, chance)

    is_simpler = xp.zeros((len(best), 1, 1), bool)
    if is_open.any():
        state.core = of_core(estimator, best, rows, split)
    if is_open.any() and estimator.simpler:
        simpler = graduated(
            estimator.simpler, best[:, PARAMS], rows, xp.asarray(is_open[:, None, None])
        )
        is_simpler = simpler[:, INLIERS, None] > _SIMPLER_SHARE * best[:, INLIERS, None]
        best = xp.where(is_simpler, simpler, best)
    arrays = request_of(state), xp.asarray(is_open), is_simpler
    state.best, state.statistics = best, backend.once(_after_settling, state.statistics, *arrays)


def _is_stated(state: State) -> Array:
    return request_of(state)[:, Request._fields.index("is_stated")]


def _following(now: Statistics, asked: Request) -> Number:
    return first_of(
        (now.log_false_alarms > asked.log_max_false_alarms, Phase.FINISH),
        (now.is_weak > 0, Phase.SETTLE),
        (now.is_simpler > 0, Phase.FINISH_SIMPLER),
        (asked.seeks_rivals > 0, Phase.SEEK_RIVALS),
        otherwise=Phase.FINISH,
    )


def _after_validating(
    lane: Number,
    statistics: Table,
    request: Vector,
    quick: Table,
    best: Table,
    is_weak: Table | None,
) -> list[Number]:
    (now, asked), (alarms, chance) = read(statistics, request), quick[0]
    now = now._replace(
        log_false_alarms=alarms, chance=chance, is_weak=0.0 if is_weak is None else is_weak[0][0]
    )
    # Whatever the limit, so that it does not change the estimate.
    is_unclear = significance.worst_case(alarms, best[0][INLIERS]) > 0
    return now.after(phase=first_of((is_unclear, Phase.RECOUNT), otherwise=_following(now, asked)))


def _after_recounting(
    lane: Number, statistics: Table, request: Vector, found: Table
) -> list[Number]:
    now, asked = read(statistics, request)
    now = now._replace(log_false_alarms=found[0][0], chance=found[0][1])
    return now.after(phase=_following(now, asked))


def _after_settling(
    lane: Number, statistics: Table, request: Vector, is_open: Number, is_simpler: Table
) -> list[Number]:
    (now, asked), [holds] = read(statistics, request), is_simpler[0]
    now = now._replace(is_weak=0.0, is_undetermined=is_open & ~holds, is_simpler=holds)
    return now.after(phase=_following(now, asked))
