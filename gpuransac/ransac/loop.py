"""LO-RANSAC (Chum, Matas and Kittler, 2003), in the stages of USAC (Raguram et al., 2013).

Each phase is straight-line code of backend operations, and ends by saying which phase each problem
needs next. Most need just `prepare`, a few rounds of `sample`, `validate` and `finish`.
"""

from collections.abc import Callable

from gpuransac.backends import DONE, State, Workspace
from gpuransac.ransac.stages import (
    finishing,
    local_optimization,
    preparation,
    sampling,
    termination,
    tracking,
    verification,
)
from gpuransac.ransac.state import Phase, Search
from gpuransac.ransac.validation import many_to_one, rivals, verdicts


def run(
    search: Search,
    workspace: Workspace,
    phase: int,
    until: int = DONE,
    after_each: Callable[[Workspace], None] | None = None,
) -> None:
    while phase < until:
        workspace.run(phase, PHASES[phase], search)
        phase = workspace.next_phase()  # the one read
        if after_each:
            after_each(workspace)


def sample(search: Search, state: State) -> None:
    """One round: hypothesise, verify, optimise locally, and update the termination rule."""
    estimator, rows = search.estimator, search.subsample(state)
    samples, lanes = sampling.draw(search, state, rows)
    solved = estimator.solve(samples, lanes, rows)
    chosen, usable = termination.within_quota(search.backend, solved, lanes, state.quota)
    if not solved.models.shape[1]:  # an ArrayModel that has yet to see a usable sample
        return termination.update(search, state, None, usable, usable)

    models = estimator.collect(solved, chosen, samples, rows)
    survivors = verification.preverified(search, state, models, rows)
    candidates = verification.best_few(estimator, survivors, rows, state.top[:, 0, 0])
    found = local_optimization.update_best(search, state, candidates, rows)
    if search.history:
        search.history.note_round(state, solved.determined, survivors, candidates.scores, usable)
    return termination.update(search, state, found, usable, models.lanes)


PHASES: dict[int, Callable[[Search, State], None]] = {
    Phase.PREPARE: preparation.prepare,  # normalise, and take a subsample of large data
    Phase.CLEAN: preparation.clean,  # the same again, without NaN rows and spikes
    Phase.ERASE_HUBS: many_to_one.erase_hubs,
    Phase.RANK: preparation.rank,  # by quality, for PROSAC
    Phase.START: preparation.start,  # in place of those, for rows that are prepared already
    Phase.TRY_INITIAL: tracking.try_initial,
    Phase.SAMPLE: sample,
    Phase.SAMPLE_WIDELY: sample,  # unrecorded, so that a few long searches can fill a device
    Phase.BREAK_TIES: verification.break_ties,  # on all rows, if the subsample cannot
    Phase.COMPLETE: local_optimization.complete,  # an epipolar model, if the cap ended its search
    Phase.OPTIMIZE: local_optimization.optimize,  # LO+, if the optimum may be a local one
    Phase.VALIDATE: verdicts.validate,  # against chance, and for directions that are left open
    Phase.RECOUNT: verdicts.recount,  # if it is near chance
    Phase.SETTLE: verdicts.settle,  # QDEGSAC, if a direction is open
    Phase.SEEK_RIVALS: rivals.seek,  # for poses
    Phase.WEIGH_RIVALS: rivals.weigh,
    Phase.FINISH: finishing.finish,  # polish on all rows, measure them, and judge
    Phase.FINISH_SIMPLER: finishing.finish_simpler,
    Phase.FINISH_RIVAL: finishing.finish_rival,  # the other candidates of an ambiguous fit
    Phase.FINISH_CORE: finishing.finish_core,
}
