"""Ordering trees so that the first few, for any few, have a small squared error together."""

from typing import Any

import numpy as np

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET
from gpuransac.backends import Array, on_its_device
from gpuransac.forest.answers import Block, Exam
from gpuransac.forest.rows import Forest
from gpuransac.slices import pieces

_CACHED_BYTES = 1 << 24


@on_its_device
def tree_order(
    forest: Forest,
    X: Any,
    y: Any,
    *,
    out_of_bag: bool = False,
    sample_weight: Any = None,
    backend: str | None = None,
    memory_budget: int = DEFAULT_MEMORY_BUDGET,
) -> Array:
    """All tree indices, in the greedy order. The arguments are those of `confusion_tensor`."""
    exam = Exam.checked(forest, X, y, sample_weight, out_of_bag, backend, memory_budget)
    return greedy_order(error_products(exam), exam.answers.trees)


def error_products(exam: Exam) -> Array:
    """For each pair of trees, the mean of ``<p_i - y, p_j - y>`` over the rows that both answer.

    For a regressor, y is the whole forest's answer.
    """
    answers, backend = exam.answers, exam.answers.backend
    xp, palette = backend.xp, backend.xp.asarray(answers.palette)
    products, shared = xp.zeros((2, answers.trees, answers.trees))
    for block in exam.blocks(bytes_an_answer=32):
        roots = xp.sqrt(block.weights / exam.rows.weights.mean()).astype(np.float32)
        answered = (block.codes > 0) * roots
        shared += answered @ answered.T
        size = min(answers.memory_budget // 2, _CACHED_BYTES if backend.on_host else 1 << 62)
        at_once = max(size // (8 * answers.trees * answers.classes), 1)
        for span in pieces(len(roots), at_once):
            errors = _errors(
                xp, palette, Block(*[part[..., span] for part in block]), answered[:, span]
            )
            products += errors @ errors.T
    products, shared = backend.to_host(products), backend.to_host(shared)
    # A pair without rows in common is taken to be like the average pair, and so is a lone tree.
    is_same = np.eye(answers.trees, dtype=bool)
    for kind in (is_same, ~is_same):
        unknown = kind & (shared == 0)
        products[unknown], shared[unknown] = products[kind].sum(), shared[kind].sum() or 1
    products /= shared
    if exam.rows.values is not None:  # noisy targets mislead the choice, so the forest's stand in
        products += products.mean() - np.add.outer(means := products.mean(axis=0), means)
    return products


def _errors(xp: Any, palette: Array, block: Block, scales: Array) -> Array:
    """(trees, entries) of scaled ``p - y``, without the entries that are zero for every tree."""
    errors = palette.take(block.codes, axis=0)
    if block.classes.dtype.kind == "f":
        errors -= block.classes[:, None]
    else:
        errors[:, xp.arange(len(block.classes)), block.classes] -= 1
    errors *= scales[..., None]
    errors = errors.reshape(len(errors), -1)
    return errors.compress(errors.any(axis=0), axis=1)


def greedy_order(products: Array, count: int) -> Array:
    """Repeatedly take the tree that adds least to the squared error of the sum of those taken."""
    cost, order = products.diagonal().copy(), np.empty(count, np.intp)
    for place in range(count):
        order[place] = tree = cost.argmin()
        cost += 2 * products[tree]
        cost[tree] = np.inf
    return order
