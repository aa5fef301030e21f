import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from gpuransac import backends
from gpuransac.backends import on_host
from gpuransac.spatial.patches import patches, rough_patches, touches
from gpuransac.spatial.tree import LEAF, Box, Boxes, kd_order


def refines(finer, coarser):
    return len(set(zip(finer, coarser, strict=True))) == len(set(finer))


@pytest.mark.parametrize("dimension", [1, 2, 3, 5])
def test_patches_are_those_of_single_linkage(backend, dimension):
    points = np.random.default_rng(0).uniform(0, 3000 ** (1 / dimension), (2000, dimension)) + 5e6
    there, tree = backends.get(backend).xp.asarray(points), linkage(points)
    found, exact = on_host(patches(there, 1.0)), fcluster(tree, 1.0, "distance")
    assert refines(fcluster(tree, 0.75, "distance"), found)
    assert refines(found, exact)
    assert len(set(found)) < 1.02 * len(set(exact))
    assert refines(exact, on_host(rough_patches(there, 1.0)))


def test_touching_never_reaches_beyond_the_gap():
    points, patch = np.random.default_rng(0).uniform(0, [[[9]], [[3]]], (2, 3000, 3))
    gaps, is_near = cdist(points, patch).min(axis=1), touches(points, patch, 1.0)
    assert gaps[is_near].max() <= 1
    assert gaps[~is_near].min() > 0.75


@pytest.mark.parametrize("rows", [1, 17, 1000, 70_001])
def test_the_order_has_every_point_once_and_compact_leaves(rows):
    points = np.random.default_rng(0).uniform(0, rows**0.5, (rows, 2)) + 1e9
    order = kd_order(backends.get("cpu"), points)
    assert sorted(order) == list(range(rows))
    leaves = points[order][: rows // LEAF * LEAF].reshape(-1, LEAF, 2)
    assert np.ptp(leaves, axis=1).sum() <= 2.5 * len(leaves) * LEAF**0.5


def test_boxes_find_all_rows_in_a_region_and_few_others():
    points = np.random.default_rng(0).random((300_001, 2))
    points = points[kd_order(backends.get("cpu"), points)]
    box = Box(np.array([0.9, 0.9]), np.array([1.0, 1.0]))
    found, inside = Boxes(points, 2).rows_in(box), np.flatnonzero((points >= 0.9).all(axis=1))
    assert set(inside) <= set(found)
    assert len(found) < 2 * len(inside)
