from pathlib import Path

import numpy as np
import pytest

import gpuransac as gr
from tests import planted, scans
from tests.cli.running import records, run

SETTING = "--threshold 0.01 --min-inliers 200"


@pytest.fixture(autouse=True)
def _scan():
    np.save("scan.npy", scans.plant(4, 4000)[0])


def test_several_models_give_their_kinds_extents_and_a_mesh():
    result = run(
        f"detect Plane,cylinder scan.npy {SETTING} --radius 0,1 --json --shapes shapes.ply"
    )
    [record] = records(result.stdout)
    assert (record["model"], record["thresholds"]) == ("plane,cylinder", [0.01] * 4)
    assert sorted(record["models"]) == ["cylinder"] * 2 + ["plane"] * 2
    mesh = gr.io.read("shapes.ply", ["x", "y", "z", "label"]).values
    for label, (name, extent) in enumerate(zip(record["models"], record["extents"], strict=True)):
        assert set(extent) == (
            {"polygon", "area"} if name == "plane" else {"ends", "length", "arc"}
        )
        if name == "plane":
            params = record["params"][label]
            own = mesh[mesh[:, 3] == label, :3]
            assert abs(own @ params["normal"] + params["offset"]).max() < 1e-9


def test_a_wire_becomes_a_tube():
    case = planted.catenary()
    np.save("wire.npy", case.data)
    assert not run(
        "detect catenary wire.npy --threshold 0.1 --min-inliers 50 --shapes a.ply"
    ).exit_code
    np.testing.assert_allclose(case.fit("cpu").distance(gr.io.read("a.ply").values), 0.1, atol=5e-3)


@pytest.mark.parametrize(("name", "cause"), [("old.ply", "exists"), ("a.obj", ".ply")])
def test_a_mesh_replaces_nothing(name, cause):
    Path("old.ply").write_text("mine")
    result = run(f"detect plane scan.npy {SETTING} --shapes {name}")
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert Path("old.ply").read_text() == "mine"


@pytest.mark.parametrize("command", ["fit", "detect"])
@pytest.mark.parametrize(
    ("header", "option", "axis"),
    [("x,y,z,nx,ny,nz", "file", 0), ("a,b,c,d,e,f", "4,5,6", 0), ("x,y,z,nx,ny,nz", "none", 2)],
)
def test_normals_can_be_taken_from_the_file(command, header, option, axis):
    points = np.random.default_rng(0).uniform(0, 9, (700, 3))
    points[:400, 2], points[400:, 0] = 0, 0
    np.savetxt(
        "a.csv", np.c_[points, 0 * points + [1, 0, 0]], delimiter=",", header=header, comments=""
    )
    [record] = records(run(f"{command} plane a.csv {SETTING} --normals {option} --json").stdout)
    params = record["params"] if command == "fit" else record["params"][0]
    assert params["normal"][axis] == pytest.approx(1)


def test_a_file_without_normals_says_so():
    result = run(f"detect plane scan.npy {SETTING} --normals file")
    assert (result.exit_code, "names no normals" in result.stderr) == (2, True)
