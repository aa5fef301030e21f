"""How far a shape's points reach along it."""

import numpy as np

from gpuransac.backends import Array

_MOST_STRAYS = 0.05  # of the points, at each end
_WIDE_GAP = 20  # in usual ones


def span_of(places: Array) -> tuple[float, float]:
    """The first and the last that are no strays: a model goes on, and crosses other things."""
    rising = np.sort(places)
    return _first(rising), -_first(-rising[::-1])


def _first(rising: Array) -> float:
    gaps = np.diff(rising[: int(_MOST_STRAYS * len(rising)) + 1])
    middle = rising[len(rising) // 4 : len(rising) - len(rising) // 4]
    # Where the points come in scan lines, the gap between two lines is a usual one.
    usual = max(
        np.ptp(middle) / len(middle), np.sort(np.diff(middle, prepend=middle[0]))[-4:][0] / 10
    )
    return float(rising[np.flatnonzero(gaps > _WIDE_GAP * usual).max(initial=-1) + 1])
