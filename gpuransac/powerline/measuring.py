"""Each wire's own rows, its catenary, and what those determine."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.models import Catenary
from gpuransac.powerline.curves import THRESHOLD, WIRE, Curve
from gpuransac.powerline.voxels import Voxels
from gpuransac.ransac import Fit, fit, fit_many

_DETERMINED = 0.1  # the largest relative standard error of a figure that is given
_USUAL_A = 1500.0
_USUAL, _FARTHEST = 0.9, 1.6  # a wire's rows are within so many times this quantile of theirs
_TIGHTEST = 0.15  # metres


class FittedPiece(NamedTuple):
    curve: Curve
    rows: Array
    fit: Fit
    has_constant: bool


def through(points: Array, backend: str, model: Catenary = WIRE) -> Fit:
    """Least squares, nearly: a bundle's conductors lie at much of the threshold."""
    return fit(model, points, 2 * THRESHOLD, max_false_alarms=None, backend=backend)


def refitted(points: Sequence[Array], backend: str | None) -> list[Fit]:
    """As `through`, for each."""
    settings: dict[str, Any] = {"max_false_alarms": None, "backend": backend}
    return [*fit_many(WIRE, [*points], 2 * THRESHOLD, **settings)]


def has_constant(found: Fit) -> bool:
    """A stub is as good as straight."""
    a = found.params.a
    return bool(WIRE.a[0] < a < WIRE.a[1] and found.standard_errors.a <= _DETERMINED * a)


def with_constant(points: Array, a: float | None, backend: str) -> Fit:
    """For a stub, so that its curve does not depend on its noise."""
    return through(points, backend, Catenary(a=a or _USUAL_A, lean=0))


def labels_of(voxels: Voxels, curves: Sequence[Curve], reaches: Sequence[float]) -> Array:
    """Each row's nearest wire, if it is within that wire's reach; or -1."""
    labels = np.full(len(voxels.points), -1, np.int32)
    found = [x.rows_within(voxels, reach) for x, reach in zip(curves, reaches, strict=True)]
    if found:
        rows, distances = map(np.concatenate, zip(*found, strict=True))
        numbers = np.repeat(np.arange(len(found)), [len(own) for own, _ in found])
        order = np.lexsort([distances, rows])
        nearest = order[np.diff(rows[order], prepend=-1) != 0]
        labels[rows[nearest]] = numbers[nearest]
    return labels


def reach_of(found: Fit) -> float:
    """A thin wire through a treetop should take few of its leaves."""
    usual = np.quantile(found.residuals, _USUAL)
    return float(np.clip(_FARTHEST * usual, _TIGHTEST, 1.3 * THRESHOLD))


def standard_error(found: Fit, curve: Curve, figure: Callable[[Curve], float]) -> float:
    """Of a figure of the curve, between ends that stay where they are along the line."""
    ends = curve.ends
    return float(found.standard_errors.of(lambda params: figure(Curve.over(params, ends))))


def sag_of(curve: Curve) -> float:
    return curve.params.sag([curve.start, curve.stop])
