"""A folder of small problems through the command, beside a script that loops over OpenCV."""

import json
import os
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import matching
from benchmarks.trial import whole_process

_SCRIPT = """
import json, pathlib, sys
import cv2, numpy as np
with open(sys.argv[2], "w") as out:
    for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
        with np.load(path) as file:
            x1, x2 = file["x1"], file["x2"]
        H, mask = cv2.findHomography(x1, x2, cv2.USAC_FAST, 3.0, maxIters=10000, confidence=0.999)
        params = H is not None and {"matrix": H.tolist()}
        print(json.dumps({"file": str(path), "params": params}), file=out)
"""
_COMMAND = (
    "-m gpuransac fit homography {} --out {} --threshold 3 --max-iterations 10000 --backend cpu"
)
_KINDS = {
    "100 to 500 matches, 30% to 80% inliers": (100, 500, 0.3, 0.8),
    "200 matches, 50% inliers": (200, 200, 0.5, 0.5),
}
_FILES = 10_000
_LIMITS = np.geomspace(0.05, 1, 10)


def homographies(cores: list[int]) -> None:
    for name, (*rows, least, most) in _KINDS.items():
        rng = np.random.default_rng(0)
        sizes = zip(
            rng.integers(*rows, _FILES, endpoint=True),
            rng.uniform(least, most, _FILES),
            strict=True,
        )
        scenes = [
            matching.generated("homography", *size, seed).shuffled(0)
            for seed, size in enumerate(sizes)
        ]
        print(f"\n{_FILES:,} NPZ files of {name}, on {len(cores[:2])} cores, with start-up")
        with TemporaryDirectory() as scratch:
            _race(Path(scratch), scenes, cores[:2])


def _race(scratch: Path, scenes: list, cores: list[int]) -> None:
    for name, own in (("all", scenes), ("some", scenes[: _FILES // 4])):
        (scratch / name).mkdir()
        for number, scene in enumerate(own):
            x1, x2 = np.float32(scene.data)
            np.savez(scratch / name / f"{number:05}.npz", x1=x1, x2=x2)
    out = scratch / "results.jsonl"
    tools = {"gpuransac": _COMMAND.format(scratch / "all", out).split()}
    if find_spec("cv2"):
        tools = {"OpenCV USAC_FAST": ["-c", _SCRIPT, scratch / "all", out]} | tools
    tools["gpuransac, no kernels on disk"] = tools["gpuransac"]
    tools["gpuransac, a quarter of the files"] = _COMMAND.format(scratch / "some", out).split()
    runs = [[_run(*tool, out, scenes, cores) for tool in tools.items()] for _ in range(5)]
    print(f"  {'':36}{'seconds':>8}{'peak MB':>9}{'mAA':>7}")
    for tool, (seconds, megabytes, accuracy) in zip(tools, np.median(runs, axis=0), strict=True):
        print(f"  {tool:36}{seconds:8.2f}{megabytes:9.0f}{accuracy:7.3f}")


def _run(
    name: str, arguments: list, out: Path, scenes: list, cores: list[int]
) -> tuple[float, float, float]:
    out.unlink(missing_ok=True)
    environment = os.environ | ({"GPURANSAC_CACHE": ""} if "no kernels" in name else {})
    seconds, megabytes, _ = whole_process(arguments, environment, cores)
    found = [json.loads(line)["params"] for line in out.read_text().splitlines()]
    errors = [
        scene.error(np.array(x["matrix"])) if x else np.inf
        for scene, x in zip(scenes, found, strict=False)
    ]
    return seconds, megabytes, np.mean(np.array(errors)[:, None] <= _LIMITS)
