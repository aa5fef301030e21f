"""The last refinement for matches, whose noise has heavy tails and a size of its own.

The loss is as wide as the inliers' noise asks, not as the threshold is. It narrows when their
distances have heavier tails than a Gaussian's, and for Gaussian noise is nearly least squares.
"""

from math import gamma
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector, maximum, minimum, where
from gpuransac.formula.program import Table
from gpuransac.models.recipe import Recipe
from gpuransac.ransac.refining import Refiner, Term, gap
from gpuransac.ransac.rows import Rows, Setting

_WIDTH = 5.0  # squared, in mean squares of Gaussian noise
_TAIL_POWER = 6  # so that the tails of real matches narrow it about threefold
_NARROWEST = 1e-4  # squared, in thresholds
_SETTLED = 1e-3  # reweighting creeps, and such a step is already far within the noise
_FADED = 16.0  # squared, in widths


def _geman_mcclure(squared: Number) -> Term:
    score = 1 / (1 + np.fmin(squared, _FADED))
    return Term(score, squared <= _FADED, score * score, np.fmax(2.5 * score - 1.5, 0.2))


class Weigher:
    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._refiner = Refiner(recipe, _geman_mcclure)

    def run(self, backend: Backend, model: Array, lanes: Lanes, rows: Rows, passes: int) -> Array:
        arrays = model, rows.table, rows.setting, rows.frame
        moments = backend.reduce(self.moments, lanes, rows.lanes, *arrays)
        setting = backend.map(_widened, lanes, moments, rows.setting)[:, :, 0]
        return self._refiner.run(backend, model, lanes, rows._replace(setting=setting), passes)

    def moments(self, lane: Number, row: Number, models: Table, *rows: Any) -> Vector:
        """Of an inlier: 1, its squared distance, and its distance over a Gaussian's mean one."""
        _, _, residual, squared = gap(self._recipe, models[lane], row, *rows)
        size = len(residual)
        mean_length = gamma((size + 1) / 2) / gamma(size / 2) * np.sqrt(2 / size)
        return where(squared <= 1, [1.0, squared, np.sqrt(squared) / mean_length], 0.0)


def _widened(lane: Number, moments: Table, numbers: Vector) -> list[Number]:
    count, squares, lengths = moments[lane]
    lightness = lengths * lengths / (count * squares)  # 1 for Gaussian noise
    width = _WIDTH * squares / count * minimum(maximum(lightness**_TAIL_POWER, 0.15), 1)
    setting = Setting.read(numbers)
    sharpness = setting.sharpness / np.fmax(width, _NARROWEST)
    return setting._replace(sharpness=sharpness, settled=_SETTLED).numbers()
