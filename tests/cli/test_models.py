"""Every model through the commands, and the labels that they write."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpuransac as gr
from gpuransac.batch import MODELS
from tests import planted, views
from tests.cli.running import records, run
from tests.io import test_formats

pytestmark = pytest.mark.slow

NAMES = {kind: name for name, kind in MODELS.items()}


def listed(matrix):
    return ",".join(map(str, np.ravel(matrix)))


@pytest.mark.parametrize("plant", planted.EVERY_MODEL)
def test_every_model_fits_a_table(plant):
    case = plant()
    table = np.column_stack(case.data) if isinstance(case.data, tuple) else case.data
    np.savetxt("data.txt", table)
    options = {
        **dict.fromkeys(
            (planted.cylinder_with_normals, planted.cone, planted.torus), "--columns 1,2,3,4,5,6"
        ),
        planted.wide_linear: "--target 8,9",
    }.get(plant, "")
    cameras = [name for name in case.model.per_problem if name[0] == "K"]
    for option, name in zip(("--camera", "--camera2"), cameras, strict=False):
        options += f" {option} {listed(getattr(case.model, name))}"
    name = NAMES[type(case.model)]
    result = run(f"fit {name} data.txt --threshold 0.1 --json --labels l.npy {options}")
    assert result.exit_code == 0
    np.testing.assert_array_equal(np.load("l.npy"), case.truth - 1)
    found, params = records(result.stdout)[0]["params"], case.fit("cpu").params
    numbers = planted.numbers([found[field] for field in params._fields])
    np.testing.assert_allclose(numbers, planted.numbers(params), atol=1e-9)


def test_each_archive_brings_its_own_cameras():
    Path("pairs").mkdir()
    case = views.relative_pose()
    x1, x2 = (array[0] for array in case.data)
    np.savez("pairs/a.npz", x1=x1, x2=x2, K1=views.K, K2=views.OTHER_K, quality=x1[:, 0])
    np.savez(
        "pairs/b.npz",
        x1=2 * x1,
        x2=x2,
        K1=views.K * [[2], [2], [1]],
        K2=views.OTHER_K,
        quality=x1[:, 0],
    )
    np.savez("pairs/c.npz", x1=x1, x2=x2, quality=x1[:, 0])
    np.savez("pairs/d.npz", x1=x1, x2=x2, K1=views.K.T, quality=x1[:, 0])
    np.savez("pairs/e.npz", x1=x1, x2=x2[:9], K1=views.K, quality=x1[:, 0])
    found = records(run("fit relative-pose pairs --threshold 1 --quality quality --json").stdout)
    for record in found[:2]:
        np.testing.assert_allclose(
            np.ravel(record["params"]["rotation"]), case.params[0, :9], atol=1e-7
        )
    for record, cause in zip(
        found[2:], ("--camera", "K1 must be", "same number of rows"), strict=True
    ):
        assert (record["reason"], cause in record["message"]) == ("unreadable", True)


def test_constraints_and_auto_are_options():
    np.save("pipe.npy", planted.cylinder().data)
    options = f"--axis {listed(planted.AXES[2])} --tolerance 0 --radius 7,7.99 --threshold auto"
    [record] = records(run(f"fit cylinder pipe.npy {options} --json").stdout)
    assert record["params"]["radius"] == 7.99
    np.testing.assert_allclose(record["params"]["direction"], planted.AXES[2], atol=1e-14)
    assert 0.02 < record["threshold"] < 0.1


@pytest.fixture
def wires():
    wire = planted.catenary(share=1, noise=0).data
    points = np.vstack([wire[:120] + np.array([0, 0, 5]), [[0, np.nan, 0], [0, 0, 99]], wire])
    pd.DataFrame(points + 5e5, columns=["=1+1", "north", "up"]).to_csv("wires.csv", index=False)
    return points + 5e5, np.repeat([1, -1, 0], [120, 2, 200])


DETECT = "detect catenary wires.csv --threshold 0.1 --min-inliers 50"


def test_detect_reports_each_wire_with_its_sag(wires):
    [record] = records(run(f"{DETECT} --json --plot wires.png").stdout)
    assert (record["ok"], record["counts"], record["n_inliers"]) == (True, [200, 120], 320)
    np.testing.assert_allclose([wire["a"] for wire in record["params"]], 30)
    assert record["sag"][0] == pytest.approx(planted.WIRE.sag(wires[0][122:] - 5e5 - 2))
    assert Path("wires.png").read_bytes().startswith(b"\x89PNG")
    assert "sag" in run(DETECT).stdout
    assert run(f"{DETECT}0").exit_code == 1


@pytest.mark.parametrize("suffix", ["csv", "ply", "LAS", "laz"])
def test_labels_lie_beside_their_points(wires, suffix):
    assert run(f"{DETECT} --labels labels.{suffix}").exit_code == 0
    expected = np.column_stack(wires)
    expected = np.delete(expected, 120, axis=0) if suffix.lower() in ("las", "laz") else expected
    found = gr.io.read(f"labels.{suffix}", [1, 2, 3, "label"])
    np.testing.assert_allclose(found.values, expected, atol=1e-6, rtol=0)
    assert not found.names[0].startswith("=")
    assert "--overwrite" in run(f"{DETECT} --labels labels.{suffix}").stderr


def test_a_labelled_scan_keeps_all_that_it_had():
    test_formats.las(Path("scan.las"))
    command = "fit plane {} --threshold 1 --classes 1 --labels {}"
    run(command.format("scan.las", "once.laz"))
    run(command.format("once.laz", "twice.las"))
    before, after = map(test_formats.laspy.read, ("scan.las", "twice.las"))
    for name in before.point_format.dimension_names:
        np.testing.assert_array_equal(after[name], before[name])
    np.testing.assert_array_equal(after.xyz, before.xyz)
    assert after.vlrs[0].string == before.vlrs[0].string
    expected = np.full(50, -1)
    expected[1::3] = gr.fit(gr.Plane(), before.xyz[1::3], 1).inliers - 1
    np.testing.assert_array_equal(after.label, expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit line wires.csv --radius 2", "radius does not apply to line"),
        ("fit plane wires.csv --angle 90", "need an axis"),
        ("fit plane wires.csv --target up", "target does not apply"),
        ("fit absolute-pose wires.csv --camera 1,2", "fx,fy,cx,cy"),
        ("fit absolute-pose wires.csv --camera 0,0,1,1", "fx, fy not 0"),
        ("fit plane wires.csv --labels wires.csv --overwrite", "input files"),
        ("fit plane wires.csv --labels l.doc", "must end in"),
        ("fit plane . --labels l.csv", "input folder"),
        ("fit plane . --out results.txt", "input folder"),
        ("fit plane wires.csv --resume", "needs --out"),
        ("fit plane wires.csv --device 0 --backend cpu", "no GPU"),
        ("fit plane wires.csv --memory-budget lots", "500M"),
        ("detect plane wires.csv", "--min-inliers"),
        ("detect plane wires.csv --min-inliers 9 --max-gap -1", "max_gap"),
    ],
)
@pytest.mark.usefixtures("wires")
def test_bad_usage_exits_with_2_and_the_cause(arguments, cause):
    result = run(f"{arguments} --threshold 1")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_an_empty_target_is_not_replaced_by_a_feature():
    Path("t.csv").write_text("a,b,c\n1,2,\n2,4,\n3,6,\n")
    assert "--target" in run("fit linear t.csv --threshold 1").stderr
    [record] = records(run("fit linear t.csv --threshold 1 --target a --json").stdout)
    assert record["params"]["coef"] == pytest.approx([0.5])


def test_odd_scans_are_labelled_and_keep_their_own_labels():
    laspy = test_formats.laspy
    scan = laspy.create(point_format=1, file_version="1.2")
    scan.xyz = planted.plane().data
    scan.add_extra_dim(laspy.ExtraBytesParams("label", "u1"))
    scan.label = np.full(200, 7)
    scan.write("scan.las")
    content = Path("scan.las").read_bytes()
    Path("scan.las").write_bytes(content[:25] + "\0Höhe".encode() + content[31:])  # version 1.0
    assert run("fit plane scan.las --threshold 0.1 --labels out.laz").exit_code == 0
    labelled = laspy.read("out.laz")
    assert set(labelled.label) == {7}
    np.testing.assert_array_equal(labelled.instance, planted.plane().truth - 1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_file_whose_outputs_cannot_be_made_does_not_stop_the_rest():
    Path("in").mkdir()
    np.savez("in/a.npz", points=np.array([]))
    for name in ("b" * 244, "c" * 250, "d"):
        np.save(f"in/{name}.npy", planted.line().data)
    result = run("fit line in --threshold 0.1 --json --labels l.npy --plot p.png")
    reasons = [record["reason"] for record in records(result.stdout)]
    assert (result.exit_code, reasons) == (2, ["too_few_rows", None, "unwritable", None])
