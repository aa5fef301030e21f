"""Test the cuda backend on this machine's GPU, and time it on generated data."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import click

import gpuransac as gr
from benchmarks import matching, peers, scenes
from benchmarks.contest import Contest
from benchmarks.cpu import MATCHING
from benchmarks.crossover import BACKENDS, crossover
from benchmarks.limits import median_seconds
from benchmarks.scoring import scoring_job
from benchmarks.tools import Tool, ours, ours_at_once
from gpuransac import backends


@click.command(help=__doc__)
@click.option("--tests/--no-tests", default=True, help="Run the cuda tests first.")
@click.option("--scale", default=1.0, help="Shrink the large problems by this factor.")
def main(tests: bool, scale: float) -> None:
    try:
        print(backends.get("cuda").describe(), flush=True)
    except gr.BackendError as error:
        raise click.ClickException(str(error)) from None
    status = run_tests() if tests else 0
    for kind in ("homography", "fundamental"):
        one_pair(kind)
    for kind in ("fundamental", "essential"):
        many_pairs(kind, max(round(10_000 * scale), 2))
    resident_plane(round(10_000_000 * scale))
    crossover(scale)
    scoring_rate(max(round(1024 * scale), 1))
    if os.environ.get("SOFTCUDA"):
        print("\nThis device is simulated, so these times say nothing about a GPU.")
    raise SystemExit(status)


def run_tests() -> int:
    options = ["-n", str(min(len(os.sched_getaffinity(0)), 8))] if find_spec("xdist") else []
    options += ["-p", "no:benchmark"]  # beside xdist that plugin warns, and warnings are errors
    command = [sys.executable, "-m", "pytest", "-q", "-m", "cuda", *options]
    return subprocess.run(command, cwd=Path(__file__).parents[1], check=False).returncode


def one_pair(kind: str) -> None:
    tools = [
        peers.kornia(kind),
        peers.opencv(kind),
        *[ours(MATCHING[kind][0], x) for x in BACKENDS],
    ]
    pairs = [matching.generated(kind, 2000, 0.5, seed) for seed in range(10)]
    Contest(f"{kind}, 2,000 matches, a call each", pairs, _limits(kind), tools).run(seeds=5)


def many_pairs(kind: str, count: int) -> None:
    tools = [
        on_all_cores(peers.opencv(kind)),
        *[ours_at_once(MATCHING[kind][0], x) for x in BACKENDS],
    ]
    pairs = [matching.generated(kind, 1000, 0.5, seed) for seed in range(count)]
    Contest(f"{kind}, 1,000 matches, all cores", pairs, _limits(kind), tools).run(seeds=1)


def _limits(kind: str) -> tuple[float, float]:
    low, high = MATCHING[kind][1]
    return low / 10, high / 10


def on_all_cores(tool: Tool) -> Tool:
    """OpenCV releases the interpreter lock, so threads use every core."""

    def call(problems, seed):
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return list(pool.map(tool.call, problems, [seed] * len(problems)))

    return replace(tool, call=call, takes_many=True)


def resident_plane(rows: int) -> None:
    cupy, scene = backends.get("cuda").xp, scenes.hyperplane(3, rows, 0.2, 0)
    points = scene.shuffled(0).data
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


def scoring_rate(problems: int) -> None:
    """The plane's scoring kernel alone, against the rate at which the card issues instructions."""
    cupy, scene = backends.get("cuda").xp, scenes.hyperplane(3, 4096, 0.2, 0)
    job, residuals = scoring_job(
        "cuda", gr.Plane(), scene.data, scene.threshold, problems, models=2048
    )
    rate = residuals / median_seconds(job)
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
