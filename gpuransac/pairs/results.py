"""What `verify_pairs` returns."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuransac.backends import Array
from gpuransac.ransac import Fit, Fits
from gpuransac.ransac.many_results import Results

KINDS = GENERAL, PLANAR, ROTATION, NONE = "general", "planar", "rotation", "none"

_MEANINGS = {
    GENERAL: "The camera moved, and the scene has depth.",
    PLANAR: "One homography holds the matches, as for a flat scene.",
    ROTATION: "The camera only turned, so no point can be triangulated.",
    NONE: "The matches show no geometry.",
}


@dataclass(frozen=True, repr=False)
class Pair:
    """One pair's result."""

    kind: str
    """One of "general", "planar", "rotation" and "none"."""
    fit: Fit
    """Its fundamental matrix or its pose. For a planar pair, that is mostly ambiguous."""
    homography: Fit | None
    """For a planar pair or a rotation."""

    @property
    def ok(self) -> bool:
        """Whether the images are related."""
        return self.kind != NONE

    @property
    def own_fit(self) -> Fit:
        """The one of its kind."""
        return self.fit if self.homography is None else self.homography

    @property
    def inliers(self) -> Array:
        return self.own_fit.inliers

    @property
    def n_inliers(self) -> int:
        return self.own_fit.n_inliers

    @property
    def message(self) -> str:
        is_open = self.kind == NONE and self.fit.reason == "ambiguous"
        return self.fit.message if is_open else f"{_MEANINGS[self.kind]} {self.own_fit.message}"

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"{self.kind}: {self.message}"


class Pairs(Results[Pair]):
    """Many pairs' results, as columns with one entry a pair. Indexing gives a `Pair`."""

    def __init__(self, fits: Fits, kind: Array, homographies: dict[int, Fit]) -> None:
        self.fits, self.kind, self._homographies = fits, kind, homographies

    @property
    def ok(self) -> Array:
        return self.kind != NONE

    @property
    def n_inliers(self) -> Array:
        counts = self.fits.n_inliers
        counts[[*self._homographies]] = [x.n_inliers for x in self._homographies.values()]
        return counts

    @cached_property
    def inliers(self) -> Any:
        """A (pairs, rows) array for stacked pairs, and a list of arrays for a list."""
        found = self.fits.inliers.copy()
        for at, homography in self._homographies.items():
            found[at] = homography.inliers
        return found

    def __len__(self) -> int:
        return len(self.kind)

    def _result(self, problem: int) -> Pair:
        return Pair(str(self.kind[problem]), self.fits[problem], self._homographies.get(problem))

    def __repr__(self) -> str:
        counts = Counter(self.kind.tolist())
        kinds = ", ".join(f"{counts[kind]:,} {kind}" for kind in KINDS)
        return f"{len(self):,} pairs on {self.fits.backend}: {kinds}"
