"""Giving each row to its nearest instance, and refitting each instance to its rows."""

from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.detection.claiming import Claim, first_array
from gpuransac.ransac.data.rows import Batch, Rows
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.stages.finishing import reported

_MOST_ROUNDS = 8
_SETTLED = 5e-3  # the share of labelled rows that may still change
_POLISH_PASSES = 10
_SHADOW = 0.2
_OWN_SHARE = 0.5  # of `min_inliers`: an instance with fewer rows that no other fits is redundant


class Instance(NamedTuple):
    claim: Claim
    params: Array
    """On the host, in the data's frame."""
    n_inliers: int
    reached: Array
    """The inliers that it may be given."""
    distances: Array


class Labeller:
    def __init__(self, estimator: Estimator, batch: Batch, all_rows: Rows, least: int) -> None:
        """`all_rows` lend their frame to the batch, which also has rows that are not finite."""
        self._estimator, self._backend, self._least = estimator, estimator.backend, least
        self._rows = all_rows._replace(table=batch.table, lanes=batch.lanes)
        self._constants = estimator.backend.xp.asarray(batch.constants)
        self._one_lane = estimator.backend.full_lanes(1, 1)
        self._instances, self._labels = self._sorted_out([])

    def add(self, claims: list[Claim]) -> int:
        """Gives how many instances there now are."""
        if claims:
            together = [*self._instances, *map(self._measured, claims)]
            self._instances, self._labels = self._sorted_out(together)
        return len(self._instances)

    def finish(self, most: int | None) -> tuple[list[Instance], Array]:
        """At most so many instances, largest first, and each row's label."""
        instances, labels = self._instances, self._labels
        if most is not None and len(instances) > most:
            order = np.argsort([-x for x in self._counts(instances, labels)], kind="stable")
            instances, labels = self._sorted_out([instances[at] for at in sorted(order[:most])])
        for _ in range(_MOST_ROUNDS):
            refitted = [
                self._refitted(x.claim, x.reached[labels[x.reached] == number])
                for number, x in enumerate(instances)
            ]
            before, (instances, labels) = labels, self._sorted_out([*map(self._measured, refitted)])
            if (labels != before).sum() <= _SETTLED * (labels >= 0).sum():
                break
        order = np.argsort([-x for x in self._counts(instances, labels)], kind="stable")
        numbers = self._backend.xp.asarray(np.append(order.argsort(), -1))
        return [instances[at] for at in order], numbers[labels]

    def _measured(self, claim: Claim) -> Instance:
        estimator, rows, xp = self._estimator, self._rows, self._backend.xp
        params = xp.ascontiguousarray(estimator.restore(claim.model, self._one_lane, rows)[:, :, 0])
        distances = estimator.distances(params, rows.table, rows.lanes, self._constants)
        reached = inliers = (distances[0, 0] <= self._constants[0, 0]).nonzero()[0]
        if claim.patch is not None:
            points = first_array(estimator, rows, inliers)
            reached = inliers[xp.asarray(claim.patch.touches(points))]
        on_host = self._backend.to_host(params)[0]
        return Instance(claim, on_host, len(inliers), reached, distances[0, 0][reached])

    def _refitted(self, claim: Claim, members: Array) -> Claim:
        own = self._rows.take(self._backend, members)
        model, report = reported(
            self._estimator, claim.model, own, _POLISH_PASSES, self._estimator.dof
        )
        return claim._replace(model=model.copy(), report=self._backend.to_host(report)[:, :, 0])

    def _sorted_out(self, instances: list[Instance]) -> tuple[list[Instance], Array]:
        """Drop the weakest while any has too few rows, since the others may then gain some."""
        xp, rows = self._backend.xp, self._rows.lanes.width
        while True:
            labels, nearest = xp.full(rows, -1, np.int32), xp.full(rows, np.inf)
            takers = xp.zeros(rows, np.int32)
            for number, (*_, reached, distances) in enumerate(instances):
                is_nearer = distances < nearest[reached]
                won = reached[is_nearer]
                labels[won], nearest[won] = number, distances[is_nearer]
                takers[reached] += 1
            own = [int((takers[x.reached] == 1).sum()) for x in instances]
            strengths = np.minimum(np.divide(own, _OWN_SHARE), self._counts(instances, labels))
            strengths[self._shadows(instances, own)] = 0
            if not instances or strengths.min() >= self._least:
                return instances, labels
            del instances[len(instances) - 1 - strengths[::-1].argmin()]

    def _shadows(self, instances: list[Instance], own: list[int]) -> list[int]:
        """Those that add only the tail of the noise to much of an earlier instance."""
        xp, shadows = self._backend.xp, []
        first = xp.full(self._rows.lanes.width, -1, np.int32)
        for number, (instance, alone) in enumerate(zip(instances, own, strict=True)):
            earlier = first[instance.reached]
            if number and alone < _SHADOW * len(earlier):
                shared = self._backend.to_host(xp.bincount(earlier + 1, minlength=number + 1))[1:]
                sizes = np.array([len(x.reached) for x in instances[:number]])
                if ((shared > _SHADOW * sizes) & (alone < _SHADOW * shared)).any():
                    shadows.append(number)
            first[instance.reached[earlier < 0]] = number
        return shadows

    def _counts(self, instances: list[Instance], labels: Array) -> list[int]:
        return [int((labels[x.reached] == number).sum()) for number, x in enumerate(instances)]
