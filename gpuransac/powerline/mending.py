"""What the search cannot see: a pylon at which wires barely bend, and stubs of a few returns."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpuransac.backends import Array
from gpuransac.models import Catenary
from gpuransac.powerline.curves import THRESHOLD, WIRE, Curve, Piece
from gpuransac.powerline.measuring import FittedPiece, has_constant, through
from gpuransac.powerline.spans import joints
from gpuransac.powerline.supports import Surroundings
from gpuransac.ransac import fit

_LOOKED_AT, _KINKS = 400, np.linspace(-0.9, 0.9, 91)
_FEWEST_FOR_A_KINK = 16
_SIGNIFICANT = 60.0  # a kink's F statistic
_LEAST_KINK = 0.1  # metres
_SAME_PYLON = 25.0  # metres between the ends of wires that one pylon holds
_OVERSHOOT = 6.0  # metres by which a wire may seem to end beyond its pylon
_CLEAR_OF_THE_PYLON = 3.0  # metres
_DIVERGENCE = 0.06  # radians between wires that leave one pylon
_FEWEST_IN_A_STUB = 2  # rows
_SHOWS_ITS_SAG = 60.0  # metres of wire


def split_at_pylons(pieces: Sequence[Piece], around: Surroundings, backend: str) -> list[Piece]:
    parts = [part for piece in pieces for part in _split_at_kinks(piece, around, backend)]
    return _split_like_the_others(parts, around, backend)


def _split_at_kinks(piece: Piece, around: Surroundings, backend: str) -> list[Piece]:
    """In a valley, one curve may hold two spans, but its rows still show a kink."""
    curve, points = piece.curve, around.voxels.points
    own = points[piece.rows[:: len(piece.rows) // _LOOKED_AT + 1]]
    if len(own) < _FEWEST_FOR_A_KINK:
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
    pylon = around.pylon_near(curve, place) if is_clear and is_large else None
    if pylon is None or not _is_inside(curve, pylon):
        return [piece]
    parts = _cut(piece, pylon, points, backend)
    return [x for part in parts for x in _split_at_kinks(part, around, backend)]


def _split_like_the_others(pieces: list[Piece], around: Surroundings, backend: str) -> list[Piece]:
    """A wire without a kink still ends at a pylon that it passes, where other wires meet."""
    curves, found = [x.curve for x in pieces], []
    long = [x for x in curves if x.run > _SHOWS_ITS_SAG]
    meetings = np.reshape(
        [long[x.first // 2].params.at(x.places[0]) for x in joints(long)], (-1, 3)
    )
    for piece, curve in zip(pieces, curves, strict=True):
        near = meetings[curve.distances(meetings) < _SAME_PYLON]
        places = [x for x in curve.places(near) if _is_inside(curve, x)]
        pylon = around.pylon_near(curve, places[0]) if places else None
        if pylon is not None and _is_inside(curve, pylon):
            found += _cut(piece, pylon, around.voxels.points, backend)
        else:
            found.append(piece)
    return found if len(found) <= len(pieces) else _split_like_the_others(found, around, backend)


def _is_inside(curve: Curve, place: float) -> bool:
    return curve.start + _SAME_PYLON < place < curve.stop - _SAME_PYLON


def _cut(piece: Piece, place: float, points: Array, backend: str) -> list[Piece]:
    is_first = piece.curve.places(points[piece.rows]) < place
    return [
        Piece(Curve.over(found.params, points[rows]), rows)
        for rows in (piece.rows[is_first], piece.rows[~is_first])
        if (found := through(points[rows], backend))
    ]


def missing_stubs(
    curves: Sequence[Curve], around: Surroundings, backend: str
) -> Iterator[FittedPiece]:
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


def _along(guide: Curve, start: Array, around: Surroundings, backend: str) -> FittedPiece | None:
    voxels, widest = around.voxels, 4 * THRESHOLD + 0.01 * guide.run
    rows, gaps = guide.longer(_CLEAR_OF_THE_PYLON).rows_within(voxels, widest)
    along = abs(guide.places(voxels.points[rows]) - guide.places(start))
    last = guide.run - _CLEAR_OF_THE_PYLON if guide.run > _SHOWS_ITS_SAG else np.inf
    is_between = (along > _CLEAR_OF_THE_PYLON) & (along < last)
    rows = rows[is_between & (gaps < THRESHOLD + _DIVERGENCE * along) & ~around.is_wire[rows]]
    has_sag, points = guide.run > _SHOWS_ITS_SAG, np.vstack([start, voxels.points[rows]])
    model = WIRE if has_sag else Catenary(a=guide.params.a, lean=0)
    found = fit(model, points, THRESHOLD, max_false_alarms=None, backend=backend)
    if not found or found.residuals[0] > 3 * THRESHOLD or found.inliers.mean() < 0.5:
        return None
    curve, rows = Curve.over(found.params, points[found.inliers]), rows[found.inliers[1:]]
    if len(rows) < _FEWEST_IN_A_STUB + has_sag or curve.run < 2 * _CLEAR_OF_THE_PYLON:
        return None
    if abs(curve.heading @ guide.heading) < 0.99:
        return None
    return FittedPiece(curve, rows, found, has_sag and has_constant(found))
