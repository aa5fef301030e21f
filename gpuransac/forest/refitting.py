"""Refitting the leaves of a few trees together, by ridge regression toward their old values."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor

from gpuransac.backends import Array
from gpuransac.forest.answers import Answers
from gpuransac.forest.rows import Forest, Rows
from gpuransac.forest.walking import walker

_RIDGE = 16.0
_STEPS = 15


class Lesson(NamedTuple):
    """A block of rows, with the answers to aim for."""

    features: Array
    targets: Array
    weights: Array


def labelled(answers: Answers, rows: Rows) -> Iterator[Lesson]:
    for span in answers.spans(len(rows.classes), bytes_an_answer=16):
        yield Lesson(rows.dense(span), answers.truths(rows, span), rows.weights[span])


def refit_leaves(forest: Forest, lessons: Iterable[Lesson], answers: Answers) -> None:
    """Give each of the forest's estimators a copy of its tree with new leaves."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    is_leaf = [tree.children_left < 0 for tree in trees]
    starts = np.cumsum([0] + [tree.n_leaves for tree in trees])
    numbers = [start + leaves.cumsum() - 1 for start, leaves in zip(starts, is_leaf, strict=False)]
    old = np.concatenate([x.value[leaves, 0] for x, leaves in zip(trees, is_leaf, strict=True)])
    values, backend = answers.scaled(old), answers.backend

    walk = walker(backend, forest, numbers)
    blocks = [(backend.to_host(walk(x.features, None)).T, x.targets, x.weights) for x in lessons]
    reached, targets, weights = map(np.concatenate, zip(*blocks, strict=True))
    design = membership(reached.T, len(values))
    misses = len(trees) * targets - design @ values
    weights = (weights / weights[weights > 0].mean()).astype(np.float32)
    values = old + answers.scale * _ridge(design, weights, misses).astype(np.float64)
    # A forest never predicts beyond the targets that it has seen, so a count stays positive.
    values = (
        values.clip(old.min(), old.max())
        if is_regressor(forest)
        else _nearest_probabilities(values)
    )

    for estimator, leaves, own in zip(
        forest.estimators_, is_leaf, np.split(values, starts[1:-1]), strict=True
    ):
        estimator.tree_ = copy.deepcopy(estimator.tree_)
        estimator.tree_.value[leaves, 0] = own


def membership(codes: Array, size: int) -> Any:
    """The sparse (rows, size) matrix that counts each row's (trees, rows) codes."""
    starts = np.arange(0, codes.size + 1, len(codes))
    entries = np.ones(codes.size, np.float32), codes.T.ravel(), starts
    return sparse.csr_array(entries, shape=(codes.shape[1], size))


def _ridge(design: Any, weights: Array, targets: Array) -> Array:
    """Conjugate gradients for all classes at once, preconditioned by the diagonal."""
    diagonal = (design.T @ weights + _RIDGE)[:, None]
    remainder = design.T @ (weights[:, None] * targets)
    solution, direction, size = np.zeros_like(remainder), np.zeros_like(remainder), np.inf
    for _ in range(_STEPS):
        scaled = remainder / diagonal
        previous, size = size, np.vdot(remainder, scaled)
        if size < 1e-20:
            break
        direction = scaled + size / previous * direction
        image = design.T @ (weights[:, None] * (design @ direction)) + _RIDGE * direction
        step = size / np.vdot(direction, image)
        solution += step * direction
        remainder -= step * image
    return solution


def _nearest_probabilities(values: Array) -> Array:
    """Project rows onto the simplex: a plain forest only averages, so each leaf must be valid."""
    sums = np.sort(values, axis=1)[:, ::-1].cumsum(axis=1)
    shift = ((sums - 1) / np.arange(1, values.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.clip(values - shift, 0, 1)
