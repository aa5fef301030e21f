"""Growing and pruning a forest on a table's raw columns, and comparing it on rows held back."""

import pickle
from functools import cached_property
from timeit import repeat
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from gpuransac.backends import Array
from gpuransac.forest.confusion import check_classes, confusion_tensor
from gpuransac.forest.distances import pairwise_distances
from gpuransac.forest.ordering import tree_order
from gpuransac.forest.pruning import prune
from gpuransac.forest.rows import Forest
from gpuransac.forest.trimming import keep_trees


class Standing(NamedTuple):
    """One forest, on the rows held back."""

    trees: int
    bytes: int
    """As a pickle."""
    rows_per_second: float
    accuracy: float


def encoder(features: Any) -> Any:
    """Numbers pass through. Categories are numbered, and an unknown one becomes a missing value."""
    is_numeric = [dtype.kind == "f" for dtype in features.dtypes]
    names = features.columns[np.logical_not(is_numeric)].tolist()
    spellings = [_spellings(features[name].dropna().unique()) for name in names]
    # The imputer lets in a column of nothing but NaN, which pandas makes a float column.
    categories = make_pipeline(
        SimpleImputer(strategy="constant", fill_value="", keep_empty_features=True),
        OrdinalEncoder(
            categories=spellings, handle_unknown="use_encoded_value", unknown_value=np.nan
        ),
    )
    return ColumnTransformer(
        [
            ("numbers", "passthrough", features.columns[is_numeric].tolist()),
            ("categories", categories, names),
        ]
    )


def _spellings(categories: Array) -> list[str]:
    """Tables are read without the spaces around cells, which other readers keep. Padded spellings
    take the codes next to a category's own, so that the trees' splits keep them with it."""
    forms = (" {} ", " {}", "{}", "{} ", "{}  ")
    return [form.format(word) for word in sorted(categories) or ["?"] for form in forms]


def held_back(labels: Array, share: float, seed: int | None) -> Array:
    """A mask with this share of each class, which always leaves the class a row to train on."""
    generator, mask = np.random.default_rng(seed), np.zeros(len(labels), bool)
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    check_classes(len(sizes))
    for at, size in enumerate(sizes):
        count = min(round(share * size), size - 1)
        mask[generator.choice(np.flatnonzero(classes == at), count, replace=False)] = True
    if len(sizes) < 2 or not mask.any():
        raise ValueError(
            f"it has {len(sizes):,} classes in {len(labels):,} rows, but needs two or more classes "
            "and rows to hold back"
        )
    return mask


class Trial:
    """The rows held back take no part in encoding, growing or pruning."""

    def __init__(
        self, features: Any, labels: Array, grown: int, holdout: float, **settings: Any
    ) -> None:
        self.is_held = held_back(labels, holdout, settings["seed"])
        self._backend = settings["backend"]
        self._encoder = encoder(features).fit(features[~self.is_held])
        encoded = self._encoder.transform(features).astype(np.float64)
        self._training = encoded[~self.is_held], labels[~self.is_held]
        self._test = encoded[self.is_held], labels[self.is_held]
        self.full = RandomForestClassifier(grown, n_jobs=-1, random_state=settings["seed"])
        self.full.fit(*self._training).set_params(n_jobs=None)
        self.pruned = prune(self.full, *self._training, **settings)

    @property
    def model(self) -> Any:
        """The pruned forest behind its encoder: plain scikit-learn, which takes the raw columns."""
        return Pipeline([("encoder", self._encoder), ("forest", self.pruned)])

    @cached_property
    def standings(self) -> dict[str, Standing]:
        first = keep_trees(self.full, range(len(self.pruned.estimators_)))
        forests = {"full": self.full, "pruned": self.pruned, "first": first}
        return {name: self._standing(forest) for name, forest in forests.items()}

    def distances(self) -> Array:
        cm = confusion_tensor(self.full, *self._training, out_of_bag=True, backend=self._backend)
        return pairwise_distances(cm, rates=True, backend=self._backend)

    def curves(self) -> dict[str, Array]:
        """The accuracy of the first 1, 2, 3 ... trees, in their own order and in the greedy one."""
        order = tree_order(self.full, *self._training, out_of_bag=True, backend=self._backend)
        return {"first trees": self._curve(np.sort(order)), "greedy order": self._curve(order)}

    def _curve(self, order: Array) -> Array:
        (X, y), votes, accuracy = self._test, 0, []
        for tree in order:
            votes = votes + self.full.estimators_[tree].predict_proba(X)
            accuracy.append(np.mean(self.full.classes_[np.argmax(votes, axis=1)] == y))
        return np.array(accuracy)

    def _standing(self, forest: Forest) -> Standing:
        X, y = self._test
        seconds = min(repeat(lambda: forest.predict(X), number=1, repeat=3))
        size = len(pickle.dumps(forest))
        return Standing(len(forest.estimators_), size, len(y) / seconds, forest.score(X, y))
