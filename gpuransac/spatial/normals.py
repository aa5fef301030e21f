"""Normals from the covariance of each point's neighbours (Hoppe et al., 1992).

A point's neighbours are sought in the leaves of the k-d tree that are nearest to its own. Where
noise or the gaps between scan lines hide the surface, it is tried again among ever fewer points,
which doubles the neighbourhood's width each time.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

from gpuransac.backends import Array, Backend, module_of
from gpuransac.formula import Number, Vector, cofactors, dot, inverse, longest, unit, where
from gpuransac.formula.matrices import symmetric, upper_triangle
from gpuransac.formula.program import Table
from gpuransac.slices import pieces
from gpuransac.spatial.tree import FARTHEST, LEAF

_NEAREST_LEAVES = 8
_WIDTH_IN_LEAVES = 3  # a neighbourhood reaches as far as the centre of this nearest other leaf
_WIDTH_IN_BUMPS = 2
_WIDEST_IN_BUMPS = 30  # a wider one may join scan lines that are on different surfaces
_THINNINGS = (1, 4, 16, 64)
_LEAST_WEIGHT = 3.0  # of a neighbourhood, in which the point itself has 1

# Ratios of variances: across the surface to its shorter side, and that to its longer.
_THICKEST, _NARROWEST = 0.2, 0.12
_LEAST_FILLED = 0.08  # a disc has 0.6, and a scan line around a pipe 0
_MOST_TURN = 0.35  # radians, between the normals of the neighbourhood and of the point
_FARTHEST_OFF = 9.0  # the point's squared height over the surface, in variances


class Normals(NamedTuple):
    vectors: Array
    """(N, 3) float32 unit vectors, or zero. Away from a surface they are only a best guess."""
    on_surface: Array


def local_normals(backend: Backend, points: Array, roughness: float = 0.0) -> Normals:
    """Of finite (N, 3) points that are in the tree's order.

    Bumps up to `roughness` are not part of the surface, so neighbourhoods are wider if they can be.
    One that is thicker than that, as at an edge or around a thin pipe, gives no normal.
    """
    xp, leaves = backend.xp, -(-len(points) // LEAF)
    vectors, on_surface = xp.zeros((leaves, LEAF, 3), np.float32), xp.zeros((leaves, LEAF), bool)
    is_done = on_surface.copy()

    def estimate(thinning: int, around: _Neighbours, chosen: Array) -> None:
        own, others = around.in_their_frames(_leaves(points, chosen), chosen // thinning)
        lanes, rows = (backend.full_lanes(len(chosen), x.shape[2]) for x in (own, others))
        sums = backend.reduce(_moments, lanes, rows, own, others)
        widths = around.widths(chosen // thinning)
        thickest = (
            ((roughness or np.inf) / widths.clip(roughness or 1)).clip(0, 1).astype(np.float32)
        )
        found, is_surface = backend.map(_normal, lanes, sums, thickest)
        is_new = is_surface[:, 0] & ~is_done[chosen]
        is_taken = is_new[..., None] | (thinning == 1)
        vectors[chosen] = xp.where(is_taken, found.mT, vectors[chosen])
        on_surface[chosen] |= is_new
        is_wide = widths >= _WIDTH_IN_BUMPS * roughness
        is_last = 2 * widths >= _WIDEST_IN_BUMPS * (roughness or np.inf)
        is_done[chosen] |= (on_surface[chosen] & is_wide[:, None]) | is_last[:, None]

    for thinning in _THINNINGS:
        waiting = (~is_done.all(axis=1)).nonzero()[0]
        if not len(waiting) or (thinning > 1 and leaves < _NEAREST_LEAVES * thinning):
            break
        around = _Neighbours(backend, points[::thinning], waiting // thinning)
        chunks = [waiting[x] for x in pieces(len(waiting), 512 if backend.on_host else 1 << 16)]
        list(backend.each(partial(estimate, thinning, around), chunks))
    return Normals(vectors.reshape(-1, 3)[: len(points)], on_surface.ravel()[: len(points)])


class _Neighbours:
    """For some leaves: the nearest others, and how wide a neighbourhood they cover."""

    def __init__(self, backend: Backend, points: Array, wanted: Array) -> None:
        xp, leaves = backend.xp, -(-len(points) // LEAF)
        self._backend, self._points = backend, points
        found = xp.concatenate(
            [
                backend.once(_sphere, _leaves(points, xp.arange(x.start, x.stop)).mT)[:, :, 0]
                for x in pieces(leaves, 1 << 14)
            ]
        )
        spheres = np.nan_to_num(backend.to_host(found).astype(np.float64)).clip(-FARTHEST, FARTHEST)
        wanted, count = backend.to_host(xp.unique(wanted)), min(_NEAREST_LEAVES, leaves)
        tree = KDTree(spheres[:, :3], balanced_tree=False, compact_nodes=False)
        gaps, found = tree.query(
            spheres[wanted, :3], range(1, count + 1), eps=0.3, workers=backend.workers
        )
        nearest, widths = np.zeros((leaves, count), np.int32), 2 * spheres[:, 3]
        nearest[wanted] = found
        widths[wanted] = np.fmax(widths[wanted], gaps[:, min(_WIDTH_IN_LEAVES, count - 1)])
        self._nearest = xp.asarray(nearest)
        self._spheres = xp.asarray(np.c_[spheres[:, :3], widths])

    def widths(self, leaves: Array) -> Array:
        return self._spheres[leaves, 3]

    def in_their_frames(self, own: Array, leaves: Array) -> list[Array]:
        """Some points for each leaf, and its neighbours: float32 tables, in units of its width."""
        backend, spheres = self._backend, self._spheres[leaves]
        others = _leaves(self._points, self._nearest[leaves].ravel()).reshape(len(leaves), -1, 3)
        return [
            backend.map(_framed, backend.full_lanes(*x.shape[:2]), x.mT, spheres, dtype=np.float32)
            for x in (own, others)
        ]


def _leaves(points: Array, chosen: Array) -> Array:
    """(leaves, `LEAF`, 3). The last leaf is filled up with its own points again."""
    xp, whole = module_of(points), len(points) // LEAF
    full = points[: whole * LEAF].reshape(whole, LEAF, 3)
    found = full[chosen.clip(0, whole - 1)] if whole else xp.empty((len(chosen), LEAF, 3))
    if rest := len(points) % LEAF:
        found[chosen == whole] = points[-rest:][xp.arange(LEAF) % rest]
    return found


def _sphere(lane: Number, leaf: Table) -> Vector:
    """Its centre, and its points' root mean square distance from there."""
    offsets = np.array([leaf[at] - leaf[0] for at in range(LEAF)])
    mean = offsets.mean(axis=0)
    return np.append(leaf[0] + mean, np.sqrt(sum(dot(x, x) for x in offsets - mean) / LEAF))


def _framed(lane: Number, table: Table, sphere: Vector) -> Vector:
    offsets = (table[lane] - sphere[:3]) * (1 / sphere[3])
    return where(dot(offsets, offsets) < 1e6, offsets, 1e3)  # which is out of every reach


def _moments(lane: Number, row: Number, own: Table, others: Table) -> list[Number]:
    """Weighted, of the offset to a neighbour and of its squared length."""
    offset = others[row] - own[lane]
    square = dot(offset, offset)
    weight, lifted = np.fmax(1 - square, 0.0) ** 2, np.append(offset, square)
    weighted = weight * lifted
    return [weight, *weighted, *[weighted[i] * lifted[j] for i, j in upper_triangle(4)]]


def _normal(lane: Number, sums: Table, thickest: Number) -> Any:
    weight, means = sums[lane][0], sums[lane][1:] * (1 / sums[lane][0])
    covariance = symmetric(means[4:], 4) - np.outer(means[:4], means[:4])
    spread = sum(covariance.diagonal()[:3])
    shape, slopes = covariance[:3, :3] * (1 / spread), covariance[3, :3] * (1 / spread)

    # The adjugate's largest eigenvector is the covariance's smallest, so its powers converge on it.
    adjugate = cofactors(shape)
    power = adjugate * (1 / np.trace(adjugate))
    power = power @ power
    normal = unit(power @ longest(power @ power))
    across = np.fmax(normal @ shape @ normal, 1e-4)
    half, product = (1 - across) / 2, normal @ adjugate @ normal
    shorter = half - np.sqrt(np.fmax(half * half - product, 0.0))

    # On a circle, the squared length is a linear function of the offset within the plane.
    bend = dot(slopes, normal)
    linear = inverse(shape + np.outer(normal, normal)) @ (slopes - bend * normal)
    filling = covariance[3, 3] / spread - dot(linear, slopes)
    # The rest of it bends the plane into a sphere, whose normal at the point is the better one.
    turn = linear * (bend / filling)

    is_flat = (across < _THICKEST * shorter) & (shorter > _NARROWEST * (2 * half - shorter))
    is_thin = across * spread < thickest * thickest
    is_on_it = dot(normal, means[:3]) ** 2 < _FARTHEST_OFF * across * spread
    is_sure = (weight > _LEAST_WEIGHT) & (dot(turn, turn) < _MOST_TURN**2)
    is_surface = is_flat & is_thin & is_on_it & is_sure & (filling > _LEAST_FILLED * spread)
    normal = where(is_surface, unit(normal + turn), normal)
    return where(np.isfinite(normal[0]), normal, 0.0), is_surface
