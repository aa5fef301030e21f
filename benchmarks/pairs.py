"""Verifying pairs, and poses with an unknown focal length or through a lens."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import gpuransac as gr
from benchmarks import child, matching, older_peers, peers
from benchmarks.contest import Contest
from benchmarks.cpu import MATCHING
from benchmarks.tools import CONFIDENCE, MAX_ITERATIONS, SETTINGS, Tool
from tests import views

_DISTORTION = np.array([-0.28, 0.09, 1e-3, -5e-4, -0.012])


def _peer(name: str, function: Callable, cameras: Callable) -> Tool:
    def call(scene, seed):
        settings = scene.threshold, seed, CONFIDENCE, MAX_ITERATIONS
        return child.call(function, scene.data, cameras(scene.cameras), *settings)

    return Tool(name, name.lower(), call)


def _ours(model: Callable) -> list[Tool]:
    """From what makes a model of a list of scenes' cameras."""

    def at_once(scenes, seed):
        cameras = map(np.array, zip(*[x.cameras for x in scenes], strict=True))
        data, threshold = [x.data for x in scenes], scenes[0].threshold
        return np.dstack(
            gr.fit_many(model(*cameras), data, threshold, seed=seed, **SETTINGS).params[:2]
        )

    def singly(scene, seed):
        found = gr.fit(model(*scene.cameras), scene.data, scene.threshold, seed=seed, **SETTINGS)
        return np.column_stack(found.params[:2]) if found else None

    return [
        Tool("gpuransac", "gpuransac", singly),
        Tool("gpuransac fit_many", "gpuransac", at_once, takes_many=True),
    ]


def _verified(scenes, seed):
    cameras = tuple(zip(*[x.cameras for x in scenes], strict=True))
    pairs = gr.verify_pairs([x.data for x in scenes], cameras=cameras, seed=seed, **SETTINGS)
    return [np.column_stack(x.fit.params) if x.kind == "general" else None for x in pairs]


def verification(folder: Path) -> Contest:
    tools = [
        _peer("pycolmap", older_peers.pycolmap_two_views, tuple),
        Tool("gpuransac verify_pairs", "gpuransac", _verified, takes_many=True),
    ]
    return Contest(
        "verifying pairs", matching.real(folder, "essential"), MATCHING["essential"][1], tools
    )


def unknown_focal(kind: str, folder: Path) -> Contest:
    model, limits = MATCHING[kind]
    peer = _peer("pycolmap", older_peers.pycolmap_focal_pose, lambda x: x[0])
    if kind == "essential":
        peer = _peer("PoseLib", older_peers.poselib_shared_focal, lambda x: x[0][:2, 2])
    tools = [peer, *_ours(lambda K, *_: model(principal_point=K[..., :2, 2]))]
    return Contest(f"{kind}, focal length unknown", matching.real(folder, kind), limits, tools)


def through_a_lens(kind: str, folder: Path) -> Contest:
    """The real matches as a wide lens would have given them. OpenCV undistorts them first."""
    import cv2

    (model, limits), plain = MATCHING[kind], peers.opencv(kind)

    def changed(scene, change):
        pixels = [change(x, K) for x, K in zip(scene.data, scene.cameras, strict=False)]
        return replace(scene, data=(*pixels, *scene.data[len(pixels) :]))

    def distorted(pixels, K):
        return gr.Camera(K, _DISTORTION).project(
            np.c_[pixels, np.ones(len(pixels))] @ np.linalg.inv(K).T
        )

    def undistorted(pixels, K):
        return cv2.undistortPoints(pixels[:, None], K, _DISTORTION, P=K)[:, 0]

    peer = replace(plain, call=lambda scene, seed: plain.call(changed(scene, undistorted), seed))
    tools = [peer, *_ours(lambda *each: model(*[gr.Camera(K, _DISTORTION) for K in each]))]
    scenes = [changed(x, distorted) for x in matching.real(folder, kind)]
    return Contest(f"{kind}, through a lens", scenes, limits, tools)


def kinds(folder: Path) -> None:
    real, rng = matching.real(folder, "essential"), np.random.default_rng(0)
    cameras = tuple(zip(*[x.cameras for x in real], strict=True))
    sets = {
        "real": ([x.data for x in real], cameras),
        "shuffled": ([(x.data[0], rng.permutation(x.data[1])) for x in real], cameras),
        **{
            f"generated, {kind}": (
                [views.pair(kind, seed) for seed in range(300)],
                (views.K, views.K),
            )
            for kind in ("general", "planar", "rotation")
        },
        "real homographies": ([x.data for x in matching.real(folder, "homography")], None),
    }
    print("\nkinds of pairs: without cameras, and with them")
    for name, (pairs, own) in sets.items():
        each = [gr.verify_pairs(pairs, cameras=x).kind for x in ([None, own] if own else [None])]
        print(f"  {name:22}", *[dict(Counter(x.tolist())) for x in each])


REAL: dict[str, Callable[[Path], Contest]] = {
    "verify": verification,
    **{f"{kind}-focal": partial(unknown_focal, kind) for kind in ("essential", "pnp")},
    **{f"{kind}-lens": partial(through_a_lens, kind) for kind in ("essential", "pnp")},
}
