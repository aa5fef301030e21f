"""Small forests, with the rows that they were grown on and some that they were not."""

from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier


class Grown(NamedTuple):
    forest: object
    X: np.ndarray
    y: np.ndarray
    unseen: tuple


def rows(count=400, classes=3, **keywords):
    """Training rows, and 2,000 more."""
    settings = {"n_informative": 5, "n_classes": classes, "random_state": 0} | keywords
    X, y = make_classification(count + 2000, 8, **settings)
    return X[:count], y[:count], (X[count:], y[count:])


@cache
def grown(trees=24, count=400, classes=3, kind=RandomForestClassifier, **settings):
    X, y, unseen = rows(count, classes)
    return Grown(kind(trees, random_state=0, **settings).fit(X, y), X, y, unseen)


def positions(pruned, forest):
    seeds = [tree.random_state for tree in forest.estimators_]
    return [seeds.index(tree.random_state) for tree in pruned.estimators_]
