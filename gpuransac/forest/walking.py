"""Walking all of a forest's trees for a block of rows, on the host or on a device."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend
from gpuransac.forest.rows import Forest, categorical_features

Walk = Callable[[Array, Array], Array]
"""From float32 rows and an optional (trees, rows) mask, to int32 (trees, rows) on the backend."""

# A node is its left child, right child, feature and threshold; a leaf is -1 and its code. Floats
# are compared as the integers that sort like them, because a device flushes tiny ones to zero.
_WALK = """
const long long tree = i / rows, row = i % rows;
const int* first = &nodes[4 * starts[tree]];
int4 node = *(const int4*)first;
while (node.x >= 0) {
  const int bits = features[row * columns + (node.z >> 1)], size = bits & 0x7fffffff;
  const bool goes_left = size > 0x7f800000 ? node.z & 1 : (bits < 0 ? -size : size) <= node.w;
  node = ((const int4*)first)[goes_left ? node.x : node.y];
}
code = node.y;
"""


def walker(backend: Backend, forest: Forest, codes: list[Array]) -> Walk:
    """Gives the code of the leaf that each row reaches in each tree, and 0 outside the mask."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    # Only scikit-learn knows which categories a split sends left.
    if backend.on_host or categorical_features(forest).any():
        return _host_walker(backend, trees, codes)
    return _device_walker(backend, trees, codes)


def _host_walker(backend: Backend, trees: list[Any], codes: list[Array]) -> Walk:
    def walk(features: Array, mask: Array) -> Array:
        # Rows that share a leaf of one tree take like paths in the others, which the processor's
        # branch predictor learns.
        order = trees[0].apply(features).argsort(kind="stable")
        features = features.take(order, axis=0)
        reached = np.zeros((len(trees), len(features)), np.int32)

        def walk_tree(at: int) -> None:
            rows, own = order, features
            if mask is not None:
                chosen = mask[at].take(order).nonzero()[0]
                rows, own = order.take(chosen), features.take(chosen, axis=0)
            reached[at][rows] = codes[at].take(trees[at].apply(own))

        list(backend.each(walk_tree, range(len(trees))))
        return backend.xp.asarray(reached)

    return walk


def _device_walker(backend: Backend, trees: list[Any], codes: list[Array]) -> Walk:
    xp = backend.xp
    nodes = xp.asarray(np.concatenate(list(map(_packed_nodes, trees, codes, strict=True))))
    starts = xp.asarray(np.cumsum([0] + [tree.node_count for tree in trees]))

    def walk(features: Array, mask: Array) -> Array:
        reached = xp.empty((len(trees), len(features)), np.int32)
        _kernel(xp)(nodes, starts, xp.asarray(features.view(np.int32)), *features.shape, reached)
        return reached if mask is None else reached * xp.asarray(mask)

    return walk


@cache
def _kernel(xp: Any) -> Any:
    inputs = "raw int32 nodes, raw int64 starts, raw int32 features, int64 rows, int64 columns"
    return xp.ElementwiseKernel(inputs, "int32 code", _WALK, "walk_trees")


def _packed_nodes(tree: Any, codes: Array) -> Array:
    # scikit-learn compares a float32 with a float64, which is the same as with this float32.
    rounded = tree.threshold.astype(np.float32)
    below = np.where(rounded > tree.threshold, np.nextafter(rounded, -np.inf), rounded)
    sortable = abs(below).view(np.int32) * np.where(below < 0, -1, 1)
    right_or_code = np.where(tree.children_left < 0, codes, tree.children_right)
    fields = tree.children_left, right_or_code, 2 * tree.feature + tree.missing_go_to_left, sortable
    return np.stack(fields, axis=1).astype(np.int32)
