"""A library's public call, from host arrays to an estimate; and ours."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

import gpuransac as gr
from benchmarks import child
from benchmarks.scenes import Scene

CONFIDENCE = 0.999
MAX_ITERATIONS = 10_000
SETTINGS = {"confidence": CONFIDENCE, "max_iterations": MAX_ITERATIONS}


@dataclass(frozen=True)
class Tool:
    name: str
    module: str
    call: Callable[[Any, int], Any]
    """From a scene and a seed to an estimate or None; from and to lists, if `takes_many`."""
    takes_many: bool = False
    prepare: Callable[[Scene], Scene] = lambda scene: scene
    """What the tool needs done to the data first, which is not timed."""

    @property
    def is_installed(self) -> bool:
        return child.is_installed(self.module)


def ours(model: type[gr.Model], backend: str) -> Tool:
    def call(scene, seed):
        settings = {"seed": seed, "backend": backend, **SETTINGS}
        return estimate(gr.fit(model(*scene.cameras), scene.data, scene.threshold, **settings))

    return Tool(f"gpuransac {backend}", "gpuransac", call)


def ours_at_once(model: type[gr.Model], backend: str, quality: Callable | None = None) -> Tool:
    def call(scenes, seed):
        fits = gr.fit_many(
            model(*zip(*[scene.cameras for scene in scenes], strict=True)),
            [scene.data for scene in scenes],
            [scene.threshold for scene in scenes],
            quality=quality and [quality(scene) for scene in scenes],
            seed=seed,
            backend=backend,
            **SETTINGS,
        )
        if model in (gr.Line, gr.Plane):
            return [estimate(fit) for fit in fits]
        return np.dstack(fits.params)  # NaN where one failed, which is within no limit

    suffix = f", {quality.__name__.replace('_', ' ')}" if quality else ""
    return Tool(f"gpuransac {backend} fit_many{suffix}", "gpuransac", call, takes_many=True)


def regressor(name: str, module: str, **keywords: Any) -> Tool:
    """The RANSACRegressor of a module."""

    def call(scene, seed):
        limits = {
            "max_trials": MAX_ITERATIONS,
            "stop_probability": CONFIDENCE,
            "random_state": seed,
        }
        settings = {"residual_threshold": scene.threshold} | limits | keywords
        line = import_module(module).RANSACRegressor(**settings).fit(*scene.data).estimator_
        return np.append(line.coef_, line.intercept_)

    return Tool(name, module, call)


def with_quality(scene: Scene) -> np.ndarray:
    return useless_quality(scene) if scene.quality is None else scene.quality


def useless_quality(scene: Scene) -> np.ndarray:
    return np.arange(len(scene.data[0]))  # the rows are shuffled


def estimate(fit: gr.Fit) -> np.ndarray | None:
    """A hyperplane's normal and offset in one vector, a matrix, or a pose as ``[R, t]``."""
    if not fit.ok:
        return None
    if isinstance(fit.model, gr.Line):
        return hyperplane_of_line(*fit.params)
    is_flat = isinstance(fit.model, gr.Plane | gr.Linear)
    return np.append(*fit.params) if is_flat else np.column_stack(fit.params)


def hyperplane_of_line(point: np.ndarray, direction: np.ndarray) -> np.ndarray:
    normal = np.array([-direction[1], direction[0]])
    return np.append(normal, -normal @ point)
