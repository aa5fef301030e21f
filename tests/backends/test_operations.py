"""Every backend's operations against plain NumPy."""

import numpy as np
import pytest

from gpuransac import backends
from gpuransac.backends import Loop
from gpuransac.formula import repeat, where
from gpuransac.formula.values import ARITHMETIC, COMPARISONS, FUNCTIONS, hashed

UFUNCS = [
    getattr(np, name)
    for name in (
        *ARITHMETIC,
        *FUNCTIONS,
        *COMPARISONS,
        *("greater", "greater_equal", "not_equal", "minimum", "maximum", "isnan", "isfinite"),
        *("square", "reciprocal", "sign", "cbrt", "log2", "log10", "arcsinh", "radians", "degrees"),
        *("ceil", "deg2rad", "rad2deg"),
    )
]
rng = np.random.default_rng(0)


class Runner:
    """Takes and gives host arrays."""

    def __init__(self, name):
        self.backend = backends.get(name)

    def lanes(self, counts):
        return self.backend.lanes(np.array(counts))

    def map(self, formula, counts, *arrays, **keywords):
        arrays = [self.backend.xp.asarray(array) for array in arrays]
        outputs = self.backend.map(formula, self.lanes(counts), *arrays, **keywords)
        is_many = isinstance(outputs, list)
        return (
            [self.backend.to_host(x) for x in outputs] if is_many else self.backend.to_host(outputs)
        )

    def reduce(self, formula, lanes, rows, *arrays, only=None):
        xp = self.backend.xp
        arrays, only = map(xp.asarray, arrays), only if only is None else xp.asarray(only)
        sums = self.backend.reduce(formula, self.lanes(lanes), self.lanes(rows), *arrays, only=only)
        return self.backend.to_host(sums)


@pytest.fixture
def run(backend):
    return Runner(backend)


def every_ufunc(lane, table):
    return [1.0 * ufunc(*table[lane][: ufunc.nin]) for ufunc in UFUNCS]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_each_operation_agrees_with_numpy(run, dtype, tolerance):
    special = [-2.5, -0.5, 0.0, 0.25, 1.0, 3.0, np.inf, np.nan]
    table = np.array(np.meshgrid(special, special), dtype).reshape(1, 2, -1)
    found = run.map(every_ufunc, [table.shape[2]], table)[0]
    assert found.dtype == dtype
    for ufunc, values in zip(UFUNCS, found, strict=True):
        with np.errstate(all="ignore"):
            expected = ufunc(*table[0, : ufunc.nin])
        np.testing.assert_allclose(values, expected, rtol=tolerance, err_msg=ufunc.__name__)


def scale_and_compare(lane, table, vector, number):
    scaled = table[lane] * vector + number
    return scaled, (scaled[0] > 0) & ~(scaled[1] > 0) | (lane == 0)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("fields", [2, 3, 11])
def test_map_broadcasts_inputs_and_zeroes_unused_lanes(run, fields, interleaved):
    counts, vector, number = [37, 0, 1, 16], rng.normal(size=(1, fields)), rng.normal(size=4)
    table = rng.normal(size=(4, fields, 37))
    on_device = run.backend.xp.asarray(table)
    if interleaved:
        on_device = run.backend.xp.ascontiguousarray(on_device.swapaxes(1, 2)).swapaxes(1, 2)
    scaled, mask = run.map(scale_and_compare, counts, on_device, vector, number)
    used = np.arange(37) < np.array(counts)[:, None, None]
    expected = table * vector[:, :, None] + number[:, None, None]
    np.testing.assert_allclose(scaled, expected * used)
    is_set = (expected[:, :1] > 0) & (expected[:, 1:2] <= 0) | (np.arange(37) == 0)
    np.testing.assert_array_equal(mask, is_set & used, strict=True)


def test_take_gathers_within_each_problem(run):
    table, indices = rng.normal(size=(3, 2, 50)), rng.integers(50, size=(3, 1, 21))
    xp = run.backend.xp
    taken = run.backend.take(xp.asarray(table), xp.asarray(indices), run.lanes([21] * 3))
    np.testing.assert_array_equal(run.backend.to_host(taken), np.take_along_axis(table, indices, 2))


def nested_loops(lane, table):
    x, y = table[lane]

    def step(state):
        root = repeat(6, lambda r: (r + state[0] / r) / 2, [state[0]])[0]
        return [where(root > 1.2, root + y, 2.0), state[2], state[1], 7.0]

    return repeat(3, step, [x, y, 0.0, 0.0])


def test_loops_nest_swap_and_capture(run):
    table = rng.uniform(1, 3, (2, 2, 19))
    expected = [[nested_loops(lane, problem.T) for lane in range(19)] for problem in table]
    np.testing.assert_allclose(run.map(nested_loops, [19, 19], table), np.swapaxes(expected, 1, 2))


def moments(lane, row, weights, table):
    x = table[row][0]
    return [weights[lane][0] * x, x > 0, 1, weights[lane][0]]


@pytest.mark.parametrize(
    ("lanes", "rows"),
    [([70, 3, 0], [5, 300, 9]), ([1], [40_000]), ([3, 8], [100, 0]), ([2, 1], [1500, 17_000])],
)
@pytest.mark.parametrize("masked", [False, True])
def test_reduce_sums_each_problems_own_rows(run, lanes, rows, masked):
    weights, table = (rng.normal(size=(len(lanes), 1, max(x))) for x in (lanes, rows))
    only = np.arange(weights.size).reshape(weights.shape) % 3 != 1 if masked else None
    expected = np.zeros((len(lanes), 4, max(lanes)))
    for problem, (width, count) in enumerate(zip(lanes, rows, strict=True)):
        table[problem, :, count:] = np.nan
        x, w = table[problem, 0, :count], weights[problem, 0, :width]
        expected[problem, :, :width] = np.broadcast_arrays(
            w * x.sum(), sum(x > 0), count, w * count
        )
    found = run.reduce(moments, lanes, rows, weights, table, only=only)
    np.testing.assert_allclose(found, expected * (only if masked else 1))


@pytest.mark.parametrize("width", [1, 33, 1000, 50_001])
def test_compact_lists_set_lanes_in_order(run, width):
    mask = rng.random((3, 2, width)) < np.array([0, 0.3, 1])[:, None, None]
    indices, lanes = run.backend.compact(
        run.backend.xp.asarray(mask), run.backend.full_lanes(3, width)
    )
    assert lanes.counts.tolist() == mask.sum(axis=(1, 2)).tolist()
    for found, own in zip(run.backend.to_host(indices)[:, 0], mask, strict=True):
        assert found.tolist() == [*np.flatnonzero(own), *[0] * (lanes.width - own.sum())]


def test_argmax_gives_each_groups_first_best_lane(run):
    values = run.backend.xp.asarray([[[1, 0, 2, 5, 0, 2, 5.0]]])
    places = run.backend.argmax(values, run.backend.full_lanes(1, 7), 3)
    assert places.ravel().tolist() == [3, -1, 2]


def test_hashes_are_the_same_on_every_backend(run):
    def bits(lane, key):
        return hashed(key, lane)

    found, expected = (
        x.map(bits, x.full_lanes(1, 4096), x.filled((1,), -7, np.int32)).ravel().tolist()
        for x in (run.backend, backends.get("numpy"))
    )
    assert found == expected
    assert abs(np.unpackbits(np.int32(found).view(np.uint8)).mean() - 0.5) < 0.005


def test_sorting_copes_with_ties(run):
    values = rng.integers(6, size=(20, 2, 7)).astype(float)
    found = run.backend.sorted(run.backend.xp.array(values))
    np.testing.assert_array_equal(run.backend.to_host(found), np.sort(values))


def gap(lane, row, trials, step_size, table):
    return table[row] - trials[lane]


def descend(lane, states, trials, sums, step_size):
    _, passes = states[lane]
    is_open = (passes == 0) | (states[lane][0] != trials[lane][0])
    moved = trials[lane][0] + where(abs(sums[lane][0]) > 1, step_size * sums[lane][0], 0.0)
    state = where(is_open, [trials[lane][0], passes + 1], states[lane])
    return state, where(is_open, moved, trials[lane][0]), is_open & (moved != trials[lane][0])


@pytest.mark.parametrize("rows", [10, 20_000])
def test_iterating_leaves_its_inputs_and_stops_each_lane_in_its_own_time(run, rows):
    xp, starts = run.backend.xp, np.array([[[1 + 8 / rows, 1, 1 + 2**30 / rows]], [[1, 5, 5]]])
    trial, table = xp.array(starts), xp.ones((2, 1, rows))
    loop = Loop(gap, descend, state_fields=2, passes=9)
    lanes = run.lanes([3, 1]), run.lanes([rows, rows])
    state = run.backend.iterate(loop, *lanes, trial, None, xp.full(2, 0.4 / rows), table)
    assert run.backend.to_host(state)[:, 1].tolist() == [[6, 1, 9], [1, 0, 0]]
    np.testing.assert_array_equal(run.backend.to_host(trial), starts)


def test_more_sums_than_a_blocks_shared_memory_holds(backend):
    runner, table = backends.get(backend), np.random.default_rng(0).random((1, 1, 2000))
    lanes, rows = runner.full_lanes(1, 1), runner.full_lanes(1, 2000)
    sums = runner.reduce(_multiples, lanes, rows, runner.xp.asarray(table))
    np.testing.assert_allclose(runner.to_host(sums).ravel(), np.arange(800) * table.sum())


def _multiples(lane, row, table):
    return np.arange(800.0) * table[row][0]
