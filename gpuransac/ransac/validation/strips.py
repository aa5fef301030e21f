"""Telling a thin pole from a strip of a wide cylinder.

A pole that is a few thresholds thick also lies on any wide cylinder that runs along it, and one of
those may hold a sign or an arm as well. Most of its inliers then lie along one of its lines.
"""

from collections.abc import Iterator
from copy import copy

import numpy as np

from gpuransac.backends import Array, on_host
from gpuransac.models import Cylinder
from gpuransac.ransac.engine import Task
from gpuransac.ransac.estimators.choosing import Use, estimator_for
from gpuransac.ransac.outcome import Outcome
from gpuransac.ransac.standard_errors import normal_equations
from gpuransac.ransac.state import Status, of_host
from gpuransac.ransac.threshold import fit_at_any_threshold

_LOOKED_AT, _FEWEST_SEEN, _PROBES = 256, 12, 8  # rows
_IN_A_STRIP = 0.35  # of the inliers, at least, for a pole to be suspected
_ON_THE_POLE = 0.65  # of the inliers, which a thin cylinder must hold
_IN_THRESHOLDS, _IN_RADII = 8, 0.5  # the most that a strip reaches to each side
_WIDEST_POLE = 2.5  # against its rows' median distance from the middle of the strip
_FLAT = 10  # as a radius, against the spread of the inliers
_DENSER = 1.25
_NARROWER = 0.65  # each cap on the radius, against the last. The lower limit is half the cap.
_CLEAR_OF_LIMITS = 0.58, 0.95  # of the cap: a radius between these presses against neither limit
_ITERATIONS = 3000  # at least, since few samples of so noisy a surface give its model


def poles(model: Cylinder, task: Task, wide: Outcome) -> Iterator[Outcome]:
    """For each problem whose inliers form a strip: a thin cylinder that holds most of them.

    The radius is capped ever lower, until the best one presses against neither limit, or against
    the upper one after the lower. That of a wide cylinder always presses against the upper.
    """
    if wide.residuals is None:
        return
    now, least = of_host(wide.statistics), 0.0 if model.radius is None else model.radius[0]
    for at, width in _strips(task, wide):
        cap, rows = _WIDEST_POLE * width, task.problems.counts[wide.members[at]]
        was_too_wide = False
        while cap > max(least, now.threshold[at] / 10):
            thin = _capped(model, task, wide.members[[at]], max(least, cap / 2), cap)
            if of_host(thin.statistics).status != Status.OK:
                break
            held = int((thin.residuals[0, :rows] <= now.threshold[at]).sum())
            if held < _ON_THE_POLE * now.support[at]:
                break
            radius = task.estimator.layout.unflatten(thin.reports[0]).radius
            is_too_wide = radius / cap < _CLEAR_OF_LIMITS[0]
            if not is_too_wide and (was_too_wide or radius / cap < _CLEAR_OF_LIMITS[1]):
                yield thin
                break
            cap, was_too_wide = cap * _NARROWER, is_too_wide


def _capped(model: Cylinder, task: Task, member: Array, low: float, high: float) -> Outcome:
    pole, backend, columns = copy(model), task.estimator.backend, task.estimator.columns
    object.__setattr__(pole, "radius", np.array([low, high]))
    use = Use.SOLVING if task.estimator.formulas.traced.has_normals else Use.NONE
    estimator, numbers = estimator_for(pole, columns, backend, use)
    iterations = min(max(task.options.min_iterations, _ITERATIONS), task.options.max_iterations)
    # Noise as large as the radius would make the test of ambiguity doubt where the pole is.
    options = task.options._replace(is_trial=True, min_iterations=iterations)
    task = task._replace(estimator=estimator, numbers=numbers, options=options)
    outcome = fit_at_any_threshold(task, member)[-1]
    outcome.equations[False] = normal_equations(pole, columns, backend.name, outcome.reports)
    return outcome


@np.errstate(all="ignore")
def _strips(task: Task, wide: Outcome) -> list[tuple[int, float]]:
    """Their places in the outcome, and their rows' median distances from their middles."""
    now, problems, layout = of_host(wide.statistics), task.problems, task.estimator.layout
    some = slice(0, wide.residuals.shape[1], wide.residuals.shape[1] // _LOOKED_AT + 1)
    is_inlier = on_host(wide.residuals[:, some]) <= now.threshold[:, None]
    is_inlier &= np.arange(some.start, some.stop, some.step) < problems.counts[wide.members, None]
    xp = np if problems.device is None else task.estimator.backend.xp
    points = on_host(problems.stack(wide.members, xp)[:, some, :3])

    _, direction, radius = layout.unflatten(wide.reports[:, : layout.size])
    seen, each = is_inlier.sum(axis=1), np.arange(len(points))[:, None]
    places = np.arange(_PROBES) * seen[:, None] // _PROBES
    probes = np.argsort(~is_inlier, axis=1, kind="stable")[each, places]
    offsets = np.where(is_inlier[..., None], points - points[each, probes[:, :1]], 0)
    offsets -= is_inlier[..., None] * offsets.sum(axis=1, keepdims=True) / seen[:, None, None]
    # A cylinder that is as good as flat holds a pole in any direction, not only along its axis.
    squares, axes = np.linalg.eigh(np.nan_to_num(offsets.mT @ offsets))
    is_flat = radius * radius * seen > _FLAT**2 * squares[:, -1]
    direction = np.where(is_flat[:, None], axes[:, :, -1], direction)
    across = offsets - (offsets @ direction[..., None]) * direction[:, None]

    reach = np.minimum(_IN_THRESHOLDS * now.threshold, _IN_RADII * radius)
    own = across[each, probes]
    apart = (
        np.vecdot(own, own)[..., None] + np.vecdot(across, across)[:, None] - 2 * own @ across.mT
    )
    is_close = (apart < (reach * reach)[:, None, None]) & is_inlier[:, None]
    counts = is_close.sum(axis=2)
    # A scanner sees the side that faces it most densely, as the cosine of the angle.
    share, strips = np.fmax(_IN_A_STRIP, _DENSER * np.sin(reach / radius)), []
    is_strip = (counts.max(axis=1) >= share * seen) & (seen >= _FEWEST_SEEN)
    for at in np.flatnonzero(is_strip & (now.has_model > 0)).tolist():
        own = across[at, is_close[at, counts[at].argmax()]]
        aside = np.linalg.norm(own - np.median(own, axis=0), axis=1)
        strips.append((at, float(np.median(aside))))
    return strips
