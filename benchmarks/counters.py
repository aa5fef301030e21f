"""What the cuda backend launches, copies and waits for, as counted by the softcuda device."""

from functools import partial

import numpy as np
import softcuda

import gpuransac as gr
from benchmarks import matching, scenes
from benchmarks.cpu import MATCHING
from benchmarks.scoring import scoring_job
from gpuransac import backends
from tests import planted, views

_FULL_GRID = 132 * 128  # a thread for each of an H100's lanes


def counted(call):
    call()
    with softcuda.count() as counters:
        call()
    return counters


def scoring_cost(model, data, threshold):
    """Instructions a residual when one problem's first round is scored, and the launches."""
    job, residuals = scoring_job("cuda", model, data, threshold, problems=1, models=128)
    launches = [launch for launch in counted(job).launches if launch.name == "score_kernel"]
    return sum(x.instructions for x in launches) / residuals, launches


def main():
    cases = {
        "line": (gr.Line, lambda seed: scenes.hyperplane(2, 2000, 0.5, seed)),
        "plane": (gr.Plane, lambda seed: scenes.hyperplane(3, 2000, 0.5, seed)),
    }
    for kind, (model, _) in MATCHING.items():
        cases[kind] = model, lambda seed, kind=kind: matching.generated(kind, 2000, 0.5, seed)
    for plant in (*planted.SHAPES, planted.linear):
        cases[plant.__name__] = type(plant().model), partial(_planted, plant)
    for name, (kind, make) in cases.items():
        print(f"\n{name:22}{'launches':>10}{'waits':>8}{'copies':>8}{'library calls':>15}")
        problems, scene = [make(seed).data for seed in range(128)], make(0)
        model = kind(*scene.cameras)
        for count in (1, 8, 128):
            _report(f"{count} x 2,000", model, problems[:count], scene.threshold)
        cost, launches = scoring_cost(model, scene.data, scene.threshold)
        print(
            f"  scoring: {cost:.1f} instructions a residual, {launches[0].registers} registers, "
            f"{launches[0].spill_bytes} bytes spilled, {launches[0].fp64} in float64"
        )
    extremes()
    two_views()


def extremes():
    """One huge problem and many tiny ones, all on the device."""
    cupy = backends.get("cuda").xp
    plane = planted.plane(4_000_000, 0.2)
    pair = planted.homography(20)
    points = cupy.asarray(plane.data)
    holed = cupy.where(cupy.arange(len(points))[:, None] % 10 == 0, np.nan, points)
    pairs = pair.mapped(lambda array: cupy.tile(cupy.asarray(array), (5000, 1, 1)))
    heads = "launches", "waits", "kB to it", "kB back", "in float64", "thin grids", "longest"
    print(f"\n{'':28}", *[f"{head:>10}" for head in heads])
    for label, call in {
        "a plane in 4M points": partial(plane.fit, "cuda", points),
        "the same with NaN rows": partial(plane.fit, "cuda", holed),
        "5,000 homographies of 20": partial(gr.fit_many, pair.model, pairs, pair.threshold),
    }.items():
        c = counted(call)
        work = np.array([launch.instructions for launch in c.launches])
        threads = np.array([np.prod([*launch.grid, *launch.block]) for launch in c.launches])
        counts = len(work), c.syncs, c.copy_bytes["h2d"] // 1000, c.copy_bytes["d2h"] // 1000
        shares = sum(launch.fp64 for launch in c.launches), work[threads < _FULL_GRID].sum()
        figures = [f"{x:10,}" for x in counts] + [f"{x / work.sum():10.0%}" for x in shares]
        print(f"{label:28}", *figures, f"{(work / threads).max():10,.0f}")


def two_views():
    """Verifying pairs, lenses, unknown focal lengths and tracking."""
    pairs, K = [views.pair("general", seed, 2000) for seed in range(128)], views.K
    fit = gr.fit(gr.RelativePose(K), pairs[0], 1.0, backend="cuda")
    models = {
        "a lens": gr.RelativePose(gr.Camera(K, (1e-3, 0, 0, 0))),
        "a shared focal length": gr.RelativePose(principal_point=K[:2, 2]),
    }
    calls = {
        "verify_pairs": partial(gr.verify_pairs, cameras=K),
        "initial": partial(gr.fit_many, fit.model, initial=fit.params),
        **{name: partial(gr.fit_many, model) for name, model in models.items()},
    }
    print(f"\n{'launches and waits':28}{'1 pair':>12}{'8':>12}{'128':>12}{'spilled':>10}")
    for name, call in calls.items():
        each = [counted(partial(call, pairs[:n], 1.0, backend="cuda")) for n in (1, 8, 128)]
        spilled = max(launch.spill_bytes for c in each for launch in c.launches)
        counts = [f"{len(c.launches):7},{c.syncs:3}" for c in each]
        print(f"{name:28}", *counts, f"{spilled:8,}", flush=True)
    c = counted(partial(fit.triangulate, pairs[0]))
    print(f"{'triangulate':28} {len(c.launches):7},{c.syncs:3}")


def _planted(plant, seed):
    case = plant(rows=2000, seed=seed)
    return scenes.Scene(plant.__name__, case.data, case.threshold, error=None)


def _report(label, model, problems, threshold):
    c = counted(lambda: gr.fit_many(model, problems, threshold, backend="cuda"))
    copies, calls = sum(c.copies.values()), len(c.library_calls)
    print(f"  {label:20}{len(c.launches):10}{c.syncs:8}{copies:8}{calls:15}", flush=True)


if __name__ == "__main__":
    main()
