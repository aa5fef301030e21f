"""Problems with known answers: generated ones, and those of a data folder."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

NOISE = 0.01
THRESHOLD = 3 * NOISE


@dataclass(frozen=True)
class Scene:
    name: str
    data: np.ndarray | tuple[np.ndarray, ...]
    threshold: float
    error: Callable[[np.ndarray], float]
    """Of an estimate: a hyperplane's normal and offset in one vector, or a homography."""

    def shuffled(self, seed: int) -> np.ndarray | tuple[np.ndarray, ...]:
        parts = self.data if isinstance(self.data, tuple) else (self.data,)
        order = np.random.default_rng(seed).permutation(len(parts[0]))
        return tuple(part[order] for part in parts) if len(parts) > 1 else parts[0][order]


def hyperplane(dimension: int, rows: int, share: float, seed: int) -> Scene:
    """A noisy line or plane among uniform outliers. The error is an RMS distance, in sigmas."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    points = rng.uniform(-5, 5, (rows, dimension))
    inliers = round(share * rows)
    height = rng.uniform(-2, 2)
    points[:inliers, -1] = height
    exact = points[: min(inliers, 1000)] @ axes
    points[:inliers, -1] += rng.normal(0, NOISE, inliers)

    def error(estimate: np.ndarray) -> float:
        return np.sqrt(np.mean((exact @ estimate[:-1] + estimate[-1]) ** 2)) / NOISE

    return Scene(f"{rows} rows, seed {seed}", points @ axes, THRESHOLD, error)


def matches(rows: int, share: float, seed: int) -> Scene:
    """Matches under a mild homography, with 0.7 px of noise."""
    rng = np.random.default_rng(seed)
    matrix = np.eye(3) + rng.normal(size=(3, 3)) * [[0.1, 0.1, 30], [0.1, 0.1, 30], [1e-4, 1e-4, 0]]
    x1, x2 = rng.uniform(0, 1000, (2, rows, 2))
    inliers = round(share * rows)
    exact = _mapped(matrix, x1[:inliers])
    x2[:inliers] = exact + rng.normal(0, 0.7, exact.shape)
    return Scene(f"{rows} matches, seed {seed}", (x1, x2), 3.0, _transfer(x1[:inliers], exact))


def real_planes(folder: Path) -> list[Scene]:
    """The error is the share of the reference plane's support that an estimate lacks."""
    with (folder / "clouds" / "planes.csv").open() as file:
        return [_real_plane(folder / "clouds" / row["file"], row) for row in csv.DictReader(file)]


def real_homographies(folder: Path) -> list[Scene]:
    """The error is the mean transfer distance of the validation matches, in pixels."""
    scenes = []
    for path in sorted((folder / "homography").glob("*.npz")):
        with np.load(path) as file:
            data = file["x1"].astype(float), file["x2"].astype(float)
            scenes.append(Scene(path.stem, data, 3.0, _transfer(file["v1"], file["v2"])))
    return scenes


def _mapped(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def _transfer(x1: np.ndarray, x2: np.ndarray) -> Callable[[np.ndarray], float]:
    return lambda matrix: np.linalg.norm(_mapped(matrix, x1) - x2, axis=1).mean()


def _real_plane(path: Path, row: dict[str, str]) -> Scene:
    points, threshold = np.ascontiguousarray(_cloud(path), dtype=float), float(row["threshold"])

    def support(plane: np.ndarray) -> float:
        return np.fmax(1 - ((points @ plane[:3] + plane[3]) / threshold) ** 2, 0).sum()

    best = support(np.array([float(row[key]) for key in "abcd"]))
    return Scene(path.name, points, threshold, lambda plane: 1 - support(plane) / best)


def _cloud(path: Path) -> np.ndarray:
    import laspy
    import pypcd4
    import trimesh

    readers = {
        ".pcd": lambda: pypcd4.PointCloud.from_path(path).numpy(("x", "y", "z")),
        ".ply": lambda: trimesh.load(path, process=False).vertices,
        ".npz": lambda: np.load(path)["points"],
        ".bin": lambda: np.fromfile(path, np.float32).reshape(-1, 4)[:, :3],
        ".las": lambda: laspy.read(path).xyz,
        ".laz": lambda: laspy.read(path).xyz,
    }
    return readers[path.suffix]()
