"""Sets of matches with known geometry: generated ones, and those of a data folder."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.scenes import Scene

CAMERA = np.array([[800.0, 0, 500], [0, 800, 400], [0, 0, 1]])
PIXEL_NOISE = 0.35


def real(folder: Path, kind: str) -> list[Scene]:
    scenes = []
    for path in sorted((folder / kind).glob("*.npz")):
        with np.load(path) as file:
            scenes.append(_scene(kind, path.stem, dict(file)))
    return scenes


def generated(kind: str, rows: int, share: float, seed: int) -> Scene:
    """Two views of a box of points, or of a wall for a homography, among uniform outliers."""
    rng = np.random.default_rng(seed)
    rotation = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix()
    shift = np.append(rng.normal(size=2), rng.normal(0, 0.3))
    shift /= np.linalg.norm(shift)
    points = rng.uniform([-4, -3, 6], [4, 3, 6 if kind == "homography" else 12], (rows, 3))
    moved = points @ rotation.T + shift
    v1, v2 = (points, moved) if kind == "rigid" else (_pixels(points), _pixels(moved))
    x2 = v2 + rng.normal(0, 0.02 if kind == "rigid" else PIXEL_NOISE, v2.shape)
    inliers = round(share * rows)
    x2[inliers:] = rng.uniform(v2.min(axis=0), v2.max(axis=0), x2[inliers:].shape)
    arrays = {"x1": x2 if kind == "pnp" else v1, "x2": x2, "X": points, "R": rotation, "t": shift}
    arrays |= {"v1": v1[:100], "v2": v2[:100], "K1": CAMERA, "K2": CAMERA}
    return _scene(kind, f"{rows} matches, seed {seed}", arrays)


def _scene(kind: str, name: str, arrays: dict[str, np.ndarray]) -> Scene:
    threshold, cameras, error = _KINDS[kind]
    data = arrays["x1"].astype(float), arrays["X" if kind == "pnp" else "x2"].astype(float)
    truth = {key: arrays.get(key) for key in ("v1", "v2", "R", "t", "x1")}
    own = tuple(arrays[key] for key in cameras)
    return Scene(
        name, data, threshold, lambda found: error(found, **truth), arrays.get("quality"), own
    )


def _pixels(points: np.ndarray, matrix: np.ndarray = CAMERA) -> np.ndarray:
    mapped = points @ matrix.T
    return mapped[:, :2] / mapped[:, 2:]


def _lifted(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.ones(len(points))])


def _transfer(matrix, v1, v2, **_) -> float:
    return np.linalg.norm(_pixels(_lifted(v1), matrix) - v2, axis=1).mean()


def _sampson(matrix, v1, v2, **_) -> float:
    lines2, lines1 = _lifted(v1) @ matrix.T, _lifted(v2) @ matrix
    slopes = np.linalg.norm(np.hstack([lines1[:, :2], lines2[:, :2]]), axis=1)
    return np.mean(abs((lines2 * _lifted(v2)).sum(axis=1)) / slopes)


def _angles(pose, R, t, **_) -> float:
    """The larger of the errors of rotation and of direction, in degrees."""
    rotation, direction = pose[:, :3], pose[:, 3] / np.linalg.norm(pose[:, 3])
    cosines = (np.trace(rotation.T @ R) - 1) / 2, direction @ t.ravel()
    return np.degrees(np.arccos(np.clip(min(cosines), -1, 1)))


def _centers(pose, R, t, **_) -> float:
    return np.linalg.norm(pose[:, :3].T @ pose[:, 3] - R.T @ t.ravel())


def _displacement(matrix, R, t, x1, **_) -> float:
    misses = _lifted(x1) @ (matrix[:3] - np.column_stack([R, t])).T
    return np.sqrt((misses**2).sum(axis=1).mean())


# For each kind: the threshold, the cameras that it takes, and the error of an estimate.
_KINDS: dict[str, tuple[float, tuple[str, ...], Callable[..., float]]] = {
    "homography": (3.0, (), _transfer),
    "fundamental": (1.0, (), _sampson),
    "essential": (1.0, ("K1", "K2"), _angles),
    "pnp": (2.0, ("K1",), _centers),
    "rigid": (0.1, (), _displacement),
}
