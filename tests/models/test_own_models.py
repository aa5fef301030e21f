from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pytest

import gpuransac as gr
from gpuransac import backends
from gpuransac.formula import FormulaError, norm, unit
from tests import planted

rng = np.random.default_rng(0)


class Curve(NamedTuple):
    a: float
    b: float


class Exponential(gr.Model):
    sample_size = 2

    def solve(self, p, q):
        (x1, y1), (x2, y2) = p, q
        b = np.log(y2 / y1) / (x2 - x1)
        return [Curve(y1 * np.exp(-b * x1), b)]

    def residual(self, curve, row):
        x, y = row
        return curve.a * np.exp(curve.b * x) - y


@pytest.mark.parametrize("form", [np.column_stack, tuple], ids=["one array", "two vectors"])
def test_a_model_that_is_not_shift_invariant_is_refined_in_its_own_frame(backend, form):
    x = np.linspace(10, 14, 200)
    truth = np.arange(200) % 3 > 0
    y = 0.02 * np.exp(0.6 * x) + np.where(truth, np.sin(x * 1e3) / 50, rng.uniform(2, 30, 200))
    fit = gr.fit(Exponential(), form([x, y]), 0.1, backend=backend)
    np.testing.assert_array_equal(fit.inliers, truth)
    np.testing.assert_allclose(fit.params, [0.02, 0.6], rtol=2e-3)
    a, b = fit.params
    jacobian = np.array([np.ones(200), a * x])[:, truth] * np.exp(b * x[truth])
    errors = (y - a * np.exp(b * x))[truth]
    assert np.linalg.norm(jacobian.T @ np.linalg.lstsq(jacobian.T, errors)[0]) < 1e-5


@dataclass(frozen=True, slots=True)
class Coin(gr.Model):
    """A circle of known radius: two points give two, or none."""

    radius: float
    least_x: float = -np.inf
    sample_size = 2

    def solve(self, p, q):
        across = unit(np.array([p[1] - q[1], q[0] - p[0]]))
        height = np.sqrt(self.radius**2 - norm(q - p) ** 2 / 4)
        return [(p + q) / 2 + side * height * across for side in (1, -1)]

    def residual(self, center, point):
        return norm(point - center) - self.radius

    def accepts(self, center, p, q):
        return center[0] >= self.least_x


def ring(center, radius, rows):
    angles = rng.uniform(0, 2, rows)
    return center + radius * np.c_[np.cos(angles), np.sin(angles)]


RINGS = np.vstack([ring([0, 0], 1, 50), ring([9, 1], 1, 30), ring([4, 7], 2, 40)])


def test_options_are_inputs_and_samples_give_several_models(backend):
    def center(model):
        return gr.fit(model, RINGS, 0.01, backend=backend).params

    np.testing.assert_allclose(center(Coin(1.0)), [0, 0], atol=1e-9)
    compiled = backends.get(backend).kernel_count
    np.testing.assert_allclose(center(Coin(2.0)), [4, 7])
    np.testing.assert_allclose(center(Coin(1.0, least_x=6.0)), [9, 1])
    assert backends.get(backend).kernel_count == compiled


def test_rejected_samples_count_as_iterations(backend):
    fit = gr.fit(Coin(1.0, least_x=99.0), RINGS, 0.01, max_iterations=300, backend=backend)
    assert (fit.reason, fit.iterations) == ("rejected", 300)


def test_a_changed_outer_variable_is_not_stale(backend):
    class Level(gr.Model):
        sample_size = 1

        def solve(self, x):
            return [[x / gain]]

        def residual(self, params, x):
            return gain * params[0] - x

    found = []
    for gain in (2, 4):  # noqa: B007
        found.append(gr.fit(Level(), [8, 8, 8, 1], 0.1, backend=backend).params[0])
    assert found == [4, 2]


def test_a_constraint_holds_after_refinement(backend):
    class Capped(gr.Model):
        sample_size = 1

        def solve(self, x):
            return [[x]]

        def residual(self, params, x):
            return gr.formula.minimum(abs(params - x), 10)

        def allows(self, params):
            return params[0] <= 1.5

    fit = gr.fit(Capped(), np.r_[1.4, np.full(20, 2.0)], 1, backend=backend)
    assert 1.4 <= fit.params[0] <= 1.5


def test_an_unframed_line_copes_with_timestamps(backend):
    class Trend(gr.Model):
        sample_size = 2

        def solve(self, p, q):
            slope = (q[1] - p[1]) / (q[0] - p[0])
            return [(slope, p[1] - slope * p[0])]

        def residual(self, params, point):
            return params[0] * point[0] + params[1] - point[1]

    seconds = np.linspace(0, 86_400, 300)
    values = 1e-3 * seconds + np.sin(seconds) / 10
    fit = gr.fit(Trend(), np.c_[1.7e9 + seconds, values], 1, backend=backend)
    assert fit.params[0] == pytest.approx(np.polyfit(seconds, values, 1)[0], rel=1e-6)


@pytest.mark.parametrize(
    ("members", "error", "advice"),
    [
        ({"residual": lambda s, p, row: row[0] if p.a > 0 else row[1]}, FormulaError, "where"),
        ({"solve": lambda s, p, q: Curve(p[0], q[0])}, FormulaError, "list of solutions"),
        ({"solve": lambda s, p, q: [p[0], q[0]]}, FormulaError, "list of solutions"),
        ({"solve": lambda s, p, q: [{"a": p[0]}]}, FormulaError, "NamedTuple"),
        ({"solve": gr.Model.solve}, TypeError, "must define solve"),
        ({"residual": lambda s, p, row: p[0] * row[0] + p[1]}, FormulaError, "fits every row"),
        ({"dof": 1}, FormulaError, "must define update"),
        ({"update": lambda s, p, step: step[:1]}, FormulaError, "update and restore"),
        ({"sample_size": None}, TypeError, "sample_size"),
    ],
)
def test_mistakes_in_a_model_are_explained(backend, members, error, advice):
    with pytest.raises(error, match=advice):
        gr.fit(type("Faulty", (Exponential,), members)(), RINGS, 1, backend=backend)


def test_array_functions_get_the_backends_arrays_in_the_datas_frame(backend):
    case, seen = planted.line(), []

    def fit(samples):
        seen.append((type(samples), samples.dtype, float(samples.min())))
        return planted.ARRAY_LINE.fit(samples)

    result = gr.fit(replace(planted.ARRAY_LINE, fit=fit), case.data + 5e6, 0.1, backend=backend)
    np.testing.assert_array_equal(result.inliers, case.truth)
    assert result.params.shape == (3,)
    assert seen == [(backends.get(backend).xp.ndarray, np.float64, pytest.approx(5e6, abs=20))]


def test_array_functions_may_give_several_models_or_none(backend):
    def fit(samples):
        lines = planted.ARRAY_LINE.fit(samples)
        return backends.module_of(samples).stack([lines * np.nan, lines + 50, lines], axis=1)

    case = planted.line()._replace(model=replace(planted.ARRAY_LINE, fit=fit))
    np.testing.assert_array_equal(case.fit(backend).inliers, case.truth)


def test_without_refit_the_winner_is_a_samples_own_model(backend):
    case = planted.line()._replace(model=replace(planted.ARRAY_LINE, refit=None))
    assert (case.fit(backend).residuals < 1e-12).sum() == 2
    assert (planted.array_line().fit(backend).residuals < 1e-12).sum() == 0
    with pytest.raises(ValueError, match="refit"):
        case.fit(backend, sample_size=5)


def test_an_array_model_in_a_batch(backend):
    case = planted.array_line()
    fits = gr.fit_many(case.model, [np.ones((9, 2)), case.data, []], 0.1, backend=backend)
    assert fits.n_inliers.tolist() == [0, 100, 0]
    assert np.isfinite(fits.params).tolist() == [[False] * 3, [True] * 3, [False] * 3]


@pytest.mark.parametrize("name", ["fit", "distance", "degenerate", "refit"])
def test_an_array_function_of_the_wrong_shape_is_named(backend, name):
    model = replace(planted.ARRAY_LINE, **{name: lambda array, *_: array.ravel()[:1]})
    with pytest.raises(ValueError, match=f"{name} must return"):
        gr.fit(model, RINGS, 1, backend=backend)


class Ring(gr.Circle):
    def allows(self, circle):
        return (circle.radius > 30) & (circle.radius < 80)


class NorthernLine(gr.Line):
    def admits(self, line, point):
        return point[1] > 5000


def test_a_subclasss_limit_is_in_the_datas_units(backend):
    angle = rng.uniform(0, 2 * np.pi, (300, 1))
    radii = np.repeat([50, 100, 10], [60, 120, 120])[:, None]
    points = 1000 + radii * np.c_[np.cos(angle), np.sin(angle)]
    assert gr.fit(Ring(), points, 0.5, backend=backend).params.radius == pytest.approx(50)


def test_the_rows_that_a_limit_sees_are_in_the_datas_units():
    points = np.c_[rng.uniform(0, 100, 300), np.repeat([5010, 4990], [100, 200])]
    assert gr.fit(NorthernLine(), points, 0.5).params.intercept == pytest.approx(5010)
