"""Two views: what kind of pair they are, and the points that they share."""

from gpuransac.pairs.api import verify_pairs
from gpuransac.pairs.results import Pair, Pairs

__all__ = ["Pair", "Pairs", "verify_pairs"]
