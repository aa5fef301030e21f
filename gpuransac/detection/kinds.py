"""One of the models that a detection seeks, with all that it can do on the scene's rows.

Its instances are (1, parameters, 1) float64 arrays, in normalised coordinates.
"""

from typing import Any

import numpy as np

from gpuransac.backends import Array, Lanes
from gpuransac.detection.coherence import Coherence
from gpuransac.detection.scene import SPENT, Scene, evenly
from gpuransac.models import Line
from gpuransac.models.constraints import Shape
from gpuransac.models.traced import is_users
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.engine import explore
from gpuransac.ransac.estimators.base import PARAMS, SCORE, Estimator
from gpuransac.ransac.estimators.choosing import Use, estimator_for
from gpuransac.ransac.jobs import Job
from gpuransac.ransac.stages.normalization import measure
from gpuransac.ransac.stages.preparation import count_lost, needs_float64, subsample_of
from gpuransac.ransac.state import Statistics
from gpuransac.ransac.validation import many_to_one
from gpuransac.slices import pieces
from gpuransac.spatial.tree import Box

_ROWS_AT_ONCE, _WORTH_PRUNING = 1 << 18, 1 << 13
_REFITTED_ROWS, _CHECKED_ROWS = 2048, 8192
_FINDABLE_SHARE = 0.3  # a quick search expects a few all-inlier samples of such a structure
_MOST_QUICK_ITERATIONS = 2000


class Kind:
    def __init__(self, job: Job, scene: Scene, is_reported: bool = True) -> None:
        self.model, self.options, self.scene = job.model, job.task.options, scene
        self.is_reported = is_reported
        self.estimator = self.checking = self.solving = estimator = job.task.estimator
        """By distance alone; with normals; and with the quickest solver for those."""
        self.backend, self._numbers = estimator.backend, job.task.numbers[0]
        self._constants = scene.xp.asarray(self.constants(np.nan))
        self.uses_normals = scene.normals is not None and estimator.is_surface
        if self.uses_normals:
            self.checking, self.solving = (
                estimator_for(self.model, (3,), self.backend, use)[0]
                for use in (Use.CHECKING, Use.SOLVING)
            )
        self.complexity = -(estimator.noise_dimensions or 1), estimator.dof or estimator.sample_size
        """A curve is simpler than a surface, and then fewer degrees of freedom are."""
        self._is_euclidean = isinstance(self.model, Shape | Line) and not any(
            is_users(self.model, x) for x in ("residual", "distance")
        )

    def constants(self, threshold: float) -> Array:
        return np.append(threshold, self._numbers)[None]

    def prepare(self, threshold: float) -> None:
        """Choose the normalisation and the precision of the search."""
        estimator, backend, scene = self.estimator, self.backend, self.scene
        self.threshold, self._constants = threshold, scene.xp.asarray(self.constants(threshold))
        sample = self.table(evenly(free := scene.free(), _CHECKED_ROWS), False)
        lanes = backend.full_lanes(1, sample.shape[2])
        epsilon = backend.filled((1,), float(np.finfo(scene.rows.dtype).eps), np.float64)
        self._frame, single, self._setting = measure(
            estimator, sample, lanes, self._constants, epsilon
        )
        frame = self._frame[:, :, 0] if estimator.framed else None
        self._no_rows = Rows(None, self._lanes(1), self._setting[:, :, 0], frame)
        self._search_setting = self._setting
        if estimator.framed:
            table = subsample_of(estimator, sample, lanes, self._frame, single.astype(np.float32))
            if not needs_float64(count_lost(backend, table, lanes).item(), lanes.width):
                self._search_setting = single.astype(np.float32)
        if estimator.policy.rows_are_matches:
            every = self.normalised(scene.xp.arange(len(scene), dtype=np.int32)[None])
            scene.coherence = scene.coherence or Coherence(backend, every.table)
            rows = self.normalised(free[None])
            sharers = many_to_one.count_sharers(estimator, rows)
            if many_to_one.count_hubs(backend, sharers).item():
                kept = many_to_one.without_hubs(estimator, rows, sharers)
                scene.owners[free[scene.xp.isnan(kept[0, 0])]] = SPENT

    def rows(self, indices: Array, with_normals: bool = False, width: float = 1.0) -> Rows:
        """In the data's own frame, under a threshold that is `width` times as large."""
        rows = self._no_rows
        if width != 1:
            rows = rows._replace(setting=rows.setting.copy())
            rows.setting[:, 0] /= width * width
        return Rows(self.table(indices, with_normals), self._lanes(len(indices)), *rows[2:])

    def normalised(self, cells: Array, with_normals: bool = True) -> Rows:
        """(problems, rows) indices as the search wants them."""
        backend, (count, width), setting = self.backend, cells.shape, self._search_setting
        table, lanes = self.table(cells.ravel(), with_normals), backend.full_lanes(1, cells.size)
        table = subsample_of(self.estimator, table, lanes, self._frame, setting)
        table = backend.xp.ascontiguousarray(table.reshape(-1, count, width).swapaxes(0, 1))
        return Rows(table, backend.full_lanes(count, width), setting[:, :, 0].repeat(count, axis=0))

    def solver_for(self, indices: Array) -> Any:
        if self.solving is self.checking:
            return self.solving
        return self.solving if self.scene.share_with_normals(indices) > 0.5 else self.checking

    def search_quickly(self, rows: Rows, solver: Estimator, seed: int) -> tuple[Array, Statistics]:
        """Each problem's best refined model, for one that holds a good share of its rows."""
        size, least = solver.sample_size, max(solver.policy.min_iterations // 16, 32)
        cap = min(least + 3 / _FINDABLE_SHARE ** min(size, 9), _MOST_QUICK_ITERATIONS)
        cap = min(int(cap), self.options.max_iterations)
        options = self.options._replace(
            max_iterations=cap, min_iterations=min(least, cap), sample_size=size, seed=seed
        )
        optima, now = explore(solver, rows, options)
        return optima[self.backend.xp.arange(len(optima)), :, optima[:, SCORE].argmax(axis=1)], now

    def refitted(self, model: Array, indices: Array, width: float = 1.0) -> Array:
        rows = self.rows(evenly(indices, _REFITTED_ROWS), width=width)
        passes, one_lane = self.estimator.policy.passes, self.backend.full_lanes(1, 1)
        return self.estimator.refine(model, one_lane, rows, passes)[:, PARAMS].copy()

    def reach(self, model: Array, width: float, box: Box | None = None) -> Array:
        """The rows of each cell that may come within so many thresholds, and meets the box."""
        if not self._is_euclidean or len(self.scene) < _WORTH_PRUNING:
            return self.scene.boxes.rows_in(box)
        params, margin = self._restored(model), width * self.threshold
        return self.scene.boxes.rows_in(
            box, lambda centres, radii: ~(self.distances(params, centres) > 1.05 * radii + margin)
        )

    def distances(self, params: Array, rows: Array) -> Array:
        """Of (N, columns) rows from parameters in their frame, as results give them."""
        lanes = self._lanes(len(rows))
        return self.estimator.distances(params, rows.T[None], lanes, self._constants)[0, 0]

    def squares(self, model: Array, indices: Array, with_normals: bool = False) -> Array:
        """``(distance / threshold)**2``, or infinity for a row that may not support the model."""
        estimator, found = self.checking if with_normals else self.estimator, []
        for piece in pieces(len(indices), _ROWS_AT_ONCE):
            rows = self.rows(indices[piece], with_normals)
            found.append(estimator.classify(model[:, :, 0], rows)[1][0, 0])
        return self.scene.xp.concatenate(found) if found else self.scene.xp.zeros(0)

    def table(self, indices: Array, with_normals: bool) -> Array:
        rows = self.scene.rows.take(self.scene.xp.asarray(indices), axis=0)
        if with_normals and self.uses_normals:
            rows = self.scene.xp.concatenate([rows, self.scene.normals.take(indices, axis=0)], 1)
        return self.estimator.rectified(rows.T[None], self._lanes(len(rows)), self._constants)

    def _restored(self, model: Array) -> Array:
        return self.estimator.restore(model, self.backend.full_lanes(1, 1), self._no_rows)[:, :, 0]

    def _lanes(self, count: int) -> Lanes:
        return Lanes(self.scene.xp.array([count], np.int32), count)
