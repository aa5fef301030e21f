"""Where the data lies, and what form it has, must not change the answer."""

from copy import copy
from itertools import product

import numpy as np
import pandas as pd
import pytest

import gpuransac as gr
from gpuransac.models.revolved import Revolved
from tests import planted

pytestmark = pytest.mark.slow

every_model = pytest.mark.parametrize("plant", planted.EVERY_MODEL)


def at_sizes(usual, *others):
    cases = [*product(planted.EVERY_MODEL, [usual]), *product(planted.BUILT_IN, others)]
    return pytest.mark.parametrize(("plant", "rows"), cases)


@at_sizes(200, 30_000)
def test_planted_inliers_are_found(backend, plant, rows):
    case = plant(rows)
    fit = case.fit(backend)
    assert (fit.ok, fit.reason, fit.converged, fit.backend) == (True, None, True, backend)
    np.testing.assert_array_equal(fit.inliers, case.truth, strict=True)
    np.testing.assert_array_equal(fit.inliers, fit.residuals <= case.threshold)
    np.testing.assert_array_equal(fit.distance(case.data), fit.residuals)
    assert fit.n_inliers == case.truth.sum()


@every_model
@pytest.mark.parametrize(("shift", "scale"), [(5e6, 1), (1.7e9, 1), (0, 1e-6), (0, 1e6)])
def test_shift_and_scale_keep_the_inliers(backend, plant, shift, scale):
    case = plant()
    if isinstance(case.model, gr.Homography | gr.Fundamental) and shift > 1e9:
        scale = 100  # in float64, no matrix can hold the perspective of a smaller image so far out
    np.testing.assert_array_equal(case.moved(shift, scale).fit(backend).inliers, case.truth)


@pytest.mark.parametrize("plant", [planted.homography, *planted.MATCHED])
@pytest.mark.parametrize("unit", [1e-14, 1e14])
def test_no_distance_has_a_length_of_its_own(plant, unit):
    case = plant()
    moved = case.moved(0, unit).fit("cpu")
    np.testing.assert_allclose(moved.residuals / unit, case.fit("cpu").residuals, 1e-3, 1e-4)


@at_sizes(100, 30, 5000)
def test_a_few_rows_at_1e30_change_nothing(backend, plant, rows):
    case, rng = plant(rows), np.random.default_rng(1)
    far = np.flatnonzero(~case.truth)[:3]

    def spoil(array):
        array = array.copy()
        array[far] = 1e30 * rng.choice([-1, 1], (3, array.shape[1]))
        return array

    fit = case.fit(backend, case.mapped(spoil))
    np.testing.assert_array_equal(fit.inliers, case.truth)
    settled = (
        1e-3 if case.model.policy.has_heavy_tails else 1e-5
    )  # reweighting stops well within the noise
    np.testing.assert_allclose(
        fit.residuals[case.truth], case.fit(backend).residuals[case.truth], atol=settled
    )


def test_most_rows_may_be_one_huge_no_data_value(backend):
    case = planted.plane(share=0.8)
    fit = case.fit(backend, np.r_[case.data, np.full((300, 3), 3.4e38)])
    np.testing.assert_array_equal(fit.inliers, np.r_[case.truth, [False] * 300])


@every_model
def test_a_threshold_below_float32_precision_works(backend, plant):
    case = plant(noise=0)
    # Some outliers come so near that only float64 can tell.
    near = case.mapped(np.copy)
    spoilt = np.flatnonzero(case.truth)[:20]
    is_first = isinstance(case.model, Revolved | gr.AbsolutePose)
    (near[1 - is_first] if isinstance(near, tuple) else near)[spoilt] += 1e-7
    case.truth[spoilt] = False
    np.testing.assert_array_equal(case.fit(backend, near, threshold=1e-10).inliers, case.truth)


def test_a_small_structure_far_from_most_rows_is_found(backend):
    case = planted.line(rows=60, share=1)
    clutter = np.random.default_rng(0).normal(size=(200, 2)) * 300
    fit = case.fit(backend, np.vstack([clutter, case.data + 1e8]))
    assert fit.inliers[200:].all()


@pytest.mark.parametrize("plant", [*planted.EVERY_MODEL, planted.array_line])
def test_rows_that_are_not_finite_are_skipped(backend, plant):
    case = plant()
    places = np.arange(0, 200, 4)
    bad = np.resize([np.nan, np.inf, -np.inf], len(places))

    def with_holes(array):
        rows = np.ones((len(places), array.shape[1]))
        rows[:, -1] = bad
        return np.insert(array, places, rows, axis=0)

    fit, clean = case.fit(backend, case.mapped(with_holes)), case.fit(backend)
    np.testing.assert_array_equal(fit.residuals, np.insert(clean.residuals, places, np.nan))
    np.testing.assert_array_equal(fit.inliers, np.insert(case.truth, places, False))


def read_only(array):
    array.flags.writeable = False
    return array


FORMS = {
    "int64": lambda x: x.astype(np.int64),
    "uint16": lambda x: x.astype(np.uint16),
    "float32": lambda x: x.astype(np.float32),
    "big-endian": lambda x: x.astype(">f8"),
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "read-only": lambda x: read_only(x.copy()),
    "list": np.ndarray.tolist,
    "opencv": lambda x: x.astype(np.float32)[:, None],
    "masked": np.ma.masked_invalid,
    "dataframe": pd.DataFrame,
    "nullable": lambda x: pd.DataFrame(x).convert_dtypes(),
}


@pytest.mark.parametrize("plant", [planted.plane, planted.homography])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_array_like_works(backend, plant, form):
    case = plant()
    fit = case.fit(backend, case.mapped(lambda x: form(np.round(1000 * x + 20_000))), threshold=100)
    np.testing.assert_array_equal(fit.inliers, case.truth, strict=True)
    assert fit.residuals.dtype == planted.numbers(fit.params).dtype == np.float64


@pytest.mark.parametrize(
    "data",
    [
        np.ma.masked_equal([[0, 0], [1, 1], [2, 2], [-9, -9]], -9),
        pd.DataFrame([[0, 0], [1, 1], [2, 2], [3, None]], dtype="Int64"),
        [[0, 0], [1, 1], [2, 2], [3, None]],
    ],
)
def test_missing_values_are_skipped(backend, data):
    fit = gr.fit(gr.Line(), data, 0.1, backend=backend)
    assert fit.inliers.tolist() == [True, True, True, False]
    assert np.isnan(fit.residuals[3])


@pytest.mark.parametrize("plant", [planted.line, planted.array_line])
def test_inputs_are_not_modified(backend, plant):
    case = plant()
    case.data[3] = np.nan
    before = case.data.copy()
    case.fit(backend)
    np.testing.assert_array_equal(case.data, before)


def test_sorted_and_patterned_rows_do_not_fool_the_pool(backend):
    for period in (2, 5, 40_000):
        case = planted.plane(rows=40_000, share=0.2 if period > 2 else 0.5)
        wanted = np.arange(40_000) % period >= period * (0.8 if period > 2 else 0.5)
        data = np.empty_like(case.data)
        data[wanted], data[~wanted] = case.data[case.truth], case.data[~case.truth]
        np.testing.assert_array_equal(case.fit(backend, data).inliers, wanted)


def test_the_larger_of_two_all_but_equal_planes_wins():
    rng = np.random.default_rng(0)
    points = rng.uniform(-5, 5, (60_000, 3))
    is_larger = rng.permutation(60_000) < 30_100
    points[is_larger, 2], points[~is_larger, 0] = 9, 9
    fits = [gr.fit(gr.Plane(), points, 0.01, seed=seed, backend="cpu") for seed in range(100)]
    # The subsample alone could only guess. Mostly both planes survive it, and all rows decide.
    assert np.mean([fit.n_inliers == 30_100 for fit in fits]) > 0.8


def test_named_columns_in_another_order_are_refused():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=list("abc"))
    y, swapped = X @ [1, 2, 3], X[["c", "b", "a"]]
    many = gr.fit_many(gr.Linear(), [(swapped, y), (X, y)], 0.1)
    for fit in gr.fit(gr.Linear(), (X, y), 0.1), copy(many[1]):
        for same in X, X.to_numpy(), X.add_prefix("new "):
            np.testing.assert_allclose(fit.predict(same), y, atol=1e-9)
        with pytest.raises(ValueError, match=r"order \['a', 'b', 'c'\]"):
            fit.predict(swapped)
        with pytest.raises(ValueError, match="order"):
            fit.distance((swapped, y))
    np.testing.assert_allclose(many[0].predict(swapped), y, atol=1e-9)
