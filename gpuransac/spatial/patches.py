"""Which points touch, when a gap of some size is allowed.

A dense patch has far too many pairs within the gap, so one point stands for each voxel.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from gpuransac.backends import Array, module_of
from gpuransac.slices import pieces

_FINER = (1, 3, 9)  # the voxels, where two patches come near each other
_GRID_COLUMNS = 3
_POINTS_AT_ONCE = 1 << 13
_FACTORS = np.append(1, np.random.default_rng(0).integers(2**63, size=9999) | 1)


def patches(points: Array, gap: float) -> Array:
    """A number for each point, which those share that steps of at most `gap` connect.

    Where points are dense, a step of over three quarters of the gap may be missed.
    """
    xp = module_of(points)
    leaders, voxels = thinned(points, gap)
    count, unsure = len(leaders), xp.arange(len(points))
    links = pairs_within(points[leaders], None, gap)
    numbers = components(count, *[xp.concatenate(x) for x in zip(*links, strict=True)][:2])[voxels]
    largest = xp.bincount(numbers).argmax()
    for finer in _FINER:
        if finer > 1:
            leaders, voxels = thinned(points[unsure], gap / finer)
        places, own = points[unsure[leaders]], numbers[unsure[leaders]]
        if not len(lesser := (own != largest).nonzero()[0]):
            break
        # Points may be within the gap although their leaders are two voxels farther apart.
        found = []
        for i, j, squares in pairs_within(places[lesser], places, gap + 2 * gap / finer):
            is_across = own[lesser[i]] != own[j]
            found.append((lesser[i[is_across]], j[is_across], squares[is_across] <= gap * gap))
        i, j, is_link = (xp.concatenate(x) for x in zip(*found, strict=True))
        joined = components(count, own[i[is_link]], own[j[is_link]])
        numbers = joined[numbers]
        largest = joined[largest]
        is_open = joined[own[i]] != joined[own[j]]
        is_unsure = xp.zeros(len(leaders), bool)
        is_unsure[i[is_open]] = is_unsure[j[is_open]] = True
        if not len(unsure := unsure[is_unsure[voxels]]):
            break
    return numbers


def rough_patches(points: Array, gap: float) -> Array:
    """As `patches`, and far quicker. It misses no step, but may take one of thrice the gap."""
    xp, columns = module_of(points), points[:, :_GRID_COLUMNS]
    keys = _keys(columns, gap)
    leaders, voxels = _distinct(keys)
    keys, steps = keys[leaders], np.array([*product((-1, 0, 1), repeat=columns.shape[1])])
    wanted = keys + xp.asarray(steps[len(steps) // 2 + 1 :] @ _FACTORS[: steps.shape[1]])[:, None]
    places = xp.searchsorted(keys[:-1], wanted)
    is_there = keys[places] == wanted
    return components(len(keys), is_there.nonzero()[1], places[is_there])[voxels]


def touches(points: Array, patch: Array, gap: float) -> Array:
    """Which of the points are within the gap of a patch. A quarter of it may be missed again."""
    is_near = module_of(points).zeros(len(points), bool)
    if len(points):
        for i, _, _ in pairs_within(points, patch[thinned(patch, gap / 4)[0]], gap):
            is_near[i] = True
    return is_near


def thinned(points: Array, diagonal: float) -> tuple[Array, Array]:
    """The position of each voxel's first point, and each point's voxel."""
    return _distinct(_keys(points, diagonal / np.sqrt(points.shape[1])))


def pairs_within(a: Array, b: Array | None, reach: float) -> Iterator[tuple[Array, Array, Array]]:
    """Positions in `a` and in `b`, with their squared distances. Without `b`, pairs within `a`."""
    xp, others = module_of(a), a if b is None else b
    keys = _keys(others[:, :_GRID_COLUMNS], reach)
    order = keys.argsort()
    keys, columns = keys[order], xp.ascontiguousarray(others[order].T)
    own_keys = keys if b is None else _keys(a[:, :_GRID_COLUMNS], reach)
    own_order = order if b is None else own_keys.argsort()
    own_keys = own_keys if b is None else own_keys[own_order]

    # Along the first column, a cell's neighbours have the next keys, so three are one run.
    steps = np.array([*product((-1, 0, 1), repeat=min(a.shape[1], _GRID_COLUMNS) - 1)], np.int64)
    steps = steps if b is not None else steps[len(steps) // 2 :]
    shifts = xp.asarray(steps @ _FACTORS[1 : 1 + steps.shape[1]])[:, None]
    for piece in pieces(len(a), _POINTS_AT_ONCE << 6 * (xp is not np)):
        wanted = (own_keys[piece] + shifts).ravel()
        starts = xp.searchsorted(keys, wanted - 1)
        counts = xp.searchsorted(keys, wanted + 2) - starts
        ends = counts.cumsum()
        runs = xp.repeat(xp.arange(len(counts)), counts)
        i = xp.tile(own_order[piece], len(shifts))[runs]
        j = xp.arange(len(runs)) + (starts + counts - ends)[runs]
        squares: Array = sum((x[i] - y[j]) ** 2 for x, y in zip(a.T, columns, strict=True))
        close = (squares <= reach * reach).nonzero()[0]
        yield i[close], order[j[close]], squares[close]


def components(count: int, a: Array, b: Array) -> Array:
    """For each node of a graph with links from `a` to `b`: the least node that it is joined to."""
    xp = module_of(a)
    roots = xp.arange(count)
    while len(apart := (a != b).nonzero()[0]):
        a, b = a[apart], b[apart]
        roots[xp.maximum(a, b)] = xp.minimum(a, b)  # whichever of several is written last will do
        while ((higher := roots[roots]) != roots).any():
            roots = higher
        a, b = roots[a], roots[b]
    return roots


def _distinct(keys: Array) -> tuple[Array, Array]:
    xp, order = module_of(keys), keys.argsort()
    is_first, rising = xp.ones(len(keys), bool), keys[order]
    is_first[1:] = rising[1:] != rising[:-1]
    voxels = xp.empty(len(keys), np.int64)
    voxels[order] = is_first.cumsum() - 1
    return order[is_first], voxels


def _keys(points: Array, side: float) -> Array:
    """A hash of each point's voxel, in 64 bits."""
    xp = module_of(points)
    corners = xp.floor(points / side).clip(-(2.0**62), 2.0**62).astype(np.int64)
    return sum(column * factor for column, factor in zip(corners.T, _FACTORS, strict=False))
