"""The CM-RF paper's experiment: selecting trees on the test rows, as it does, and without them."""

from pathlib import Path

import numpy as np

from benchmarks.forests import splits
from gpuransac import forest

SETS = ("iris", "breast-cancer", "anneal", "glass")
SIZES = range(10, 101, 10)
SPLITS = 100


def experiment(folder: Path) -> None:
    print(f"\nCM-RF: accuracy in % over {SPLITS} splits, by the size of the forest")
    print(f"  {'':34}", *[f"{size:6}" for size in SIZES], "   gain     +-  spread")
    for name in SETS:
        runs = 100 * np.array([_accuracies(*split) for split in splits(folder, name, SPLITS, 100)])
        for at, method in enumerate(("plain", "on test rows", "on out-of-bag rows")):
            gains = (runs[:, at] - runs[:, 0]).mean(axis=1)
            # The paper's "stability": how much a split's accuracy varies with the forest's size.
            spread = runs[:, at].std(axis=1).mean()
            print(
                f"  {name:14}{method:20}",
                *[f"{value:6.2f}" for value in runs[:, at].mean(axis=0)],
                f"{gains.mean():+7.2f}{gains.std() / SPLITS**0.5:7.2f}{spread:8.2f}",
            )


def _accuracies(grown, training, test) -> list[list[float]]:
    votes = np.array([tree.predict_proba(test[0]) for tree in grown.estimators_])
    leaked = forest.confusion_tensor(grown, *test)
    honest = forest.confusion_tensor(grown, *training, out_of_bag=True)

    def accuracy(trees: np.ndarray) -> float:
        return np.mean(grown.classes_[votes[trees].sum(axis=0).argmax(axis=1)] == test[1])

    def selected(cm: np.ndarray) -> np.ndarray:
        distances = forest.pairwise_distances(cm, rates=True)
        return forest.cmrf_select(distances, forest.tree_accuracy(cm))

    return [
        [accuracy(np.arange(size)) for size in SIZES],
        *[[accuracy(selected(cm[:size])) for size in SIZES] for cm in (leaked, honest)],
    ]
