"""Drawing samples of distinct rows.

Every problem and backend maps one table of uniforms a round to its own rows, and each round has a
stream of its own. So no draw depends on the other problems in a batch.
"""

from functools import cache, lru_cache
from typing import Any
lazy from hashlib import blake2b

import numpy as np

from gpuransac.backends import Array, Backend, Lanes, replayed
from gpuransac.formula import Number, Vector, dot, repeat, some, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import GOLDEN, Rows

_GUIDED_ONE_IN = 4
_MOST_TRIES = 40
_EASY_ROUND = 2048  # a search that ends in rounds no wider has no need of nearby rows
_MOST_ROWS_IN_A_KERNEL = 12  # the kernel grows with the square of the sample
WIDEST_REPLAYED = 2048
"""Of a round's models. In a wider one, the kernels take most of the time anyway."""


class Sampler:
    def __init__(
        self,
        backend: Backend,
        seed: int,
        size: int,
        is_ranked: bool,
        is_spatial: bool = False,
    ) -> None:
        self.size = size
        self._is_guided = is_ranked and size <= _MOST_ROWS_IN_A_KERNEL
        self._is_spatial = is_spatial and size <= _MOST_ROWS_IN_A_KERNEL
        self.uniform_share = 1 - (self._is_guided + self._is_spatial) / _GUIDED_ONE_IN
        """Of the draws, those that treat all rows alike."""
        self.bits: Array = None
        """This round's (1, 1 + samples, size) integers, of which the first are for the preview."""
        self._backend, self._seed = backend, seed
        self._round = self._width = self.used = 0

    def start_round(self, width: int, used: int) -> None:
        """Make ready `width` samples, of which only the first are `used`."""
        self._round, self._width, self.used = self._round + 1, width, used
        samples = 1 + used * (self.size <= _MOST_ROWS_IN_A_KERNEL)
        bits, backend = _bits(self._seed, self._round, self.size, samples), self._backend
        is_small = used <= WIDEST_REPLAYED
        self.bits = backend.held("bits", bits, True) if is_small else backend.xp.asarray(bits)

    def uniforms(self, samples: int, size: int) -> Array:
        """(1, samples, size) integers for `fraction`, which belong to no round."""
        return self._backend.held("spare bits", _bits(self._seed, 0, size, samples))

    def draw_among(
        self, draws: Array, *parts: tuple[tuple[Array, Lanes], int]
    ) -> tuple[Array, Lanes]:
        """Samples with so many rows from each of some sets, as `Backend.compact` gives those."""
        lanes, sizes = self._backend.lanes(draws), tuple([size for _, size in parts])
        sets = [x for (indices, own), _ in parts for x in (indices, own.counts)]
        bits = self._backend.xp.asarray(_bits(self._seed, 0, sum(sizes), lanes.width)).mT
        return self._backend.map(_mixer(sizes), lanes, bits, *sets, dtype=np.int32), lanes

    def draw(self, lanes: Lanes, rows: Rows) -> Array:
        """(problems, size, lanes) indices of rows."""
        if self.size <= _MOST_ROWS_IN_A_KERNEL:
            drawn = _drawn(self._backend, lanes, self.bits, rows.lanes, self._is_guided)
            if self._is_spatial and self._width > _EASY_ROUND and lanes.width >= _GUIDED_ONE_IN:
                fewer = Lanes(lanes.counts // _GUIDED_ONE_IN, lanes.width // _GUIDED_ONE_IN)
                nearby = drawn, rows.table, rows.lanes.counts
                last_of_each = drawn[:, :, _GUIDED_ONE_IN - 1 :: _GUIDED_ONE_IN]
                last_of_each[:] = self._backend.map(_nearby_rows, fewer, *nearby, dtype=np.int32)
            return drawn
        counts, which = np.unique(rows.counts, return_inverse=True)
        seed = self._round, self._seed, 1
        tables = [
            _large_samples(np.random.default_rng(seed), count, self.size, self._width)
            for count in counts
        ]
        samples = np.array([table[: lanes.width].T for table in tables], np.int32)[which]
        return self._backend.xp.asarray(np.ascontiguousarray(samples))


@lru_cache(16)
def fixed_bits(size: int, samples: int) -> Array:
    """(1, size, samples) integers for `fraction` that no seed changes, on the host."""
    return _bits(0, 0, size, samples).mT


def _bits(seed: int, stream: int, size: int, samples: int) -> Array:
    raw = np.random.SFC64(_hashed_seed()(seed, stream)).random_raw((samples * size + 1) // 2)
    return raw.view(np.int32)[: samples * size].reshape(1, samples, size)


@cache
def _hashed_seed() -> Any:
    """NumPy's own way to seed a generator takes as long as a small round.

    The class is made when first needed, which spares ``import gpuransac`` NumPy's generators.
    """

    class HashedSeed(np.random.bit_generator.ISeedSequence):
        def __init__(self, *numbers: int) -> None:
            self._text = repr(numbers).encode()

        def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
            return np.frombuffer(blake2b(self._text).digest(), dtype, n_words)

    return HashedSeed


@replayed
def _drawn(backend: Backend, lanes: Lanes, bits: Array, rows: Lanes, is_guided: bool) -> Array:
    formula = _guided_rows if is_guided else _uniform_rows
    return backend.map(formula, lanes, bits[:, 1:].mT, rows.counts, dtype=np.int32)


def _uniform_rows(lane: Number, uniforms: Table, rows: Number) -> list[Number]:
    return distinct_rows(uniforms[lane], rows)


@cache
def _mixer(sizes: tuple[int, ...]) -> Formula:
    def mixed_rows(lane: Number, uniforms: Table, *parts: Any) -> list[Number]:
        shares = np.split(uniforms[lane], np.cumsum(sizes)[:-1])
        return [
            indices[np.fmax(np.fmin(place, count - 1), 0)][0]  # there may be too few rows
            for own, indices, count in zip(shares, parts[::2], parts[1::2], strict=True)
            for place in distinct_rows(own, count)
        ]

    return mixed_rows


def _guided_rows(lane: Number, uniforms: Table, rows: Number) -> list[Number]:
    """Some samples come from the best rows alone, as in PROSAC (Chum and Matas, 2005).

    Rather than grow that set on a schedule, each round tries all of its sizes, small ones most. The
    other samples stay uniform, so that misleading scores cost little and the confidence holds.
    """
    best = np.floor(2 * len(uniforms[lane]) + rows * ((lane * GOLDEN) % 1) ** 3)
    is_guided = lane % _GUIDED_ONE_IN == 1
    return distinct_rows(uniforms[lane], where(is_guided, np.fmin(best, rows), rows))


def _nearby_rows(lane: Number, samples: Table, table: Table, rows: Number) -> list[Number]:
    """A sample's first row, and for each other the nearest to it of several rows.

    A small shape then gives clean samples far more often, as in NAPSAC (Myatt et al., 2002), and
    the rows need no index.
    """
    first, *others = samples[(lane + 1) * _GUIDED_ONE_IN - 1]
    point, stride = table[first], np.floor(rows * GOLDEN)
    tries = where(lane % 2 == 0, _MOST_TRIES, _MOST_TRIES // 5)

    def nearer(state: Vector) -> Vector:
        best, least, row, tried = state
        square = dot(table[row] - point, table[row] - point)
        is_nearer = (square < least) & (square > 0) & (tried < tries)
        following = where(row + stride < rows, row + stride, row + stride - rows)
        return np.array([*where(is_nearer, [row, square], [best, least]), following, tried + 1])

    return [first, *[repeat(_MOST_TRIES, nearer, [x, np.inf, x, 0.0])[0] for x in others]]


def fraction(bits: Number) -> Number:
    """From 32 random bits, which are quicker to draw than a float, a uniform in [0, 1)."""
    return bits * 2.0**-32 + 0.5


def distinct_rows(uniforms: Vector, rows: Number) -> list[Number]:
    """Floyd's algorithm: each draw has one more row to choose from, and takes it on a repeat."""
    sample: list[Number] = []
    for still_to_draw, uniform in zip(reversed(range(len(uniforms))), uniforms, strict=True):
        choices = rows - still_to_draw
        index = np.floor(fraction(uniform) * choices)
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
