"""Giving each row to its nearest instance, and refitting each instance to its rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, on_host
from gpuransac.detection.claiming import Claim
from gpuransac.detection.kinds import Kind
from gpuransac.detection.scene import Scene, beside, evenly
from gpuransac.ransac.stages.finishing import reported
from gpuransac.slices import pieces
from gpuransac.spatial.patches import touches
from gpuransac.spatial.tree import Box

_MOST_ROUNDS = 4
_DISAGREEING = 4  # times as far does a row count if its normal disagrees
_VOTES = 3  # rounds, in which matches take up their neighbours' labels
_SETTLED = 0.02  # the share of an instance's rows that may still change
_POLISH_PASSES, _POLISHED_ROWS = 10, 1 << 18
_ROWS_AT_ONCE = 1 << 18
_OWN_SHARE = 0.5  # of `min_inliers`: an instance with fewer rows that no other fits is redundant


class Instance(NamedTuple):
    kind: Kind
    model: Array
    report: Array
    """Of its polish, on the host. It begins with the parameters in the data's frame."""
    width: float
    false_alarms: float
    rows: Array
    """Those that it was fitted to; and in the end, those that have its label."""
    reached: Array
    """The inliers that it may be given."""
    costs: Array
    """Their distances in thresholds, and more for those whose normals disagree."""


def labelled(scene: Scene, claims: Sequence[Claim], least: int, most: int | None) -> list[Instance]:
    """At most so many of those that are reported, largest first."""
    instances = [
        fitted(x.kind, x.model, x.width, alarms, x.rows, x.agreeing) for x, alarms in claims
    ]
    for done in range(_MOST_ROUNDS):
        instances, owns = _sorted_out(scene, instances, least)
        if most is not None:
            kept = _largest(instances, [len(x) for x in owns])[:most]
            is_kept = [at in kept or not x.kind.is_reported for at, x in enumerate(instances)]
            instances = [x for x, keep in zip(instances, is_kept, strict=True) if keep]
            instances, owns = _sorted_out(scene, instances, least)
        # A claim has taken all rows at its edges, which pull it towards the next surface.
        settled = _SETTLED if done else _SETTLED / 20
        changed = [at for at, x in enumerate(instances) if _change(x.rows, owns[at]) > settled]
        if not changed:
            break
        for at in changed:
            x = instances[at]
            instances[at] = fitted(x.kind, x.model, x.width, x.false_alarms, owns[at], owns[at])
    else:
        instances, owns = _sorted_out(scene, instances, least)
    return [instances[at]._replace(rows=owns[at]) for at in _largest(instances, map(len, owns))]


def fitted(
    kind: Kind, model: Array, width: float, false_alarms: float, rows: Array, trusted: Array
) -> Instance:
    """Polished on the `trusted` rows. With a largest gap, it reaches that far from its `rows`."""
    scene, estimator, xp = kind.scene, kind.estimator, kind.scene.xp
    own = kind.rows(evenly(trusted, _POLISHED_ROWS), width=width)
    model, report = reported(estimator, model, own, _POLISH_PASSES, estimator.dof)
    model, params = model.copy(), xp.ascontiguousarray(report[:, : estimator.layout.size, 0])

    box = Box.around(scene.points(rows)).widened(0, scene.gap) if scene.gap else None
    near = kind.reach(model, width, box)
    distances = xp.concatenate(
        [
            kind.distances(params, scene.rows.take(near[piece], axis=0))
            for piece in pieces(len(near), _ROWS_AT_ONCE)
        ]
        or [xp.zeros(0)]
    )
    is_inlier = distances <= width * kind.threshold
    near, costs = near[is_inlier], (distances[is_inlier] / kind.threshold).astype(np.float32)
    is_reached = xp.ones(len(near), bool)
    if kind.uses_normals:
        agrees = kind.squares(model, near, with_normals=True) < np.inf
        costs[~agrees] *= _DISAGREEING
        is_reached = beside(near, agrees)
    if scene.gap:
        others = (is_reached & ~_are_in(near, rows)).nonzero()[0]
        is_reached[others] = touches(scene.points(near[others]), scene.points(rows), scene.gap)
    facts = on_host(report)[:, :, 0], width, false_alarms, rows
    return Instance(kind, model, *facts, near[is_reached], costs[is_reached])


def _sorted_out(
    scene: Scene, instances: list[Instance], least: int
) -> tuple[list[Instance], list[Array]]:
    """Drop the weakest while any has too few rows, since the others may then gain some."""
    xp = scene.xp
    while True:
        labels, is_shared = _cheapest(scene, instances, [x.costs for x in instances])
        is_open = scene.coherence and (any(map(_may_refuse, instances)) or is_shared.any())
        for _ in range(_VOTES if is_open else 0):
            labels, _ = _cheapest(scene, instances, _with_votes(scene.coherence, instances, labels))
        owns = [x.reached[labels[x.reached] == at] for at, x in enumerate(instances)]
        alone = [int((~is_shared[x.reached]).sum()) for x in instances]
        sizes = np.array([len(x) for x in owns])
        strengths = np.minimum(np.divide(alone, _OWN_SHARE), sizes)
        weak = np.flatnonzero(strengths < least)[::-1]
        if not len(weak):
            return instances, owns

        dropped, may_gain = set(), xp.zeros(len(scene), bool)
        for at in weak[np.argsort(strengths[weak], kind="stable")].tolist():
            if not may_gain[instances[at].reached].any():
                may_gain[instances[at].reached] = True
                dropped.add(at)
        instances = [x for at, x in enumerate(instances) if at not in dropped]


def _cheapest(scene: Scene, instances: list[Instance], costs: list[Array]) -> tuple[Array, Array]:
    """Each row's label, and whether several instances reach it."""
    xp = scene.xp
    labels, lowest = xp.full(len(scene), -1, np.int32), xp.full(len(scene), np.inf, np.float32)
    is_shared = xp.zeros(len(scene), bool)
    for number, (instance, own) in enumerate(zip(instances, costs, strict=True)):
        earlier = lowest.take(instance.reached)
        is_shared[instance.reached[earlier < np.inf]] = True
        won = instance.reached[is_nearer := own < earlier]
        labels[won], lowest[won] = number, own[is_nearer]
    return labels, is_shared


def _with_votes(coherence: Any, instances: list[Instance], labels: Array) -> list[Array]:
    return [
        x.costs + coherence.costs(x.reached, labels[x.reached] == number, _may_refuse(x))
        for number, x in enumerate(instances)
    ]


def _may_refuse(instance: Instance) -> bool:
    """With two constraints or more, a wrong match seldom fits at all."""
    return bool(instance.kind.estimator.noise_dimensions == 1)


def _largest(instances: list[Instance], sizes: Array) -> list[int]:
    order = np.argsort([-size for size in sizes], kind="stable").tolist()
    return [at for at in order if instances[at].kind.is_reported]


def _change(before: Array, after: Array) -> float:
    """About the share of its rows that an instance has gained or lost."""
    kept = float(_are_in(evenly(before, 1 << 14), after).mean())
    return (len(after) + len(before) * (1 - 2 * kept)) / len(after)


def _are_in(indices: Array, rising: Array) -> Array:
    return rising[rising.searchsorted(indices).clip(0, len(rising) - 1)] == indices
