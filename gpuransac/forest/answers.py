"""What every tree answers for every row, block by block within a memory budget."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_regressor

from gpuransac import backends
from gpuransac.arguments import checked_count
from gpuransac.backends import Array
from gpuransac.forest.bags import out_of_bag
from gpuransac.forest.rows import Forest, Rows, checked_rows, last_step
from gpuransac.forest.walking import walker
from gpuransac.slices import pieces

_WALKS_A_ROW = 20  # as much work as a row of a RANSAC problem, for choosing a backend


class Block(NamedTuple):
    """Some rows, on the backend's device."""

    codes: Array
    """(trees, rows) positions in the palette. 0 is no answer: the tree was grown on that row."""
    classes: Array
    """Or a regressor's targets, on the scale of its answers."""
    weights: Array


class Answers:
    """Most leaves hold one class, so all answers are rows of one short palette of probabilities."""

    def __init__(self, forest: Forest, rows: int, backend: str | None, memory_budget: int) -> None:
        trees = [estimator.tree_ for estimator in forest.estimators_]
        work = len(trees) * rows // _WALKS_A_ROW
        self.backend = backends.choose(backend, rows=work, on_device=False)
        self.memory_budget = checked_count("memory_budget", memory_budget, least=1)
        self.trees, self._columns = len(trees), forest.n_features_in_
        self.center, self.scale, self.pure_share = 0.0, 1.0, 0.0
        """A regressor's answers are about that centre, on that scale. Of a classifier's leaves,
        that share holds one class."""
        codes = self._of_values(trees) if is_regressor(forest) else self._of_classes(trees)
        self.classes = self.palette.shape[1]
        self.walk = walker(self.backend, forest, codes)

    def truths(self, rows: Rows, which: Any) -> Array:
        """The (rows, classes) answers that would be right."""
        if rows.values is None:
            return self.palette[1 + rows.classes[which]]
        return self.scaled(rows.values[which, None])

    def scaled(self, values: Array) -> Array:
        return ((values - self.center) / self.scale).astype(np.float32)

    def _of_classes(self, trees: list[Any]) -> list[Array]:
        classes = trees[0].value.shape[2]
        parts, codes, size = [np.eye(1 + classes, classes, k=-1)], [], 1 + classes
        for own_codes, mixed, shares in self.backend.each(_leaf_answers, trees):
            own_codes[mixed] = np.arange(size, size + len(mixed))
            size += len(mixed)
            codes.append(own_codes)
            parts.append(shares)
        self.palette = np.concatenate(parts, dtype=np.float32)
        """(answers, classes), on the host: no answer, each class alone, then each mixed leaf's."""
        self.pure_share = 1 - (size - len(parts[0])) / sum(tree.n_leaves for tree in trees)
        votes = np.concatenate([part.argmax(axis=1) for part in parts], dtype=np.int32)
        votes[0] = classes
        self.votes = self.backend.xp.asarray(votes)
        """The class that each answer predicts, or one past the last class for no answer."""
        return codes

    def _of_values(self, trees: list[Any]) -> list[Array]:
        """Each node has an answer of its own, in one column."""
        first = trees[0].value[:, 0]
        self.center, self.scale = float(first[0, 0]), float(np.ptp(first)) or 1.0
        own = [self.scaled(tree.value[:, 0]) for tree in trees]
        self.palette = np.concatenate([[[0]], *own], dtype=np.float32)
        starts = np.cumsum([1, *map(len, own)])
        return [np.arange(*ends, dtype=np.int32) for ends in pairwise(starts)]

    def spans(self, rows: int, bytes_an_answer: int) -> list[slice]:
        each = self.trees * bytes_an_answer + 12 * self._columns + 32 * self.classes
        return pieces(rows, max(self.memory_budget // each, 1))


class Exam(NamedTuple):
    """Trees, and the labelled rows on which they are judged."""

    answers: Answers
    rows: Rows
    mask: Array
    """The (trees, rows) that count, or None for all."""

    @classmethod
    def of(cls, forest: Forest, rows: Rows, unseen_only: bool, *settings: Any) -> Exam:
        mask = out_of_bag(forest, rows) if unseen_only else None
        return cls(Answers(forest, len(rows.classes), *settings), rows, mask)

    @classmethod
    def checked(cls, forest: Forest, X: Any, y: Any, sample_weight: Any, *settings: Any) -> Exam:
        forest, X = last_step(forest, X)
        return cls.of(forest, checked_rows(forest, X, y, sample_weight), *settings)

    def blocks(self, bytes_an_answer: int) -> Iterator[Block]:
        answers, rows, mask = self
        xp = answers.backend.xp
        for span in answers.spans(len(rows.classes), bytes_an_answer):
            codes = answers.walk(rows.dense(span), None if mask is None else mask[:, span])
            targets = (
                rows.classes[span] if rows.values is None else answers.scaled(rows.values[span])
            )
            yield Block(codes, xp.asarray(targets), xp.asarray(rows.weights[span]))


def _leaf_answers(tree: Any) -> tuple[Array, Array, Array]:
    """Each node's code if it is a leaf of one class; and the other leaves, with their shares."""
    shares, leaves = tree.value[:, 0], (tree.children_left < 0).nonzero()[0]
    # The mean class is the only class, if there is just one, and is quicker to find than argmax.
    codes = (shares @ np.arange(1.0, shares.shape[1] + 1)).round().astype(np.int32)
    mixed = leaves[shares.take(leaves * shares.shape[1] + codes[leaves] - 1) < 1]
    return codes, mixed, shares[mixed]
