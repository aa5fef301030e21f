"""Surveying power lines, on a real scan and on long generated ones."""

import tracemalloc
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy.spatial import KDTree

import gpuransac as gr
from benchmarks.limits import median_seconds
from tests import scans
from tests.corridors import corridor

_CONDUCTOR, _PASTED = 14, (5, 26)


def real(folder: Path) -> None:
    path = folder / "clouds" / "corridor_07CZ2_14.laz"
    scan = gr.io.read(path, quality="classification")
    runs = [gr.powerline.survey(scan.values, seed=seed) for seed in range(5)]
    is_wire = scan.quality == _CONDUCTOR
    print(f"\na raw scan of {len(is_wire):,} points: {sorted({len(x.wires) for x in runs})} wires")
    print(f"  precision {min(is_wire[x.labels >= 0].mean() for x in runs):.3f}", end="")
    print(f", recall {min((x.labels[is_wire] >= 0).mean() for x in runs):.3f}")
    seconds = median_seconds(lambda: gr.powerline.survey(scan.values), 5)
    print(f"  {seconds:.2f} s, against {median_seconds(lambda: gr.io.read(path), 5):.2f} s to read")

    pasted = np.flatnonzero(np.isin(scan.quality, _PASTED))
    gaps, _ = KDTree(scan.values[is_wire]).query(scan.values[pasted])
    listed = np.concatenate([x.rows for x in runs[0].encroachments(7)])
    print(
        f"  {np.isin(pasted[gaps < 6.5], listed).mean():.1%} of the trees' and cranes' points",
        end="",
    )
    print(f" within 6.5 m encroach, and they are {np.isin(listed, pasted).mean():.1%} of what does")


def generated() -> None:
    print("\ngenerated corridors, with hills, bends and trees that touch")
    for spans in (20, 200):
        scene = corridor(spans, seed=7, density=16.2, spacing=0.2, bend=10, touching=1, run=250)
        start, found = perf_counter(), gr.powerline.survey(scene.points)
        seconds = perf_counter() - start
        right = scans.recovered(found.labels, scene.labels.clip(-1))
        print(
            f"  {spans} spans, {len(scene.points):,} points: {seconds:.0f} s; {right} of "
            f"{len(scene.wires)} wires right, {len(found.wires)} found in "
            f"{found.wires[-1].span + 1} spans",
            flush=True,
        )
    del found
    tracemalloc.start()
    gr.powerline.survey(scene.points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"  peak {peak / 1e6:,.0f} MB with the result, for {scene.points.nbytes / 1e6:,.0f} MB")
