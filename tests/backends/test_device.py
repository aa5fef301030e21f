"""Arrays on a device, and the cuda backend's budgets as counted by a software device."""

import numpy as np
import pytest

import gpuransac as gr
from gpuransac import backends
from gpuransac.backends import uploading
from tests import planted, views


class OtherLibrarysArray:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("wrap", [lambda array: array, OtherLibrarysArray])
def test_device_arrays_give_results_on_the_device(device, wrap):
    cupy, case = backends.get(device).xp, planted.homography()
    data = case.mapped(lambda array: wrap(cupy.asarray(array)))
    for name in (device, "cpu"):
        fit = case.fit(name, data)
        on_device = fit.inliers, fit.residuals, fit.distance(data)
        assert all(isinstance(array, cupy.ndarray) for array in on_device)
        assert isinstance(fit.params.matrix, np.ndarray)
        np.testing.assert_array_equal(fit.inliers.get(), case.truth)


def test_a_list_of_device_arrays(device):
    cupy = backends.get(device).xp
    cases = [planted.plane(rows) for rows in (60, 200, 90)]
    problems = [*[cupy.asarray(case.data) for case in cases], cupy.empty((0, 3))]
    fits = gr.fit_many(gr.Plane(), problems, cupy.full(4, 0.1), backend=device)
    assert [mask.tolist() for mask in fits.inliers] == [*[x.truth.tolist() for x in cases], []]


@pytest.fixture
def count(device):
    softcuda = pytest.importorskip("softcuda", reason="needs a device that counts")
    if device != "cuda":
        pytest.skip("only fused kernels have budgets")

    def counted(call):
        call()
        with softcuda.count() as counters:
            call()
        return counters

    return counted


def two_views(plant):
    def planted_views(rows):
        case = plant(rows=rows)
        data, truth = case.spoiled()
        return planted.Planted(case.model, data, 1.0, truth)

    planted_views.__name__ = plant.__name__
    return planted_views


GEOMETRY = [views.rigid, views.fundamental, views.relative_pose, views.absolute_pose]


@pytest.mark.parametrize("lengths", [[1000], [0, 3, 500, 1, 0, 90, 406]])
def test_an_upload_in_chunks_is_whole_and_in_order(device, monkeypatch, lengths):
    monkeypatch.setattr(uploading, "CHUNK_BYTES", 5000)
    monkeypatch.setenv("GPURANSAC_THREADS", "3")
    rows = np.arange(4000).reshape(1000, 4)[:, :3]
    with backends.get(device).xp.cuda.Stream(non_blocking=True):
        sent = uploading.uploaded(np.split(rows, np.cumsum(lengths)[:-1]), np.float64).get()
    np.testing.assert_array_equal(sent, rows.astype(float), strict=True)


@pytest.mark.replayed
@pytest.mark.parametrize(
    ("plant", "launches", "waits"), [(planted.plane, 25, 3), (planted.homography, 60, 6)]
)
def test_a_small_fit_launches_and_waits_little(count, plant, launches, waits):
    case = plant(rows=2000)
    counters = count(lambda: case.fit("cuda"))
    assert len(counters.launches) <= launches
    assert counters.syncs <= waits
    assert not counters.library_calls


@pytest.mark.replayed
@pytest.mark.parametrize("on_device", [False, True])
def test_more_problems_cost_few_more_calls(count, on_device):
    move = backends.get("cuda").xp.asarray if on_device else np.asarray
    problems = [planted.homography(seed=seed).mapped(move) for seed in range(128)]
    few, many = (
        count(lambda n=n: gr.fit_many(gr.Homography(), problems[:n], 0.1, backend="cuda"))
        for n in (8, 128)
    )
    assert len(many.launches) <= 1.5 * len(few.launches)
    assert many.syncs <= 1.5 * few.syncs
    assert sum(many.copies.values()) <= 1.5 * sum(few.copies.values())


@pytest.mark.parametrize(
    ("plant", "budget"),
    [
        (planted.plane, 12),
        (planted.homography, 24),
        (planted.linear, 14),
        *[(x, 32) for x in planted.SHAPES[:-1]],
        (planted.catenary, 48),
        *[(two_views(x), 32) for x in GEOMETRY],
    ],
)
def test_scoring_is_lean(count, plant, budget):
    from benchmarks.counters import scoring_cost

    case = plant(rows=2000)
    instructions, launches = scoring_cost(case.model, case.data, case.threshold)
    assert instructions <= budget
    assert not any(launch.fp64 or launch.spill_bytes for launch in launches)


@pytest.mark.replayed
def test_resident_points_are_never_copied_to_the_host(count):
    case = planted.plane(rows=50_000)
    case.data[::7] = np.nan
    points = backends.get("cuda").xp.asarray(case.data)
    assert count(lambda: case.fit("cuda", points)).copy_bytes["d2h"] < 2000
    assert count(lambda: case.fit("cuda", points, threshold="auto")).copy_bytes["d2h"] < 15_000


@pytest.mark.replayed
def test_a_detection_stays_on_the_device(count):
    cupy, case = backends.get("cuda").xp, planted.plane(rows=6000)
    points, found = cupy.asarray(case.data), []
    counters = count(lambda: found.append(gr.detect(case.model, points, 0.1, min_inliers=0.3)))
    # Most of this describes the leaves, whose neighbours the host finds for the normals.
    assert counters.copy_bytes["d2h"] < 28_000  # one mask of the rows would add 6,000
    assert isinstance(found[0].fits[0].residuals, cupy.ndarray)
    np.testing.assert_array_equal(found[0].labels.get(), case.truth - 1)
    assert found[0].fits[0].extent is not None


@pytest.mark.replayed
def test_no_kernel_leaves_a_huge_problem_to_a_few_threads(count):
    case = planted.plane(rows=500_000)
    case.data[::7] = np.nan
    # A recorded phase has one block, but sees only the subsample.
    launches = [x for x in count(lambda: case.fit("cuda")).launches if "_phase" not in x.name]
    assert max(x.instructions / np.prod([*x.grid, *x.block]) for x in launches) < 10_000


@pytest.mark.replayed
def test_a_fit_runs_on_the_current_stream(device):
    case = planted.homography()
    with backends.get(device).xp.cuda.Stream(non_blocking=True):
        np.testing.assert_array_equal(case.fit(device).inliers, case.truth)


@pytest.mark.replayed
@pytest.mark.parametrize("plant", [planted.plane, planted.homography])
def test_a_replay_finds_what_the_cpu_finds(device, plant):
    """With more problems than there are blocks, of each class of sizes, and some that are hard."""
    for largest, count in (100, 20), (900, 3), (3000, 1):
        cases = [
            plant(largest - seed, 0.15 if seed == 0 and largest > 100 else 0.6, seed)
            for seed in range(count)
        ]
        found, expected = (
            gr.fit_many(
                cases[0].model, [x.data for x in cases], 0.1, backend=name, memory_budget=8 << 20
            )
            for name in (device, "cpu")
        )
        assert [x.tolist() for x in found.inliers] == [x.truth.tolist() for x in cases]
        np.testing.assert_allclose(
            planted.numbers(found.params), planted.numbers(expected.params), atol=1e-3
        )
