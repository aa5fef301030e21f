"""Finding the pairs whose matches one homography holds.

A pair whose epipolar geometry is clear needs only a glance at a few of its inliers. For the others
a homography is sought in full, and is enough unless the matches off it beat chance.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpuransac import backends
from gpuransac.backends import Array, on_host
from gpuransac.models import Fundamental, Homography
from gpuransac.models.options import for_problem
from gpuransac.pairs.lens_homography import LensHomography
from gpuransac.ransac import Fit, Fits, fit_many
from gpuransac.ransac.data.problems import Problems, Stacked
from gpuransac.ransac.estimators.choosing import like_input
from gpuransac.ransac.outcome import Outcome
from gpuransac.ransac.state import Statistics, Status, of_host
from gpuransac.ransac.validation.significance import log_false_alarms

TRANSFER = 2.0
"""A homography's threshold, against that of the Sampson distance."""

_GLANCED_AT = 48  # inliers, among which a homography is first tried
_GLANCE = 32  # the samples of that trial
_MOSTLY = 0.6  # of those inliers, which it must hold to be sought in full
_CLEARLY_OFF = 2.5  # of a homography's thresholds
_WITHIN_A_BAND = 2 / np.pi * np.sqrt(2) / TRANSFER  # of directions, a threshold off the plane
_PLAINLY_OFF = 0.24  # of the inliers: if more are off the plane, the scene has depth
_FEWEST_OFF = 10
_LEAST_OFF = 0.05  # of the inliers: if fewer are off the plane, it has none
_FALSE_ALARMS = 1e-3  # between those shares, the matches off the plane must beat chance


class Planes(NamedTuple):
    """Some pairs, with their homographies."""

    members: Array
    fits: list[Fit]
    inliers: Array
    """(pairs, a few, 2) of each one's in the first image, on the host."""


def planar_ones(
    fits: Fits,
    batch: Outcome,
    problems: Problems,
    quality: Problems | None,
    threshold: Any,
    keywords: dict[str, Any],
) -> Iterator[Planes]:
    """Among one batch of the epipolar fits."""
    now, backend = of_host(batch.statistics), backends.get(fits.backend)
    xp, counts = backend.xp, problems.counts[batch.members]
    is_open = (now.finite_rows > Homography.sample_size) & (now.status != Status.NEEDS_FLOAT64)
    if not is_open.any():
        return
    rows, keywords = problems.stack(batch.members, xp), keywords | {"backend": fits.backend}
    is_row = xp.arange(rows.shape[1]) < xp.asarray(counts)[:, None]
    # A model that is no better than chance says nothing of what else there may be.
    has_model = np.isin(now.status, (Status.OK, Status.AMBIGUOUS))
    is_inlier = is_row & xp.asarray(has_model)[:, None]
    if has_model.any():
        is_inlier &= xp.asarray(batch.residuals) <= xp.asarray(now.threshold)[:, None]

    if len(clear := np.flatnonzero((now.status == Status.OK) & (now.is_simpler == 0))):
        few = _spread(rows[clear], is_inlier[clear], _GLANCED_AT)
        glance: dict[str, Any] = {
            "min_iterations": 0,
            "max_iterations": _GLANCE,
            "min_inliers": None,
            "max_false_alarms": None,
        }
        model = _homography(fits.model, batch.members[clear])
        held = fit_many(model, _matches(few), TRANSFER * now.threshold[clear], **keywords | glance)
        is_open[clear] = held.n_inliers >= _MOSTLY * _GLANCED_AT
    if not len(at := np.flatnonzero(is_open)):
        return

    scores: Any = quality and quality.stack(batch.members[at], xp)[..., 0]
    planes = fit_many(
        _homography(fits.model, batch.members[at]),
        _matches(rows[at], counts[at], problems),
        threshold if isinstance(threshold, str) else TRANSFER * now.threshold[at],
        quality=scores
        if scores is None
        else [x[:n] for x, n in zip(scores, counts[at], strict=True)],
        **keywords,
    )
    ratios = xp.full(is_row[at].shape, np.nan)
    for own in planes.in_batches():
        if own.residuals is not None:
            found = xp.asarray(own.residuals) / xp.asarray(planes.threshold[own.members, None])
            ratios[own.members, : found.shape[1]] = found
    ratios = xp.where(is_row[at], ratios, np.nan)
    has_depth = _has_depth(
        Statistics(*[x[at] for x in now]), rows[at], ratios, is_inlier[at], fits.model
    )
    if len(flat := np.flatnonzero(planes.ok & ~has_depth)):
        few = _spread(rows[at[flat]], ratios[flat] <= 1, _GLANCED_AT)
        yield Planes(batch.members[at[flat]], planes[flat], on_host(few[..., :2]))


def _has_depth(now: Statistics, rows: Array, ratios: Array, is_inlier: Array, model: Any) -> Array:
    """From the epipolar fits, and each row's distance from the homography in its thresholds."""
    xp, is_off = backends.module_of(ratios), ratios > _CLEARLY_OFF
    # A match that misses the plane narrowly is near its epipolar line in many directions.
    nearby = xp.where(is_off, _WITHIN_A_BAND / xp.fmax(ratios, 1), 0)
    chances = xp.fmax(nearby, xp.asarray(now.chance)[:, None]) * is_off
    is_deciding = is_off & is_inlier
    off, deciding, expected = on_host(xp.stack([is_off, is_deciding, chances]).sum(axis=2))
    for points in rows[..., :2], rows[..., 2:]:  # SIFT may give two keypoints in one place
        deciding = np.minimum(deciding, 2 * _distinct(points, is_deciding))
    alarms = log_false_alarms(np.maximum(off, 2), deciding, expected / np.maximum(off, 1), 2)
    shares = deciding / np.maximum(now.support, 1)
    has_depth = (alarms < np.log(_FALSE_ALARMS)) & (shares > _LEAST_OFF)
    has_depth |= shares > _PLAINLY_OFF  # which among a few matches is all the evidence there can be
    if isinstance(model, Fundamental):  # one that is ok has passed a test of this kind already
        has_depth |= (shares > 2 * _LEAST_OFF) & (deciding >= _FEWEST_OFF)
    return has_depth & (now.status == Status.OK) & (now.is_simpler == 0)


def _distinct(points: Array, is_chosen: Array) -> Array:
    """How many of each pair's chosen points differ. An epipole can claim all matches of one."""
    xp = backends.module_of(points)
    keys = points[..., 0].astype(np.float64) + np.pi * points[..., 1]
    rising = xp.sort(xp.where(is_chosen, keys, np.inf), axis=1)
    return on_host((rising[:, 1:] > rising[:, :-1]).sum(axis=1) + (rising[:, -1] < np.inf))


def _spread(rows: Array, is_chosen: Array, count: int) -> Array:
    """So many of each pair's chosen rows, with repeats if it has fewer."""
    xp = backends.module_of(rows)
    places = xp.arange(count) * is_chosen.sum(axis=1, keepdims=True) // count
    order, each = xp.argsort(~is_chosen, axis=1, kind="stable"), xp.arange(len(rows))[:, None]
    return rows[each, order[each, places]]


def _matches(rows: Array, counts: Array = None, like: Problems | None = None) -> Stacked:
    rows = rows if like is None else like_input(rows, like)
    return Stacked([rows[..., :2], rows[..., 2:]], counts=counts)


def _homography(model: Any, members: Array) -> Homography:
    own = for_problem(model, members)
    if all(getattr(own, name, None) is None for name in ("lens1", "lens2")):
        return Homography()
    return LensHomography(own.K1, own.K2, own.lens1, own.lens2)
