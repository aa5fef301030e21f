"""`verify_pairs`."""

from typing import Any

import numpy as np

from gpuransac.backends import device_for
from gpuransac.models import Camera, Fundamental, RelativePose
from gpuransac.pairs.planes import planar_ones
from gpuransac.pairs.results import GENERAL, NONE, PLANAR, ROTATION, Pairs
from gpuransac.pairs.rotations import are_rotations
from gpuransac.ransac import Fit, fit_many
from gpuransac.ransac.data.problems import many_problems
from gpuransac.ransac.data.quality import qualities


def verify_pairs(
    problems: Any,
    threshold: Any = 1.0,
    cameras: Any = None,
    *,
    mask: Any = None,
    quality: Any = None,
    confidence: float = 0.999,
    min_iterations: int | None = None,
    max_iterations: int | None = 10_000,
    min_inliers: int | float | None = None,
    max_false_alarms: float | None = 0.01,
    seed: int | None = 0,
    backend: str | None = None,
    progress: bool = False,
    memory_budget: int | None = None,
) -> Pairs:
    """Tell of each pair of images whether it is general, planar, a rotation or unrelated.

    Args:
        problems: A list of matches ``(x1, x2)``, or two (B, N, 2) arrays, as for `fit_many`.
        threshold: The largest Sampson distance of an inlier, in pixels. A homography's inliers may
            be twice as far, since its distance holds the noise of both images in both directions.
        cameras: ``(K1, K2)``, each a matrix or a `Camera`, or one for each pair. With them, each
            pair gets a pose rather than a fundamental matrix.
        max_iterations: It is lower than for `fit`, since each unrelated pair takes them all.
        max_false_alarms: It is lower too, so that a handful of matches that verify nothing fail.
        mask: As for `fit_many`, and so are the other keywords.

    >>> import gpuransac as gr
    >>> x1 = np.random.default_rng(0).uniform(0, 500, (200, 2))
    >>> gr.verify_pairs([(x1, x1 * [1.2, 0.9]), (x1, x1[::-1])]).kind.tolist()
    ['planar', 'none']
    """
    model, problems = _model_for(cameras), many_problems(problems, mask)
    keywords: dict[str, Any] = {
        "confidence": confidence,
        "min_iterations": min_iterations,
        "max_iterations": max_iterations,
        "min_inliers": min_inliers,
        "max_false_alarms": max_false_alarms,
        "seed": seed,
        "memory_budget": memory_budget,
    }
    fits = fit_many(
        model, problems, threshold, quality=quality, backend=backend, progress=progress, **keywords
    )
    scores = None if quality is None else qualities(quality, problems)
    kinds, homographies = np.where(fits.ok, GENERAL, NONE).astype("U8"), dict[int, Fit]()
    with device_for(backend, problems.device):
        for batch in fits.in_batches():
            for planes in planar_ones(fits, batch, problems, scores, threshold, keywords):
                kinds[planes.members] = np.where(are_rotations(fits, planes), ROTATION, PLANAR)
                homographies.update(zip(planes.members.tolist(), planes.fits, strict=True))
    return Pairs(fits, kinds, homographies)


def _model_for(cameras: Any) -> Fundamental | RelativePose:
    if cameras is None:
        return Fundamental()
    if isinstance(cameras, tuple) and len(cameras) == 2:
        return RelativePose(*cameras)
    if isinstance(cameras, Camera) or getattr(cameras, "shape", None) == (3, 3):
        return RelativePose(cameras)
    raise TypeError("cameras must be a tuple (K1, K2), or the one camera of all images")
