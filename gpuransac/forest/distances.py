"""Distances between all pairs of confusion matrices, one true class at a time."""

from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.arguments import DEFAULT_MEMORY_BUDGET, check_choice, checked_count
from gpuransac.backends import Array, module_of, on_its_device
from gpuransac.forest.confusion import check_classes
from gpuransac.formula import Number, Vector, dot, where
from gpuransac.formula.program import Table
from gpuransac.slices import pieces

_CELLS_A_ROW = 2000  # as much work as a row of a RANSAC problem, for choosing a backend
_CACHED_BYTES = 1 << 22
_ROUNDING = 1e-13  # equal rates of weighted rows may differ by this, which scaling would blow up


@on_its_device
def pairwise_distances(
    cm: Any,
    *,
    metric: str = "cmrf",
    rates: bool = False,
    backend: str | None = None,
    memory_budget: int = DEFAULT_MEMORY_BUDGET,
) -> Array:
    """The (trees, trees) distances between confusion matrices, which are zero where i >= j.

    Args:
        cm: A (trees, classes, classes) tensor. One on a device gives a result there.
        metric: "cmrf" divides each row of ``cm[i] - cm[j]`` by its largest entry, and takes the
            Frobenius norm; a row whose largest entry is 0 adds nothing. "angle" is the angle
            between the matrices as vectors, in radians.
        rates: Divide each row by its total first, as out-of-bag matrices need. For "cmrf", a class
            that either tree never saw then adds nothing.
        backend: As for `gpuransac.fit`.
        memory_budget: Roughly the most bytes to use for temporaries.

    >>> cm = [[[8, 1, 1], [1, 7, 2], [0, 2, 8]], [[7, 2, 1], [2, 6, 2], [1, 3, 6]]]
    >>> print(pairwise_distances(cm).round(6))
    [[0.       2.345208]
     [0.       0.      ]]
    """
    check_choice("metric", metric, ("cmrf", "angle"))
    budget = checked_count("memory_budget", memory_budget, least=1)
    cm = _checked_tensor(cm)
    trees, classes, _ = cm.shape
    is_resident = module_of(cm) is not np
    runner = backends.choose(backend, rows=trees * cm.size // _CELLS_A_ROW, on_device=is_resident)
    xp = runner.xp

    def class_rows(true_class: int) -> Array:
        rows = cm[:, true_class]
        rows = xp.array(backends.on_host(rows) if runner.on_host else rows, np.float64)
        if rates:
            totals = rows.sum(axis=1, keepdims=True)
            rows /= xp.where(totals > 0, totals, np.nan if metric == "cmrf" else 1)
        return rows

    lengths = 1.0
    if metric == "angle":
        lengths = xp.sqrt(sum((class_rows(at) ** 2).sum(axis=1) for at in range(classes)))
        lengths = xp.where(lengths > 0, lengths, 1)[:, None]

    # Each tree j is a problem whose lanes are the trees before it, which fills just one triangle.
    size = max(min(budget, _CACHED_BYTES if runner.on_host else budget) // (16 * trees), 1)
    spans = [slice(x.start + 1, x.stop + 1) for x in pieces(trees - 1, size)]
    blocks = [(span, runner.lanes(np.arange(span.start, span.stop))) for span in spans]
    squares = xp.zeros((trees, trees))
    formula = _scaled_difference if metric == "cmrf" else _difference
    for true_class in range(classes):
        rows = class_rows(true_class) / lengths
        table = xp.ascontiguousarray(rows.T)[None]
        for span, lanes in blocks:
            squares[span, : lanes.width] += runner.map(formula, lanes, table, rows[span])[:, 0]

    distances = xp.sqrt(squares, out=squares)
    if metric == "angle":  # from the chord, because the cosine is blind to small angles
        distances /= 2
        xp.arcsin(xp.minimum(distances, 1, out=distances), out=distances)
        distances *= 2
    return module_of(cm).asarray(distances.T) if is_resident else runner.to_host(distances).T


def _scaled_difference(earlier: Number, table: Table, later: Vector) -> Number:
    peak: Number = None
    squares = 0
    for a, b in zip(table[earlier], later, strict=True):
        difference = a - b
        peak = difference if peak is None else np.fmax(peak, difference)
        squares = squares + difference * difference
    return where(abs(peak) > _ROUNDING, squares / (peak * peak), 0.0)


def _difference(earlier: Number, table: Table, later: Vector) -> Number:
    difference = table[earlier] - later
    return dot(difference, difference)


def _checked_tensor(cm: Any) -> Array:
    cm = module_of(cm).asarray(cm)
    if cm.ndim != 3 or cm.shape[1] != cm.shape[2] or not cm.size or cm.dtype.kind not in "fiu":
        raise ValueError(f"cm must be (trees, classes, classes) numbers, not of shape {cm.shape}")
    check_classes(cm.shape[1])
    if not 0 <= cm.min() <= cm.max() < np.inf:
        raise ValueError("cm must hold counts, which are finite and not negative")
    return cm
