"""Batched RANSAC on CUDA and the CPU: fit models to data that is full of outliers."""

from importlib import import_module
from types import ModuleType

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
from gpuransac.ransac import Fit, Fits, Improvement, fit, fit_many

__version__ = "0.1.0"

__all__ = [
    "AbsolutePose",
    "Affine",
    "ArrayModel",
    "BackendError",
    "Catenary",
    "Circle",
    "Cylinder",
    "Fit",
    "Fits",
    "Fundamental",
    "Homography",
    "Improvement",
    "Line",
    "Linear",
    "Model",
    "Plane",
    "RelativePose",
    "Rigid",
    "Similarity",
    "Sphere",
    "StagedModel",
    "fit",
    "fit_many",
    "formula",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("forest", "io", "plot"):  # scikit-learn, pandas and Matplotlib are slow to load
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
