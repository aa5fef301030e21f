"""The last refinement, on all rows and in float64.

Shapes keep the search's loss. Matches have noise of their own size, which a threshold only bounds,
and often with heavy tails. So Gaussian noise gets least squares on the rows that it can explain,
and heavier tails bend that into Geman and McClure's loss.
"""

from math import gamma
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector, where
from gpuransac.formula.program import Table
from gpuransac.models.traced import TracedModel
from gpuransac.ransac.data.rows import Rows, Setting
from gpuransac.ransac.stages.refining import Refiner, Term, residual_of

_REACH = 16.0  # squared, in mean squares of the inliers' distances
_NARROWEST = 1e-4  # squared, in thresholds
_HEAVY = 0.09  # the shortfall of the mean distance from a Gaussian's, as real matches have it
_DOUBT = 0.1  # of that shortfall, over the root of the inliers
# The loss bends no nearer than this, squared and in thresholds. Where a scene is not quite the
# model, a narrower one would fit its largest part alone.
_BEND = 0.38
_SETTLED = 1e-4  # reweighting creeps, and such a step is already far within the noise


class MatchPolisher:
    def __init__(self, traced: TracedModel) -> None:
        self._traced = traced
        self._refiner = Refiner(traced, _geman_mcclure)

    def run(self, backend: Backend, model: Array, lanes: Lanes, rows: Rows, passes: int) -> Array:
        arrays = model, rows.table, rows.setting, rows.frame
        moments = backend.reduce(self.moments, lanes, rows.lanes, *arrays)
        setting = backend.map(_for_noise, lanes, moments, rows.setting)[:, :, 0]
        return self._refiner.run(backend, model, lanes, rows._replace(setting=setting), passes)

    def moments(self, lane: Number, row: Number, models: Table, *rows: Any) -> Vector:
        """Of an inlier: 1, its squared distance, and its distance over a Gaussian's mean one."""
        _, _, residual, squared = residual_of(self._traced, models[lane], row, *rows)
        size = len(residual)
        mean_length = gamma((size + 1) / 2) / gamma(size / 2) * np.sqrt(2 / size)
        return where(squared <= 1, [1.0, squared, np.sqrt(squared) / mean_length], 0.0)


def _for_noise(lane: Number, moments: Table, numbers: Vector) -> list[Number]:
    count, squares, lengths = moments[lane]
    shortfall = 1 - lengths * lengths / (count * squares) - _DOUBT / np.sqrt(count)
    heaviness = np.fmin(np.fmax(shortfall / _HEAVY, 0.0), 1.0)
    reach, setting = np.fmax(_REACH * squares / count, _NARROWEST), Setting.read(numbers)
    return setting._replace(
        inverse_square=setting.inverse_square / reach,
        settled=_SETTLED,
        tails=heaviness * reach / _BEND,
    ).numbers()


def _geman_mcclure(squared: Number, setting: Setting) -> Term:
    """Cut off at the reach. Without tails, it is a square."""
    within = np.fmin(squared, 1.0)
    share = 1 / (1 + setting.tails * within)
    return Term(-within * share, squared <= 1, share * share, np.fmax(2.5 * share - 1.5, 0.2))
