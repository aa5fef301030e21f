"""Taking instances out of the rows, one by one."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array, on_host
from gpuransac.detection.competition import winner
from gpuransac.detection.evidence import false_alarms_of
from gpuransac.detection.growing import Candidate, grown
from gpuransac.detection.kinds import Kind
from gpuransac.detection.matches import trimmed
from gpuransac.detection.proposals import Coverage, Proposals, from_all, from_cells, hopeful
from gpuransac.detection.scene import FREE, HOPELESS, SPENT, TRIED, Scene, beside
from gpuransac.detection.warping import warp_of
from gpuransac.slices import pieces
from gpuransac.spatial.patches import rough_patches
from gpuransac.spatial.tree import LEAF

_FIRST_CELLS = 64  # of each size, which the first sweep looks at
_MORE_CELLS = 8  # times as many in each later sweep
_SHARP = 0.62  # as a contrast. Until nothing sharper is left, a model may be a mere slice.
_NEARLY_AS_SHARP = 0.88  # of an earlier claim's contrast, which later ones of the sweep need
_CLEAR = 0.88  # a higher contrast raises that bar no further
_FEW_LEFT = 0.3  # of the rows
_PROMISING = 1 / 3  # of `min_inliers`: a candidate with fewer rows is not tried again
_SLICE = 0.45  # as a contrast. A candidate with less is not worth comparing with other kinds.
_PATIENCE = 12  # proposals in a row that come to nothing but a loose fit
_LOOKED_AHEAD = 64  # proposals
_TAIL = 2  # times its own rows, which a model shares with the instance whose noise it fits
_WORTH_WIDENING = 0.05  # more rows
_SEAM_WIDTH = 0.5  # thresholds
_SEAM = 0.05  # of its rows, at least, which a piece shares with the rest of its surface


Groups = list[tuple[Kind, Proposals]]


class Claim(NamedTuple):
    found: Candidate
    false_alarms: float


class Claimer:
    """Sweeps over the free rows: proposes models, grows the best, and lets them claim rows."""

    def __init__(self, scene: Scene, kinds: Sequence[Kind], least: int) -> None:
        self._scene, self._least = scene, least
        self._kinds = sorted(kinds, key=lambda kind: kind.complexity)
        self._rng = np.random.default_rng(kinds[0].options.seed)
        self._claims: dict[int, Claim] = {}
        self._numbers = itertools.count()
        self._pieces: defaultdict[int, list[Candidate]] = defaultdict(list)
        """Of each warped claim: those that are too small as yet to be worth a wider threshold."""
        self.coverage = Coverage(0, True, 1.0, False, False)
        self.has_refused, self._sharp = False, _SHARP

    @property
    def claims(self) -> list[Claim]:
        return list(self._claims.values())

    def sweeps(self, most: int | None, after_claim: Callable[[int], None]) -> Iterator[int]:
        """After each that found nothing as large, the size of instance that it has ruled out.

        The first ones look at only some of the small cells, since large instances may fill them.
        """
        scene, cells = self._scene, _FIRST_CELLS
        while len(free := self._worth_searching()) >= self._least:
            sought = max(self._least, len(free) // cells)
            self._sharp, smallest = _SHARP, sought if most else self._least
            proposals = [
                (kind, own)
                for kind in self._kinds
                for own in from_cells(kind, free, smallest, 2 * cells, self._rng)
            ]
            proposals += self._from_all(free, sought, False)
            # Sifting them is worth its time only once one has failed.
            largest = self._claim_from(proposals, after_claim, patience=1)
            proposals = self._hopeful(proposals)
            largest = max(largest, self._claim_from(proposals, after_claim))
            if sought == self._least and not largest:
                scene.owners[scene.owners == TRIED] = FREE
                if not self.coverage.converged:
                    proposals += self._hopeful(self._from_all(free, sought, True))
                if not (largest := self._claim_from(proposals, after_claim, takes_loose=True)):
                    return
            if largest < sought:
                yield sought
            cells *= _MORE_CELLS
        self.coverage = self.coverage._replace(converged=True, confidence=1.0)

    def _worth_searching(self) -> Array:
        """The free rows, less any scraps that are too small and too far from the rest."""
        scene, free = self._scene, self._scene.free()
        if scene.gap and self._least <= len(free) < _FEW_LEFT * len(scene):
            numbers = rough_patches(scene.points(free), scene.gap)
            is_scrap = scene.xp.bincount(numbers)[numbers] < self._least
            scene.owners[free[is_scrap]] = SPENT
            return free[~is_scrap]
        return free

    def _hopeful(self, groups: Groups) -> Groups:
        if len(free := self._scene.free()) < self._least:
            return []
        return [(kind, hopeful(kind, own, free, self._least, self._rng)) for kind, own in groups]

    def _from_all(self, free: Array, sought: int, is_thorough: bool) -> Groups:
        found, coverages = [], []
        for kind in self._kinds:
            if kind.is_reported:
                own, coverage = from_all(kind, free, sought, is_thorough, self._rng)
                found += [(kind, x) for x in own]
                coverages.append(coverage)
        iterations, converged, confidences, has_samples, has_models = zip(*coverages, strict=True)
        self.coverage = Coverage(
            self.coverage.iterations + sum(iterations),
            all(converged),
            min(confidences),
            self.coverage.has_samples or any(has_samples),
            self.coverage.has_models or any(has_models),
        )
        return found

    def _claim_from(
        self,
        groups: Groups,
        after_claim: Callable[[int], None],
        takes_loose: bool = False,
        patience: int = _PATIENCE,
    ) -> int:
        """Gives the rows of the largest claim."""
        scene, least, largest, failures = self._scene, self._least, 0, 0
        for kind, model, seeds, contrast in self._still_open(groups):
            if failures >= patience or (contrast < _SHARP and not takes_loose):
                break
            found = grown(kind, model, seeds, fewest=least)
            if self._is_tail(found):
                scene.owners[found.rows] = SPENT
                continue
            if not (found.is_real or kind.uses_normals):  # a surface, which would hide thin wires
                scene.owners[found.rows], largest = SPENT, max(largest, len(found.rows))
                continue
            is_promising = len(found.agreeing) >= max(least * _PROMISING, 2)
            if is_promising and found.contrast > _SLICE:
                found = winner(found, self._kinds, least, int(self._rng.integers(2**63)))
            if not found.kind.is_reported and scene.share_with_normals(found.rows) < 0.5:
                continue  # it may be a side of a thin pole
            if (takes_loose or found.contrast >= self._sharp) and self._claim(found):
                failures = 0
                self._sharp = max(self._sharp, _NEARLY_AS_SHARP * min(found.contrast, _CLEAR))
                largest = max(largest, len(found.rows))
                after_claim(len(found.rows))
                continue
            failures += found.contrast < _SHARP or patience == 1
            scene.owners[seeds[scene.owners[seeds] == FREE]] = TRIED
            scene.owners[found.rows] = TRIED if is_promising else HOPELESS
        return largest

    def _still_open(self, groups: Groups) -> Iterator[tuple[Kind, Array, Array, float]]:
        """By merit, each whose seeds have been neither claimed nor tried meanwhile."""
        xp, places = self._scene.xp, [(x, at) for x in groups for at in range(len(x[1].merits))]
        if not places:
            return
        seeds = xp.concatenate([x.seeds for _, x in groups])
        order = np.argsort(-np.concatenate([x.merits for _, x in groups]), kind="stable")
        for piece in pieces(len(order), _LOOKED_AHEAD):
            waiting = order[piece]
            while len(waiting):
                owners = on_host(self._scene.owners[seeds[xp.asarray(waiting)]])
                is_open = ((owners <= FREE).mean(axis=1) > 0.5) & (
                    (owners == FREE).mean(axis=1) > 0.3
                )
                if len(waiting := waiting[is_open]):
                    (kind, own), at = places[waiting[0]]
                    yield kind, own.models[at, None, :, None], own.seeds[at], own.contrasts[at]
                    waiting = waiting[1:]

    def _claim(self, found: Candidate) -> bool:
        scene = self._scene
        if len(found.rows) < self._least or not found.is_real:
            return False
        if self._joins_a_neighbour(found):
            return True
        alarms = false_alarms_of(found, self._rng)
        if alarms > found.kind.options.max_false_alarms:
            self.has_refused = True
            return False
        if scene.coherence:
            found = trimmed(found, scene.coherence, self._least)
        scene.owners[found.rows] = number = next(self._numbers)
        self._claims[number] = Claim(found._replace(taken=None), alarms)
        return True

    def _is_tail(self, found: Candidate) -> bool:
        """Whether its rows are strewn among those of one instance, most of which it fits too."""
        if len(found.taken) <= _TAIL * len(found.rows):
            return False
        xp = self._scene.xp
        both = xp.sort(xp.concatenate([found.rows, found.taken]))
        owners = self._scene.owners[both]
        among = owners[beside(both, owners <= FREE, LEAF)]
        return _commonest(among)[1] > _TAIL * len(found.rows)

    def _joins_a_neighbour(self, found: Candidate, own: int = FREE) -> bool:
        """It does if it is a piece of the same warped surface, which they share a seam of."""
        scene, kind = self._scene, found.kind
        if not (kind.uses_normals and scene.has_known_normals):
            return False
        owners = scene.owners[found.taken]
        squares = kind.squares(found.model, found.taken, with_normals=True)
        number, count = _commonest(owners[(squares < np.inf) & (owners != own)])
        if count < _SEAM * len(found.rows):
            return False
        other = self._claims[number].found
        # Flat pieces must cross. One that is warped already may meet the next at its very edge.
        crossing = ((owners == number) & (squares < _SEAM_WIDTH**2)).sum()
        if found.width == other.width == 1 and crossing < _SEAM * len(found.rows):
            return False
        parts = [other, *self._pieces[number], found]
        if (warp := warp_of(other.kind, other.model, parts)) is None:
            return False
        is_small = sum(len(x.rows) for x in parts[1:]) < _WORTH_WIDENING * len(other.rows)
        if is_small and other.width == 1:
            self._pieces[number].append(found)
            scene.owners[found.rows] = number
            return True
        rows = scene.xp.sort(scene.xp.concatenate([x.rows for x in parts]))
        before, scene.owners[rows] = scene.owners[rows], FREE
        whole = grown(other.kind, warp[0], rows, warp[1])
        scene.owners[rows] = before
        if len(whole.rows) <= len(other.rows) + len(found.rows) / 2:
            return False
        self._claims[number] = self._claims[number]._replace(found=whole._replace(taken=None))
        scene.owners[whole.rows], self._pieces[number] = number, []
        if self._joins_a_neighbour(whole, number):  # it is wider now, and may meet another piece
            scene.owners[scene.owners == number] = FREE
            del self._claims[number]
        return True


def _commonest(owners: Array) -> tuple[int, int]:
    """The instance that has most of some rows, and how many."""
    owners = on_host(owners[(owners > FREE) & (owners < SPENT)])
    numbers, counts = np.unique(owners, return_counts=True)
    return (int(numbers[counts.argmax()]), int(counts.max())) if len(counts) else (0, 0)
