"""Cameras, as users give them and as the formulas of a pose see them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuransac.arguments import checked_numbers
from gpuransac.backends import Array
from gpuransac.formula import Number, Vector, inverse, where
from gpuransac.models.lenses import FISHEYE_COEFFICIENTS, PINHOLE_COEFFICIENTS, Lens
from gpuransac.models.matches import applied


class Camera:
    """A camera with one of OpenCV's lens models. It is taken wherever a matrix `K` is.

    Args:
        K: ``[[fx, s, cx], [0, fy, cy], [0, 0, 1]]``, or a stack with one for each problem.
        distortion: ``k1, k2, p1, p2``, perhaps followed by ``k3`` or by ``k3, k4, k5, k6``. It
            may also have a row for each problem.
        fisheye: Take the model of ``cv2.fisheye``, whose distortion is ``k1, k2, k3, k4``.

    >>> camera = Camera([[500, 0, 320], [0, 500, 240], [0, 0, 1]], distortion=(-0.2, 0, 0, 0))
    >>> camera.project([(1, 0, 2)]).round(6)
    array([[557.5, 240. ]])
    >>> camera.undistort([(557.5, 240)]).round(6)
    array([[570., 240.]])
    """

    def __init__(self, K: Any, distortion: Any = None, *, fisheye: bool = False) -> None:
        self.K, self.fisheye = checked_matrix("K", K), bool(fisheye)
        self.distortion = _checked_distortion(distortion, self.fisheye)
        """Padded with zeros to 8 numbers, or 4 for a fisheye."""
        if self.K.ndim == 3 and self.distortion.ndim == 2 and len(self.K) != len(self.distortion):
            raise ValueError(
                f"distortion must be one row or one per camera ({len(self.K)}), not "
                f"{len(self.distortion)}"
            )

    def project(self, points: Any) -> Array:
        """The pixels of (..., 3) points in the camera's frame; NaN for those it cannot see."""
        points = _checked_rows("points", points, 3)
        with np.errstate(all="ignore"):
            ahead = points[..., :2] / np.where(points[..., 2:] > 0, points[..., 2:], np.nan)
            return self._through(Lens.distorted, ahead @ self._one_K[:2, :2].T + self.K[:2, 2])

    def undistort(self, pixels: Any) -> Array:
        """Where a pinhole camera with this `K` would see (..., 2) pixels; NaN if nowhere."""
        with np.errstate(all="ignore"):
            return self._through(Lens.undistorted, _checked_rows("pixels", pixels, 2))

    @property
    def _one_K(self) -> Array:
        if self.K.ndim > 2 or self.distortion.ndim > 1:
            raise ValueError("this is a stack of cameras; make a Camera of just one")
        return self.K

    def _through(self, way: Callable[[Lens, Vector], Any], pixels: Array) -> Array:
        moved, is_valid = way(Lens(self._one_K, self.distortion), pixels.reshape(-1, 2).T)
        return np.where(is_valid, moved, np.nan).T.reshape(pixels.shape)

    def __repr__(self) -> str:
        fisheye = ", fisheye=True" * self.fisheye
        return f"Camera({self.K.tolist()}, distortion={self.distortion.tolist()}{fisheye})"


class View(NamedTuple):
    """One camera within a formula. Its pixels are ideal ones, unless a method says otherwise."""

    K: Vector
    lens: Vector = None
    """Its coefficients, as a matrix of one row."""

    def ray(self, pixel: Vector) -> Vector:
        return np.append(applied(inverse(self.K)[:2], pixel), 1)

    def ideal(self, real: Vector) -> Vector:
        """NaN where the lens gives no such pixel."""
        if self.lens is None:
            return real
        pixel, is_found = self._lens.undistorted(real)
        return where(is_found, pixel, np.nan)

    def real(self, pixel: Vector) -> Vector:
        """Infinite beyond the reach of the lens."""
        if self.lens is None:
            return pixel
        real, is_seen = self._lens.distorted(pixel)
        return where(is_seen, real, np.inf)

    def stretch(self, pixel: Vector) -> Vector:
        """What takes a small offset from there into the real image."""
        return np.eye(2) if self.lens is None else self._lens.stretch(pixel)

    def angle(self, pixels: Number) -> Number:
        return pixels / abs(self.K[0, 0])

    @property
    def _lens(self) -> Lens:
        return Lens(self.K, self.lens[0])


def checked_camera(name: str, camera: Any) -> tuple[Array, Array]:
    """Its matrix, and its lens as a `View` has it; or stacks, with one of each for each problem."""
    if isinstance(camera, list | tuple) and any(isinstance(x, Camera) for x in camera):
        camera = _stacked(name, [x if isinstance(x, Camera) else Camera(x) for x in camera])
    if not isinstance(camera, Camera):
        return checked_matrix(name, camera), None
    has_lens = camera.fisheye or camera.distortion.any()
    return camera.K, camera.distortion[..., None, :] if has_lens else None


def of_unknown_focal(principal_point: Any) -> Array:
    """The matrix, or the stack of them, with a focal length of 1."""
    point = checked_numbers("principal_point", principal_point)
    if point.shape[-1:] != (2,) or point.ndim > 2 or not np.isfinite(point).all():
        raise ValueError(
            f"principal_point must be two finite numbers, or two for each problem, not {point}"
        )
    matrix = np.tile(np.eye(3), (*point.shape[:-1], 1, 1))
    matrix[..., :2, 2] = point
    return matrix


def check_one_given(name: str, camera: Any, principal_point: Any) -> None:
    if (camera is None) == (principal_point is None):
        raise TypeError(
            f"give either the camera {name}, or its principal_point if its focal length is unknown"
        )


def checked_matrix(name: str, camera: Any) -> Array:
    """One 3 x 3 matrix of intrinsics, or a stack with one for each problem."""
    matrix = checked_numbers(name, camera, "a 3 x 3 camera matrix, or one for each problem")
    if matrix.shape[-2:] != (3, 3) or matrix.ndim > 3:
        raise ValueError(f"{name} must be (3, 3) or (problems, 3, 3), not of shape {matrix.shape}")
    stack = matrix.reshape(-1, 3, 3)
    is_valid = np.isfinite(stack).all(axis=(1, 2)) & ~np.tril(stack, -1).any(axis=(1, 2))
    is_valid &= stack.diagonal(0, 1, 2).all(axis=1) & (stack[:, 2, 2] == 1)
    if not is_valid.all():
        which = f"{name}[{is_valid.argmin()}]" if matrix.ndim == 3 else name
        raise ValueError(
            f"{which} must be [[fx, s, cx], [0, fy, cy], [0, 0, 1]], with fx, fy not 0"
        )
    return matrix


def _checked_distortion(given: Any, fisheye: bool) -> Array:
    size = FISHEYE_COEFFICIENTS if fisheye else PINHOLE_COEFFICIENTS
    numbers = checked_numbers("distortion", np.zeros(size) if given is None else given)
    if numbers.ndim > 1 and 1 in numbers.shape[-2:]:  # OpenCV gives a row or a column
        numbers = numbers.reshape(*numbers.shape[:-2], -1)
    if not fisheye and numbers.shape[-1:] in ((12,), (14,)) and not numbers[..., size:].any():
        numbers = numbers[..., :size]  # as its rational model is calibrated
    counts, wanted = ((4,), "4") if fisheye else ((4, 5, 8), "4, 5 or 8")
    if numbers.ndim not in (1, 2) or numbers.shape[-1] not in counts:
        raise ValueError(
            f"distortion must be {wanted} numbers in OpenCV's order, or a row of them for each "
            f"problem, not of shape {numbers.shape}"
        )
    if not np.isfinite(numbers).all():
        raise ValueError(f"distortion must be finite, not {numbers}")
    return np.concatenate([numbers, np.zeros((*numbers.shape[:-1], size - numbers.shape[-1]))], -1)


def _stacked(name: str, cameras: list[Camera]) -> Camera:
    if len({x.fisheye for x in cameras}) > 1:
        raise ValueError(f"{name} mixes fisheyes with other cameras; fit those in a call apart")
    matrices, distortions = [x._one_K for x in cameras], [x.distortion for x in cameras]
    return Camera(matrices, np.array(distortions)[:, None], fisheye=cameras[0].fisheye)


def _checked_rows(name: str, given: Any, columns: int) -> Array:
    rows = checked_numbers(name, given)
    if rows.shape[-1:] != (columns,):
        raise ValueError(f"{name} must be (..., {columns}), not of shape {rows.shape}")
    return rows
