"""What the poses of a camera with an unknown focal length share.

Their matrices hold the principal point and a focal length of 1, and each step ends in a relative
change of the focal length.
"""

import numpy as np

from gpuransac.formula import Number, Vector
from gpuransac.models.base import Frame
from gpuransac.models.cameras import View
from gpuransac.models.matches import homogeneous

LOOSEST_FOCAL = 0.1
"""As a relative standard error."""
SHORTEST_FOCAL = 0.2
"""In the pixels' median distances from their middle. Wider lenses are no pinholes."""


def with_focal(matrix: Vector, focal: Number) -> View:
    return View(homogeneous(np.eye(2) * focal, matrix[:2, 2]))


def reframed(matrix: Vector, frame: Frame) -> Vector:
    return homogeneous(np.eye(2), (matrix[:2, 2] - frame.center) / frame.scale)


def zoomed(focal: Number, step: Vector) -> Number:
    return focal * (step[-1] + np.sqrt(1 + step[-1] ** 2))  # always positive
