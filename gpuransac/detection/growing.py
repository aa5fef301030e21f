"""Growing a model from a few of its rows, until it has all that are free."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.detection.kinds import Kind
from gpuransac.detection.proposals import SHELL
from gpuransac.detection.scene import FREE, beside, evenly
from gpuransac.models import Catenary
from gpuransac.spatial.patches import patches, rough_patches
from gpuransac.spatial.tree import Box

_MOST_STEPS = 16
_STILL_GROWING = 1.1  # times the rows of the step before
_STRETCHES = 8  # along a wire, in each of which the rows beside it are counted
_BESIDE_A_STRIP = 0.25  # of its own rows, in each of two rings around it; a roof's edge has half
_UNKNOWN_WEIGHT = 0.25  # of a row without a normal, against one whose normal disagrees


class Candidate(NamedTuple):
    kind: Kind
    model: Array
    rows: Array
    """The free ones that it would claim, rising."""
    agreeing: Array
    """Those, less the ones whose normals disagree."""
    taken: Array
    """Its inliers nearby that others have claimed."""
    score: float
    contrast: float
    is_real: bool
    """Whether its rows' normals bear a surface out, or a wire is no mere strip of one."""
    width: float = 1.0
    """Its own threshold, against the detection's. It is wider for a warped surface."""


def grown(
    kind: Kind, model: Array, seeds: Array, width: float = 1.0, fewest: float = 0
) -> Candidate:
    """Refit a model to its inliers within an ever wider box. Without a largest gap, then to all.

    Under `fewest` rows are not worth taking apart into patches.
    """
    scene, count, first_seeds = kind.scene, 0, seeds
    box: Box | None = _around(kind, seeds)
    contrast = 0.0  # within the last box, since the rest of the scene only adds strays
    for _ in range(_MOST_STEPS):
        inliers = _Inliers(kind, model, width, box)
        contrast = inliers.contrast if box is not None else contrast
        if scene.gap and len(inliers) >= fewest:
            inliers.keep_patch(seeds, rough_patches)
        found = inliers.candidate(contrast)
        is_done = len(found.agreeing) <= max(_STILL_GROWING * count, kind.estimator.sample_size)
        if is_done and (scene.gap or box is None or not count):
            break
        count, seeds = len(found.agreeing), found.rows
        if len(seeds):
            model = kind.refitted(model, found.agreeing, width)
        box = None if is_done or box is None else _around(kind, seeds)
    if scene.gap and len(found.rows) >= fewest:
        inliers.keep_patch(first_seeds, patches)
        if len((patch := inliers.candidate(contrast)).rows) * _STILL_GROWING < len(found.rows):
            return patch._replace(model=kind.refitted(model, patch.agreeing, width))
        return patch
    return found


def _around(kind: Kind, rows: Array) -> Box:
    return Box.around(kind.scene.points(evenly(rows, 1024))).widened(1.0, kind.scene.gap or 0.0)


class _Inliers:
    """A model's free inliers within a box."""

    def __init__(self, kind: Kind, model: Array, width: float, box: Box | None) -> None:
        self._kind, self._model, self._width = kind, model, width
        rows, xp = kind.reach(model, SHELL * width, box), kind.scene.xp
        squares = kind.squares(model, rows) / (width * width)
        is_free, is_inlier = kind.scene.owners.take(rows) <= FREE, squares <= 1
        loose = float(xp.fmax(1 - squares[is_free] / SHELL**2, 0).sum())
        self._shell = rows, squares
        self._taken, own = rows[is_inlier & ~is_free], (is_inlier & is_free).nonzero()[0]
        self._rows, self._scores = rows[own], 1 - squares[own]
        self.contrast = float(self._scores.sum()) / max(loose, 1)
        self._agrees = xp.ones(len(own), bool)
        if kind.uses_normals:  # a row at an edge has the normal of neither side
            self._agrees = kind.squares(model, self._rows, with_normals=True) < np.inf
            self._keep(beside(self._rows, self._agrees))

    def __len__(self) -> int:
        return len(self._rows)

    def keep_patch(self, seeds: Array, divide: Callable[[Array, Any], Array]) -> None:
        """The one that has most of the seeds."""
        scene, rows, seeds = self._kind.scene, self._rows, evenly(seeds, 256)
        if len(rows):
            numbers = divide(scene.points(rows), scene.gap)
            places = rows.searchsorted(seeds).clip(0, len(rows) - 1)
            held = numbers[places[rows[places] == seeds]]
            self._keep(numbers == (scene.xp.bincount(held).argmax() if len(held) else -1))

    def candidate(self, contrast: float) -> Candidate:
        kind, rows, agreeing, is_real = self._kind, self._rows, self._rows[self._agrees], True
        if disagreeing := len(rows) - len(agreeing):
            known = kind.scene.share_with_normals(agreeing)
            is_real = len(agreeing) * (known + _UNKNOWN_WEIGHT * (1 - known)) >= disagreeing
        if isinstance(kind.model, Catenary) and len(rows):
            is_real = not self._is_strip()
        facts = float(self._scores[self._agrees].sum()), contrast, is_real, self._width
        return Candidate(kind, self._model, rows, agreeing, self._taken, *facts)

    def _is_strip(self) -> bool:
        """Whether, along most of a curve, the rows beside it go on as they do on a surface.

        Another wire nearby lies at one distance, and a tree touches it in one place.
        """
        scene, (rows, squares) = self._kind.scene, self._shell
        is_near = squares <= SHELL**2
        own, near = (scene.points(x) for x in (evenly(self._rows, 256), rows[is_near]))
        axis = int((own.max(axis=0) - own.min(axis=0)).argmax())
        edges = evenly(scene.xp.sort(own[:, axis]), _STRETCHES + 1)
        rings = scene.xp.sqrt(squares[is_near]).astype(int).clip(0, 2)
        places = 3 * edges.searchsorted(near[:, axis]) + rings
        core, *beside = (
            scene.xp.bincount(places, minlength=3 * len(edges) + 3).reshape(-1, 3)[1:-1].T
        )
        is_crowded = scene.xp.minimum(*beside) >= _BESIDE_A_STRIP * core
        return bool(2 * is_crowded.sum() > len(is_crowded))

    def _keep(self, is_kept: Array) -> None:
        self._rows, self._scores, self._agrees = (
            x[is_kept] for x in (self._rows, self._scores, self._agrees)
        )
