"""Ranking proposed models while rows are taken away from them."""

import numpy as np

from gpuransac.backends import Array
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator

_LEAST_SCORE = 0.35  # of the inliers asked for; an inlier scores about 0.8, and subsamples vary
_ROOM_TO_GROW = 3  # a model from one cell may fit this many times more rows once it is refined
_STILL_GROWN = 0.8  # of its score; a model that loses more may now be best somewhere else
_GROWING_PASSES = 12
_ROWS_GROWN_AT_ONCE = 200_000
_STANDARD_ERRORS = 3
_EVEN = 2 / 3  # the mean score of rows that fill the threshold evenly


class Proposals:
    """Scored on a subsample of the free rows. Each is refined only when it might be the best."""

    def __init__(
        self, estimator: Estimator, models: Array, rows: Rows, picked: Array, share: float
    ) -> None:
        """`models` is (1, parameters, models); `picked` is that `share` of free `rows`."""
        self._estimator, self._backend, self._models = estimator, estimator.backend, models
        self._rows, self._picked, self._share = rows, picked, share
        self._scores = self._score(picked)
        self._inliers = np.full(len(self._scores), np.inf)
        """Infinite for a model that has yet to be refined."""

    def best(self, least: int) -> Array:
        """The best (1, parameters, 1) model that may have so many inliers, or None."""
        while True:
            is_rough = np.isinf(self._inliers)
            doubt = _STANDARD_ERRORS * np.sqrt(least * self._share * (1 - self._share))
            hopes = self._scores * np.where(is_rough, _ROOM_TO_GROW, 1)
            hopes[self._inliers + doubt < least * self._share] = 0
            hopes[hopes < _LEAST_SCORE * least * self._share] = 0
            if not hopes.any() or not len(self._picked):
                return None
            hopes[~is_rough] *= _tightness(self._scores[~is_rough], self._inliers[~is_rough])
            if not is_rough[leader := hopes.argmax()]:
                return self._models[:, :, leader : leader + 1].copy()
            waiting = np.flatnonzero(is_rough & (hopes > 0))
            at_once = max(_ROWS_GROWN_AT_ONCE // len(self._picked), 4)
            self._grow(waiting[np.argsort(-hopes[waiting], kind="stable")[:at_once]])

    def remove(self, indices: Array) -> None:
        """Rows that no longer count for any model."""
        is_gone = self._backend.xp.isin(self._picked, indices)
        left = self._scores - self._score(self._picked[is_gone])
        self._inliers[left < _STILL_GROWN * self._scores] = np.inf
        is_grown = np.isfinite(self._inliers) & (self._scores > 0)
        self._inliers[is_grown] *= left[is_grown] / self._scores[is_grown]
        self._scores, self._picked = left, self._picked[~is_gone]

    def discard(self, model: Array) -> None:
        is_it = self._backend.to_host((self._models == model).all(axis=(0, 1)))
        self._scores[is_it] = 0

    def _score(self, indices: Array) -> Array:
        backend, count = self._backend, self._models.shape[2]
        if not len(indices) or not count:
            return np.zeros(count)
        subsample, lanes = self._rows.take(backend, indices), backend.full_lanes(1, count)
        return backend.to_host(self._estimator.score(self._models, lanes, subsample))[0, 0].astype(
            float
        )

    def _grow(self, chosen: Array) -> None:
        backend, positions = self._backend, self._backend.xp.asarray(chosen)
        models, lanes = self._models.take(positions, axis=2), backend.full_lanes(1, len(chosen))
        subsample = self._rows.take(backend, self._picked)
        refined = self._estimator.refine(models, lanes, subsample, _GROWING_PASSES)
        self._models[:, :, positions] = refined[:, PARAMS]
        on_host = backend.to_host(refined)[0]
        self._scores[chosen], self._inliers[chosen] = on_host[SCORE], on_host[INLIERS]


def _tightness(scores: Array, inliers: Array) -> Array:
    """From 1 for inliers without noise, to nearly 0 for those that a model merely cuts through.

    A straight line through many spans of wire holds more rows than any of them, but must wait.
    """
    return np.maximum((scores / np.maximum(inliers, 1) - _EVEN) / (1 - _EVEN), 0.05) ** 4
