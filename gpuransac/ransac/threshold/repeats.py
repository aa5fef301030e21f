"""Keeping repeated values from passing for a model that has no noise."""

import numpy as np

from gpuransac.backends import Array, module_of, on_host
from gpuransac.formula.matrices import patternless

_SPIKE = 3  # times as frequent as three in four values are


def without_repeats(rows: Array, counts: Array, measured: Array, fewest: int) -> Array:
    """A copy of the (problems, rows, columns) with NaN for those that say nothing new.

    Those are the copies in data that is repeated throughout, and most of a spike, such as a
    sensor's "no data" or a saturated target. A spike that is most of the rows is the model.
    """
    xp, rows = module_of(rows), rows.copy()
    weighted = rows * xp.asarray(patternless(rows.shape[2]))
    keys = weighted[:, :, xp.asarray(measured)].sum(axis=2)
    has_ties = (xp.diff(xp.sort(keys), axis=1) == 0).any(axis=1)
    for problem in np.flatnonzero(on_host(has_ties)).tolist():
        count = counts[problem]
        place, size, sizes = _groups(weighted[problem, :count].sum(axis=1))
        kept = (place * sizes[(len(sizes) - 1) // 2] < size).nonzero()[0]
        place, size, sizes = _groups(keys[problem, kept])
        kept = kept[(place < _SPIKE * sizes[3 * len(sizes) // 4]) | (2 * size > len(kept))]
        if len(kept) >= fewest:
            own = rows[problem, kept]
            rows[problem] = np.nan
            rows[problem, kept] = own
    return rows


def _groups(keys: Array) -> tuple[Array, Array, Array]:
    """Each key's place among its equals, and their number; and all groups' sizes, rising."""
    xp, order = module_of(keys), keys.argsort(kind="stable")
    rising = keys[order]
    starts, stops = (xp.searchsorted(rising, rising, side) for side in ("left", "right"))
    places, back = xp.arange(len(keys)) - starts, order.argsort()
    return places[back], (stops - starts)[back], xp.sort((stops - starts)[places == 0])
