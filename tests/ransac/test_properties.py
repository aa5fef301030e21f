"""What must hold for any scene, checked on scenes of random sizes, places and forms."""

import numpy as np
import pytest

import gpuransac as gr
from tests import planted
from tests.distances import distance

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("plant", planted.EVERY_MODEL)]


def scene(plant, rng, rows=None):
    rows = rows or int(np.exp(rng.uniform(np.log(60), np.log(1500))))
    case = plant(rows, share=rng.uniform(0.6, 0.95), seed=int(rng.integers(2**31)))
    if isinstance(case.model, gr.Fundamental | gr.RelativePose):
        return case._replace(threshold=0.05)  # or a slight turn may take in an outlier
    return case


def holed(case, rng):
    is_hole = rng.random(len(case.truth)) < 0.1
    data = case.mapped(lambda array: np.where(is_hole[:, None], np.nan, array))
    return case._replace(data=data, truth=case.truth & ~is_hole)


def test_residuals_and_mask_follow_from_the_parameters(backend, plant):
    rng = np.random.default_rng(1)
    for seed in range(2):
        case = holed(scene(plant, rng), rng)
        threshold = case.threshold * np.exp(rng.uniform(-2, 2))  # so that rows lie all around it
        fit = case.fit(backend, threshold=threshold, seed=seed, max_iterations=300)
        wanted = distance(case.model, fit.params, case.data)
        np.testing.assert_allclose(fit.residuals, wanted, rtol=1e-6, atol=1e-9)
        np.testing.assert_array_equal(fit.inliers, fit.residuals <= threshold)
        assert fit.n_inliers == fit.inliers.sum()


def test_neither_place_nor_scale_nor_order_changes_the_inliers(plant):
    rng = np.random.default_rng(2)
    for seed in range(8):
        case, scale = scene(plant, rng), 10 ** rng.uniform(-8, 8)
        moved = case.moved(scale * rng.choice([-1, 1]) * 10 ** rng.uniform(0, 5), scale)
        order = rng.permutation(len(case.truth))
        fit = moved.fit("cpu", moved.mapped(lambda array, order=order: array[order]), seed=seed)
        np.testing.assert_array_equal(fit.inliers, case.truth[order])


@pytest.mark.parametrize("is_guided", [False, True])
def test_a_problem_gives_the_same_bits_in_any_batch(plant, is_guided):
    if plant is planted.wide_linear:
        pytest.skip("array operations round by the shape of their blocks")
    rng = np.random.default_rng(3)
    cases = [scene(plant, rng) for _ in range(5)] + [plant(3), plant(40, share=0.2)]
    cases += [holed(scene(plant, rng, rows=9000), rng)]
    scores = [rng.random(len(case.truth)) + case.truth if is_guided else None for case in cases]
    keywords = {"backend": "cpu", "max_iterations": 2000}
    alone = [case.fit(quality=own, **keywords) for case, own in zip(cases, scores, strict=True)]
    for _ in range(2):
        chosen = rng.integers(len(cases), size=10)
        fits = gr.fit_many(
            cases[0].model,
            [cases[at].data for at in chosen],
            [cases[at].threshold for at in chosen],
            quality=[scores[at] for at in chosen] if is_guided else None,
            memory_budget=int(10 ** rng.uniform(5, 9)),
            **keywords,
        )
        assert [*map(planted.bits, fits)] == [planted.bits(alone[at]) for at in chosen]
        assert fits.confidence.tolist() == [alone[at].confidence for at in chosen]
