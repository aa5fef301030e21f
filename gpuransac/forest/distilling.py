"""Rows near the training rows, on which a few trees learn what the whole forest would say."""

from collections.abc import Iterator

import numpy as np

from gpuransac.backends import Array
from gpuransac.forest.answers import Answers
from gpuransac.forest.refitting import Lesson, membership
from gpuransac.forest.rows import Rows

# A step between rows; and a share of the label, which the forest's own answers blur.
_FOR_FEW_TREES, _FOR_MANY_TREES, _MANY_TREES = (0.3, 0.15), (0.35, 0.3), 32


def synthetic_count(rows: int, is_regression: bool) -> int:
    if is_regression:  # its leaves hold single rows, so there are many more to fit
        return max(40_000, 3 * rows)
    return 5000 if rows <= 600 else max(20_000, 3 * rows)


def distilled(
    teacher: Answers, rows: Rows, trees: int, generator: np.random.Generator
) -> Iterator[Lesson]:
    """The real rows, and then synthetic ones, with targets that are mostly the forest's answers.

    A synthetic row is a real one moved along the difference of two others of its class, so that it
    keeps the correlations between that class's features. A regressor's classes are bands of its
    target.
    """
    real = np.flatnonzero(rows.weights)
    count = synthetic_count(len(real), rows.values is not None)
    origins = np.concatenate([real, generator.choice(real, count)])
    heads, tails = _classmates(rows.classes, real, origins, generator)
    heads[: len(real)] = tails[: len(real)]
    is_roomy = trees >= _MANY_TREES and rows.values is None
    step, label_share = _FOR_MANY_TREES if is_roomy else _FOR_FEW_TREES
    # A forest with mixed leaves was kept from trusting single labels, and so is its pupil.
    label_share *= teacher.pure_share
    for span in teacher.spans(len(origins), bytes_an_answer=16):
        with np.errstate(over="ignore"):
            steps = step * (rows.dense(heads[span]) - rows.dense(tails[span]))
            steps[:, rows.is_categorical] = 0  # nothing lies between two categories
            features = rows.dense(origins[span]) + np.nan_to_num(steps)
        targets = (1 - label_share) * _probabilities(teacher, features)
        targets += label_share * teacher.truths(rows, origins[span])
        yield Lesson(features, targets, rows.weights[origins[span]])


def _classmates(classes: Array, pool: Array, rows: Array, generator: np.random.Generator) -> Array:
    """For each row, two of the pool that have its class."""
    by_class = pool[np.argsort(classes[pool], kind="stable")]
    sizes = np.bincount(classes[pool])
    starts = sizes.cumsum() - sizes
    own = classes[rows]
    return by_class[starts[own] + generator.integers(sizes[own], size=(2, len(rows)))]


def _probabilities(forest: Answers, features: Array) -> Array:
    codes = forest.backend.to_host(forest.walk(features, None))
    return membership(codes, len(forest.palette)) @ forest.palette / forest.trees
