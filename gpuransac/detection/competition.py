"""Choosing among kinds of model: the simplest that explains the rows wins."""

from collections.abc import Sequence

import numpy as np

from gpuransac.backends import Array
from gpuransac.detection.growing import Candidate, grown
from gpuransac.detection.kinds import Kind
from gpuransac.detection.scene import evenly
from gpuransac.detection.warping import parallel_share, warp_of
from gpuransac.models import Line, Plane
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE

_COMPARED_ROWS = 128
_TIGHTER = 0.75  # of the squared distances, for a more complex model to be worth growing
_EXPLAINS = 0.8  # of the rows
_AS_GOOD = 0.93  # of the score, which a simpler model needs unless it is straight
_EXCHANGES = 3
_FLAT_ANGLE = 40  # degrees
_NEGLIGIBLE = 0.01  # as a mean squared distance, in thresholds


def winner(found: Candidate, kinds: Sequence[Kind], least: int, seed: int) -> Candidate:
    """The kinds are in order of complexity."""
    for _ in kinds:
        rivals = [_if_tighter(found, x, seed) for x in kinds[kinds.index(found.kind) + 1 :]]
        leader = max(filter(None, [found, *rivals]), key=lambda x: x.score)
        if leader is found:
            break
        found = leader
    if len(found.rows) < least:
        return found
    return _simplest(found, kinds, seed)


def _simplest(found: Candidate, kinds: Sequence[Kind], seed: int) -> Candidate:
    each = (_if_enough(found, x, seed) for x in kinds[: kinds.index(found.kind)])
    simpler = next(filter(None, each), None)
    return _simplest(simpler, kinds, seed) if simpler else found


def _if_tighter(found: Candidate, kind: Kind, seed: int) -> Candidate | None:
    """A strip of a pipe is also a plane, but a cylinder fits it better, and then grows."""
    sample = evenly(found.agreeing, _COMPARED_ROWS)
    loss = float(found.kind.squares(found.model, sample).mean())
    if loss < _NEGLIGIBLE or (best := _fitted(kind, sample, seed)) is None:
        return None
    if 1 - float(best[0, SCORE, 0]) / len(sample) > _TIGHTER * loss:
        return None
    return grown(kind, best[:, PARAMS], sample)


def _if_enough(found: Candidate, kind: Kind, seed: int) -> Candidate | None:
    sample = evenly(found.agreeing, _COMPARED_ROWS)
    if (best := _fitted(kind, sample, seed)) is None:
        return None
    model, width = best[:, PARAMS], 1.0
    share = float(best[0, INLIERS, 0]) / len(sample)
    if share < _EXPLAINS and (share < _EXPLAINS**2 or not _is_as_tight(kind, model, found, sample)):
        if (warp := warp_of(kind, model, [found])) is None:
            return _if_two_do(found, kind, best, seed)
        model, width = warp
    simpler = grown(kind, model, sample, width)
    if len(simpler.rows) < _EXPLAINS**2 * len(found.rows):
        return None
    # A pole that is about as thin as the threshold lies within a plane, but is round all the same.
    is_round = parallel_share(kind, model, found, _FLAT_ANGLE) < _EXPLAINS
    least = 1.0 if is_round else 0.0 if isinstance(kind.model, Plane | Line) else _AS_GOOD
    return simpler if simpler.score >= least * found.score else None


def _is_as_tight(kind: Kind, model: Array, other: Candidate, sample: Array) -> bool:
    """On its own inliers. A line is, against an ellipse that follows it and then gathers strays."""
    is_held = (squares := kind.squares(model, sample)) <= 1
    return bool(squares[is_held].sum() <= other.kind.squares(other.model, sample[is_held]).sum())


def _if_two_do(found: Candidate, kind: Kind, best: Array, seed: int) -> Candidate | None:
    """The first of two that fit as well together, as two lines do that a thin ellipse holds."""
    sample, model = evenly(found.agreeing, _COMPARED_ROWS), best[:, PARAMS]
    is_held = kind.squares(model, sample) <= 1
    if is_held.mean() < _EXPLAINS / 2 or (second := _fitted(kind, sample[~is_held], seed)) is None:
        return None
    models = [model, second[:, PARAMS]]
    for _ in range(_EXCHANGES):  # where the two cross, the first has taken rows of both
        ours, theirs = (kind.squares(x, sample) for x in models)
        shares = sample[is_held := ours <= theirs], sample[~is_held]
        if min(map(len, shares)) < kind.estimator.sample_size:
            return None
        models = [kind.refitted(*x) for x in zip(models, shares, strict=True)]
    squares = kind.scene.xp.fmin(*[kind.squares(x, sample) for x in models])
    ours, theirs = (
        1 - x.clip(0, 1).mean() for x in (squares, found.kind.squares(found.model, sample))
    )
    if ours < (_AS_GOOD if isinstance(kind.model, Plane | Line) else 1.0) * theirs:
        return None
    return grown(kind, models[0], shares[0])


def _fitted(kind: Kind, sample: Array, seed: int) -> Array:
    """A (1, fields, 1) table of one refined model, or None."""
    solver = kind.solver_for(sample)
    if len(sample) < 2 * solver.sample_size:
        return None
    best, now = kind.search_quickly(kind.normalised(sample[None]), solver, seed)
    return best[:, :, None].astype(np.float64) if now.score.any() else None
