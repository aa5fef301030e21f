"""Test the cuda backend on this machine's GPU, and time it on generated data."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np

import gpuransac as gr
from benchmarks import scenes
from benchmarks.contest import Contest
from benchmarks.limits import median_seconds
from benchmarks.tools import KORNIA, OPENCV, Tool, ours, ours_at_once
from gpuransac import backends
from gpuransac.ransac.measuring import steps_for
from gpuransac.ransac.packing import Batch, pools

PIXEL_LIMITS = (0.05, 1)


@click.command(help=__doc__)
@click.option("--tests/--no-tests", default=True, help="Run the cuda tests first.")
@click.option("--scale", default=1.0, help="Shrink the large problems by this factor.")
def main(tests: bool, scale: float) -> None:
    try:
        print(backends.get("cuda").describe(), flush=True)
    except gr.BackendError as error:
        raise click.ClickException(str(error)) from None
    status = run_tests() if tests else 0
    one_pair()
    many_pairs(max(round(10_000 * scale), 2))
    resident_plane(round(10_000_000 * scale))
    scoring_rate(max(round(1024 * scale), 1))
    if os.environ.get("SOFTCUDA"):
        print("\nThis device is simulated, so these times say nothing about a GPU.")
    raise SystemExit(status)


def run_tests() -> int:
    workers = ["-n", str(min(len(os.sched_getaffinity(0)), 8))] if find_spec("xdist") else []
    command = [sys.executable, "-m", "pytest", "-q", "-m", "cuda", *workers]
    return subprocess.run(command, cwd=Path(__file__).parents[1], check=False).returncode


def one_pair() -> None:
    model = gr.Homography()
    tools = [KORNIA, OPENCV, ours(model, "cuda"), ours(model, "cpu")]
    pairs = [scenes.matches(2000, 0.5, seed) for seed in range(10)]
    Contest("homography, 2,000 matches, a call each", pairs, PIXEL_LIMITS, tools).run(seeds=5)


def many_pairs(count: int) -> None:
    model = gr.Homography()
    tools = [on_all_cores(OPENCV), ours_at_once(model, "cuda"), ours_at_once(model, "cpu")]
    pairs = [scenes.matches(1000, 0.4, seed) for seed in range(count)]
    Contest("homography, 1,000 matches, all cores", pairs, PIXEL_LIMITS, tools).run(seeds=2)


def on_all_cores(tool: Tool) -> Tool:
    """OpenCV releases the interpreter lock, so threads use every core."""

    def call(problems, thresholds, seed):
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return list(pool.map(tool.call, problems, thresholds, [seed] * len(problems)))

    return replace(tool, call=call, takes_many=True)


def resident_plane(rows: int) -> None:
    cupy, scene = backends.get("cuda").xp, scenes.hyperplane(3, rows, 0.2, 0)
    points = scene.shuffled(0)
    resident = cupy.asarray(points)

    def on_device() -> None:
        gr.fit(gr.Plane(), resident, scene.threshold, backend="cuda")
        cupy.cuda.Device().synchronize()

    os.environ["GPURANSAC_THREADS"] = "1"
    one_core = median_seconds(lambda: gr.fit(gr.Plane(), points, scene.threshold, backend="cpu"))
    del os.environ["GPURANSAC_THREADS"]
    device = median_seconds(on_device)
    print(f"\nplane, {rows:,} points already on the device (median of 9)")
    print(f"  cuda {1e3 * device:.2f} ms, cpu on one core {1e3 * one_core:.2f} ms", end="")
    print(f": {one_core / device:.1f}x")


def scoring_rate(problems: int, models: int = 2048, rows: int = 4096) -> None:
    """The plane's scoring kernel alone, against the rate at which the card issues instructions."""
    backend = backends.get("cuda")
    cupy, steps = backend.xp, steps_for(gr.Plane(), (3,), backend)
    points = cupy.asarray(scenes.hyperplane(3, rows, 0.2, 0).data)[None].repeat(problems, axis=0)
    counts = np.full(problems, rows)
    batch = Batch(points, backend.lanes(counts), counts, np.full(problems, scenes.THRESHOLD))
    [(_, pool, _)] = pools(steps, batch, rows, np.random.SeedSequence(0))
    planes = cupy.asarray(np.random.default_rng(0).normal(size=(problems, 4, models)), np.float32)

    def score() -> None:
        steps.score(planes, backend.full_lanes(problems, models), pool)
        cupy.cuda.Device().synchronize()

    rate = problems * models * rows / median_seconds(score)
    card = cupy.cuda.Device().attributes
    lanes = 64 if cupy.cuda.Device().compute_capability in ("60", "70", "75", "80") else 128
    peak = card["MultiProcessorCount"] * lanes * card["ClockRate"] * 1e3
    arithmetic = 7  # three for the distance, two to square and scale it, one each to clip and add
    print(f"\nscoring planes: {rate:.3g} residuals/s")
    print(
        f"  at {arithmetic} float32 instructions each, {arithmetic * rate / peak:.0%} of the peak"
    )


if __name__ == "__main__":
    main()
