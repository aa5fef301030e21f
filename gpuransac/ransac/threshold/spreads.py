"""How far each problem's rows are spread, which is what outliers are measured against."""

from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array, module_of, on_host

_FENCE = 10  # in typical deviations from the median
_THINNEST = 1 / 8  # of the longest side. A box that is thinner is itself a structure.
_FINEST, _COARSEST = 1e-10, 2e-6  # of the typical deviation
_ROUNDING = 16 * np.finfo(float).eps
_LEVELS = 12  # a column with fewer values may be that of a few exact models
_STRAYS = 0.01  # of the rows at each end, which would make a structure of all the others


class Spread(NamedTuple):
    """On the host, with an entry for each problem."""

    typical: Array
    """A usual deviation from the median, in the columns that are measured."""
    sides: Array
    """(problems, measured columns), rising: of the box that holds all rows within a fence."""
    grain: Array
    """The noise of rounding to the data's smallest step, as in a table of whole numbers."""
    finest: Array
    """The least threshold that arithmetic on such numbers can be held to."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, rows: Array, counts: Array, measured: Array) -> Spread:
        """From (problems, rows, columns), with infinity beyond the counts."""
        xp = module_of(rows)
        rising, counts = xp.sort(rows, axis=1), xp.asarray(counts)[:, None, None]
        strays = xp.floor(_STRAYS * counts)
        low, median, high = (
            _at(rising, at) for at in (strays, (counts - 1) / 2, counts - 1 - strays)
        )
        values = rising[:, :, xp.asarray(measured)]
        center = median[:, :, xp.asarray(measured)]
        deviations = abs(values - center)
        equal = (deviations == 0).sum(axis=1, keepdims=True)  # most may be, and tell nothing
        typical = _at(
            xp.sort(deviations, axis=1), xp.minimum(equal / 4 + 0.75 * (counts - 1), counts - 1)
        )
        kept = xp.where(deviations <= _FENCE * typical, values, center)
        steps = xp.diff(values, axis=1, prepend=values[:, :1])
        least, levels = xp.where(steps > 0, steps, np.inf).min(axis=1), (steps > 0).sum(axis=1)
        # One coarse column, such as a camera's depth, is enough to put rows exactly on a plane.
        step = xp.maximum(least.min(axis=1), xp.where(levels >= _LEVELS, least, 0).max(axis=1))
        sides, size = on_host(xp.ptp(kept, axis=1)), on_host(abs(kept).max(axis=(1, 2)))

        typical = on_host(typical.max(axis=(1, 2)))
        typical = np.where(typical > 0, typical, np.where(size > 0, size, 1.0))
        thinnest = np.maximum(_THINNEST * sides.max(axis=1), typical / 4)[:, None]
        corners = on_host(xp.stack([low[:, 0], high[:, 0]]))
        widths = corners[1] - corners[0]
        widths[:, measured] = np.maximum(widths[:, measured], thinnest)
        # The rounding of a feature far from 0, such as a timestamp, carries over to the target.
        offsets = np.nan_to_num(abs(corners[0]) / widths, posinf=0).max(axis=1)
        rounding = np.minimum(4 * _ROUNDING * offsets + 8 * np.finfo(rows.dtype).eps, _COARSEST)
        finest = (_FINEST + rounding) * typical + _ROUNDING * size
        return cls(
            typical,
            np.sort(np.maximum(sides, thinnest)),
            np.maximum(np.nan_to_num(on_host(step), posinf=0) / np.sqrt(12), finest / 3),
            finest,
        )


def _at(rising: Array, positions: Array) -> Array:
    xp, (problems, _, columns) = module_of(rising), rising.shape
    positions = xp.broadcast_to(xp.ceil(positions).astype(np.int64), (problems, 1, columns))
    return xp.take_along_axis(rising, positions, axis=1)
