import json
from pathlib import Path

import numpy as np
import pytest

import gpuransac as gr
from tests import planted, views
from tests.cli.running import records, run


@pytest.fixture(autouse=True)
def _files(_scratch_folder):
    np.savetxt("line.txt", planted.line().data)
    np.savetxt("plane.csv", planted.plane().data, delimiter=",", header="x,y,z", comments="")
    np.savetxt("homography.txt", np.hstack(planted.homography().data))
    Path("same.txt").write_text("1 1\n" * 5)
    Path("vertical.txt").write_text("1 1\n1 2\n1 3\n")


@pytest.mark.parametrize("file", ["line.txt", "plane.csv", "homography.txt"])
def test_the_command_gives_the_librarys_result(backend, file):
    model = Path(file).stem
    result = run(f"fit {model} {file} --threshold 0.1 --backend {backend} --json --plot fit.png")
    [record] = records(result.stdout)
    fit = getattr(planted, model)().fit(backend)
    assert result.exit_code == 0
    assert [record[key] for key in ("format", "file", "ok", "reason")] == [1, file, True, None]
    assert (record["n_inliers"], record["backend"]) == (100, backend)
    for name, value in fit.params._asdict().items():
        assert record["params"][name] == value.tolist()
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_record_holds_the_evidence():
    [record] = records(run("fit line line.txt --threshold 0.1 --json").stdout)
    fit = planted.line().fit("cpu")
    assert record["standard_errors"].keys() == record["params"].keys()
    assert record["standard_errors"]["slope"] == pytest.approx(fit.standard_errors.slope)
    assert (record["false_alarms"], record["candidates"]) == (fit.false_alarms, [])


def test_a_model_that_chance_explains_fails_and_is_kept_as_a_candidate():
    np.savetxt("noise.txt", np.random.default_rng(0).random((200, 2)))
    refused, taken = (
        run(f"fit line noise.txt --threshold 0.01 --json {x}")
        for x in ("", "--max-false-alarms none")
    )
    [record], [untested] = records(refused.stdout), records(taken.stdout)
    assert (refused.exit_code, taken.exit_code) == (1, 0)
    assert (record["reason"], record["params"]) == ("no_structure", None)
    assert record["candidates"][0]["params"] == untested["params"]
    assert untested["options"]["max_false_alarms"] is None


def test_the_summary_is_for_people():
    printed = run("fit line line.txt --threshold 0.1").stdout
    assert "100 of 200 rows are within 0.1" in printed
    assert "slope" in printed


def test_every_keyword_is_an_option():
    result = run(
        "fit line plane.csv --columns x,2 --threshold 1.5 --sample-size 5% --min-iterations 50 "
        "--max-iterations 50 --min-inliers 0.2 --confidence 1 --seed random --history --progress "
        "--memory-budget 1000000 --max-false-alarms none --json"
    )
    [record] = records(result.stdout)
    assert (record["iterations"], record["converged"], record["columns"]) == (50, False, ["x", "y"])
    assert record["history"][-1]["params"] == record["params"]
    assert "50/50" in result.stderr


@pytest.mark.parametrize("plant", [views.AFFINE[2], views.rigid, views.fundamental])
def test_matches_with_a_column_of_quality(plant):
    case = plant()
    data, truth = case.spoiled()
    np.savetxt("matches.txt", np.column_stack([truth, *data]))
    name = type(case.model).__name__.lower()
    result = run(f"fit {name} matches.txt --threshold 1 --quality 1 --json --plot matches.png")
    expected = gr.fit(case.model, data, 1, quality=truth)
    assert json.loads(result.stdout)["params"]["matrix"] == expected.params.matrix.tolist()


def test_what_is_not_finite_is_null():
    [record] = records(run("fit line vertical.txt --threshold 0.1 --json").stdout)
    assert (record["params"]["slope"], record["params"]["intercept"]) == (None, None)


@pytest.mark.parametrize(
    ("files", "status", "reasons"),
    [
        ("same.txt line.txt", 1, ["degenerate", None]),
        ("absent.txt same.txt line.txt", 2, ["unreadable", "degenerate", None]),
    ],
)
def test_one_bad_file_does_not_stop_the_rest(files, status, reasons):
    result = run(f"fit line {files} --threshold 0.1 --out results.jsonl --plot p.svg")
    assert result.exit_code == status
    assert [record["reason"] for record in records(Path("results.jsonl").read_text())] == reasons
    assert ("absent.txt: No such file" in result.stderr) == (status == 2)
    assert Path("p-line.txt.svg").exists()


def test_results_are_never_overwritten_unasked():
    Path("results.jsonl").write_text("precious")
    command = "fit line line.txt --out results.jsonl --threshold"
    assert "--overwrite" in run(f"{command} 1").stderr
    assert run(f"{command} -1 --overwrite").exit_code == 2
    assert Path("results.jsonl").read_text() == "precious"
    assert run(f"{command} 1 --overwrite").exit_code == 0
    assert records(Path("results.jsonl").read_text())[0]["ok"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("line line.txt", "--threshold"),
        ("line line.txt --threshold 0", "threshold must be positive"),
        ("line line.txt --threshold 1 --min-inliers most", "not a count"),
        ("line line.txt --threshold 1 --plot p.doc", "must end in"),
        ("line line.txt --threshold 1 --plot absent/p.png", "no folder"),
        ("line line.txt --threshold 1 --out absent/r.jsonl", "no folder"),
        ("line line.txt --threshold 1 --out line.txt --overwrite", "input files"),
        ("line line.txt --threshold 1 --columns 1", "at least 2 columns"),
        ("plane line.txt --threshold 1", "takes 3 columns"),
        ("knot line.txt --threshold 1", "knot"),
    ],
)
def test_bad_usage_exits_with_2_and_the_cause(arguments, cause):
    result = run(f"fit {arguments}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_names_in_a_picture_stay_text():
    Path("$\\no$.csv").write_text("$\\bad$,b\n1,1\n2,2\n3,3\n")
    assert run("fit line $\\no$.csv --threshold 1 --plot p.svg").exit_code == 0
    assert "$\\bad$" in Path("p.svg").read_text()


def test_info_says_what_works(backend):
    lines = {line.split()[0]: line for line in run("info").stdout.splitlines()}
    assert "works" in lines[backend]
    assert all("works" in lines[name] or "pip install" in lines[name] for name in ("cuda", "cupy"))
