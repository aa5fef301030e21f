import tracemalloc

import numpy as np
import pytest

from gpuransac import backends, forest
from tests.forest import plain_loops
from tests.forest.grown import grown, positions

WORKED = np.array(
    [
        [[8, 1, 1], [1, 7, 2], [0, 2, 8]],
        [[10, 0, 0], [1, 8, 1], [0, 2, 8]],
        [[7, 2, 1], [2, 6, 2], [1, 3, 6]],
        [[6, 1, 3], [2, 5, 3], [3, 1, 6]],
    ]
)


def test_the_worked_example(backend):
    distances = forest.pairwise_distances(WORKED, backend=backend)
    expected = [2.828427, 2.345208, 2.645751, 2.134375, 2.584677, 3.162278]
    np.testing.assert_allclose(distances[np.triu_indices(4, 1)], expected, atol=1e-6)
    assert not np.tril(distances).any()
    for t, beta, kept in ((2.5, 0.8, [1, 2, 3]), (4, 0.8, [1, 3]), (4, 0.7, [0, 1, 3])):
        assert forest.cmrf_select(distances, forest.tree_accuracy(WORKED), t, beta).tolist() == kept


@pytest.mark.parametrize("rates", [False, True])
@pytest.mark.parametrize(("trees", "classes"), [(1, 3), (30, 2), (41, 5)])
def test_distances_agree_with_a_loop(backend, trees, classes, rates):
    cm = np.random.default_rng(trees).integers(0, 4, (trees, classes, classes))
    cm[::7, 0] = 0
    cm[-1] = cm[0]
    expected = plain_loops.distances(cm, rates)
    for budget in (5000, 10**8):
        found = forest.pairwise_distances(
            cm.astype(np.uint8), rates=rates, backend=backend, memory_budget=budget
        )
        np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_nearly_equal_and_weighted_rates_are_told_apart(backend):
    close = np.array([[[1e5, 1], [0, 1]], [[1e5 + 1, 1], [0, 1]]])
    assert forest.pairwise_distances(close, rates=True, backend=backend)[0, 1] == pytest.approx(
        2**0.5
    )
    scaled = WORKED[0] * np.linspace(0.1, 7, 9)[:, None, None]
    assert not forest.pairwise_distances(scaled, rates=True, backend=backend).any()


def test_the_angle_between_matrices(backend):
    vectors = WORKED.reshape(4, -1) / np.linalg.norm(WORKED, axis=(1, 2))[:, None]
    found = forest.pairwise_distances(np.r_[WORKED, WORKED[:1]], metric="angle", backend=backend)
    np.testing.assert_allclose(
        found[:4, :4], np.arccos(np.triu(vectors @ vectors.T, 1) + np.tri(4))
    )
    assert found[0, 4] == 0


def test_a_tensor_on_a_device_gives_distances_there(device):
    cupy = backends.get(device).xp
    for name in (device, "cpu"):
        found = forest.pairwise_distances(cupy.asarray(WORKED), backend=name)
        np.testing.assert_allclose(found.get(), plain_loops.distances(WORKED))


def test_distances_need_little_more_memory_than_their_result():
    cm = np.random.default_rng(0).integers(0, 9, (1000, 26, 26))
    forest.pairwise_distances(cm[:3], backend="cpu")
    tracemalloc.start()
    forest.pairwise_distances(cm, backend="cpu")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("seed", range(20))
def test_selection_agrees_with_a_loop_through_many_ties(seed):
    rng = np.random.default_rng(seed)
    distances = np.triu(rng.integers(0, 9, (12, 12)) / 3 + 1e-12 * rng.random((12, 12)), 1)
    accuracy, t = rng.integers(0, 10, 12) / 10, rng.integers(1, 9) / 3
    expected = plain_loops.select(distances, accuracy, t, 0.8)
    assert forest.cmrf_select(distances, accuracy, t, 0.8).tolist() == expected


def test_identical_trees_and_a_lone_tree_stay():
    for cm in (WORKED[[0, 0, 0]], WORKED[:1]):
        kept = forest.cmrf_select(forest.pairwise_distances(cm), [0.1] * len(cm), beta=1)
        assert kept.tolist() == list(range(len(cm)))


@pytest.mark.parametrize("classes", [2, 4])
def test_pruning_keeps_the_trees_that_a_loop_keeps(backend, classes):
    rf, X, y, unseen = grown(classes=classes)
    small = forest.prune(rf, X, y, method="cmrf", backend=backend)
    assert positions(small, rf) == plain_loops.prune(rf, X, y)
    assert len(small.estimators_) < len(rf.estimators_)
    small = forest.prune(rf, X, y, method="cmrf", validation=unseen, backend=backend)
    assert positions(small, rf) == plain_loops.prune(rf, *unseen, out_of_bag=False)


@pytest.mark.parametrize(
    ("cm", "cause"),
    [
        (np.ones((3, 3)), "trees, classes, classes"),
        (np.ones((3, 2, 4)), "trees, classes, classes"),
        (np.full((2, 2, 2), np.nan), "finite"),
        (np.ones((2, 1001, 1001), np.uint8), "limited to 1000 classes"),
    ],
)
def test_a_malformed_tensor_is_refused(cm, cause):
    with pytest.raises(ValueError, match=cause):
        forest.pairwise_distances(cm)
