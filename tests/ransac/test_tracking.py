import numpy as np
import pytest

import gpuransac as gr
from tests import planted, views

NEEDLE = planted.plane(rows=3000, share=0.03)


def test_an_initial_model_finds_what_a_short_search_cannot(backend):
    known = NEEDLE.fit("cpu", NEEDLE.data[NEEDLE.truth]).params
    assert not NEEDLE.fit(backend, max_iterations=2).inliers[NEEDLE.truth].all()
    moved = known._replace(offset=known.offset + 0.03)
    assert NEEDLE.fit(backend, max_iterations=2, initial=moved).inliers[NEEDLE.truth].all()


def test_a_target_is_followed_from_frame_to_frame():
    (x1, x2), truth = views.homography(rows=400).spoiled(share=0.12)
    fit = gr.fit(gr.Homography(), (x1[truth], x2[truth]), 1.0)
    for frame in range(1, 6):
        fit = gr.fit(
            gr.Homography(), (x1, x2 + 2 * frame), 1.0, initial=fit.params, max_iterations=5
        )
        assert fit.inliers[truth].all()


def test_a_worse_initial_model_changes_nothing():
    case = planted.plane(rows=500)
    decoy = np.c_[np.random.default_rng(0).uniform(-5, 5, (60, 2)), np.zeros(60)]
    points = np.vstack([case.data, decoy])
    plain = case.fit("cpu", points)
    for initial in ((0, 0, 1), 0), ((0, 0, 1), 1e6), ((np.nan,) * 3, np.nan):
        np.testing.assert_array_equal(
            case.fit("cpu", points, initial=initial).inliers, plain.inliers
        )


def test_each_problem_may_have_its_own_or_none():
    known = gr.fit_many(NEEDLE.model, [NEEDLE.data[NEEDLE.truth], []], 0.1)
    for initial in known.params, [x.params for x in known]:
        fits = gr.fit_many(NEEDLE.model, [NEEDLE.data] * 2, 0.1, initial=initial, max_iterations=2)
        assert [x[NEEDLE.truth].all() for x in fits.inliers] == [True, False]


def test_an_array_model_takes_one_too():
    model = gr.ArrayModel(
        sample_size=1, fit=lambda x: x[:, 0], distance=lambda centers, x: abs(centers - x[:, 0])
    )
    values = np.r_[np.linspace(0, 1000, 1000), np.linspace(77.2, 77.25, 30)][:, None]
    assert gr.fit(model, values, 0.1, initial=[77.2], max_iterations=1).n_inliers == 30


def test_another_models_parameters_are_refused():
    with pytest.raises(ValueError, match=r"normal \(3,\), offset \(\)"):
        NEEDLE.fit("cpu", initial=np.eye(3))


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_translation_is_found(backend, dimension):
    sources, others = np.random.default_rng(0).uniform(0, 500, (2, 100, dimension))
    targets = np.vstack([sources[:20] + np.arange(dimension), others[20:]])
    fit = gr.fit(gr.Translation(), (sources, targets), 0.5, backend=backend)
    np.testing.assert_allclose(fit.params.translation, range(dimension), atol=1e-9)
    assert not gr.fit(gr.Translation(), (sources, others), 0.5, backend=backend)


@pytest.mark.parametrize(("model", "scale"), [(gr.Similarity(), 2.5), (gr.Rigid(), 1)])
def test_scale_and_rotation_are_read_straight(model, scale):
    sources, rotation = np.random.default_rng(0).uniform(0, 500, (50, 2)), [[0, -1], [1, 0]]
    problem = sources, scale * sources @ np.transpose(rotation) + [3, 4]
    for params in gr.fit(model, problem, 0.5).params, gr.fit_many(model, [problem], 0.5).params:
        found = planted.numbers([params.scale, params.angle, params.translation, params.rotation])
        np.testing.assert_allclose(found, [scale, 90, 3, 4, *np.ravel(rotation)], atol=1e-9)
