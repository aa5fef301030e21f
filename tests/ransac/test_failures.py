"""Finding no model is a result; a malformed call is an error."""

import numpy as np
import pytest

import gpuransac as gr
from gpuransac.ransac.data.problems import one_problem
from tests import planted

pytestmark = pytest.mark.slow

ALONG = np.random.default_rng(0).uniform(-5, 5, (300, 1))
COLLINEAR = ALONG * [0.3, -1.7, 0.9]
HOPELESS = {
    "no rows": (gr.Plane(), np.empty((0, 3)), "too_few_rows"),
    "empty list": (gr.Line(), [], "too_few_rows"),
    "too few rows": (gr.Plane(), np.eye(3)[:2], "too_few_rows"),
    "all NaN": (gr.Line(), np.full((9, 2), np.nan), "too_few_rows"),
    "three matches": (gr.Homography(), (np.eye(3, 2), np.eye(3, 2)), "too_few_rows"),
    "equal rows": (gr.Line(), np.full((300, 2), 0.1), "degenerate"),
    "equal rows, by arrays": (planted.ARRAY_LINE, np.full((300, 2), 0.1), "degenerate"),
    "equal rows in 9D": (gr.Line(), np.full((300, 9), 0.1), "degenerate"),
    "collinear": (gr.Plane(), COLLINEAR, "degenerate"),
    "collinear on a map": (gr.Plane(), COLLINEAR + 5e6, "degenerate"),
    "collinear in float32": (gr.Plane(), (COLLINEAR + 100).astype(np.float32), "degenerate"),
    "collinear matches": (gr.Homography(), (COLLINEAR[:, :2], COLLINEAR[:, 1:]), "degenerate"),
    "twisted matches": (
        gr.Homography(),
        ([[0, 0], [1, 0], [1, 1], [0, 1]], [[0, 0], [1, 0], [0, 1], [1, 1]]),
        "rejected",
    ),
}


@pytest.mark.parametrize(("model", "data", "reason"), HOPELESS.values(), ids=HOPELESS)
def test_hopeless_data_fails_with_its_cause(backend, model, data, reason):
    fit = gr.fit(model, data, 0.1, backend=backend)
    rows = len(data[0] if isinstance(data, tuple) else data)
    assert (fit.ok, fit.reason, fit.params, fit.n_inliers) == (False, reason, None, 0)
    assert fit.inliers.tolist() == [False] * rows
    assert np.isnan(fit.residuals).tolist() == [True] * rows
    assert fit.iterations < 2000 or reason == "rejected"
    assert reason in repr(fit)
    with pytest.raises(ValueError, match="no model"):
        fit.distance(data)


@pytest.mark.parametrize("plant", planted.EVERY_MODEL)
def test_every_model_tells_hopeless_data_by_its_cause(backend, plant):
    case = plant()
    problems = {
        "too_few_rows": [case.mapped(lambda x: x[:0]), case.mapped(lambda x: x * np.nan)],
        "degenerate": [case.mapped(lambda x: x * 0 + x[0])],
    }
    if isinstance(case.model, gr.Linear):  # constant features and targets are ordinary for it
        problems[None] = problems.pop("degenerate")
    elif plant is not planted.line and case.model.for_columns(columns(case)).sample_size > 2:
        problems["degenerate"].append(case.mapped(lambda x: x[0] + ALONG[:200] * (x[1] - x[0])))
    every = [problem for own in problems.values() for problem in own]
    fits = gr.fit_many(case.model, every, 0.1, max_iterations=20, backend=backend)
    assert fits.reason.tolist() == [reason for reason, own in problems.items() for _ in own]


def columns(case):
    return one_problem(case.data).columns


@pytest.mark.parametrize(
    ("min_inliers", "ok"), [(100, True), (0.5, True), (101, False), (0.501, False)]
)
def test_min_inliers_is_a_count_or_a_share(backend, min_inliers, ok):
    fit = planted.line().fit(backend, min_inliers=min_inliers)
    assert (fit.ok, fit.inliers.any()) == (ok, ok)
    if not ok:
        assert fit.reason == "too_few_inliers"
        assert "has 100 inliers, but min_inliers is 101" in fit.message


def test_a_share_is_not_rounded_up_by_binary_fractions(backend):
    assert planted.line(rows=100, share=0.28).fit(backend, min_inliers=0.28).n_inliers == 28


@pytest.mark.parametrize("plant", [*planted.EVERY_MODEL, planted.array_line])
def test_repeated_points_never_claim_every_point(backend, plant):
    case = plant(rows=60)
    first = np.flatnonzero(case.truth)[0]
    repeated = case.mapped(lambda array: np.vstack([array, np.tile(array[first], (140, 1))]))
    fit = case.fit(backend, repeated)
    np.testing.assert_array_equal(fit.inliers, np.r_[case.truth, [True] * 140])


def test_in_a_batch_only_the_hopeless_fail(backend):
    good = planted.plane()
    problems = [
        COLLINEAR,
        good.data,
        [],
        np.ones((50, 3)),
        np.full((5, 3), np.inf),
        good.data[:100],
    ]
    fits = gr.fit_many(gr.Plane(), problems, 0.1, backend=backend)
    reasons = ["degenerate", None, "too_few_rows", "degenerate", "too_few_rows", None]
    assert fits.reason.tolist() == reasons
    assert np.isnan(fits.params.normal).all(axis=1).tolist() == (~fits.ok).tolist()
    np.testing.assert_array_equal(fits[1].inliers, good.truth)
    np.testing.assert_array_equal(fits[-1].inliers, good.truth[:100])
    assert repr(fits) == f"6 Plane fits on {backend}: 2 ok, 2 degenerate, 2 too_few_rows"


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        *[("threshold", value, ValueError) for value in (0, -1, np.nan, np.inf, [1, 2])],
        *[("threshold", value, TypeError) for value in (None, "wide", True)],
        *[("confidence", value, ValueError) for value in (0, 1.5, np.nan)],
        ("confidence", "high", TypeError),
        ("max_iterations", 0, ValueError),
        ("max_iterations", 2.5, TypeError),
        ("min_iterations", 10**6, ValueError),
        ("min_inliers", 1.5, ValueError),
        ("min_inliers", -1, ValueError),
        ("sample_size", 1, ValueError),
        ("seed", -1, ValueError),
        ("seed", "x", TypeError),
        ("backend", "tpu", ValueError),
        ("memory_budget", 0, ValueError),
        ("model", gr.Line, TypeError),
        ("model", "line", TypeError),
        ("data", np.zeros(5), ValueError),
        ("data", np.zeros((5, 1)), ValueError),
        ("data", np.zeros((2, 5, 2)), ValueError),
        ("data", (np.zeros((5, 2)), np.zeros((4, 2))), ValueError),
        ("data", [[1, 2], [3]], TypeError),
        ("data", [["a", "b"]], TypeError),
        ("data", np.zeros((5, 2), complex), TypeError),
        ("data", np.broadcast_to(0.0, (2**31, 2)), ValueError),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_malformed_call_names_the_argument(name, value, error):
    call = {"model": gr.Line(), "data": np.eye(2), "threshold": 1} | {name: value}
    with pytest.raises(error, match=name):
        gr.fit(**call)


@pytest.mark.parametrize(
    ("model", "data", "wanted"),
    [
        (gr.Plane(), np.zeros((9, 2)), r"an \(N, 3\) array, not an \(N, 2\)"),
        (gr.Homography(), np.zeros((9, 4)), r"a tuple of \(N, 2\) and \(N, 2\)"),
    ],
)
def test_wrong_columns_say_what_the_model_takes(model, data, wanted):
    with pytest.raises(ValueError, match=wanted):
        gr.fit(model, data, 1)


def test_problems_must_agree_in_columns():
    with pytest.raises(ValueError, match=r"problems\[1\] is an \(N, 3\)"):
        gr.fit_many(gr.Line(), [np.eye(2), np.eye(3)], 1)


class Mean(gr.Model):
    sample_size = 1

    def solve(self, point):
        return [point]

    def residual(self, mean, point):
        return point - mean


@pytest.mark.parametrize(
    ("model", "columns", "limit"),
    [
        (gr.Line(), 10**7, "10,000"),
        (planted.ARRAY_LINE, 10_001, "10,000"),
        (Mean(), 1001, "1,000"),
        (Mean(), 65, "64"),
    ],
)
def test_data_too_wide_is_refused(model, columns, limit):
    with pytest.raises((ValueError, TypeError), match=f"limit for .* is {limit}"):
        gr.fit(model, np.broadcast_to(0.0, (3, columns)), 1)


@pytest.mark.parametrize("second", [np.zeros((4, 2)), np.zeros((5, 3)), np.zeros((5, 2), complex)])
def test_every_problem_of_a_list_is_checked(second):
    pair = np.zeros((5, 2)), np.zeros((5, 2))
    with pytest.raises((ValueError, TypeError), match=r"problems\[2\]"):
        gr.fit_many(gr.Affine(), [pair, pair, (pair[0], second)], 1)


def test_habits_from_other_libraries_get_a_hint():
    x = [np.zeros((rows, 2)) for rows in (5, 6)]
    for points in x[0], x[0][:, None]:
        with pytest.raises(ValueError, match=r"\(x1, x2\), not \[x1, x2\]"):
            gr.fit(gr.Affine(), [points, points], 1)
    with pytest.raises(TypeError, match=r"list\(zip"):
        gr.fit_many(gr.Affine(), (x, x), 1)
    with pytest.raises(TypeError, match=r"io\.read"):
        gr.fit(gr.Plane(), "scan.ply", 1)
    with pytest.raises(ValueError, match=r"quality\[1\]"):
        gr.fit_many(gr.Line(), x, 1, quality=[np.zeros(5), None])


def test_linear_algebra_in_a_formula_names_what_to_use():
    class Solved(Mean):
        def solve(self, point):
            return [np.linalg.solve(np.eye(2), point)]

    with pytest.raises(gr.formula.FormulaError, match="solve_symmetric"):
        gr.fit(Solved(), np.eye(2), 1)
