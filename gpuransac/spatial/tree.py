"""A k-d tree that is nothing but an order of the points.

In that order, each run of ``2**k`` points that starts at a multiple of ``2**k`` is a cell.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array, Backend, module_of, on_host
from gpuransac.slices import pieces

LEAF = 16
BLOCK = 64
"""The points of the smallest cell that has a bounding box, and the cells within each larger one."""
FARTHEST = 1e150
"""Beyond it, a squared distance overflows."""

_MOST_COLUMNS = 6
_LOOKED_AT = 16  # of a cell's points, to tell its longest side
_CACHED_POINTS = 1 << 15


def kd_order(backend: Backend, points: Array) -> Array:
    """The int32 positions of finite (N, D) points, in the tree's order."""
    xp, order = backend.xp, backend.xp.arange(len(points), dtype=np.int32)
    columns = _in_float32(points[:, :_MOST_COLUMNS])

    def split(cell: slice, at: int) -> None:
        own = columns[:, cell]
        axis = xp.ptp(own[:, :: max(own.shape[1] // 256, 1)], axis=1).argmax()
        moves = xp.argpartition(own[int(axis)], at)
        for row in (order[cell], *own):
            row[:] = row.take(moves)

    def finish(cell: slice) -> None:
        indices, own = order[None, cell], columns[:, None, cell]
        while indices.shape[1] > LEAF:
            indices, own = halved(indices, own)
        order[cell] = indices.ravel()

    # The host finishes one cell at a time, within its cache. A device halves them all at once.
    largest, cells, whole = _CACHED_POINTS if backend.on_host else np.inf, [(0, len(points))], []
    while cells:
        cuts = []
        for start, stop in cells:
            if (size := stop - start) <= largest and size.bit_count() == 1:
                whole.append(slice(start, stop))
            elif size > LEAF:
                cuts.append((start, 1 << (size - 1).bit_length() - 1, stop))
        list(backend.each(lambda cut: split(slice(cut[0], cut[2]), cut[1]), cuts))
        cells = [x for a, at, b in cuts for x in ((a, a + at), (a + at, b))]
    list(backend.each(finish, whole))
    return order


def halved(indices: Array, columns: Array, bias: Array = 1) -> tuple[Array, Array]:
    """Cut (cells, points) across their longest sides. `columns` is (D, cells, points)."""
    xp, (count, width) = module_of(indices), indices.shape
    # With the points first, NumPy compares whole rows of cells at a time.
    seen = xp.ascontiguousarray(columns[:, :, :: max(width // _LOOKED_AT, 1)].transpose(2, 0, 1))
    axes = (xp.ptp(seen, axis=0) * bias).argmax(axis=0)
    moves = xp.argpartition(columns[axes, xp.arange(count)], width // 2, axis=1)
    moves = (moves + width * xp.arange(count)[:, None]).reshape(2 * count, -1)
    return indices.take(moves), columns.reshape(len(columns), -1).take(moves, axis=1)


class Box(NamedTuple):
    """Its least and greatest coordinates, on the host."""

    low: Array
    high: Array

    @classmethod
    def around(cls, points: Array) -> Box:
        columns = module_of(points).ascontiguousarray(points.T)
        return cls(on_host(columns.min(axis=1)), on_host(columns.max(axis=1)))

    def widened(self, share: float, margin: float = 0.0) -> Box:
        """On each side, by that share of the longest."""
        more = share * (self.high - self.low).max() + margin
        return Box(self.low - more, self.high + more)

    def meets(self, low: Array, high: Array) -> Array:
        """Which of the boxes with these (D, boxes) corners."""
        xp = module_of(low)
        return (
            (high >= xp.asarray(self.low)[:, None]) & (low <= xp.asarray(self.high)[:, None])
        ).all(0)


class Boxes:
    """The bounding boxes of the cells of rows that are in the tree's order."""

    def __init__(self, rows: Array, dimension: int) -> None:
        """They are measured in so many of the first columns."""
        xp, self._count = module_of(rows), len(rows)
        low, high = (_of_blocks(rows, x).astype(np.float64) for x in ("min", "max"))
        low, high = low.clip(-FARTHEST, FARTHEST), high.clip(-FARTHEST, FARTHEST)
        self._levels: list[tuple[Array, ...]] = []
        """Corners, centres and radii, of the largest cells first."""
        while True:
            corners = xp.stack([low.T[:dimension], high.T[:dimension]]).copy("C")
            radii = xp.linalg.norm(corners[1] - corners[0], axis=0) / 2
            self._levels.insert(0, (corners, (low + high) / 2, radii))
            if len(low) <= BLOCK * BLOCK:
                break
            low, high = _of_blocks(low, "min"), _of_blocks(high, "max")

    def rows_in(
        self, box: Box | None, is_near: Callable[[Array, Array], Array] | None = None
    ) -> Array:
        """The rising positions of the rows in each cell that meets the box.

        A cell must also pass `is_near`, which takes centres and radii.
        """
        xp = module_of(self._levels[0][0])
        sizes = [*[len(radii) for *_, radii in self._levels], self._count]
        cells, within = xp.arange(sizes[0], dtype=np.int32), xp.arange(BLOCK, dtype=np.int32)
        for (corners, centres, radii), size in zip(self._levels, sizes[1:], strict=True):
            if box is not None:
                is_all = len(cells) == len(radii)
                cells = cells[box.meets(*(corners if is_all else corners.take(cells, axis=2)))]
            if is_near is not None and len(cells):
                cells = cells[is_near(centres.take(cells, axis=0), radii.take(cells))]
            cells = (cells[:, None] * BLOCK + within).ravel()
            if len(cells) and (beyond := int(cells[-1]) + 1 - size) > 0:
                cells = cells[:-beyond]
        return cells


def _of_blocks(values: Array, extreme: str) -> Array:
    xp, found = module_of(values), []
    for piece in pieces(len(values), BLOCK << 10):
        own = values[piece]
        own = xp.concatenate([own, own[-1:].repeat(-len(own) % BLOCK, axis=0)])
        own = xp.ascontiguousarray(own.reshape(-1, BLOCK, own.shape[1]).swapaxes(0, 1))
        found.append(getattr(own, extreme)(axis=0))
    return xp.concatenate(found)


@np.errstate(over="ignore")
def _in_float32(points: Array) -> Array:
    """(D, N), about their middle, so that map coordinates keep their order."""
    xp = module_of(points)
    sample = points[:: len(points) // 64 + 1].astype(np.float64)
    middle = xp.sort(sample, axis=0)[len(sample) // 2]
    spread = float(xp.sort(abs(sample - middle).max(axis=1))[len(sample) // 2]) or 1.0
    columns = xp.empty(points.shape[::-1], np.float32)
    for piece in pieces(len(points), 1 << 18):
        for column, values, centre in zip(columns, points[piece].T, middle, strict=True):
            column[piece] = ((values - centre) / spread).clip(-1e30, 1e30)
    return columns
