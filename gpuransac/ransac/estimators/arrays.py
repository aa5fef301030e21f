"""The engine's steps for an `ArrayModel`: its own functions, one problem at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.backends import Array, Backend, Lanes, module_of
from gpuransac.models import ArrayModel
from gpuransac.models.base import Columns, total_columns
from gpuransac.models.layout import Layout
from gpuransac.models.policy import Policy
from gpuransac.ransac.data.rows import EVERYONE, Rows, Setting
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator, Solved
from gpuransac.slices import pieces

_MOST_COMPILED_COLUMNS = 7
_MEDIAN_ROWS = 200
_TRIMMING_STEPS = 30
_TRIMMING_GAIN = 0.98
_SETTLED = 1e-6  # the share of its score that a last refit gains


class ArrayEstimator(Estimator):
    policy = Policy(candidates=2)  # each costs several calls of the model's functions

    def __init__(self, backend: Backend, model: ArrayModel, columns: Columns) -> None:
        # The engine's own formulas are not worth compiling for what may be hundreds of columns.
        is_narrow = total_columns(columns) <= _MOST_COMPILED_COLUMNS
        self.backend = backend if is_narrow else backends.plain(backend)
        self.columns = columns
        self.sample_size = model.sample_size
        self.usual_iterations = getattr(model, "usual_iterations", None)
        self.noise_dimensions, self.trims = model.noise_dimensions, model.trims
        self.is_regression = model.is_regression
        self._model = model
        self._xp = backend.xp
        self._solutions, self._size = 1, 0  # until `fit` has been called
        # `distance` may well broadcast to (models, rows, columns), several times over.
        self._block = 1 << 18 if backend.on_host else 1 << 22

    @property
    def layout(self) -> Layout:
        return self._model.layout or Layout(None, ((self._size,),))

    @property
    def solutions(self) -> int:
        return self._solutions

    def bytes_a_sample(self, size: int) -> int:
        width = total_columns(self.columns)
        return 32 * (self._solutions * max(self._size, width) + size * width)

    def solve(self, samples: Array, lanes: Lanes, rows: Rows) -> Solved:
        xp, fitted = self._xp, []
        at_once = max(self._block // (samples.shape[1] * rows.table.shape[1]), 1)
        for problem, count in enumerate(lanes.counts.tolist()):
            for some in pieces(count, at_once):
                own = samples[problem, :, some]
                positions, solutions = self._fit(xp.ascontiguousarray(rows.table[problem].T[own.T]))
                fitted.append((problem, some.start + positions, solutions))
        models = xp.full((len(samples), self._size, self._solutions, lanes.width), np.nan)
        for problem, positions, solutions in fitted:
            if len(positions):
                models[problem][:, :, positions] = solutions.T
        exists = xp.isfinite(models).all(axis=1) & (self._size > 0)
        shape = len(samples), self._size, self._solutions * lanes.width
        return Solved(models.reshape(shape), exists.any(axis=1, keepdims=True), exists)

    def score(
        self, models: Array, lanes: Lanes, rows: Rows, only: Array = None, strict: bool = False
    ) -> Array:
        scores = self._xp.zeros((len(models), 1, lanes.width))
        each = self._each_problem(models, lanes, rows, only)
        for problem, chosen, own, points, inverse_square in each:
            for which, _, distances in self._distances(own, points):
                gains = self._support(distances, inverse_square)
                scores[problem, 0, chosen[which]] += gains.sum(axis=1)
        return scores

    def refine(
        self, models: Array, lanes: Lanes, rows: Rows, passes: int, only: Array = None
    ) -> Array:
        return self._refined(models, lanes, rows, passes, only, self.trims and passes > 1)

    def polish(self, models: Array, lanes: Lanes, rows: Rows, passes: int) -> tuple[Array, Any]:
        return self._refined(models, lanes, rows, passes, None, trims=False)[:, PARAMS], None

    def _refined(
        self, models: Array, lanes: Lanes, rows: Rows, passes: int, only: Array, trims: bool
    ) -> Array:
        refined = self._xp.zeros((len(models), PARAMS.start + self._size, lanes.width))
        each = self._each_problem(models, lanes, rows, only)
        for problem, chosen, own, points, inverse_square in each:
            for lane, params in zip(chosen.tolist(), own, strict=True):
                if trims:
                    starts = [params] if lane != chosen[0] else [params, self._of_central(points)]
                    ends = [self._trimmed(start, points, inverse_square) for start in starts]
                    params = max(ends, key=lambda end: end[0])[1]
                self._refit(params, points, inverse_square, passes, best=refined[problem, :, lane])
        return refined

    def classify(self, params: Array, rows: Rows) -> Any:
        thresholds = Setting.read(rows.setting.T).inverse_square[:, None] ** -0.5
        distances = self.distances(params, rows.table, rows.lanes, thresholds)
        with np.errstate(over="ignore"):
            return distances <= thresholds[..., None], (distances / thresholds[..., None]) ** 2

    def restore(self, models: Array, lanes: Lanes, rows: Rows) -> Array:
        return models

    def distances(self, params: Array, table: Array, lanes: Lanes, constants: Array) -> Array:
        xp = self._xp
        distances = xp.full((len(params), 1, lanes.width), np.nan)
        for problem, count in enumerate(lanes.counts.tolist()):
            points = table[problem, :, :count].T
            finite = xp.isfinite(points).all(axis=1)
            if xp.isfinite(params[problem]).all():
                kept = EVERYONE if finite.all() else finite
                own = distances[problem, 0, :count]
                own[kept] = self._distances_of_one(params[problem], points[kept])
        return distances

    def _fit(self, samples: Array) -> tuple[Array, Array]:
        """Which of the samples are not degenerate, and their (samples, K, P) models."""
        xp, minimal = self._xp, samples[:, : self.sample_size]
        positions = xp.arange(len(samples))
        if self._model.degenerate is not None:
            positions = positions[self._call("degenerate", (len(samples),), minimal) == 0]
        if not len(positions):
            return positions, None
        models = self._call("fit", None, minimal[positions])
        if models.ndim not in (2, 3) or len(models) != len(positions) or 0 in models.shape:
            raise ValueError(
                f"fit must return (H, P) or (H, K, P) models for H = {len(positions)} samples, "
                f"not an array of shape {models.shape}"
            )
        models = models.reshape(len(models), -1, models.shape[-1])
        if samples.shape[1] > self.sample_size:
            size = models.shape[2]
            refitted = [self._call("refit", (size,), sample) for sample in samples[positions]]
            models = xp.stack(refitted)[:, None]
        self._solutions, self._size = models.shape[1:]
        return positions, models

    def _of_central(self, points: Array) -> Array:
        """A fit to the rows nearest the medians. Trimming cannot shed rows of high leverage."""
        xp, some = self._xp, points[:: max(len(points) // _MEDIAN_ROWS, 1)]
        center = xp.median(some, axis=0)
        spread = xp.median(abs(some - center), axis=0)
        with np.errstate(all="ignore"):
            offsets = (points - center) * xp.where(spread > 0, 1 / spread, 0)
            nearest = (offsets * offsets).sum(axis=1).argsort()
        return self._call(
            "refit", (self._size,), points[nearest[: (len(points) + self.sample_size) // 2 + 1]]
        )

    def _trimmed(self, params: Array, points: Array, inverse_square: Array) -> tuple[float, Array]:
        """The best score and model in a run of concentration steps, as for least trimmed squares.

        Each refits to the nearer half of the rows, which so come to be inliers if most rows are.
        """
        best, best_score, median = params, 0.0, np.inf
        majority = min((len(points) + self.sample_size) // 2, len(points) - 1)
        for _ in range(_TRIMMING_STEPS):
            distances = self._distances_of_one(params, points)
            if (score := self._support(distances, inverse_square).sum()) > best_score:
                best, best_score = params, score
            before, median = median, float(self._xp.partition(distances, majority)[majority])
            if not median < _TRIMMING_GAIN * before or median < (0.1 / inverse_square) ** 0.5:
                break
            params = self._call("refit", (self._size,), points[distances <= median])
        return float(best_score), best

    def _refit(
        self, params: Array, points: Array, inverse_square: Array, passes: int, best: Array
    ) -> None:
        """Refit to the inliers while that raises the score, keeping the result in `best`."""
        for done in range(1, passes + 1):
            distances = self._distances_of_one(params, points)
            score = self._support(distances, inverse_square).sum()
            if done > 1 and not score > best[SCORE]:
                return
            is_last = done == passes or score - best[SCORE] < _SETTLED * score
            inliers = (distances <= inverse_square**-0.5).nonzero()[0]
            best[SCORE], best[INLIERS], best[PARAMS] = score, len(inliers), params
            if self._model.refit is None or len(inliers) < self.sample_size or is_last:
                return
            params = self._call("refit", (self._size,), points.take(inliers, axis=0))

    def _each_problem(self, models: Array, lanes: Lanes, rows: Rows, only: Array) -> Iterator[Any]:
        """Each problem, with its lanes to work on, their (H, P) models, rows and inverse square."""
        xp = self._xp
        sizes = rows.lanes.counts.tolist()
        for problem, count in enumerate(lanes.counts.tolist()):
            chosen = xp.arange(count) if only is None else only[problem, 0, :count].nonzero()[0]
            if not sizes[problem]:
                continue
            own = xp.ascontiguousarray(models[problem].T[chosen])
            points = xp.ascontiguousarray(rows.table[problem].T[: sizes[problem]], np.float64)
            yield problem, chosen, own, points, Setting.read(rows.setting[problem]).inverse_square

    def _distances(self, models: Array, points: Array) -> Iterator[tuple[slice, slice, Array]]:
        rows_at_once = max(self._block // points.shape[1], 1)
        for span in pieces(len(points), rows_at_once):
            some = self._xp.ascontiguousarray(points[span], np.float64)
            at_once = max(
                self._block // (some.size if self._model.broadcasts else 4 * len(some)), 1
            )
            for which in pieces(len(models), at_once):
                shape = which.stop - which.start, len(some)
                yield which, span, abs(self._call("distance", shape, models[which], some))

    def _distances_of_one(self, params: Array, points: Array) -> Array:
        distances = self._xp.empty(len(points))
        for _, span, block in self._distances(params[None], points):
            distances[span] = block[0]
        return distances

    def _support(self, distances: Array, inverse_square: Array) -> Array:
        with np.errstate(over="ignore"):
            gains = distances * distances
            gains *= -inverse_square
        gains += 1
        # NumPy has vector instructions for two arrays here, but not for an array and a scalar.
        return self._xp.fmax(gains, self._xp.zeros(gains.shape[-1]), out=gains)

    def _call(self, name: str, shape: tuple[int, ...] | None, *arrays: Array) -> Array:
        """One of the model's functions. Its arithmetic on hopeless samples raises no warning."""
        views = [array.view() for array in arrays]
        for view in views:
            if module_of(view) is np and name not in ("fit", "refit"):  # those get copies
                view.flags.writeable = False  # it may be the user's own data
        with np.errstate(all="ignore"):
            result = self._xp.asarray(getattr(self._model, name)(*views), dtype=np.float64)
        if shape is not None and result.shape != shape:
            raise ValueError(f"{name} must return an array of shape {shape}, not {result.shape}")
        return result
