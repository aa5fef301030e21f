"""How alike the trees' mistakes are."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET, checked_count, checked_number
from gpuransac.backends import Array, on_its_device
from gpuransac.forest.answers import Exam
from gpuransac.forest.rows import Forest, check_kind


class Diversity(NamedTuple):
    """Symmetric (trees, trees) measures of being right or wrong. An undefined one is NaN."""

    disagreement: Array
    """The share of rows on which exactly one of the two is right."""
    double_fault: Array
    """The share on which both are wrong. Its diagonal is each tree's error."""
    kappa: Array
    """Cohen's inter-rater agreement: 0 at chance, and 1 for the same mistakes."""
    correlation: Array
    """Pearson's correlation of their errors."""

    @property
    def error(self) -> Array:
        return self.double_fault.diagonal()

    @property
    def rho(self) -> float:
        """The mean error correlation of different trees."""
        pairs = self.correlation[np.triu_indices(len(self.correlation), 1)]
        defined = pairs[~np.isnan(pairs)]
        return float(defined.mean()) if len(defined) else np.nan


@on_its_device
def diversity(
    forest: Forest,
    X: Any,
    y: Any,
    *,
    out_of_bag: bool = False,
    sample_weight: Any = None,
    backend: str | None = None,
    memory_budget: int = DEFAULT_MEMORY_BUDGET,
) -> Diversity:
    """Diversity measures for all pairs of trees. The arguments are those of `confusion_tensor`.

    With `out_of_bag`, a pair is measured on the rows that neither tree saw.
    """
    check_kind(forest, "diversity")
    exam = Exam.checked(forest, X, y, sample_weight, out_of_bag, backend, memory_budget)
    answers = exam.answers
    sums = answers.backend.xp.zeros((3, answers.trees, answers.trees))
    for block in exam.blocks(bytes_an_answer=40):
        answered = (block.codes > 0).astype(np.float64)
        wrong = answered * (answers.votes.take(block.codes) != block.classes)
        pairs = (answered, answered), (wrong, answered), (wrong, wrong)
        for total, (first, second) in zip(sums, pairs, strict=True):
            total += (first * block.weights) @ second.T
    shared, own, both = answers.backend.to_host(sums)

    with np.errstate(divide="ignore", invalid="ignore"):
        first, both = own / shared, both / shared
        second = first.T
        covariance = both - first * second
        return Diversity(
            disagreement=first + second - 2 * both,
            double_fault=both,
            kappa=2 * covariance / (first * (1 - second) + second * (1 - first)),
            correlation=covariance / np.sqrt(first * (1 - first) * second * (1 - second)),
        )


def ensemble_error(rho: float, n_trees: int, each_error: float, bayes_error: float = 0.0) -> float:
    """An estimate of a forest's error: ``bayes + (1 + rho (n - 1)) / n * each``.

    `each_error` is what one tree adds to the Bayes error, and `rho` is `Diversity.rho`.

    >>> ensemble_error(rho=0.25, n_trees=4, each_error=0.5, bayes_error=0.125)
    0.34375
    """
    count = checked_count("n_trees", n_trees, least=1)
    share = (1 + checked_number("rho", rho) * (count - 1)) / count if count > 1 else 1.0
    each = checked_number("each_error", each_error)
    return checked_number("bayes_error", bayes_error) + share * each
