"""Drawing samples of distinct rows.

Every problem and backend maps one table of uniforms a round to its own rows, and a round always
uses up the same stretch of the stream. So no draw depends on the other problems in a batch.
"""

from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number
from gpuransac.formula.program import Table
from gpuransac.ransac.rows import Rows

_MOST_ROWS_IN_A_KERNEL = 12  # the kernel grows with the square of the sample


class Sampler:
    def __init__(self, backend: Backend, seed: np.random.SeedSequence, size: int) -> None:
        self.size = size
        self.phase: Array = None
        """A (1,) uniform for this round's subset of the rows, on the device."""
        self._backend = backend
        self._stream = np.random.PCG64(seed)
        self._generator = np.random.Generator(self._stream)
        self._uniforms: Any = None
        self._width = self._unused = 0

    def start_round(self, width: int, used: int) -> None:
        """Take `width` samples' worth of the stream, of which only the first are `used`."""
        self._stream.advance(self._unused)
        self.phase = self._backend.xp.asarray(self._generator.random(1))
        self._width = width
        if self.size > _MOST_ROWS_IN_A_KERNEL:
            self._uniforms = self._stream.random_raw()
        else:
            uniforms = self._generator.random((1, used, self.size))
            self._unused = (width - used) * self.size
            self._uniforms = self._backend.xp.asarray(uniforms).transpose(0, 2, 1)

    def draw(self, lanes: Lanes, rows: Rows) -> Array:
        """(problems, size, lanes) indices of rows."""
        if self.size <= _MOST_ROWS_IN_A_KERNEL:
            arrays = self._uniforms, rows.lanes.counts
            return self._backend.map(_distinct_rows, lanes, *arrays, dtype=np.int32)
        counts, which = np.unique(rows.counts, return_inverse=True)
        tables = [
            _large_samples(np.random.default_rng(self._uniforms), count, self.size, self._width)
            for count in counts
        ]
        samples = np.array([table[: lanes.width].T for table in tables], np.int32)[which]
        return self._backend.xp.asarray(np.ascontiguousarray(samples))


def _distinct_rows(lane: Number, uniforms: Table, rows: Number) -> list[Number]:
    """Each row is drawn among those left, then moved past the ones already taken."""
    sample: list[Number] = []
    rising: list[Number] = []
    for uniform in uniforms[lane]:
        index = np.floor(uniform * (rows - len(sample)))
        for taken in rising:
            index = index + (index >= taken)
        sample.append(index)
        for at, taken in enumerate(rising):
            rising[at], index = np.fmin(taken, index), np.fmax(taken, index)
        rising.append(index)
    return sample


def _large_samples(generator: np.random.Generator, rows: int, size: int, count: int) -> Array:
    if rows <= 4 * size:
        return generator.permuted(np.tile(np.arange(rows), (count, 1)), axis=1)[:, :size]
    samples = generator.integers(rows, size=(count, size))
    while True:
        samples.sort(axis=1)
        repeats = samples[:, 1:] == samples[:, :-1]
        if not repeats.any():
            return generator.permuted(samples, axis=1)
        samples[:, 1:][repeats] = generator.integers(rows, size=repeats.sum())
