"""What the cuda backend launches, copies and waits for, as counted by the softcuda device."""

from functools import partial

import softcuda

import gpuransac as gr
from benchmarks import matching, scenes
from benchmarks.cpu import MATCHING
from benchmarks.gpu import scoring_job
from tests import planted


def counted(call):
    call()
    with softcuda.count() as counters:
        call()
    return counters


def scoring_cost(model, data, threshold):
    """Instructions a residual when one problem's first round is scored, and the launches."""
    job, residuals = scoring_job(model, data, threshold, problems=1, models=128)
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


def _planted(plant, seed):
    case = plant(rows=2000, seed=seed)
    return scenes.Scene(plant.__name__, case.data, case.threshold, error=None)


def _report(label, model, problems, threshold):
    c = counted(lambda: gr.fit_many(model, problems, threshold, backend="cuda"))
    copies, calls = sum(c.copies.values()), len(c.library_calls)
    print(f"  {label:20}{len(c.launches):10}{c.syncs:8}{copies:8}{calls:15}", flush=True)


if __name__ == "__main__":
    main()
