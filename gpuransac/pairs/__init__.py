"""Two views: what kind of pair they are."""

from gpuransac.pairs.api import verify_pairs
from gpuransac.pairs.results import Pair, Pairs

__all__ = ["Pair", "Pairs", "verify_pairs"]
