"""Generated aerial scans of a power line, with the truth about each row and each wire."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpuransac.models import CatenaryParams

GROUND, TREE, ROOF, CRANE, PYLON, STRAY = range(-1, -7, -1)
"""The labels of what is no wire."""
ORIGIN = np.array([155_000.0, 463_000.0, 0.0])
HIGH_VOLTAGE = [(-6, 22), (6, 22), (-7, 29), (7, 29), (0, 38)]
"""Where a pylon holds each wire, across the line and above its foot. The last is the earth wire."""


class TrueWire(NamedTuple):
    params: CatenaryParams
    span: int
    ends: np.ndarray
    """Its attachments, even beyond the scan."""
    is_cut: bool


class Corridor(NamedTuple):
    points: np.ndarray
    labels: np.ndarray
    wires: list[TrueWire]


def corridor(
    spans=2,
    *,
    seed=0,
    run=250.0,
    hills=8.0,
    bend=0.0,
    stub=None,
    density=2.0,
    spacing=0.4,
    earth_spacing=2.0,
    bundle=0.0,
    trees=6,
    touching=0,
    buildings=0,
    water=False,
    holds=HIGH_VOLTAGE,
    a=1300.0,
    noise=0.03,
):
    """So many whole spans. With a `stub`, the scan goes on so many metres into one more each way.

    `density` is the ground's points a square metre; `trees`, `touching` trees and `buildings` with
    a crane are for each span. The line turns by `bend` degrees at each pylon.
    """
    rng, count = np.random.default_rng(seed), spans + 2 * bool(stub)
    headings = rng.uniform(0, 2 * np.pi) + np.radians(bend) * (np.arange(count) % 2)
    ways = np.c_[np.cos(headings), np.sin(headings), np.zeros(count)]
    feet = np.vstack([np.zeros(3), np.cumsum(ways * rng.uniform(0.8, 1.2, (count, 1)) * run, 0)])
    phase = rng.uniform(0, 6, 2)

    def on_ground(places):
        x, y = places[..., 0], places[..., 1]
        z = hills * (np.sin(x / 170 + phase[0]) + np.sin(y / 130 + phase[1]))
        return np.stack([x, y, z], axis=-1)

    feet, parts, wires = on_ground(feet), [], []
    arms = np.cross([0, 0, 1], np.vstack([ways[:1], ways[1:] + ways[:-1], ways[-1:]]))
    arms /= np.linalg.norm(arms, axis=1, keepdims=True)
    for foot, arm in [*zip(feet, arms, strict=True)][bool(stub) : len(feet) - bool(stub)]:
        parts.append((_pylon(rng, foot, arm, holds), PYLON))
    for span, (first, second) in enumerate(pairwise(feet)):
        way, left = ways[span], np.cross([0, 0, 1], ways[span])
        length, is_cut = (second - first) @ way, bool(stub) and span in (0, count - 1)
        low, high = ((length - stub, length) if span == 0 else (0, stub)) if is_cut else (0, length)
        margin = 0 if is_cut else 10
        plan = rng.uniform(
            [low - margin, -30], [high + margin, 30], (int(60 * (high - low) * density), 2)
        )
        if water and not is_cut:
            plan = plan[abs(plan[:, 0] - length / 2) > length / 5]
        ground = on_ground(first + plan @ [way, left])

        for number, (aside, height) in enumerate(holds):
            ends = feet[span : span + 2] + aside * arms[span : span + 2] + [0, 0, height]
            wire = _between(ends, a * rng.uniform(0.9, 1.1))
            is_earth = number == len(holds) - 1
            steps = int(
                np.linalg.norm(ends[1] - ends[0]) / (earth_spacing if is_earth else spacing)
            )
            own = wire.at(rng.uniform(*wire.ends(ends), steps))
            own += bundle / 2 * (not is_earth) * rng.choice([-1, 1], (steps, 2)) @ [left, [0, 0, 1]]
            seen = (own - first) @ way
            parts.append((own[(seen >= low) & (seen <= high)] if is_cut else own, len(wires)))
            wires.append(TrueWire(wire, span, ends, is_cut))

        lowest = wires[-len(holds)].params  # no hill reaches it
        below = lowest.at((ground - lowest.vertex) @ lowest.direction)[:, 2] - 5
        ground[:, 2] = np.minimum(ground[:, 2], below)
        for at in range((trees + touching) * (not is_cut)):
            along, aside = rng.uniform(0.15, 0.85) * length, rng.uniform(-25, 25)
            foot = on_ground(first + along * way + (aside if at < trees else holds[0][0]) * left)
            room = lowest.at((foot - lowest.vertex) @ lowest.direction)[2] - foot[2]
            top = rng.uniform(0.3, 0.8) * room if at < trees else room + rng.uniform(0, 2)
            parts.append((_tree(rng, foot, max(top, 3)), TREE))
        for _ in range(buildings * (not is_cut)):
            corner = on_ground(first + rng.uniform(0.2, 0.6) * length * way + 12 * left)
            inside = (ground - corner) @ np.transpose([way, left])
            is_under = ((inside > 0) & (inside < [40, 12])).all(axis=1)
            ground[is_under, 2] = corner[2] + 10 - 0.5 * abs(inside[is_under, 1] - 6)
            parts += [(ground[is_under], ROOF), (_crane(rng, corner - 32 * left, way), CRANE)]
            ground = ground[~is_under]
        parts.append((ground, GROUND))
        if not is_cut:
            strays = rng.uniform([0, -30, 5], [length, 30, 45], (10, 3))
            parts.append(
                (on_ground(first + strays[:, :2] @ [way, left]) + strays * [0, 0, 1], STRAY)
            )

    points = np.concatenate([own for own, _ in parts])
    for start in range(0, len(points), 1 << 20):
        points[start:][: 1 << 20] = rng.normal(points[start:][: 1 << 20] + ORIGIN, noise)
    labels = np.repeat(np.array([x for _, x in parts], np.int16), [len(own) for own, _ in parts])
    moved = [
        x._replace(params=x.params._replace(vertex=x.params.vertex + ORIGIN), ends=x.ends + ORIGIN)
        for x in wires
    ]
    return Corridor(points, labels, moved)


def _between(ends, a):
    chord = ends[1] - ends[0]
    run = np.hypot(*chord[:2])
    way = np.append(chord[:2] / run, 0)
    start = a * np.arcsinh(chord[2] / (2 * a * np.sinh(run / (2 * a)))) - run / 2
    return CatenaryParams(ends[0] - start * way - [0, 0, a * (np.cosh(start / a) - 1)], way, a, 0.0)


def _bars(rng, bars, spacing):
    return np.vstack(
        [a + (b - a) * rng.random((int(np.linalg.norm(b - a) / spacing) + 1, 1)) for a, b in bars]
    )


def _truss(rng, start, stop, sides):
    """Chords along the corners of a cross-section, braced every two metres."""
    places = np.linspace(start, stop, int(np.linalg.norm(stop - start) / 2) + 1)
    bars = [(start + x, stop + x) for x in sides]
    for a, b in pairwise(places):
        bars += [(a + x, b + y) for x, y in zip(sides, np.roll(sides, 1, axis=0), strict=True)]
    return _bars(rng, bars, 0.6)


def _pylon(rng, foot, arm, holds):
    up, along, top = np.array([0, 0, 1.0]), np.cross(arm, [0, 0, 1]), holds[-1][1]
    corners = top / 30 * np.array([arm + along, arm - along, -arm - along, along - arm])
    arms = [(foot + (z + 2) * up, foot + (z + 2) * up + y * arm) for y, z in holds[:-1]]
    strings = [(tip, tip - 2 * up) for _, tip in arms]
    return np.vstack(
        [_truss(rng, foot, foot + top * up, corners), _bars(rng, arms + strings, 0.25)]
    )


def _tree(rng, foot, top):
    radius, spokes = min(top / 3, 5), rng.normal(size=(int(40 * top), 3))
    spokes *= rng.uniform(0.3, 1, (len(spokes), 1)) ** 0.5 / np.linalg.norm(spokes, axis=1)[:, None]
    return foot + radius * spokes + [0, 0, top - radius]


def _crane(rng, foot, way):
    """A mast, a jib of 35 m, and the straight pendant that holds it."""
    up, left = np.array([0, 0, 1.0]), np.cross([0, 0, 1], way)
    top, section = foot + 16 * up, np.array([0.6 * left, -0.6 * left, 1.2 * up])
    mast = _truss(rng, foot, top + 7 * up, 0.7 * np.array([way, left, -way, -left]))
    pendant = _bars(rng, [(top + 7 * up, top + 28 * way + 1.2 * up)], 0.4)
    return np.vstack([mast, _truss(rng, top, top + 35 * way, section), pendant])
