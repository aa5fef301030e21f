"""What can be fitted: the protocol, and one model a file."""

from gpuransac.models.absolute_pose import AbsolutePose, AbsolutePoseParams
from gpuransac.models.affine import Affine, Rigid, Similarity, SimilarityParams, Translation
from gpuransac.models.array_model import ArrayModel
from gpuransac.models.base import Frame, Model, StagedModel
from gpuransac.models.cameras import Camera
from gpuransac.models.catenary import Catenary, CatenaryParams
from gpuransac.models.circle import Circle, CircleParams
from gpuransac.models.cone import Cone, ConeParams
from gpuransac.models.cylinder import Cylinder, CylinderParams
from gpuransac.models.ellipse import Ellipse, EllipseParams
from gpuransac.models.fundamental import Fundamental, FundamentalParams
from gpuransac.models.homography import Homography
from gpuransac.models.line import Line, LineParams
from gpuransac.models.linear import Linear, LinearParams
from gpuransac.models.matches import TransformParams
from gpuransac.models.plane import Plane, PlaneParams
from gpuransac.models.policy import Policy
from gpuransac.models.relative_pose import RelativePose, RelativePoseParams
from gpuransac.models.sphere import Sphere, SphereParams
from gpuransac.models.torus import Torus, TorusParams

AnyModel = Model | ArrayModel

__all__ = [
    "AbsolutePose",
    "AbsolutePoseParams",
    "Affine",
    "AnyModel",
    "ArrayModel",
    "Camera",
    "Catenary",
    "CatenaryParams",
    "Circle",
    "CircleParams",
    "Cone",
    "ConeParams",
    "Cylinder",
    "CylinderParams",
    "Ellipse",
    "EllipseParams",
    "Frame",
    "Fundamental",
    "FundamentalParams",
    "Homography",
    "Line",
    "LineParams",
    "Linear",
    "LinearParams",
    "Model",
    "Plane",
    "PlaneParams",
    "Policy",
    "RelativePose",
    "RelativePoseParams",
    "Rigid",
    "Similarity",
    "SimilarityParams",
    "Sphere",
    "SphereParams",
    "StagedModel",
    "Torus",
    "TorusParams",
    "TransformParams",
    "Translation",
]
