"""Pictures of results. Each function takes Matplotlib axes, or makes them, and returns them."""

from gpuransac.plot.detections import detection
from gpuransac.plot.fits import fit
from gpuransac.plot.forests import accuracy, distances
from gpuransac.plot.pairs import are_matches, matches
from gpuransac.plot.scatter import is_spatial
from gpuransac.plot.search import history
from gpuransac.plot.surveys import survey

__all__ = [
    "accuracy",
    "are_matches",
    "detection",
    "distances",
    "fit",
    "history",
    "is_spatial",
    "matches",
    "survey",
]
