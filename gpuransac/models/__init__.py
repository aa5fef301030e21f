"""What can be fitted: the protocol, and one model a file."""

from gpuransac.models.array_model import ArrayModel
from gpuransac.models.base import Frame, Model
from gpuransac.models.homography import Homography, HomographyParams
from gpuransac.models.line import Line, LineParams
from gpuransac.models.plane import Plane, PlaneParams

AnyModel = Model | ArrayModel

__all__ = [
    "AnyModel",
    "ArrayModel",
    "Frame",
    "Homography",
    "HomographyParams",
    "Line",
    "LineParams",
    "Model",
    "Plane",
    "PlaneParams",
]
