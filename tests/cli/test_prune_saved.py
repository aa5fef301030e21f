import pickle
from pathlib import Path

import pandas as pd
import pytest
import skops.io
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.cli.running import records, run


@pytest.fixture
def model():
    X, y = make_friedman1(400, 5, random_state=0)
    table = pd.DataFrame(X.round(4), columns=[*"abcde"]).assign(y=y.round(4))
    table[:250].to_csv("train.csv", index=False)
    table[250:][[*"edcbay"]].to_csv("test.csv", index=False)
    found = make_pipeline(StandardScaler(), RandomForestRegressor(20, random_state=0))
    skops.io.dump(found.fit(table[[*"abcde"]][:250], table.y[:250]), "model.skops")
    return found


@pytest.mark.usefixtures("model")
def test_a_target_with_fractions_grows_a_regressor():
    [found] = records(run("prune train.csv --grow 20 --trees 4 --json --plot p.png").stdout)
    assert (found["pruned"]["trees"], found["pruned"]["r2"] > 0.6) == (4, True)
    assert "R^2" in run("prune train.csv --grow 4").stdout


def test_a_saved_pipeline_is_pruned(model):
    result = run(
        "prune train.csv --model model.skops --test test.csv --trees 5 --out small.pkl --json"
    )
    [found], small = records(result.stdout), pickle.loads(Path("small.pkl").read_bytes())
    test = pd.read_csv("test.csv")
    scores = [x.score(test[[*"abcde"]], test.y) for x in (model, small)]
    assert [found["full"]["r2"], found["pruned"]["r2"]] == pytest.approx(scores)
    assert len(small[-1].estimators_) == 5
    assert (
        records(run("prune train.csv --model model.skops --json").stdout)[0]["full"]["r2"] is None
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("test.csv --model model.skops", "training rows"),
        ("train.csv --model model.pkl", "skops.io.dump"),
        ("train.csv --model scaler.skops", "ends in one"),
        ("train.csv --model missing.skops", "No such file"),
        ("train.csv --model model.skops --out model.skops --overwrite", "input files"),
        ("train.csv --method cmrf --grow 2", "needs classes"),
    ],
)
def test_what_cannot_be_pruned_is_named(model, arguments, cause):
    Path("model.pkl").write_bytes(pickle.dumps(model))
    skops.io.dump(model[0], "scaler.skops")
    result = run(f"prune {arguments}")
    assert (result.exit_code, cause in result.stderr) == (2, True)
