"""The rows that a detection works on, and which instance has claimed each."""

from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, module_of
from gpuransac.detection.coherence import Coherence
from gpuransac.ransac.data.normals import are_given, encoded, given_normals
from gpuransac.ransac.data.rows import Batch
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.stages.preparation import usable
from gpuransac.spatial.normals import Normals, local_normals
from gpuransac.spatial.tree import BLOCK, FARTHEST, Box, Boxes, kd_order

FREE, TRIED, HOPELESS, SPENT = -1, -2, -3, 2**31 - 1
"""Owners that are no instance. A row that was in a failed candidate is still free."""


class Scene:
    """The finite rows, in the order of a k-d tree. So a run of them is a neighbourhood."""

    def __init__(
        self, backend: Backend, estimator: Estimator, batch: Batch, gap: float | None
    ) -> None:
        self.backend, self.xp, self.gap = backend, backend.xp, gap
        self.dimension = estimator.columns[0] or 1
        """Of the first array, in which gaps are measured."""
        xp, raw = backend.xp, batch.raw[0]
        (finite, lanes), _ = usable(backend, batch.table, batch.lanes, False)
        finite = finite[0, 0, : int(lanes.counts[0])]
        rows = raw if len(finite) == len(raw) else raw.take(finite, axis=0)
        located = slice(None) if len(estimator.located) == raw.shape[1] else estimator.located
        self.order = finite[kd_order(backend, rows[:, located])] if len(finite) else finite
        """Each row's position in the input."""
        del rows, finite
        self.rows = raw.take(self.order, axis=0)
        self.quality = None if batch.quality is None else batch.quality[0, 0][self.order]
        self.normals: Array = None
        """As `ransac.data.normals` encodes them."""
        self.has_known_normals = False
        self.coherence: Coherence | None = None
        """For matches."""
        self.owners = xp.full(len(self), FREE, np.int32)
        if not len(self):
            return
        self.boxes = Boxes(self.rows, self.dimension)
        (kept, lanes), _ = usable(
            backend,
            self.rows.T[None],
            backend.lanes(np.array([len(self)])),
            estimator.ignores_copies,
        )
        if estimator.sample_size <= (count := int(lanes.counts[0])) < len(self):
            self.owners[:] = SPENT  # the copies of a spike
            self.owners[kept[0, 0, :count]] = FREE

    def __len__(self) -> int:
        return len(self.order)

    def add_normals(self, normals: Any, max_angle: float, roughness: float, rows: int) -> None:
        """`normals` is the keyword, for an input of so many rows."""
        if are_given(normals):
            found = Normals(*[x[self.order] for x in given_normals(normals, rows, self.xp)])
        else:
            found = local_normals(self.backend, self.rows, roughness)
        self.has_known_normals = normals is not None
        self.normals = encoded(found, max_angle if self.has_known_normals else 90)

    def free(self) -> Array:
        return (self.owners <= FREE).nonzero()[0].astype(np.int32)

    def points(self, indices: Array) -> Array:
        own = self.rows.take(indices, axis=0)[:, : self.dimension]
        return own.astype(np.float64, copy=False).clip(-FARTHEST, FARTHEST)

    def share_with_normals(self, indices: Array) -> float:
        normals = self.normals.take(evenly(indices, 256), axis=0)
        return int(((normals * normals).sum(axis=1) > 0.5).sum()) / max(len(normals), 1)

    def within(self, box: Box) -> Array:
        near = self.boxes.rows_in(box)
        columns = self.points(near).T.copy("C")
        return near[box.meets(columns, columns)]


def beside(indices: Array, is_chosen: Array, cell: int = 2 * BLOCK) -> Array:
    """Which of some rising indices are in a cell of the tree with a chosen one."""
    xp, cells = module_of(indices), indices // cell
    numbers = xp.zeros(len(indices), np.int32)
    numbers[1:] = (cells[1:] != cells[:-1]).cumsum()
    has_one = xp.zeros(len(indices), bool)
    has_one[numbers[is_chosen]] = True
    return has_one[numbers]


def evenly(indices: Array, count: int) -> Array:
    """At most so many."""
    if count >= len(indices):
        return indices
    return indices[module_of(indices).arange(1, 2 * count, 2) * len(indices) // (2 * count)]


def some_of(indices: Array, count: int, rng: np.random.Generator) -> Array:
    """One from each of so many equal stretches, in their order."""
    if count >= len(indices):
        return indices
    edges = np.arange(count + 1) * len(indices) // count
    return indices[module_of(indices).asarray(rng.integers(edges[:-1], edges[1:]))]
