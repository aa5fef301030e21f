"""Drawing samples of distinct rows.

Random numbers are hashes of a key and a lane, so no draw depends on the other problems in a batch.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes, State
from gpuransac.backends.recording import PADDING
from gpuransac.formula import Number, Vector, dot, repeat, some, where
from gpuransac.formula.program import Formula, Table
from gpuransac.formula.values import as_integer, hashed
from gpuransac.ransac.data.rows import GOLDEN, Positions, Rows
from gpuransac.ransac.state import Search

_GUIDED_ONE_IN = 4
_MOST_TRIES = 40
_EASY_ROUND = 1024  # a search that ends in rounds no wider has no need of nearby rows
_MOST_ROWS_IN_A_KERNEL = 12  # the kernel grows with the square of the sample


def uniform_share(sample_size: int, is_guided: bool, is_spatial: bool) -> float:
    """Of the draws, those that treat all rows alike."""
    return 1 - (is_guided + is_spatial) * (sample_size <= _MOST_ROWS_IN_A_KERNEL) / _GUIDED_ONE_IN


def draw(search: Search, state: State, rows: Rows) -> tuple[Array, Lanes]:
    """A round's (problems, sample size, lanes) indices of rows."""
    backend, size = search.backend, search.sample_size
    lanes = backend.counted(state.draws, backend.widest_round + PADDING, exactly=True)
    if size > _MOST_ROWS_IN_A_KERNEL:
        return _large_samples(backend, state.key, lanes, rows.lanes, size), lanes
    samples = backend.map(_sampler(size, search.is_guided), lanes, state.key, rows.lanes.counts)
    if search.estimator.policy.samples_nearby:
        counts = backend.once(_nearby_count, lanes.counts)[:, 0, 0]
        fewer = Lanes(counts, max(lanes.width // _GUIDED_ONE_IN, 1))
        points = rows.table[:, : search.estimator.width]
        nearby = backend.map(_nearby_rows, fewer, samples, points, rows.lanes.counts)
        samples = backend.map(_with_nearby, lanes, samples, nearby, counts)
    return samples, lanes


def draw_among(
    backend: Backend, key: Array, lanes: Lanes, *parts: tuple[Positions, int]
) -> tuple[Array, Lanes]:
    """Samples with so many rows from each of some sets."""
    sets = [x for (indices, own), _ in parts for x in (indices, own.counts)]
    return backend.map(_mixer(tuple([size for _, size in parts])), lanes, key, *sets), lanes


def fraction(bits: Number) -> Number:
    """From 32 random bits, a uniform in [0, 1]."""
    return bits * 2.0**-32 + 0.5


def uniforms(key: Number, lane: Number, count: int) -> Vector:
    return np.array([fraction(hashed(hashed(key, lane), at)) for at in range(count)])


def distinct_rows(uniforms: Vector, rows: Number) -> list[Number]:
    """Floyd's algorithm: each draw has one more row to choose from, and takes it on a repeat."""
    sample: list[Number] = []
    for still_to_draw, uniform in zip(reversed(range(len(uniforms))), uniforms, strict=True):
        choices = rows - still_to_draw
        index = np.floor(uniform * choices)
        is_repeat = some([False, *[index == taken for taken in sample]])
        sample.append(where(is_repeat, choices - 1, index))
    return sample


@cache
def _sampler(size: int, is_guided: bool) -> Formula:
    def sample(lane: Number, key: Table, rows: Number) -> list[Number]:
        """If guided, some samples come from the best rows alone, as in PROSAC (Chum and Matas).

        Rather than grow that set on a schedule, each round tries all of its sizes, small ones most.
        The other samples stay uniform, so misleading scores cost little and the confidence holds.
        """
        if is_guided:
            best = np.floor(2 * size + rows * fraction(hashed(hashed(key[0][0], lane), -1)) ** 3)
            rows = where(lane % _GUIDED_ONE_IN == 1, np.fmin(best, rows), rows)
        return [as_integer(x, lane) for x in distinct_rows(uniforms(key[0][0], lane, size), rows)]

    return sample


@cache
def _mixer(sizes: tuple[int, ...]) -> Formula:
    def mixed_sample(lane: Number, key: Table, *parts: Any) -> list[Number]:
        shares = np.split(uniforms(key[0][0], lane, sum(sizes)), np.cumsum(sizes)[:-1])
        return [
            indices[np.fmax(np.fmin(place, count - 1), 0)][0]  # there may be too few rows
            for own, indices, count in zip(shares, parts[::2], parts[1::2], strict=True)
            for place in distinct_rows(own, count)
        ]

    return mixed_sample


def _nearby_count(lane: Number, draws: Number) -> Number:
    return as_integer(where(draws > _EASY_ROUND, draws / _GUIDED_ONE_IN, 0.0), lane)


def _with_nearby(lane: Number, samples: Table, nearby: Table, count: Number) -> list[Number]:
    place = np.floor(lane / _GUIDED_ONE_IN)
    is_nearby = (lane % _GUIDED_ONE_IN == _GUIDED_ONE_IN - 1) & (place < count)
    rows = where(is_nearby, nearby[where(is_nearby, place, 0.0)], samples[lane])
    return [as_integer(x, lane) for x in rows]


def _nearby_rows(lane: Number, samples: Table, table: Table, rows: Number) -> list[Number]:
    """A sample's first row, and for each other the nearest to it of several rows.

    A small shape then gives all-inlier samples far more often, as in NAPSAC (Myatt et al., 2002),
    and the rows need no index.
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


def _large_samples(backend: Backend, keys: Array, lanes: Lanes, rows: Lanes, size: int) -> Array:
    samples = np.zeros((len(keys), size, lanes.width), np.int32)
    facts = (backend.to_host(x).ravel().tolist() for x in (keys, lanes.counts, rows.counts))
    for own, key, count, among in zip(samples, *facts, strict=True):
        own[:, :count] = _distinct(np.random.default_rng(key % 2**32), among, size, count).T
    return backend.xp.asarray(samples)


def _distinct(generator: np.random.Generator, rows: int, size: int, count: int) -> Array:
    if rows <= 4 * size:
        return generator.permuted(np.tile(np.arange(rows), (count, 1)), axis=1)[:, :size]
    samples = generator.integers(rows, size=(count, size))
    while True:
        samples.sort(axis=1)
        repeats = samples[:, 1:] == samples[:, :-1]
        if not repeats.any():
            return generator.permuted(samples, axis=1)
        samples[:, 1:][repeats] = generator.integers(rows, size=repeats.sum())
