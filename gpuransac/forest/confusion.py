"""All trees' confusion matrices, counted at once."""

from typing import Any

import numpy as np

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET
from gpuransac.backends import Array, Backend, on_its_device
from gpuransac.forest.answers import Exam
from gpuransac.forest.rows import Forest, check_kind
from gpuransac.slices import pieces

MOST_CLASSES = 1000
_CACHED_ANSWERS = 1 << 15


@on_its_device
def confusion_tensor(
    forest: Forest,
    X: Any,
    y: Any,
    *,
    out_of_bag: bool = False,
    sample_weight: Any = None,
    backend: str | None = None,
    memory_budget: int = DEFAULT_MEMORY_BUDGET,
) -> Array:
    """Each tree's confusion matrix, as (trees, true classes, predicted classes).

    Args:
        forest: A fitted RandomForestClassifier or ExtraTreesClassifier, or a Pipeline of one.
        X: The rows' features.
        y: Their labels. Classes are in the order of ``forest.classes_``.
        out_of_bag: X and y are the training rows, and each tree counts only those it never saw.
        sample_weight: Add up these weights, as floats, in place of counting rows.
        backend: As for `gpuransac.fit`.
        memory_budget: Roughly the most bytes to use for temporaries.
    """
    check_kind(forest, "a confusion matrix")
    exam = Exam.checked(forest, X, y, sample_weight, out_of_bag, backend, memory_budget)
    return count_confusions(exam, weighted=sample_weight is not None)


def count_confusions(exam: Exam, *, weighted: bool) -> Array:
    answers, backend = exam.answers, exam.answers.backend
    xp, trees, classes = backend.xp, answers.trees, answers.classes
    check_classes(classes)
    tensor: Array = np.zeros((trees, classes, classes), np.float64 if weighted else np.int64)
    cells = classes * (classes + 1)  # a last column takes the rows that a tree does not answer
    for block in exam.blocks(bytes_an_answer=8):
        at_once = _CACHED_ANSWERS if backend.on_host else answers.memory_budget // 64
        together = max(at_once // max(len(block.classes), cells), 1)
        firsts = xp.arange(together)[:, None] * cells + block.classes * (classes + 1)
        for some in pieces(trees, together):
            group = tensor[some]
            places = firsts[: len(group)] + answers.votes.take(block.codes[some])
            if weighted:  # on the host, because a device adds floats in no fixed order
                weights = np.tile(backend.to_host(block.weights), len(group))
                counts = np.bincount(backend.to_host(places).ravel(), weights, len(group) * cells)
            else:
                counts = _histogram(backend, places.ravel(), len(group) * cells)
            group += counts.reshape(-1, classes, classes + 1)[..., :-1]
    return tensor


def _histogram(backend: Backend, places: Array, size: int) -> Array:
    """A device's own keeps a copy of all bins for each of its blocks, which no budget bounds."""
    if backend.on_host:
        return np.bincount(places, minlength=size)
    counts = backend.xp.zeros(size, np.int32)
    backend.xp.add.at(counts, places, 1)
    return backend.to_host(counts)


@on_its_device
def tree_accuracy(cm: Array) -> Array:
    """Each tree's accuracy, from the confusion tensor. It is 0 for a tree with no rows."""
    totals = cm.sum(axis=(1, 2))
    return cm.trace(axis1=1, axis2=2) / (totals + (totals == 0))


def check_classes(classes: int) -> None:
    if classes > MOST_CLASSES:
        raise ValueError(f"confusion matrices are limited to {MOST_CLASSES} classes, not {classes}")
