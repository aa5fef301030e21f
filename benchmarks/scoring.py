"""The scoring kernels alone, against the rate at which the processor multiplies and adds."""

from collections import Counter

import numpy as np

import gpuransac as gr
from benchmarks.limits import median_seconds
from gpuransac import backends
from gpuransac.formula.program import trace
from gpuransac.formula.tape import ROW
from gpuransac.ransac.data.problems import one_problem
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.choosing import estimator_for
from gpuransac.ransac.stages.normalization import measure
from gpuransac.ransac.stages.preparation import subsample_of
from tests import planted

_ROWS, _MODELS = 2048, 2048
_SUMS = 10  # enough at once to hide each one's latency


def scoring_job(name: str, model: gr.Model, data, threshold: float, problems: int, models: int):
    """A call that only scores random models on copies of a problem, and its number of residuals."""
    estimator, table, subsample = _prepared(name, model, data, threshold, problems, models)
    lanes = estimator.backend.full_lanes(problems, models)

    def score() -> None:
        estimator.score(table, lanes, subsample)
        if not estimator.backend.on_host:
            estimator.backend.xp.cuda.Device().synchronize()

    return score, models * problems * subsample.lanes.width


def _prepared(name: str, model: gr.Model, data, threshold: float, problems: int, models: int):
    backend, given = backends.get(name), one_problem(data)
    xp, (estimator, numbers) = backend.xp, estimator_for(model, given.columns, backend)
    lanes, constants = backend.lanes(given.counts), np.append(threshold, numbers)[None]
    raw, epsilon = given.stack([0], xp).mT, backend.filled((1,), 2.0**-52, np.float64)
    frame, setting, _ = measure(estimator, raw, lanes, xp.asarray(constants), epsilon)
    table = subsample_of(estimator, raw, lanes, frame, setting := setting.astype(np.float32))
    table, setting = (x.repeat(problems, axis=0) for x in (table, setting[:, :, 0]))
    subsample = Rows(table, backend.full_lanes(problems, lanes.width), setting)
    table = np.random.default_rng(0).normal(size=(problems, estimator.layout.size, models))
    return estimator, xp.asarray(table, np.float32), subsample


def on_cpu() -> None:
    peak = _multiply_adds_a_second()
    print(f"\nscoring on cpu, where float32 multiply-adds alone run at {peak:.3g} a second")
    print(f"  {'':24}{'residuals/s':>12}{'operations':>12}{'of that rate':>14}")
    for plant in planted.EVERY_MODEL:
        if plant is not planted.wide_linear:
            settings = "cpu", *plant(rows=_ROWS)[:3], 1, _MODELS
            job, residuals = scoring_job(*settings)
            rate, count = residuals / median_seconds(job), _operations(*_prepared(*settings))
            print(f"  {plant.__name__:24}{rate:12.3g}{count:12}{rate * count / peak:14.0%}")


def _multiply_adds_a_second() -> float:
    def products(lane, row, factors, table):
        return factors[lane] * table[row][0]

    cpu = backends.get("cpu")
    lanes = cpu.full_lanes(1, _MODELS), cpu.full_lanes(1, 2 * _ROWS)
    arrays = np.ones((1, _SUMS, _MODELS), np.float32), np.ones((1, 1, 2 * _ROWS), np.float32)
    return (
        _SUMS * _MODELS * 2 * _ROWS / median_seconds(lambda: cpu.reduce(products, *lanes, *arrays))
    )


def _operations(estimator, table, subsample) -> int:
    """For each row, with its sum. A product that only feeds a sum or a difference is part of it."""
    arrays = table, subsample.table, subsample.setting, subsample.frame
    nodes = trace(estimator.formulas.score, arrays, summed=True).nodes
    own = [node for node in nodes if node.varies & ROW and node.op not in ("row", "load")]
    uses = Counter(arg for node in own for arg in node.args)
    fused = [
        node.op in ("add", "subtract")
        and any(arg.op == "multiply" and uses[arg] == 1 and arg.varies & ROW for arg in node.args)
        for node in own
    ]
    return len(own) + 1 - sum(fused)
