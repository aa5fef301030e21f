"""What can be fitted: the protocol, and one model a file."""

from gpuransac.models.absolute_pose import AbsolutePose, AbsolutePoseParams
from gpuransac.models.affine import Affine, Rigid, Similarity
from gpuransac.models.array_model import ArrayModel
from gpuransac.models.base import Frame, Model, StagedModel
from gpuransac.models.fundamental import Fundamental, FundamentalParams
from gpuransac.models.homography import Homography
from gpuransac.models.line import Line, LineParams
from gpuransac.models.matches import TransformParams
from gpuransac.models.plane import Plane, PlaneParams
from gpuransac.models.relative_pose import RelativePose, RelativePoseParams

AnyModel = Model | ArrayModel

__all__ = [
    "AbsolutePose",
    "AbsolutePoseParams",
    "Affine",
    "AnyModel",
    "ArrayModel",
    "Frame",
    "Fundamental",
    "FundamentalParams",
    "Homography",
    "Line",
    "LineParams",
    "Model",
    "Plane",
    "PlaneParams",
    "RelativePose",
    "RelativePoseParams",
    "Rigid",
    "Similarity",
    "StagedModel",
    "TransformParams",
]
