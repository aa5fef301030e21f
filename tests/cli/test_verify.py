from pathlib import Path

import numpy as np
import pytest

import gpuransac as gr
from tests import views
from tests.cli.running import records, run

pytestmark = pytest.mark.slow

KINDS = ["general", "planar", "rotation", "none"]
CAMERA = "--camera 800,790,320,240"


@pytest.fixture(autouse=True)
def _pairs():
    Path("pairs").mkdir()
    for number, kind in enumerate(KINDS):
        x1, x2 = views.pair(kind)
        np.savez(f"pairs/{number}.npz", x1=x1, x2=x2, **({"K1": views.K} if number % 2 else {}))


def test_each_file_gets_its_kind_and_a_pose_if_it_has_a_camera():
    result = run("verify pairs --json --labels l.npy")
    found = records(result.stdout)
    assert ([x["kind"] for x in found], result.exit_code) == (KINDS, 1)
    assert [x["ok"] for x in found] == [True, True, True, False]
    assert found[1]["params"] == found[1]["homography"]["params"]
    assert "rotation" in (found[1]["fit"]["params"] or found[1]["fit"]["candidates"][0]["params"])
    assert [(np.load(f"l-{at}.npz.npy") == 0).sum() for at in range(4)] == [
        x["n_inliers"] for x in found
    ]
    assert "only turned" in run("verify pairs/2.npz --plot p.png").stdout


def test_a_job_resumes():
    run("verify pairs/0.npz --out r.jsonl --uncalibrated")
    run("verify pairs --out r.jsonl --resume --uncalibrated")
    assert [x["kind"] for x in records(Path("r.jsonl").read_text())] == KINDS


@pytest.mark.parametrize("command", ["verify", "fit relative-pose --threshold 1"])
def test_the_inliers_points_are_written(command):
    assert run(f"{command} pairs/0.npz {CAMERA} --points p.ply").exit_code == 0
    points = gr.io.read("p.ply", ["x", "y", "z", "row"]).values
    truth = views.room(np.random.default_rng(0), 300)[points[:, 3].astype(int)]
    assert (len(points) > 160, np.median(abs(points[:, :3] - truth)) < 0.05) == (True, True)


def test_a_lens_comes_from_the_options_or_the_file():
    world = views.room(np.random.default_rng(0), 50)
    pixels = gr.Camera(views.K, (-0.3, 0.1, 0, 0)).project(world)
    np.savez("a.npz", pixels=pixels, world=world, K=views.K, distortion=(-0.3, 0.1, 0, 0))
    np.savetxt("a.txt", np.c_[pixels, world])
    for source in "a.npz", f"a.txt {CAMERA} --distortion -0.3,0.1,0,0":
        [found] = records(run(f"fit absolute-pose {source} --threshold 0.01 --json").stdout)
        assert found["n_inliers"] == 50


def test_a_focal_length_is_found_and_a_result_starts_the_next_fit():
    world = views.room(np.random.default_rng(0), 200)
    pixels = views.pixels(world, np.diag([600.0, 600, 1]))
    np.savetxt("a.txt", np.c_[pixels, world])
    np.savetxt("b.txt", np.c_[np.r_[pixels[:20], pixels[:19:-1]], world])
    options = "--principal-point 0,0 --threshold 1"
    run(f"fit absolute-pose a.txt {options} --out r.jsonl")
    result = run(f"fit absolute-pose b.txt {options} --initial r.jsonl --max-iterations 2 --json")
    assert records(result.stdout)[0]["params"]["focal"] == pytest.approx(600)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"fit relative-pose --threshold 1 {CAMERA} --principal-point 0,0", "neither a camera"),
        ("fit homography --threshold 1 --points p.ply", "points does not apply"),
        ("fit homography --threshold 1 --initial missing.jsonl", "cannot read results"),
        (f"verify {CAMERA} --distortion 1,2", "4, 5 or 8 numbers"),
        ("verify --points p.ply", "has no camera"),
    ],
)
def test_what_cannot_be_done_is_named(command, message):
    result = run(f"{command} pairs/0.npz")
    assert (result.exit_code, message in result.stderr) == (2, True)
