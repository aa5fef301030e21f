"""Minimal solvers and derivatives, apart from the search."""

import numpy as np
import pytest

from gpuransac import backends
from gpuransac.formula.derivatives import linearize
from gpuransac.ransac.measuring import steps_for
from gpuransac.ransac.packing import pools
from gpuransac.ransac.rows import Batch
from gpuransac.ransac.steps import Hypotheses
from tests import views


def prepared(plant, backend, problems, rows=None):
    model, data, _ = plant(1, 3)
    steps = steps_for(model, tuple(x.shape[-1] for x in data), backends.get(backend))
    return steps, plant(problems, rows or steps.sample_size)


@pytest.mark.parametrize("plant", views.EVERY_MODEL)
def test_a_noise_free_sample_gives_the_true_model(backend, plant):
    """In the precision that a search at one pixel uses, and with the models' own checks."""
    count = 10_000 if backend in ("cpu", "numpy") else 200
    steps, (_, data, truth) = prepared(plant, backend, count)
    runner, xp, size = steps.backend, steps.backend.xp, steps.sample_size
    counts = np.full(count, size)
    constants = np.tile(np.append(1.0, steps.options), (count, 1))
    batch = Batch(xp.asarray(np.concatenate(data, axis=2)), runner.lanes(counts), counts, constants)

    right = 0
    for members, pool, whole in pools(steps, batch, size, 0):
        group, own = len(pool.counts), truth[members, :, None]
        samples = xp.tile(xp.arange(size, dtype=np.int32)[:, None], (group, 1, 1))
        solved = steps.solve(samples, runner.full_lanes(group, 1), pool)
        chosen = Hypotheses(None, *runner.compact(solved.accepted.reshape(group, 1, -1)))
        models, _, lanes = steps.collect(solved, chosen, samples, pool)
        found = runner.to_host(steps.restore(models.astype(np.float64), lanes, whole))
        errors = np.linalg.norm(found - own, axis=1) / np.linalg.norm(own, axis=1)
        right += (errors < 1e-3).any(axis=1).sum()
    assert right >= 0.99 * count


@pytest.mark.parametrize("plant", views.EVERY_MODEL)
def test_derivatives_agree_with_finite_differences(plant):
    steps, (model, data, truth) = prepared(plant, "numpy", 1, rows=5)
    recipe, rows = steps.framed, np.concatenate(data, axis=2).transpose(0, 2, 1) + 0.3

    def residual(step, params, fields):
        return recipe.residual(recipe.model, recipe.update(recipe.model, params, step), fields)

    def jacobian(lane, params, table):
        return linearize(lane.tape, lambda step: residual(step, params, table[lane]), recipe.dof)[1]

    def differences(lane, params, table):
        ups, downs = (
            [residual(x, params, table[lane]) for x in h * np.eye(recipe.dof)]
            for h in (1e-9, -1e-9)
        )
        return (np.array(ups) - np.array(downs)).T / 2e-9

    lanes = steps.backend.full_lanes(1, 5)
    exact, rough = (steps.backend.map(x, lanes, truth, rows) for x in (jacobian, differences))
    np.testing.assert_allclose(exact, rough, rtol=1e-3, atol=1e-3)
    assert np.linalg.matrix_rank(
        exact[0].reshape(-1, recipe.dof, 5).transpose(0, 2, 1).reshape(-1, recipe.dof)
    ) == min(recipe.dof, exact.size // recipe.dof), model
