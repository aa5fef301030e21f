"""Clouds as sensors and other libraries hand them over: organised, or as records."""

import numpy as np
import pytest

import gpuransac as gr
from tests import planted

CASE = planted.plane(600)
GRID, TRUTH = CASE.data.reshape(20, 30, 3), CASE.truth.reshape(20, 30)


def records(points, names="x,y,z,intensity"):
    return np.rec.fromarrays([*np.moveaxis(points, -1, 0), np.ones(points.shape[:-1])], names=names)


@pytest.mark.parametrize("cloud", [GRID, records(GRID), records(GRID, "X,Y,Z,Red")])
def test_an_organised_cloud_gives_results_of_its_shape(backend, cloud):
    fit = gr.fit(gr.Plane(), cloud, CASE.threshold, quality=TRUTH, backend=backend)
    np.testing.assert_array_equal(fit.inliers, TRUTH, strict=True)
    np.testing.assert_array_equal(fit.distance(cloud), fit.residuals, strict=True)
    found = gr.detect(gr.Plane(), cloud, CASE.threshold, min_inliers=200, backend=backend)
    np.testing.assert_array_equal(found.labels == 0, TRUTH, strict=True)
    np.testing.assert_array_equal(found[0].inliers, TRUTH, strict=True)
    assert "300 inliers" in gr.plot.fit(fit, cloud).get_legend_handles_labels()[1]
    assert "0: 300" in gr.plot.detection(found, cloud).get_legend_handles_labels()[1]


def test_many_organised_clouds():
    stacked = gr.fit_many(gr.Plane(), np.stack([GRID, GRID[::-1]]), CASE.threshold)
    np.testing.assert_array_equal(stacked.inliers, [TRUTH, TRUTH[::-1]], strict=True)
    listed = gr.fit_many(gr.Plane(), [records(CASE.data), GRID], CASE.threshold)
    assert [mask.tolist() for mask in listed.inliers] == [CASE.truth.tolist(), TRUTH.tolist()]
    assert listed[1].residuals.shape == TRUTH.shape


def test_masked_records_are_skipped():
    cloud = np.ma.array(records(CASE.data), mask=np.arange(600) < 100)
    fit = gr.fit(gr.Plane(), cloud, CASE.threshold)
    np.testing.assert_array_equal(fit.inliers, CASE.truth & (np.arange(600) >= 100))


@pytest.mark.parametrize(
    ("cloud", "cause"),
    [
        (records(CASE.data, "a,b,c,d"), "fields x, y and z, not a, b"),
        (records(CASE.data.astype(np.int32), "X,Y,Z,i"), "unscaled"),
    ],
)
def test_records_that_are_not_coordinates_are_refused(cloud, cause):
    with pytest.raises(TypeError, match=cause):
        gr.fit(gr.Plane(), cloud, 0.1)
