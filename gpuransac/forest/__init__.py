"""Pruning scikit-learn forests, with all trees' confusion matrices in one tensor."""

from gpuransac.forest.classifier import PrunedForestClassifier
from gpuransac.forest.cmrf import cmrf_select
from gpuransac.forest.confusion import confusion_tensor, tree_accuracy
from gpuransac.forest.distances import pairwise_distances
from gpuransac.forest.diversity import Diversity, diversity, ensemble_error
from gpuransac.forest.ordering import tree_order
from gpuransac.forest.pruning import prune
from gpuransac.forest.trimming import keep_trees

__all__ = [
    "Diversity",
    "PrunedForestClassifier",
    "cmrf_select",
    "confusion_tensor",
    "diversity",
    "ensemble_error",
    "keep_trees",
    "pairwise_distances",
    "prune",
    "tree_accuracy",
    "tree_order",
]
