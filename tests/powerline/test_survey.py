import pickle
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree

import gpuransac as gr
from tests import corridors, planted, scans
from tests.corridors import corridor

pytestmark = pytest.mark.slow

SCENES = {
    "hills and a bend": {"hills": 15, "bend": 35},
    "trees that touch": {"touching": 3, "trees": 15},
    "sparse earth wires": {"earth_spacing": 5, "seed": 2},
    "bundles over water": {"bundle": 0.45, "spacing": 0.2, "water": True},
    "roofs and cranes": {"buildings": 2, "seed": 1},
    "stubs": {"stub": 15, "seed": 2},
    "stubs of a few returns": {"stub": 15, "seed": 0},
    "a valley pylon without a bend": {"hills": 35, "spans": 4, "density": 1, "seed": 10},
    "a valley that leaves a scrap": {"hills": 30, "seed": 1},
    "an earth wire that the search misses": {
        "earth_spacing": 6,
        "spacing": 1.2,
        "density": 0.7,
        "seed": 6,
    },
    "low voltage": {
        "holds": [(-1.2, 9), (0, 9), (1.2, 9), (0, 11)],
        "run": 60,
        "a": 400,
        "hills": 2,
        "trees": 2,
        "spacing": 0.25,
        "earth_spacing": 0.5,
    },
    "half spans": {"stub": 120, "spans": 1},
}


@cache
def surveyed(name):
    scene = corridor(**SCENES[name])
    found = gr.powerline.survey(scene.points)
    owners = scans.overlaps(found.labels, scene.labels.clip(-1))[1:, 1:].argmax(axis=1)
    return scene, found, [scene.wires[at] for at in owners]


@pytest.mark.parametrize("name", SCENES)
def test_every_wire_is_found_once_in_its_span(name):
    scene, found, truths = surveyed(name)
    assert len({id(x) for x in truths}) == len(found.wires) == len(scene.wires)
    is_labelled, is_wire = found.labels >= 0, scene.labels >= 0
    assert min(is_wire[is_labelled].mean(), is_labelled[is_wire].mean()) > 0.985
    spans = [x.span for x in found.wires]
    assert [x.span for x in truths] in (spans, [spans[-1] - x for x in spans])
    assert [x.is_partial for x in found.wires] == [x.is_cut for x in truths]


@pytest.mark.parametrize("name", SCENES)
def test_only_figures_that_the_points_determine_are_given(name):
    _, found, truths = surveyed(name)
    for wire, truth in zip(found.wires, truths, strict=True):
        if wire.is_partial:
            assert (wire.sag, wire.length, wire.a is None) == (None, None, "stubs" in name)
            assert wire.params.a == pytest.approx(truth.params.a, rel=0.2)
            continue
        start, stop = np.array(truth.params.ends(truth.ends)) / truth.params.a
        length = truth.params.a * (np.sinh(stop) - np.sinh(start))
        assert abs(wire.length - length) < min(4 * wire.length_error, 2)
        assert abs(wire.sag - truth.params.sag(truth.ends)) < min(4 * wire.sag_error, 0.15)
        assert abs(wire.a - truth.params.a) < 4 * wire.a_error


@pytest.mark.parametrize("name", ["hills and a bend", "stubs"])
def test_neighbouring_wires_meet_at_their_attachments(name):
    _, found, truths = surveyed(name)
    assert len(found.attachments) == 5 * found.wires[-1].span
    for point, pair in found.attachments:
        for at in pair:
            assert np.linalg.norm(truths[at].ends - point, axis=1).min() < 0.7


def exact_distances(truth, points):
    return KDTree(truth.params.points(truth.ends, 20_000)).query(points)[0]


@pytest.mark.parametrize("name", ["hills and a bend", "roofs and cranes"])
def test_clearances_are_exact_and_ignore_pylons_and_strays(name):
    scene, found, truths = surveyed(name)
    others = scene.points[(scene.labels < 0) & (scene.labels >= corridors.CRANE)]
    for wire, truth in zip(found.wires[::3], truths[::3], strict=True):
        near = others[
            abs((others - truth.ends[0]) @ np.cross([0, 0, 1], truth.params.direction)) < 28
        ]
        assert wire.clearance == pytest.approx(
            exact_distances(truth, near[near[:, 2] > np.median(near[:, 2]) - 3]).min(), abs=0.05
        )
        assert exact_distances(truth, wire.nearest_point) == pytest.approx(wire.clearance, abs=0.05)


def test_a_treetop_and_a_jib_encroach_but_one_stray_does_not():
    scene = corridor(1, trees=0)
    wire, rng = scene.wires[0], np.random.default_rng(0)
    first, second, third = wire.params.points(wire.ends, 5)[1:4]
    jib = np.linspace(-0.5, 0.5, 9)[:, None] * np.cross([0, 0, 1], wire.params.direction)
    added = [
        first - [0, 0, 1.5],
        *rng.normal(second - [0, 0, 5], 0.3, (30, 3)),
        *(third + jib - [0, 0, 3]),
    ]
    found = gr.powerline.survey(np.vstack([added, scene.points]))
    worst, next_worst = pickle.loads(pickle.dumps(found)).encroachments(distance=7)
    assert (worst.rows.tolist(), next_worst.rows.tolist()) == ([*range(31, 40)], [*range(1, 31)])
    assert worst.distance == found.wires[worst.wire].clearance == pytest.approx(3, abs=0.05)
    assert found.encroachments(2) == []


def test_odd_rows_keep_their_places(backend):
    scene = corridor(1, run=120, trees=1, density=0.8, holds=corridors.HIGH_VOLTAGE[-2:])
    points = np.vstack([[[np.nan] * 3, [1e30] * 3, [0] * 3], scene.points])
    found = gr.powerline.survey(points, backend=backend)
    assert (len(found.wires), found.backend, found.labels[:3].tolist()) == (2, backend, [-1] * 3)
    assert np.mean((found.labels[3:] >= 0) == (scene.labels >= 0)) > 0.999


@pytest.mark.parametrize(("whole", "is_partial"), [(slice(None), False), (slice(200), True)])
def test_a_scan_of_wires_alone_tells_a_whole_span_from_half(whole, is_partial):
    x = np.linspace(-100, 100, 400)[whole]
    [wire] = gr.powerline.survey(np.c_[x, 0 * x, 1000 * np.cosh(x / 1000)]).wires
    assert (wire.is_partial, wire.clearance) == (is_partial, None)


def test_candidates_limit_the_search():
    scene, *_ = surveyed("hills and a bend")
    assert len(gr.powerline.survey(scene.points, candidates=scene.labels == 0).wires) == 1


@pytest.mark.parametrize("rows", [slice(0), slice(1), "nan", "all but wires"])
def test_a_scan_without_wires_says_so(rows):
    scene = corridor(1, buildings=2, seed=1)
    points = scene.points[scene.labels < 0]
    points = points[rows] if isinstance(rows, slice) else points * (np.nan if rows == "nan" else 1)
    found = gr.powerline.survey(points)
    assert (bool(found), found.reason, found.encroachments(7)) == (False, "no_wires", [])
    assert found.labels.tolist() == [-1] * len(points)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: gr.powerline.survey(np.eye(2)), "points"),
        (lambda: gr.powerline.survey(np.eye(3), candidates=[0, 1]), "candidates"),
        (lambda: gr.powerline.survey(np.eye(3), seed=-1), "seed"),
        (lambda: gr.powerline.survey(np.eye(3)).encroachments(0), "distance"),
        (lambda: gr.Catenary(a=(5, 1)), "a must"),
        (lambda: gr.Catenary(lean=70), "lean"),
    ],
)
def test_a_malformed_call_names_the_argument(call, name):
    with pytest.raises(ValueError, match=name):
        call()


def test_a_catenarys_limits_hold_exactly(backend):
    case = planted.catenary()
    fit = case._replace(model=gr.Catenary(a=(30.05, 99), lean=11.9)).fit(backend)
    np.testing.assert_array_equal(fit.inliers, case.truth)
    assert (fit.params.a, abs(fit.params.lean)) == pytest.approx((30.05, 11.9), abs=1e-9)


def test_detect_takes_no_strip_of_a_surface_for_a_wire():
    scene = corridor(1, run=120, trees=0, density=4)
    points = scene.points[scene.labels >= corridors.GROUND]
    assert len(gr.detect(gr.Catenary(), points, 0.5, min_inliers=40)) == 5
