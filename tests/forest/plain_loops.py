"""CM-RF one tree and one pair at a time, as its description reads."""

from itertools import combinations

import numpy as np


def confusions(forest, X, y, out_of_bag=False):
    classes = np.searchsorted(forest.classes_, y)
    cm = np.zeros((len(forest.estimators_), forest.n_classes_, forest.n_classes_), int)
    for matrix, tree, drawn in zip(cm, forest.estimators_, forest.estimators_samples_, strict=True):
        rows = np.bincount(drawn, minlength=len(y)) == 0 if out_of_bag else slice(None)
        np.add.at(matrix, (classes[rows], tree.predict(X[rows]).astype(int)), 1)
    return cm


def distances(cm, rates=False):
    if rates:
        with np.errstate(invalid="ignore"):
            cm = cm / cm.sum(axis=2, keepdims=True)
    found = np.zeros((len(cm), len(cm)))
    for i, j in combinations(range(len(cm)), 2):
        difference = cm[i] - cm[j]
        peaks = difference.max(axis=1)
        counted = abs(peaks) > 0  # the NaN of a class that was never seen is not
        found[i, j] = np.linalg.norm(difference[counted] / peaks[counted, None])
    return found


def select(distances, accuracy, t, beta):
    rounded, t = distances.round(9).tolist(), round(t, 9)
    pairs = [(rounded[i][j], i, j) for i, j in combinations(range(len(accuracy)), 2)]
    kept = set(range(len(accuracy)))
    for _, i, j in sorted(pair for pair in pairs if 0 < pair[0] < t):
        if i in kept and j in kept and accuracy[i] < beta:
            kept.remove(i)
    return sorted(kept)


def prune(forest, X, y, out_of_bag=True):
    cm = confusions(forest, X, y, out_of_bag)
    found = distances(cm, rates=out_of_bag)
    accuracy = [np.trace(matrix) / matrix.sum() for matrix in cm]
    t = np.quantile(found[found > 0].round(9), 0.25) + 1e-9
    return select(found, accuracy, t, np.median(accuracy))
