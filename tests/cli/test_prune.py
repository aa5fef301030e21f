import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from click.testing import CliRunner

from gpuransac.cli import main

TRUSTED = ["numpy.dtype", "sklearn.tree._tree.Tree"]


@pytest.fixture(autouse=True)
def _table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    age, metal = rng.uniform(0, 40, 300), rng.choice(["steel", "zinc", "copper"], 300)
    frame = pd.DataFrame({"age": age, "metal": metal, "painted": rng.random(300) < 0.5})
    frame.insert(0, "state", np.where((age > 15) & (metal == "steel"), "rust", "ok"))
    frame.loc[::30, "age"] = frame.loc[1::30, "metal"] = np.nan
    frame.to_csv("masts $x$.csv", index=False)


def run(arguments):
    words = ["prune", "masts $x$.csv", "--target", "state", "--grow", "20", *arguments.split()]
    return CliRunner().invoke(main, words, catch_exceptions=False)


def test_the_report_compares_three_forests(backend):
    report = json.loads(run(f"--trees 4 --json --backend {backend}").stdout)
    assert (report["rows"], report["held_back"], report["categorical"]) == (300, 90, ["metal"])
    assert [report[name]["trees"] for name in ("full", "pruned", "first")] == [20, 4, 4]
    assert report["pruned"]["bytes"] < report["full"]["bytes"] / 3
    assert report["pruned"]["accuracy"] > 0.93


def test_rows_held_back_are_never_learnt():
    frame = pd.read_csv("masts $x$.csv")
    frame["state"] = np.random.default_rng(1).integers(0, 2, 300)
    frame.to_csv("masts $x$.csv", index=False)
    report = json.loads(run("--trees 10 --json").stdout)
    assert max(report[name]["accuracy"] for name in ("full", "pruned")) < 0.65


def test_the_saved_model_takes_raw_columns():
    assert run("--method cmrf --out model.skops").exit_code == 0
    assert skops.io.get_untrusted_types(file="model.skops") == TRUSTED
    model, frame = skops.io.load("model.skops", TRUSTED), pd.read_csv("masts $x$.csv")
    assert model.score(frame, frame["state"]) > 0.95
    for padded in (" " + frame["metal"], frame["metal"] + " "):
        assert model.score(frame.assign(metal=padded), frame["state"]) > 0.95
    for metal in ("titanium", np.nan, None):
        row = pd.DataFrame({"painted": [True], "metal": [metal], "age": [2]})
        assert model.predict(row).tolist() == ["ok"]


def test_the_summary_and_picture_are_for_people():
    lines = run("--trees 4 --plot trees.svg").stdout.splitlines()
    assert "2 classes of state, from 3 columns (1 categorical)" in lines[0]
    assert lines[-2].split()[:2] == ["pruned", "4"]
    assert "masts $x$.csv" in Path("trees.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--trees 21", "only 20 trees"),
        ("--trees 3 --method cmrf", "not --trees"),
        ("--target colour", "no column 'colour'"),
        ("--regression", "must hold numbers"),
        ("--holdout 0.001", "rows to hold back"),
        ("--out kept.skops", "--overwrite"),
    ],
)
def test_misuse_exits_with_2_and_loses_nothing(arguments, cause):
    Path("kept.skops").write_text("precious")
    result = run(arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert Path("kept.skops").read_text() == "precious"


@pytest.mark.parametrize("name", ["m.joblib", "m.pkl"])
def test_a_model_is_saved_in_the_format_that_its_name_says(name):
    run(f"--trees 2 --out {name}")
    assert len(joblib.load(name)[-1].estimators_) == 2
    assert "must end in .skops" in run("--out m.onnx").stderr


def test_a_picture_replaces_no_file_unasked():
    Path("p.png").write_text("precious")
    assert "--overwrite" in run("--plot p.png").stderr
    assert Path("p.png").read_text() == "precious"
