import numpy as np
import pytest

from gpuransac import backends
from gpuransac.formula import FormulaError, norm, repeat, tilt, unit, where
from gpuransac.formula.derivatives import linearize
from gpuransac.formula.values import ARITHMETIC, FUNCTIONS

POINT = np.array([0.3, 0.7])
CASES = {
    **{
        name: lambda v, name=name: getattr(np, name)(*v[: getattr(np, name).nin])
        for name in (*ARITHMETIC, *FUNCTIONS, "hypot", "cbrt", "minimum", "maximum", "arcsinh")
    },
    "where": lambda v: [where(v[0] < v[1], v[0] * v[1], v[0]), where(v[0] > v[1], 1.0, v[1] ** 3)],
    "counted condition": lambda v: v[0] * (v[1] > 0),
    "constant base": lambda v: 2 ** v[0] + 3 / v[1],
    "vectors": lambda v: tilt(unit(np.array([v[0], v[1], -1])), v),
}


def linearized(function, point):
    def formula(lane, point):
        return linearize(lane.tape, lambda step: function(point + step), len(point))

    backend = backends.get("numpy")
    value, jacobian = backend.map(formula, backend.full_lanes(1, 1), point[None])
    return value.ravel(), jacobian.reshape(-1, len(point))


@pytest.mark.parametrize("function", CASES.values(), ids=CASES)
def test_derivatives_agree_with_finite_differences(function):
    value, jacobian = linearized(function, POINT)
    steps = 1e-6 * np.eye(2)
    slopes = [(np.ravel(function(POINT + h)) - np.ravel(function(POINT - h))) / 2e-6 for h in steps]
    np.testing.assert_allclose(value, np.ravel(function(POINT)))
    np.testing.assert_allclose(jacobian, np.transpose(slopes), atol=1e-8)


def test_a_length_of_zero_has_a_finite_slope():
    assert linearized(norm, np.zeros(2))[1].tolist() == [[0, 0]]


def test_differentiating_a_loop_says_what_to_do():
    with pytest.raises(FormulaError, match="Python loop"):
        linearized(lambda v: repeat(3, np.sqrt, v), POINT)
