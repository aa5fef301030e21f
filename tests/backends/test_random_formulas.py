"""Formulas that nobody wrote, on each backend, against the same operations on NumPy arrays."""

import numpy as np
import pytest

from gpuransac import backends, formula

# Each takes three operands and a `where`, and cannot magnify rounding beyond the tolerance.
OPERATIONS = [
    lambda a, b, c, where: a + b,
    lambda a, b, c, where: a * b - c,
    lambda a, b, c, where: c - a * b,
    lambda a, b, c, where: -1 * a + 0 - (0 - b) / 1,
    lambda a, b, c, where: a / (1 + b**2),
    lambda a, b, c, where: (a / np.sqrt(b * b + c * c + 0.25)) ** 2,
    lambda a, b, c, where: np.sqrt(abs(a) + 0.5) * np.cos(b),
    lambda a, b, c, where: np.fmin(np.log(a + 0.123), b),
    lambda a, b, c, where: np.fmax(a, 0.25) * np.tanh(b) ** 3,
    lambda a, b, c, where: np.arctan2(a, 2 + abs(b)) + np.hypot(c, 1),
    lambda a, b, c, where: where(a < 0.37, b, c),
    lambda a, b, c, where: where((a > 0.11) & ~(b >= 0.23) | np.isnan(c), 1.5, c),
    lambda a, b, c, where: where(a + 0.01 <= b, a, 0.0) + (c > 0.07) * 1.0,
    lambda a, b, c, where: np.exp(-abs(a)) * np.sin(b) + np.floor(c + 0.123) / 8,
]


def evaluate(seed, numbers, where, repeat):
    rng, numbers = np.random.default_rng(seed), list(numbers)

    def grow(known, count):
        steps = [(rng.choice(OPERATIONS), rng.integers(known + n, size=3)) for n in range(count)]

        def extended(values):
            for operation, picks in steps:
                values = [*values, operation(*[values[at] for at in picks], where)]
            return values

        return extended

    numbers = grow(len(numbers), 12)(numbers)
    body = grow(len(numbers) + 2, 4)
    looped = repeat(3, lambda state: np.sin(body([*numbers, *state])[-2:]), numbers[-2:])
    return [*grow(len(numbers) + 2, 12)([*numbers, *looped])[-6:], *looped]


def plain_repeat(count, step, state):
    for _ in range(count):
        state = step(state)
    return state


def traced(seed, *vectors):
    return evaluate(seed, np.concatenate(vectors), formula.where, formula.repeat)


@np.errstate(all="ignore")
def expected(seed, *arrays):
    numbers = np.broadcast_arrays(*[field for array in arrays for field in array.swapaxes(0, 1)])
    return np.stack(evaluate(seed, numbers, np.where, plain_repeat), axis=1)


@pytest.mark.parametrize("seed", range(12))
def test_maps_and_sums_agree_with_numpy(backend, seed):
    run, rng = backends.get(backend), np.random.default_rng(seed)
    lanes, rows = rng.integers(1, 40, 3), rng.integers(1, 300, 3)
    constants, models = rng.normal(size=(3, 2)), rng.normal(size=(3, 2, lanes.max()))
    table = rng.normal(size=(3, rows.max(), rng.integers(1, 5))).transpose(0, 2, 1)
    table = table.copy() if seed % 2 else table
    picks = rng.integers(rows[:, None, None], size=(3, 1, lanes.max()), dtype=np.int32)
    is_lane = np.arange(lanes.max()) < lanes[:, None, None]
    is_row = np.arange(rows.max()) < rows[:, None, None, None]

    def mapped(lane, constants, models, table, picks):
        return traced(seed, constants, models[lane], table[picks[lane][0]])

    def summed(lane, row, constants, models, table):
        return traced(seed, constants, models[lane], table[row])

    arrays = [run.xp.asarray(array) for array in (constants, models, table, picks)]
    found = run.map(mapped, run.lanes(lanes), *arrays)
    wanted = expected(seed, constants[..., None], models, np.take_along_axis(table, picks, axis=2))
    np.testing.assert_allclose(run.to_host(found), np.where(is_lane, wanted, 0), 1e-9, 1e-9)

    found = run.reduce(summed, run.lanes(lanes), run.lanes(rows), *arrays[:3])
    terms = expected(seed, constants[..., None, None], models[..., None], table[:, :, None])
    wanted = np.where(is_row, terms, 0).sum(axis=3)
    np.testing.assert_allclose(run.to_host(found), np.where(is_lane, wanted, 0), 1e-9, 1e-9)
