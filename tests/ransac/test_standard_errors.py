import pickle

import numpy as np
import pytest
from scipy.stats import linregress

import gpuransac as gr
from gpuransac.models.revolved import Revolved
from tests import planted

pytestmark = pytest.mark.slow

NOISE = 0.02
# The point that stands for a line, and the sign of an axis, are a matter of choice.
ARBITRARY = {
    gr.Line: ["point"],
    gr.Cylinder: ["point", "direction"],
    gr.Circle: ["normal"],
    gr.Torus: ["direction"],
}


def with_noise(case, rng):
    if not isinstance(case.data, tuple):
        return case.data + rng.normal(0, NOISE, case.data.shape)
    data, measured = list(case.data), int(not isinstance(case.model, gr.AbsolutePose | Revolved))
    data[measured] = data[measured] + rng.normal(0, NOISE, data[measured].shape)
    return tuple(data)


@pytest.mark.parametrize("plant", [x for x in planted.EVERY_MODEL if x is not planted.wide_linear])
def test_the_truth_is_within_two_standard_errors_nineteen_times_in_twenty(plant):
    case, rng = plant(rows=150, share=0.7, noise=0), np.random.default_rng(0)
    truth = case.fit("cpu").params
    fits = gr.fit_many(case.model, [with_noise(case, rng) for _ in range(400)], 4 * NOISE)
    names = [x for x in truth._fields if x not in ARBITRARY.get(type(case.model), [])]

    def chosen(record):
        return planted.numbers([getattr(record, name) for name in names])

    misses = abs(np.array([chosen(fit.params) for fit in fits]) - chosen(truth))
    errors = np.array([chosen(x) for x in fits.standard_errors])
    varies = np.median(errors, axis=0) > 1e-11
    assert 0.92 <= (misses <= 2 * errors)[:, varies].mean() <= 0.98


def test_they_are_those_of_least_squares_on_clean_rows(backend):
    rng = np.random.default_rng(0)
    x = rng.uniform(100, 110, 50)
    y = 2 * x + rng.normal(0, 0.1, 50)
    errors, expected = (
        gr.fit(gr.Linear(), (x, y), 1, backend=backend).standard_errors,
        linregress(x, y),
    )
    np.testing.assert_allclose(errors.coef, expected.stderr, rtol=1e-3)
    np.testing.assert_allclose(errors.intercept, expected.intercept_stderr, rtol=1e-3)


def test_derived_parameters_have_them_too():
    fit = planted.line().fit("cpu")
    across = np.linalg.norm(fit.standard_errors.direction)
    assert fit.standard_errors.slope == pytest.approx(across * (1 + fit.params.slope**2), rel=1e-3)


def test_a_parameter_that_a_limit_fixes_has_no_error():
    ground = np.random.default_rng(0).normal(0, [1, 1, 0.01], (100, 3))
    errors = gr.fit(gr.Plane(axis=(0, 0, 1), tolerance=0), ground, 0.05).standard_errors
    assert not errors.normal.any()
    assert errors.offset == pytest.approx(0.001, rel=0.2)


def test_they_survive_pickling():
    fit = planted.circle().fit("cpu")
    assert pickle.loads(pickle.dumps(fit)).standard_errors.radius == fit.standard_errors.radius > 0


def test_each_instance_of_a_detection_has_them():
    case = planted.circle()
    [found] = gr.detect(case.model, case.data, case.threshold, min_inliers=50)
    assert found.standard_errors.radius == pytest.approx(
        case.fit("cpu").standard_errors.radius, 0.01
    )


def test_there_are_none_without_a_model_or_without_formulas():
    assert gr.fit(gr.Line(), [(0, 0)], 1).standard_errors is None
    assert planted.array_line().fit("cpu").standard_errors is None
