"""Minimal solvers and derivatives, apart from the search."""

import numpy as np
import pytest

from gpuransac import backends
from gpuransac.formula.derivatives import linearize
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.choosing import estimator_for
from gpuransac.ransac.stages.normalization import measure
from gpuransac.ransac.stages.preparation import subsample_of
from tests import views

pytestmark = pytest.mark.slow


def prepared(plant, backend, problems, rows=None):
    model, data, _ = plant(1, 3)
    estimator, numbers = estimator_for(
        model, tuple(x.shape[-1] for x in data), backends.get(backend)
    )
    return estimator, numbers, plant(problems, rows or estimator.sample_size)


@pytest.mark.parametrize("plant", views.EVERY_MODEL)
def test_a_noise_free_sample_gives_the_true_model(backend, plant):
    """In the precision that a search at one pixel uses, and with the models' own checks."""
    count = 10_000 if backend in ("cpu", "numpy") else 200
    estimator, numbers, (_, data, truth) = prepared(plant, backend, count)
    runner, xp, size = estimator.backend, estimator.backend.xp, estimator.sample_size
    table, lanes = xp.asarray(np.concatenate(data, axis=2)).mT, runner.full_lanes(count, size)
    constants, epsilon = xp.asarray(np.append(1.0, numbers)[None].repeat(count, 0)), xp.zeros(1)
    frame, single, double = measure(estimator, table, lanes, constants, epsilon)
    single = single.astype(np.float32)
    subsample = Rows(subsample_of(estimator, table, lanes, frame, single), lanes, single[:, :, 0])
    all_rows = Rows(table, lanes, double[:, :, 0], frame[:, :, 0])

    samples = xp.tile(xp.arange(size, dtype=np.int32)[:, None], (count, 1, 1))
    models, _, lanes = estimator.hypotheses(samples, runner.full_lanes(count, 1), subsample)
    found = runner.to_host(estimator.restore(models.astype(np.float64), lanes, all_rows))
    errors = (
        np.linalg.norm(found - truth[..., None], axis=1) / np.linalg.norm(truth, axis=1)[:, None]
    )
    assert (errors < 1e-3).any(axis=1).mean() >= 0.99


@pytest.mark.parametrize("plant", views.EVERY_MODEL)
def test_derivatives_agree_with_finite_differences(plant):
    estimator, _, (model, data, truth) = prepared(plant, "numpy", 1, rows=5)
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
