"""The engine: one loop, always over a batch of problems."""

from gpuransac.ransac.api import fit, fit_many
from gpuransac.ransac.data.normals import estimate_normals
from gpuransac.ransac.history import Improvement
from gpuransac.ransac.many_results import Fits
from gpuransac.ransac.results import Fit

__all__ = ["Fit", "Fits", "Improvement", "estimate_normals", "fit", "fit_many"]
