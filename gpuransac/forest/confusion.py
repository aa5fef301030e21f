"""All trees' confusion matrices, counted at once."""

from typing import Any

import numpy as np

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET
from gpuransac.backends import Array, module_of
from gpuransac.forest.answers import Exam
from gpuransac.forest.rows import Forest

MOST_CLASSES = 1000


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
        forest: A fitted RandomForestClassifier or ExtraTreesClassifier.
        X: The rows' features.
        y: Their labels. Classes are in the order of ``forest.classes_``.
        out_of_bag: X and y are the training rows, and each tree counts only those it never saw.
        sample_weight: Add up these weights, as floats, in place of counting rows.
        backend: As for `gpuransac.fit`.
        memory_budget: Roughly the most bytes to use for temporaries.
    """
    exam = Exam.checked(forest, X, y, sample_weight, out_of_bag, backend, memory_budget)
    return count_confusions(exam, weighted=sample_weight is not None)


def count_confusions(exam: Exam, *, weighted: bool) -> Array:
    answers, backend = exam.answers, exam.answers.backend
    xp, trees, classes = backend.xp, answers.trees, answers.classes
    check_classes(classes)
    tensor = np.zeros((trees, classes, classes), np.float64 if weighted else np.int64)
    cells = classes * (classes + 1)  # a last column takes the rows that a tree does not answer
    together = max(answers.memory_budget // (32 * cells), 1)
    for block in exam.blocks(bytes_an_answer=32):
        for start in range(0, trees, together):
            votes = answers.votes.take(block.codes[start : start + together])
            places = xp.arange(len(votes))[:, None] * cells + block.classes * (classes + 1)
            places += votes
            if weighted:  # on the host, because a device adds floats in no fixed order
                places = backend.to_host(places)
            weights = np.tile(backend.to_host(block.weights), len(votes)) if weighted else None
            counts = module_of(places).bincount(places.ravel(), weights, len(votes) * cells)
            counts = counts if weighted else backend.to_host(counts)
            tensor[start : start + together] += counts.reshape(-1, classes, classes + 1)[..., :-1]
    return tensor


def tree_accuracy(cm: Array) -> Array:
    """Each tree's accuracy, from the confusion tensor. It is 0 for a tree with no rows."""
    totals = cm.sum(axis=(1, 2))
    return cm.trace(axis1=1, axis2=2) / (totals + (totals == 0))


def check_classes(classes: int) -> None:
    if classes > MOST_CLASSES:
        raise ValueError(f"confusion matrices are limited to {MOST_CLASSES} classes, not {classes}")
