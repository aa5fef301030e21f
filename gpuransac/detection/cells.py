"""Proposing models from neighbourhoods.

A structure that is a thousandth of a cloud may fill one cell of it. So the rows are cut into the
cells of a k-d tree, and the engine fits all cells of a level at once, as a batch of small problems.
"""

from collections.abc import Iterator

import numpy as np

from gpuransac.backends import Array, Backend, module_of
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.engine import explore
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator
from gpuransac.ransac.options import Options

_ROWS_OF_A_LEAF = 96  # that are looked at
_ROWS_OF_A_CELL = 256
_SAMPLES_IN_A_CELL = 4  # at least
_FINDABLE_SHARE = 0.3  # of a cell: its search expects a few all-inlier samples of such a structure
_LEAST_SHARE = 0.1
_MOST_ITERATIONS = 2000
_FEW_CELLS = 32  # from there on, every second level is enough


def local_proposals(
    estimator: Estimator,
    rows: Rows,
    free: Array,
    least: int,
    options: Options,
    rng: np.random.Generator,
) -> Iterator[Array]:
    """(parameters, models) for each level, down to cells of about `least` of the `free` rows."""
    backend, size = estimator.backend, estimator.sample_size
    depth = int(np.log2(max(len(free) / max(0.7 * least, _SAMPLES_IN_A_CELL * size), 1)))
    leaf = min(len(free) >> depth, max(_ROWS_OF_A_LEAF, _SAMPLES_IN_A_CELL * size))
    cap = min(
        int(min(32 + 3 / _FINDABLE_SHARE ** min(size, 9), _MOST_ITERATIONS)), options.max_iterations
    )
    options = options._replace(max_iterations=cap, min_iterations=min(32, cap), sample_size=size)
    cells = some_of(free, leaf << depth, rng)[None]
    points = rows.take(backend, cells[0]).table[0, backend.xp.asarray(estimator.located)][:, None]
    for level in range(1, depth + 1):
        cells, points = _halved(cells, points, rng)
        if len(cells) > _FEW_CELLS and (depth - level) % 2:
            continue
        stride = max(cells.shape[1] // max(_ROWS_OF_A_CELL, leaf), 1)
        problems = _as_problems(backend, rows, cells[:, ::stride])
        optima, now = explore(estimator, problems, options)
        if now.score.any():
            best = optima[backend.xp.arange(len(cells)), :, optima[:, SCORE].argmax(axis=1)]
            yield best[best[:, INLIERS] > size + _LEAST_SHARE * problems.lanes.width, PARAMS].T


def some_of(indices: Array, count: int, rng: np.random.Generator) -> Array:
    """One from each of so many equal stretches, in their order."""
    if count >= len(indices):
        return indices
    edges = np.arange(count + 1) * len(indices) // count
    return indices[module_of(indices).asarray(rng.integers(edges[:-1], edges[1:]))]


def _halved(cells: Array, points: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Cut (cells, rows) across their longest sides. `points` is (columns, cells, rows)."""
    xp, (count, width) = module_of(cells), cells.shape
    # Chance has a say, so that a structure on a cut may lie whole in a cell the next time.
    sides = xp.ptp(points, axis=2) * xp.asarray(rng.uniform(0.6, 1, points.shape[:2]))
    order = points[sides.argmax(axis=0), xp.arange(count)].argsort(axis=1)
    order = (order + width * xp.arange(count)[:, None]).reshape(2 * count, -1)
    return cells.take(order), points.reshape(len(points), -1).take(order, axis=1)


def _as_problems(backend: Backend, rows: Rows, cells: Array) -> Rows:
    count, width = cells.shape
    table = rows.take(backend, cells.ravel()).table.reshape(-1, count, width).swapaxes(0, 1)
    return Rows(
        backend.xp.ascontiguousarray(table),
        backend.full_lanes(count, width),
        rows.setting.repeat(count, axis=0),
    )
