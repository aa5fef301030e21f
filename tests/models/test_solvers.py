"""Minimal solvers and derivatives, apart from the search."""

import numpy as np
import pytest

from gpuransac import backends
from gpuransac.formula.derivatives import linearize
from gpuransac.ransac.data.rows import Batch
from gpuransac.ransac.estimators.base import Hypotheses
from gpuransac.ransac.estimators.choosing import estimator_for
from gpuransac.ransac.stages.subsampling import pools
from tests import views


def prepared(plant, backend, problems, rows=None):
    model, data, _ = plant(1, 3)
    estimator = estimator_for(model, tuple(x.shape[-1] for x in data), backends.get(backend))
    return estimator, plant(problems, rows or estimator.sample_size)


@pytest.mark.parametrize("plant", views.EVERY_MODEL)
def test_a_noise_free_sample_gives_the_true_model(backend, plant):
    """In the precision that a search at one pixel uses, and with the models' own checks."""
    count = 10_000 if backend in ("cpu", "numpy") else 200
    estimator, (_, data, truth) = prepared(plant, backend, count)
    runner, xp, size = estimator.backend, estimator.backend.xp, estimator.sample_size
    counts = np.full(count, size)
    constants = np.tile(np.append(1.0, estimator.options), (count, 1))
    batch = Batch(xp.asarray(np.concatenate(data, axis=2)), runner.lanes(counts), counts, constants)

    right = 0
    for members, subsample, all_rows in pools(estimator, batch, size, 0):
        group, own = len(subsample.counts), truth[members, :, None]
        samples = xp.tile(xp.arange(size, dtype=np.int32)[:, None], (group, 1, 1))
        solved = estimator.solve(samples, runner.full_lanes(group, 1), subsample)
        chosen = Hypotheses(None, *runner.compact(solved.accepted.reshape(group, 1, -1)))
        models, _, lanes = estimator.collect(solved, chosen, samples, subsample)
        found = runner.to_host(estimator.restore(models.astype(np.float64), lanes, all_rows))
        errors = np.linalg.norm(found - own, axis=1) / np.linalg.norm(own, axis=1)
        right += (errors < 1e-3).any(axis=1).sum()
    assert right >= 0.99 * count


@pytest.mark.parametrize("plant", views.EVERY_MODEL)
def test_derivatives_agree_with_finite_differences(plant):
    estimator, (model, data, truth) = prepared(plant, "numpy", 1, rows=5)
    traced, rows = estimator.framed, np.concatenate(data, axis=2).transpose(0, 2, 1) + 0.3

    def residual(step, params, fields):
        return traced.residual(traced.model, traced.update(traced.model, params, step), fields)

    def jacobian(lane, params, table):
        return linearize(lane.tape, lambda step: residual(step, params, table[lane]), traced.dof)[1]

    def differences(lane, params, table):
        ups, downs = (
            [residual(x, params, table[lane]) for x in h * np.eye(traced.dof)]
            for h in (1e-9, -1e-9)
        )
        return (np.array(ups) - np.array(downs)).T / 2e-9

    lanes = estimator.backend.full_lanes(1, 5)
    exact, rough = (estimator.backend.map(x, lanes, truth, rows) for x in (jacobian, differences))
    np.testing.assert_allclose(exact, rough, rtol=1e-3, atol=1e-3)
    assert np.linalg.matrix_rank(
        exact[0].reshape(-1, traced.dof, 5).transpose(0, 2, 1).reshape(-1, traced.dof)
    ) == min(traced.dof, exact.size // traced.dof), model
