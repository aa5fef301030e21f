"""Batched RANSAC on CUDA and the CPU: fit models to data that is full of outliers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpuransac import formula
from gpuransac.backends import BackendError
from gpuransac.models import (
    AbsolutePose,
    Affine,
    ArrayModel,
    Catenary,
    Circle,
    Cylinder,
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
)
from gpuransac.ransac import Detection, Fit, Fits, Improvement, detect, fit, fit_many

if TYPE_CHECKING:
    from gpuransac.ransac.regression import RANSACRegressor

__version__ = "0.1.0"

__all__ = [
    "AbsolutePose",
    "Affine",
    "ArrayModel",
    "BackendError",
    "Catenary",
    "Circle",
    "Cylinder",
    "Detection",
    "Fit",
    "Fits",
    "Fundamental",
    "Homography",
    "Improvement",
    "Line",
    "Linear",
    "Model",
    "Plane",
    "RANSACRegressor",
    "RelativePose",
    "Rigid",
    "Similarity",
    "Sphere",
    "StagedModel",
    "detect",
    "fit",
    "fit_many",
    "formula",
]


def __getattr__(name: str) -> Any:
    # scikit-learn, pandas and Matplotlib are slow to load.
    if name in ("batch", "forest", "io", "plot"):
        return import_module(f"{__name__}.{name}")
    if name == "RANSACRegressor":
        return import_module(f"{__name__}.ransac.regression").RANSACRegressor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
