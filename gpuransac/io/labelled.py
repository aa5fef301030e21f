"""A file's columns as features and a class or a number to predict."""

from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from gpuransac.backends import Array
from gpuransac.io.columns import Column, ReadError, choose, label
from gpuransac.io.dialects import NULLS

_MOST_MIXED_CATEGORIES = 20  # such as 2, 3, 4 and "more"; with more, the text is a typing error


class Labelled(NamedTuple):
    features: Any
    """A DataFrame of floats and categories. Without a header, its columns are numbered from 0."""
    labels: Array
    target: str
    """The name or number of the labels' column."""
    unlabelled: int
    """How many rows were left out because they have no label."""


def labelled(
    columns: list[Column], target: str | int | None, regression: bool | None = False
) -> Labelled:
    filled = [at for at, x in enumerate(columns) if x.values is not None or x.words is not None]
    if len(filled) < 2:
        raise ReadError("it needs a column of classes and at least one of features")
    texts = (text for x in columns for text in (x.name, *(() if x.words is None else set(x.words))))
    if garbled := next((text for text in texts if "\ufffd" in str(text)), None):
        raise ReadError(f"{garbled!r} is not UTF-8 text; save the table as UTF-8")
    last = max(at for at, column in enumerate(columns) if column.name or at in filled)
    [chosen] = [last] if target is None else choose(columns, [target])
    others = [at for at in filled if at != chosen]
    names = [label(columns, at) for at in others]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ReadError(f"several columns are named {min(repeated)!r}")
    features = pd.DataFrame(
        {name: _feature(name, columns[at]) for name, at in zip(names, others, strict=True)}
    )
    if not any(column.name for column in columns):
        features.columns = range(len(names))

    labels, is_labelled = _labels(label(columns, chosen), columns[chosen], regression)
    features = features[is_labelled].reset_index(drop=True)
    return Labelled(features, labels, label(columns, chosen), int((~is_labelled).sum()))


def _feature(name: str, column: Column) -> Any:
    if column.words is None:
        if len(huge := np.flatnonzero(abs(column.numbers) > np.finfo(np.float32).max)):
            value = column.values[huge[0]]
            raise ReadError(f"column {name}: {value:g} in data row {huge[0] + 1} is too large")
        return column.numbers
    words = pd.Series(column.words, dtype=object)
    words = words if column.is_declared else words.mask(words.isin(NULLS))
    # Codes and flags become numbers, so that a model takes both 1 and "1", and True as it is.
    numbers = pd.to_numeric(words.replace({"True": "1", "False": "0"}), errors="coerce")
    if numbers.nunique() == words.nunique() and np.isfinite(numbers).sum() == words.count():
        return numbers.astype(np.float64)
    is_numeric = column.values is not None and 2 * np.isfinite(column.values).sum() > words.count()
    if is_numeric and words.nunique() > _MOST_MIXED_CATEGORIES:
        raise ReadError(f"column {name}: {column.fault}")
    return words


def _labels(name: str, column: Column, regression: bool | None) -> tuple[Array, Array]:
    if regression and column.words is not None:
        raise ReadError(f"column {name} must hold numbers for a regression, but has text")
    if column.words is not None:
        is_labelled = column.words == column.words  # which NaN is not
        return column.words[is_labelled], is_labelled
    if column.values is None:
        raise ReadError(f"column {name}: {column.fault}")
    is_labelled = np.isfinite(column.numbers)
    labels = column.values[is_labelled]
    fractions = labels[labels % 1 != 0]
    if regression or (regression is None and len(fractions)):
        return labels.astype(np.float64), is_labelled
    if len(fractions):
        raise ReadError(
            f"column {name} holds {fractions[0]:g}, which is not a class; choose one with --target"
        )
    return labels.astype(np.int64), is_labelled
