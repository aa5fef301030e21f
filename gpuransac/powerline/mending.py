"""What the search cannot see: a pylon at which wires barely bend, and stubs of a few returns."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpuransac.backends import Array
from gpuransac.models import Catenary
from gpuransac.powerline.curves import THRESHOLD, Curve
from gpuransac.powerline.finding import WIRE, Piece
from gpuransac.powerline.spans import joints
from gpuransac.powerline.supports import Surroundings
from gpuransac.ransac import fit

_LOOKED_AT, _KINKS = 400, np.linspace(-0.9, 0.9, 91)
_SIGNIFICANT, _LEAST_KINK = 60.0, 0.1  # as an F statistic; and in metres
_SAME_PYLON, _OVERSHOOT = 25.0, 6.0  # metres
_CLEAR_OF_THE_PYLON = 3.0
_FEWEST_IN_A_STUB, _SHOWS_ITS_SAG = 3, 60.0  # rows; and metres


def split_at_pylons(piece: Piece, around: Surroundings, backend: str) -> list[Piece]:
    """In a valley, one curve may hold two spans, but its rows still show a kink."""
    curve, points = piece.curve, around.voxels.points
    own = points[piece.rows[:: len(piece.rows) // _LOOKED_AT + 1]]
    if len(own) < 2 * _FEWEST_IN_A_STUB + 10:
        return [piece]
    places, half = curve.places(own), curve.run / 2
    x, heights = (places - curve.start) / half - 1, own[:, 2] - curve.params.at(places)[:, 2]
    smooth = np.linalg.qr(np.vander(x, 3))[0]
    kinks = abs(x[:, None] - _KINKS)
    kinks, heights = (y - smooth @ (smooth.T @ y) for y in (kinks, heights))
    sizes = heights @ kinks / np.maximum(np.vecdot(kinks, kinks, axis=0), 1e-9)
    gains = sizes * (heights @ kinks)
    at = gains.argmax()
    place = curve.start + half * (1 + _KINKS[at])
    is_clear = gains[at] * len(own) > _SIGNIFICANT * (heights @ heights - gains[at])
    is_large = np.ptp(sizes[at] * kinks[:, at]) > _LEAST_KINK
    is_inside = half * (1 - abs(_KINKS[at])) > _SAME_PYLON
    if not (
        is_clear
        and is_large
        and is_inside
        and around.has_fittings(curve.params.at(place), 0.02 * half)
    ):
        return [piece]
    parts = _cut(piece, place, points, backend)
    return [x for part in parts for x in split_at_pylons(part, around, backend)]


def split_like_the_others(pieces: list[Piece], around: Surroundings, backend: str) -> list[Piece]:
    """A wire without a kink still ends at a pylon that it passes, where other wires meet."""
    curves, found = [x.curve for x in pieces], []
    long = [x for x in curves if x.run > _SHOWS_ITS_SAG]
    meetings = np.reshape(
        [long[x.first // 2].params.at(x.places[0]) for x in joints(long)], (-1, 3)
    )
    for piece, curve in zip(pieces, curves, strict=True):
        near = meetings[curve.distances(meetings) < _SAME_PYLON]
        places = [
            x
            for x in curve.places(near)
            if curve.start + _SAME_PYLON < x < curve.stop - _SAME_PYLON
        ]
        if places and around.has_fittings(curve.params.at(places[0]), _OVERSHOOT / 2):
            found += _cut(piece, places[0], around.voxels.points, backend)
        else:
            found.append(piece)
    return found


def _cut(piece: Piece, place: float, points: Array, backend: str) -> list[Piece]:
    is_first = piece.curve.places(points[piece.rows]) < place
    return [
        Piece(Curve.over(found.params, points[rows]), rows)
        for rows in (piece.rows[is_first], piece.rows[~is_first])
        if (found := fit(WIRE, points[rows], 2 * THRESHOLD, max_false_alarms=None, backend=backend))
    ]


def missing_stubs(curves: Sequence[Curve], around: Surroundings, backend: str) -> Iterator[Piece]:
    """A wire that stops at a pylon, while others go on, is sought beside the nearest of them."""
    if not (links := joints(curves)):
        return
    pairs = np.array([(x.first, x.second) for x in links])
    pairs, ends = np.vstack([pairs, pairs[:, ::-1]]), np.concatenate([x.ends for x in curves])
    outward = np.concatenate([np.outer([-1, 1], x.heading) for x in curves])
    for end in np.setdiff1d(range(len(ends)), pairs):
        gaps = np.linalg.norm(ends[pairs[:, 0]] - ends[end], axis=1)
        gaps[outward[pairs[:, 0]] @ outward[end] < 0.99] = np.inf
        gaps[(ends[end] - ends[pairs[:, 0]]) @ outward[end] > _OVERSHOOT] = np.inf
        if gaps.min() < _SAME_PYLON:
            beside, following = pairs[gaps.argmin()]
            own, level = curves[end // 2], curves[end // 2].places(ends[beside])
            start, guide = own.params.at(level), curves[following // 2]
            moved = guide.params._replace(vertex=guide.params.vertex + start - ends[following])
            if stub := _along(guide._replace(params=moved), start, around, backend):
                yield stub


def _along(guide: Curve, start: Array, around: Surroundings, backend: str) -> Piece | None:
    rows, _ = guide.longer(_CLEAR_OF_THE_PYLON).rows_within(
        around.voxels, 4 * THRESHOLD + 0.01 * guide.run
    )
    rows = rows[~around.is_wire[rows]]
    rows = rows[np.linalg.norm(around.voxels.points[rows] - start, axis=1) > _CLEAR_OF_THE_PYLON]
    model, points = (
        WIRE if guide.run > _SHOWS_ITS_SAG else Catenary(a=guide.params.a, lean=0),
        np.vstack([start, around.voxels.points[rows]]),
    )
    found = fit(model, points, THRESHOLD, max_false_alarms=None, backend=backend)
    if not found or found.n_inliers <= _FEWEST_IN_A_STUB or found.residuals[0] > 3 * THRESHOLD:
        return None
    if (
        abs(Curve.over(found.params, points).heading @ guide.heading) < 0.99
        or found.inliers.mean() < 0.5
    ):
        return None
    return Piece(Curve.over(found.params, points[found.inliers]), rows[found.inliers[1:]])
