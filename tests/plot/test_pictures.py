import matplotlib.pyplot as plt
import numpy as np
import pytest

import gpuransac as gr
from tests import planted, scans


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def drawn(ax):
    ax.figure.canvas.draw()
    return {line.get_label(): line for line in ax.lines}


def test_a_line_is_drawn_beside_least_squares(backend):
    case = planted.line(share=0.6)
    fit = case.fit(backend, history=True)
    lines = drawn(gr.plot.fit(fit, case.data))
    assert sorted(lines["120 inliers"].get_xdata()) == sorted(case.data[case.truth, 0])
    assert sorted(lines["80 outliers"].get_xdata()) == sorted(case.data[~case.truth, 0])
    expected = {"RANSAC": fit.params.slope, "least squares": np.polyfit(*case.data.T, 1)[0]}
    for label, slope in expected.items():
        run, rise = np.subtract(lines[label].get_xy2(), lines[label].get_xy1())
        assert rise / run == pytest.approx(slope)
    assert "earlier best" in lines


@pytest.mark.parametrize(
    "case", [planted.plane(), planted.line(dimension=3)], ids=["plane", "line"]
)
def test_a_model_in_3d_is_drawn_where_it_lies(case):
    fit = case.fit("cpu")
    outline = drawn(gr.plot.fit(fit, case.data))["RANSAC"].get_data_3d()
    assert fit.distance(np.transpose(outline)).max() < 1e-9


def test_huge_and_wild_data_stays_in_view():
    case = planted.line(rows=100_000)
    case.data[:50], case.data[50] = 1e30, np.nan
    ax = gr.plot.fit(case.fit("cpu"), case.data)
    assert sum(len(line.get_xdata()) for line in drawn(ax).values()) < 31_000
    assert np.ptp(ax.get_xlim()) < 100


@pytest.mark.parametrize("data", [np.ones((5, 3)), np.empty((0, 3))])
def test_a_failure_is_drawn_with_its_reason(data):
    fit = gr.fit(gr.Plane(), data, 1, history=True)
    ax = gr.plot.fit(fit, data)
    assert f"{len(data)} outliers" in drawn(ax)
    assert fit.reason in ax.get_title()
    assert not len(drawn(gr.plot.history(fit))["inliers"].get_xdata())


def test_history_is_drawn_on_the_given_axes():
    fit, ax = planted.line().fit("cpu", history=True), plt.gca()
    assert gr.plot.history(fit, ax) is ax
    steps = [[entry.iteration, entry.n_inliers] for entry in fit.history]
    assert drawn(ax)["inliers"].get_xydata().tolist() == steps


def test_misuse_is_explained():
    case = planted.plane()
    fit = case.fit("cpu")
    with pytest.raises(ValueError, match="history=True"):
        gr.plot.history(fit)
    with pytest.raises(ValueError, match="200 rows that were fitted"):
        gr.plot.fit(fit, case.data[:9])
    with pytest.raises(ValueError, match="projection='3d'"):
        gr.plot.fit(fit, case.data, plt.gca())


@pytest.mark.parametrize("images", [None, (np.zeros((20, 30)), np.zeros((25, 15, 3)))])
def test_matches_lie_side_by_side_with_a_stroke_for_each_inlier(images):
    case = planted.homography()
    ax = gr.plot.matches(case.fit("numpy"), case.data, images=images)
    strokes = np.array(ax.collections[0].get_segments())
    assert sorted(strokes[:, 0].tolist()) == sorted(case.data[0][case.truth].tolist())
    assert strokes[:, 1, 0].min() > strokes[:, 0, 0].max()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [
        "100 outliers",
        "100 inliers",
    ]
    with pytest.raises(ValueError, match="must be matches"):
        gr.plot.matches(case.fit("numpy"), case.data[0])


@pytest.mark.parametrize("plant", planted.SHAPES)
def test_a_shapes_outline_lies_on_it(plant):
    case = plant()
    fit = case.fit("cpu")
    line = drawn(gr.plot.fit(fit, case.data))["RANSAC"]
    points = np.transpose(line.get_data_3d()) if hasattr(line, "get_data_3d") else line.get_xydata()
    data = (points, points) if isinstance(case.data, tuple) else points
    assert fit.distance(data).max() < 1e-9


@pytest.mark.parametrize(("features", "label"), [(1, "$a$"), (3, "predicted y")])
def test_a_regression_is_drawn_against_its_feature_or_its_prediction(features, label):
    case = planted.linear(features=features)
    ax = gr.plot.fit(case.fit("cpu"), case.data, labels=[*["$a$"] * features, "y"])
    lines = drawn(ax)
    inliers, model = lines["100 inliers"].get_xydata(), lines["RANSAC"].get_xydata()
    assert abs(np.interp(inliers[:, 0], *model.T) - inliers[:, 1]).max() < 0.03
    assert (ax.get_xlabel(), ax.get_ylabel()) == (label, "y")


def test_instances_have_colours_of_their_own_and_fill_the_view():
    wire = planted.catenary(share=1).data + 5e6
    points = np.vstack([wire, wire[:150] + np.array([0, 0, 5])])
    ax = gr.plot.detection(gr.detect(gr.Catenary(), points, 0.1, min_inliers=50), points)
    lines = drawn(ax)
    assert sorted(lines["1: 150"].get_data_3d()[2]) == sorted(points[200:, 2])
    assert len({lines[name].get_color() for name in ("0: 200", "1: 150", "0 unlabelled")}) == 3
    assert np.ptp(ax.get_xlim()) < 100


class Parabola(gr.Model):
    sample_size = 2

    def solve(self, p, q):
        steepness = (q[1] - p[1]) / (q[0] ** 2 - p[0] ** 2)
        return [(steepness, p[1] - steepness * p[0] ** 2)]

    def residual(self, params, point):
        return point[1] - params[0] * point[0] ** 2 - params[1]


def test_a_users_curve_is_drawn_as_far_as_its_points():
    x = np.linspace(-1, 3, 200)
    points = np.c_[x, x * x]
    x, y = drawn(gr.plot.fit(gr.fit(Parabola(), points, 0.05), points))["RANSAC"].get_data()
    np.testing.assert_allclose(y, x * x, atol=1e-3)
    assert (x.min(), x.max()) == pytest.approx((-1, 3), abs=0.2)


def test_a_long_legend_says_what_it_leaves_out_and_map_coordinates_go_into_the_label():
    points = scans.patches(14, 200)[0] + [674_500, 1_206_700, 0]
    ax = gr.plot.detection(gr.detect(gr.Plane(), points, 0.015, min_inliers=100), points)
    ax.figure.canvas.draw()
    assert ax.get_legend().get_texts()[-1].get_text() == "and 2 more"
    assert ax.get_xlabel().startswith("x - 674,")
    assert ax.xaxis.get_offset_text().get_text() == ""
