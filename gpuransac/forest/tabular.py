"""Growing and pruning a forest on a table's raw columns, and comparing it on rows held back."""

import pickle
from functools import cached_property
from timeit import repeat
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from gpuransac.backends import Array
from gpuransac.forest.confusion import check_classes, confusion_tensor
from gpuransac.forest.distances import pairwise_distances
from gpuransac.forest.ordering import tree_order
from gpuransac.forest.pruning import prune
from gpuransac.forest.rows import Forest, ending_in, last_step
from gpuransac.forest.trimming import keep_trees
from gpuransac.sklearn_private import tree_features

Table = tuple[Any, Array]
"""Features, and their labels or targets."""


class Standing(NamedTuple):
    """One forest, on the rows held back if there are any."""

    trees: int
    bytes: int
    """As a pickle."""
    rows_per_second: float
    score: float | None
    """Its accuracy, or a regressor's coefficient of determination."""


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
    if labels.dtype.kind == "f":  # a regressor's targets
        if not 1 < round(share * len(labels)) < len(labels):
            raise ValueError(f"its {len(labels):,} rows are too few to hold some back")
        return np.random.default_rng(seed).permutation(len(labels)) < round(share * len(labels))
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
    """A model, its pruned copy, and the rows held back, which take no part in making either."""

    def __init__(self, model: Any, training: Table, test: Table | None, **settings: Any) -> None:
        self._backend = settings["backend"]
        self.full, encoded = last_step(model, training[0])
        self._training, self.held_back = (encoded, training[1]), len(test[1]) if test else 0
        self._test = (last_step(model, test[0])[1], test[1]) if test else self._training
        self.pruned = prune(self.full, *self._training, **settings)
        self.model = ending_in(model, self.pruned)
        """Plain scikit-learn, which takes the raw columns."""
        self.is_regression = bool(is_regressor(self.full))

    @classmethod
    def grown(cls, training: Table, test: Table | None, trees: int, **settings: Any) -> Trial:
        features, labels = training
        kind = RandomForestRegressor if labels.dtype.kind == "f" else RandomForestClassifier
        columns, forest = encoder(features), kind(trees, n_jobs=-1, random_state=settings["seed"])
        model = Pipeline([("encoder", columns), ("forest", forest)]).fit(features, labels)
        forest.set_params(n_jobs=None)
        return cls(model, training, test, **settings)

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
        (X, y), full, total, scores = self._test, self.full, 0, []
        X = tree_features(full, X)
        for count, tree in enumerate(order, 1):
            total = total + full.estimators_[tree].tree_.predict(X)
            if self.is_regression:
                scores.append(r2_score(y, np.ravel(total) / count))
            else:
                scores.append(np.mean(full.classes_[np.argmax(total, axis=1)] == y))
        return np.array(scores)

    def _standing(self, forest: Forest) -> Standing:
        X, y = self._test
        seconds = min(repeat(lambda: forest.predict(X), number=1, repeat=3))
        size, score = len(pickle.dumps(forest)), forest.score(X, y) if self.held_back else None
        return Standing(len(forest.estimators_), size, len(y) / seconds, score)
