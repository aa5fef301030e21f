"""Problems with known answers: generated ones, and those of a data folder."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import gpuransac as gr

NOISE = 0.01
THRESHOLD = 3 * NOISE


@dataclass(frozen=True)
class Scene:
    name: str
    data: np.ndarray | tuple[np.ndarray, ...]
    threshold: float
    error: Callable[[np.ndarray], float]
    """Of an estimate, in the form that `tools.estimate` gives."""
    quality: np.ndarray | None = None
    cameras: tuple[np.ndarray, ...] = ()

    def shuffled(self, seed: int) -> Scene:
        is_pair = isinstance(self.data, tuple)
        order = np.random.default_rng(seed).permutation(len(self.data[0] if is_pair else self.data))
        data = tuple(part[order] for part in self.data) if is_pair else self.data[order]
        return replace(
            self, data=data, quality=None if self.quality is None else self.quality[order]
        )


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


def regression(rows: int, share: float, seed: int, features: int = 3) -> Scene:
    """Outliers are anywhere in the targets' range. The error is that of predictions, in sigmas."""
    rng = np.random.default_rng(seed)
    X, truth = rng.uniform(-5, 5, (rows, features)), rng.normal(size=features + 1)
    exact = X @ truth[:-1] + truth[-1]
    y, inliers = exact + rng.normal(0, NOISE, rows), round(share * rows)
    y[inliers:] = rng.uniform(exact.min(), exact.max(), rows - inliers)

    def error(estimate: np.ndarray) -> float:
        return (
            np.sqrt(np.mean((X[:1000] @ estimate[:-1] + estimate[-1] - exact[:1000]) ** 2)) / NOISE
        )

    return Scene(f"{rows} rows, seed {seed}", (X, y), THRESHOLD, error)


def real_planes(folder: Path) -> list[Scene]:
    """The error is the share of the reference plane's support that an estimate lacks."""
    with (folder / "clouds" / "planes.csv").open() as file:
        return [_real_plane(folder / "clouds" / row["file"], row) for row in csv.DictReader(file)]


def _real_plane(path: Path, row: dict[str, str]) -> Scene:
    points = np.ascontiguousarray(gr.io.read(path).values, dtype=float)
    threshold = float(row["threshold"])

    def support(plane: np.ndarray) -> float:
        return np.fmax(1 - ((points @ plane[:3] + plane[3]) / threshold) ** 2, 0).sum()

    best = support(np.array([float(row[key]) for key in "abcd"]))
    return Scene(path.name, points, threshold, lambda plane: 1 - support(plane) / best)
