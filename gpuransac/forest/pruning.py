"""`prune`: choose trees, and refit their leaves."""

from typing import Any

import numpy as np

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET, check_choice, checked_count, checked_number
from gpuransac.backends import Array, on_its_device
from gpuransac.forest.answers import Exam
from gpuransac.forest.bags import check_training_rows, training_fault
from gpuransac.forest.cmrf import cmrf_select
from gpuransac.forest.confusion import count_confusions, tree_accuracy
from gpuransac.forest.distances import pairwise_distances
from gpuransac.forest.distilling import distilled
from gpuransac.forest.ordering import error_products, greedy_order
from gpuransac.forest.refitting import labelled, refit_leaves
from gpuransac.forest.rows import (
    Forest,
    Rows,
    check_kind,
    checked_rows,
    ending_in,
    last_step,
    with_class_weights,
)
from gpuransac.forest.trimming import keep_trees
from gpuransac.sklearn_private import training_weights

METHODS = ("greedy", "cmrf")
REFITS = ("auto", "distill", "labels", None)
DEFAULT_TREES = 32


@on_its_device
def prune(
    forest: Forest,
    X: Any,
    y: Any,
    n_trees: int | None = None,
    *,
    method: str = "greedy",
    refit: str | None = "auto",
    validation: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    t: float | None = None,
    beta: float | None = None,
    seed: int | None = 0,
    backend: str | None = None,
    memory_budget: int = DEFAULT_MEMORY_BUDGET,
) -> Forest:
    """A smaller forest of the same scikit-learn class. `forest` stays as it was.

    Args:
        forest: A fitted random forest or extra trees, for classes or for regression; or a Pipeline
            that ends in one, which comes back with its other steps.
        X: The features of its training rows, in their order.
        y: Their labels or targets.
        n_trees: How many trees "greedy" keeps: by default 32, or all if there are fewer.
        method: "greedy" keeps trees whose errors cancel. "cmrf" is `cmrf_select`.
        refit: Refit the kept leaves to the whole forest ("distill"), to y ("labels") or not at all.
            "auto" distills, but leaves CM-RF's trees as they are.
        validation: ``(X, y)`` on which to judge the trees, in place of their out-of-bag rows.
        sample_weight: The rows' weights. By default, those that the forest was fitted with.
        t: For "cmrf", the distance below which trees are alike.
        beta: For "cmrf", the accuracy below which a tree is weak.
        seed: For the synthetic rows of "distill". None draws a fresh one.
        backend: As for `gpuransac.fit`.
        memory_budget: Roughly the most bytes to use for temporaries.
    """
    model, (forest, X) = forest, last_step(forest, X)
    check_kind(forest, "cmrf" if method == "cmrf" else None)
    training = checked_rows(forest, X, y, sample_weight)
    check_settings(len(forest.estimators_), n_trees, method, refit, t, beta)
    generator = np.random.default_rng(seed if seed is None else checked_count("seed", seed, 0))
    if forest.monotonic_cst is not None and refit not in ("auto", None):
        raise ValueError("refitting leaves would break the forest's monotonic_cst: pass refit=None")

    training = _weighted(forest, training, is_given=sample_weight is not None)
    judged = training if validation is None else _validation_rows(model, validation)
    exam = Exam.of(forest, judged, validation is None, backend, memory_budget)
    if method == "cmrf":
        kept = _cmrf(exam, t, beta)
    else:
        count = min(DEFAULT_TREES, exam.answers.trees) if n_trees is None else int(n_trees)
        kept = greedy_order(error_products(exam), count)
    pruned = keep_trees(forest, kept)

    if refit == "auto":
        is_whole = len(kept) == len(forest.estimators_)
        is_left = method == "cmrf" or is_whole or forest.monotonic_cst is not None
        refit = None if is_left else "distill"
    if refit and validation is not None:  # otherwise, finding the out-of-bag rows has done this
        check_training_rows(forest, training)
    if refit == "distill":
        refit_leaves(pruned, distilled(exam.answers, training, len(kept), generator), exam.answers)
    elif refit == "labels":
        refit_leaves(pruned, labelled(exam.answers, training), exam.answers)
    return ending_in(model, pruned)


def check_settings(trees: int, n_trees: Any, method: Any, refit: Any, t: Any, beta: Any) -> None:
    check_choice("method", method, METHODS)
    check_choice("refit", refit, REFITS)
    if method == "cmrf" and n_trees is not None:
        raise ValueError("cmrf decides how many trees stay: give t and beta, not n_trees")
    if method != "cmrf" and (t is not None or beta is not None):
        raise ValueError("t and beta are only for method='cmrf'")
    if beta is not None and not 0 <= checked_number("beta", beta) <= 1:
        raise ValueError(f"beta is an accuracy, from 0 to 1, not {beta}")
    if n_trees is not None and checked_count("n_trees", n_trees, least=1) > trees:
        raise ValueError(f"n_trees is {n_trees}, but the forest has only {trees} trees")


def _weighted(forest: Forest, rows: Rows, *, is_given: bool) -> Rows:
    """A refit that ignored the forest's weights would undo them."""
    if is_given or training_weights(forest) is None or training_fault(forest, rows):
        return with_class_weights(forest, rows)
    rows = rows._replace(weights=np.asarray(training_weights(forest), np.float64))
    # The forest's record includes its class weights, unless those are worked out for each tree.
    is_complete = forest.class_weight != "balanced_subsample" or not forest.bootstrap
    return rows if is_complete else with_class_weights(forest, rows)


def _validation_rows(model: Forest, validation: Any) -> Rows:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise TypeError("validation must be a pair (X, y)")
    try:
        forest, X = last_step(model, validation[0])
        return with_class_weights(forest, checked_rows(forest, X, validation[1]))
    except ValueError as error:
        raise ValueError(f"in validation, {error}") from None


def _cmrf(exam: Exam, t: float | None, beta: float | None) -> Array:
    cm = count_confusions(exam, weighted=bool(np.ptp(exam.rows.weights)))
    distances = pairwise_distances(
        cm, rates=True, backend=exam.answers.backend.name, memory_budget=exam.answers.memory_budget
    )
    return cmrf_select(distances, tree_accuracy(cm), t, beta)
