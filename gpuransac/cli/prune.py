"""``gpuransac prune``."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
lazy from sklearn.base import is_regressor

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET
from gpuransac.backends import BackendError, choose
from gpuransac.cli.options import BACKEND, FILE, MEMORY_BUDGET, SEED, output_options
from gpuransac.cli.outputs import Failure, check_free, check_outputs, writing
from gpuransac.io import Labelled, read_labelled
from gpuransac.io.forests import SAVERS, load_model
from gpuransac.io.records import plain
from gpuransac.io.replacing import replacing
lazy from gpuransac.forest.pruning import check_settings
lazy from gpuransac.forest.rows import check_forest, last_step
lazy from gpuransac.forest.tabular import Standing, Table, Trial, held_back
lazy from gpuransac.plot.figures import forest_figure, save


@click.command()
@click.argument("table")
@click.option("--target", metavar="COLUMN", help="What to predict.  [default: the last]")
@click.option(
    "--regression",
    is_flag=True,
    default=None,
    help="The target is a quantity.  [default: if it has fractions]",
)
@click.option(
    "--model",
    type=FILE,
    metavar="MODEL.skops",
    help="Prune this forest or Pipeline, which was fitted on TABLE.",
)
@click.option("--test", metavar="TABLE", help="Compare on these rows, and hold none back.")
@click.option("--trees", "n_trees", type=int, metavar="K", help="Trees to keep.  [default: 32]")
@click.option(
    "--method", type=click.Choice(["greedy", "cmrf"]), default="greedy", show_default=True
)
@click.option(
    "--refit",
    type=click.Choice(["auto", "distill", "labels", "none"]),
    default="auto",
    show_default=True,
    help="What the kept trees' leaves are refitted to.",
)
@click.option("--t", type=float, help="For cmrf, the distance below which trees are alike.")
@click.option("--beta", type=float, help="For cmrf, the accuracy below which a tree is weak.")
@click.option(
    "--grow", type=click.IntRange(1), default=256, show_default=True, help="Trees to grow."
)
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.3,
    show_default=True,
    help="The share of rows held back for the report.",
)
@SEED
@BACKEND
@MEMORY_BUDGET
@output_options(
    out="Save the pruned model here: .skops, .joblib or .pkl.",
    plot="Draw the trees in this picture.",
)
def prune(
    table: str,
    target: str | None,
    regression: bool | None,
    model: Path | None,
    test: str | None,
    grow: int,
    holdout: float,
    as_json: bool,
    out: Path | None,
    overwrite: bool,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Grow a forest on a CSV or ARFF table or load one, prune it, and compare the two."""
    settings["refit"] = None if settings["refit"] == "none" else settings["refit"]
    settings["memory_budget"] = settings["memory_budget"] or DEFAULT_MEMORY_BUDGET
    try:
        check_settings(
            sys.maxsize if model else grow,
            *[settings[x] for x in ("n_trees", "method", "refit", "t", "beta")],
        )
        choose(settings["backend"], rows=0, on_device=False)
    except (ValueError, BackendError) as error:
        raise click.UsageError(str(error).replace("n_trees", "--trees")) from None
    if model and plot and not test:
        raise click.UsageError("with --model, --plot needs the rows of --test")
    inputs = [str(x) for x in (table, model, test) if x]
    check_outputs(out, plot, overwrite, inputs)
    check_free("--plot", [plot] if plot else [], [*inputs, out], overwrite)
    if out and out.suffix.lower() not in SAVERS:
        raise click.BadParameter(f"{out} must end in {', '.join(SAVERS)}", param_hint="--out")
    if (model or (out and out.suffix.lower() == ".skops")) and not find_spec("skops"):
        raise Failure("a .skops file needs pip install 'gpuransac[skops]'")

    with _blaming(model):
        saved = model and load_model(model)
        regression = regression if saved is None else _is_regressor(saved)
    with _blaming(table):
        data = read_labelled(table, target, regression=regression)
        training, tested = _columns(data, saved), None
    with _blaming(test):
        if test:
            own = read_labelled(test, target, regression=data.labels.dtype.kind == "f")
            tested = _columns(own, saved)
    with _blaming(table):
        if saved is None and tested is None:
            is_held = held_back(data.labels, holdout, settings["seed"])
            training, tested = ((data.features[x], data.labels[x]) for x in (~is_held, is_held))
        if saved is None:
            trial = Trial.grown(training, tested, grow, **settings)
        else:
            trial = Trial(saved, training, tested, **settings)
    if data.unlabelled:
        click.echo(f"{data.unlabelled:,} rows have no {data.target}, and are left out", err=True)
    click.echo((_record if as_json else _summary)(table, data, trial))
    with writing(out):
        if out:
            with replacing(out) as file:
                SAVERS[out.suffix.lower()](trial.model, file)
        if plot:
            with replacing(plot) as file:
                title = click.format_filename(table, shorten=True)
                save(forest_figure(trial, title), file, plot.suffix)


@contextmanager
def _blaming(file: str | Path | None) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise Failure(f"{click.format_filename(file or '')}: {error}") from None


def _is_regressor(model: Any) -> bool:
    check_forest(forest := last_step(model)[0])
    return bool(is_regressor(forest))


def _columns(data: Labelled, model: Any) -> Table:
    """Those that a saved model was fitted on, in its order."""
    if model is None:
        return data.features, data.labels
    if (names := getattr(model, "feature_names_in_", None)) is None:
        return data.features.to_numpy(), data.labels
    if missing := [name for name in names if name not in data.features]:
        raise ValueError(f"it has no column {missing[0]!r}, which the model was fitted on")
    return data.features[names], data.labels


def _categories(data: Labelled) -> list[Any]:
    return [name for name, dtype in data.features.dtypes.items() if dtype.kind != "f"]


def _record(table: str, data: Labelled, trial: Any) -> str:
    record = {
        "file": table,
        "target": data.target,
        "features": data.features.columns.tolist(),
        "categorical": _categories(data),
        "rows": len(data.labels),
        "held_back": trial.held_back,
    }
    fields = *Standing._fields[:-1], "r2" if trial.is_regression else "accuracy"
    return json.dumps(
        record
        | {
            name: dict(zip(fields, plain(list(x)), strict=True))
            for name, x in trial.standings.items()
        }
    )


def _summary(table: str, data: Labelled, trial: Any) -> str:
    aim = "a regression" if trial.is_regression else f"{len(trial.full.classes_):,} classes"
    measure, form = ("R^2", ".4f") if trial.is_regression else ("accuracy", ".2%")
    lines = [
        f"{click.format_filename(table)}: {aim} of {data.target}, "
        f"from {data.features.shape[1]:,} columns ({len(_categories(data)):,} categorical)",
        f"{len(data.labels):,} rows; {trial.held_back:,} are held back for this table",
        f"{'':14}{'trees':>6}{'size, kB':>12}{'rows/s':>12}{measure:>10}",
    ]
    names = "full forest", "pruned", "first trees"
    for name, (trees, size, speed, score) in zip(names, trial.standings.values(), strict=True):
        shown = "-" if score is None else format(score, form)
        lines.append(f"{name:14}{trees:6}{size / 1000:12,.0f}{speed:12,.0f}{shown:>10}")
    return "\n".join(lines)
