"""Batched RANSAC on CUDA and the CPU: fit models to data that is full of outliers."""

from gpuransac import formula
from gpuransac.backends import BackendError
from gpuransac.models import (
    AbsolutePose,
    Affine,
    ArrayModel,
    Camera,
    Catenary,
    Circle,
    Cone,
    Cylinder,
    Ellipse,
    Fundamental,
    Homography,
    Line,
    Linear,
    Model,
    Plane,
    RelativePose,
    Rigid,
    Similarity,
    Sphere,
    StagedModel,
    Torus,
    Translation,
)
from gpuransac.ransac import Fit, Fits, Improvement, estimate_normals, fit, fit_many

# These are slow to load, most of all for scikit-learn, pandas and Matplotlib.
lazy from gpuransac import batch as batch
lazy from gpuransac import forest as forest
lazy from gpuransac import io as io
lazy from gpuransac import plot as plot
lazy from gpuransac import powerline as powerline
lazy from gpuransac.detection import Detection, detect
lazy from gpuransac.pairs import Pair, Pairs, verify_pairs
lazy from gpuransac.regression import RANSACRegressor

__version__ = "0.1.0"

__all__ = [
    "AbsolutePose",
    "Affine",
    "ArrayModel",
    "BackendError",
    "Camera",
    "Catenary",
    "Circle",
    "Cone",
    "Cylinder",
    "Detection",
    "Ellipse",
    "Fit",
    "Fits",
    "Fundamental",
    "Homography",
    "Improvement",
    "Line",
    "Linear",
    "Model",
    "Pair",
    "Pairs",
    "Plane",
    "RANSACRegressor",
    "RelativePose",
    "Rigid",
    "Similarity",
    "Sphere",
    "StagedModel",
    "Torus",
    "Translation",
    "detect",
    "estimate_normals",
    "fit",
    "fit_many",
    "formula",
    "verify_pairs",
]
