"""What the cuda backend launches, copies and waits for, as counted by the softcuda device."""

import cupy
import numpy as np
import softcuda

import gpuransac as gr
from benchmarks import scenes


def counted(call):
    call()
    with softcuda.count() as counters:
        call()
    return counters


def scoring_cost(model, data, threshold):
    """Instructions a residual in the scoring kernel, and its launches.

    The search is one round, so that every model that passes its checks meets every row.
    """
    tallies = []

    def fit():
        from gpuransac.ransac import engine, measuring, options, packing, problems

        backend, given = gr.backends.get("cuda"), problems.one_problem(data)
        keywords = gr.fit.__kwdefaults__ | {"max_iterations": 100}
        del keywords["backend"], keywords["progress"]
        raw, lanes = given.stack([0], cupy), backend.lanes(given.counts)
        engine.fit_batch(
            measuring.steps_for(model, given.columns, backend),
            packing.Batch(raw, lanes, given.counts, np.array([threshold])),
            options.Options.checked(model.sample_size, **keywords),
            tallies.append,
        )

    launches = [launch for launch in counted(fit).launches if launch.name == "score_kernel"]
    rows = len(data[0] if isinstance(data, tuple) else data)
    return sum(x.instructions for x in launches) / (tallies[-1].models[0] * rows), launches


def main():
    cases = {
        "line": (gr.Line(), lambda seed: scenes.hyperplane(2, 2000, 0.5, seed)),
        "plane": (gr.Plane(), lambda seed: scenes.hyperplane(3, 2000, 0.5, seed)),
        "homography": (gr.Homography(), lambda seed: scenes.matches(2000, 0.5, seed)),
    }
    for name, (model, make) in cases.items():
        print(f"\n{name:16}{'launches':>10}{'waits':>8}{'copies':>8}{'library calls':>15}")
        problems, threshold = [make(seed).data for seed in range(128)], make(0).threshold
        for count in (1, 8, 128):
            _report(f"{count} x 2,000", model, problems[:count], threshold)
        cost, launches = scoring_cost(model, problems[0], threshold)
        print(
            f"  scoring: {cost:.1f} instructions a residual, {launches[0].registers} registers, "
            f"{launches[0].spill_bytes} bytes spilled, {sum(x.fp64 for x in launches)} in float64"
        )


def _report(label, model, problems, threshold):
    c = counted(lambda: gr.fit_many(model, problems, threshold, backend="cuda"))
    copies, calls = sum(c.copies.values()), len(c.library_calls)
    print(f"  {label:14}{len(c.launches):10}{c.syncs:8}{copies:8}{calls:15}")


if __name__ == "__main__":
    main()
