"""Drawing samples of distinct rows.

Every problem and backend maps one table of uniforms a round to its own rows, and a round always
uses up the same stretch of the stream. So no draw depends on the other problems in a batch.
"""

from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector, some, where
from gpuransac.formula.program import Table
from gpuransac.ransac.rows import GOLDEN, Rows

_GUIDED_ONE_IN = 4
_MOST_ROWS_IN_A_KERNEL = 12  # the kernel grows with the square of the sample


class Sampler:
    def __init__(
        self, backend: Backend, seed: np.random.SeedSequence, size: int, is_ranked: bool
    ) -> None:
        self.size = size
        self._is_guided = is_ranked and size <= _MOST_ROWS_IN_A_KERNEL
        self.uniform_share = 1 - self._is_guided / _GUIDED_ONE_IN
        """Of the draws, those that treat all rows alike."""
        self.phase: Array = None
        """A (1,) uniform for this round's subset of the rows, on the device."""
        self._backend, self._seed = backend, seed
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

    def spare(self, samples: int) -> Array:
        """Uniforms from a stretch of the stream that no number of rounds reaches."""
        generator = np.random.Generator(np.random.PCG64(self._seed).advance(1 << 100))
        return self._backend.xp.asarray(generator.random((1, samples, self.size))).transpose(
            0, 2, 1
        )

    def draw(self, lanes: Lanes, rows: Rows) -> Array:
        """(problems, size, lanes) indices of rows."""
        if self.size <= _MOST_ROWS_IN_A_KERNEL:
            arrays = self._uniforms, rows.lanes.counts
            return self._backend.map(
                _guided_rows if self._is_guided else _uniform_rows, lanes, *arrays, dtype=np.int32
            )
        counts, which = np.unique(rows.counts, return_inverse=True)
        tables = [
            _large_samples(np.random.default_rng(self._uniforms), count, self.size, self._width)
            for count in counts
        ]
        samples = np.array([table[: lanes.width].T for table in tables], np.int32)[which]
        return self._backend.xp.asarray(np.ascontiguousarray(samples))


def _uniform_rows(lane: Number, uniforms: Table, rows: Number) -> list[Number]:
    return distinct_rows(uniforms[lane], rows)


def _guided_rows(lane: Number, uniforms: Table, rows: Number) -> list[Number]:
    """Some samples come from the best rows alone, as in PROSAC (Chum and Matas, 2005).

    Rather than grow that set on a schedule, each round tries all of its sizes, small ones most. The
    other samples stay uniform, so that misleading scores cost little and the confidence holds.
    """
    best = np.floor(2 * len(uniforms[lane]) + rows * ((lane * GOLDEN) % 1) ** 3)
    is_guided = lane % _GUIDED_ONE_IN == 1
    return distinct_rows(uniforms[lane], where(is_guided, np.fmin(best, rows), rows))


def distinct_rows(uniforms: Vector, rows: Number) -> list[Number]:
    """Floyd's algorithm: each draw has one more row to choose from, and takes it on a repeat."""
    sample: list[Number] = []
    for still_to_draw, uniform in zip(reversed(range(len(uniforms))), uniforms, strict=True):
        choices = rows - still_to_draw
        index = np.floor(uniform * choices)
        is_repeat = some([False, *[index == taken for taken in sample]])
        sample.append(where(is_repeat, choices - 1, index))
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
