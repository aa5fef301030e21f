"""``gpuransac prune``."""

import json
import pickle
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import click
lazy import joblib
lazy import skops.io

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET
from gpuransac.backends import BackendError, choose
from gpuransac.cli.options import BACKEND, MEMORY_BUDGET, SEED, output_options
from gpuransac.cli.outputs import Failure, check_free, check_outputs, writing
from gpuransac.io import Labelled, read_labelled
from gpuransac.io.replacing import replacing
lazy from gpuransac.forest.pruning import check_settings
lazy from gpuransac.forest.tabular import Trial
lazy from gpuransac.plot.figures import forest_figure, save

_SAVERS: dict[str, Callable[[Any, BinaryIO], object]] = {
    ".skops": lambda model, file: file.write(skops.io.dumps(model)),
    ".joblib": lambda model, file: joblib.dump(model, file),
    ".pkl": pickle.dump,
    ".pickle": pickle.dump,
}


@click.command()
@click.argument("table")
@click.option("--target", metavar="COLUMN", help="The classes, by name or number.  [default: last]")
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
    grow: int,
    holdout: float,
    as_json: bool,
    out: Path | None,
    overwrite: bool,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Grow a forest on a CSV or ARFF table, prune it, and compare the two on rows held back."""
    settings["refit"] = None if settings["refit"] == "none" else settings["refit"]
    settings["memory_budget"] = settings["memory_budget"] or DEFAULT_MEMORY_BUDGET
    try:
        check_settings(grow, *[settings[x] for x in ("n_trees", "method", "refit", "t", "beta")])
        choose(settings["backend"], rows=0, on_device=False)
    except (ValueError, BackendError) as error:
        raise click.UsageError(str(error).replace("n_trees", "--trees")) from None
    check_outputs(out, plot, overwrite, [table])
    check_free("--plot", [plot] if plot else [], [table, out], overwrite)
    if out and out.suffix.lower() not in _SAVERS:
        raise click.BadParameter(f"{out} must end in {', '.join(_SAVERS)}", param_hint="--out")
    if out and out.suffix.lower() == ".skops" and not find_spec("skops"):
        raise Failure("--out needs pip install 'gpuransac[skops]'")

    try:
        data = read_labelled(table, target)
        trial = Trial(data.features, data.labels, grow, holdout, **settings)
    except ValueError as error:
        raise Failure(f"{click.format_filename(table)}: {error}") from None
    if data.unlabelled:
        click.echo(f"{data.unlabelled:,} rows have no {data.target}, and are left out", err=True)
    click.echo((_record if as_json else _summary)(table, data, trial))
    with writing(out):
        if out:
            with replacing(out) as file:
                _SAVERS[out.suffix.lower()](trial.model, file)
        if plot:
            with replacing(plot) as file:
                title = click.format_filename(table, shorten=True)
                save(forest_figure(trial, title), file, plot.suffix)


def _categories(data: Labelled) -> list[Any]:
    return [name for name, dtype in data.features.dtypes.items() if dtype.kind != "f"]


def _record(table: str, data: Labelled, trial: Any) -> str:
    record = {
        "file": table,
        "target": data.target,
        "features": data.features.columns.tolist(),
        "categorical": _categories(data),
        "rows": len(data.labels),
        "held_back": int(trial.is_held.sum()),
    }
    return json.dumps(record | {name: x._asdict() for name, x in trial.standings.items()})


def _summary(table: str, data: Labelled, trial: Any) -> str:
    lines = [
        f"{click.format_filename(table)}: {len(trial.full.classes_):,} classes of {data.target}, "
        f"from {data.features.shape[1]:,} columns ({len(_categories(data)):,} categorical)",
        f"{len(data.labels):,} rows, of which {trial.is_held.sum():,} are held back for this table",
        f"{'':14}{'trees':>6}{'size, kB':>12}{'rows/s':>12}{'accuracy':>10}",
    ]
    names = "full forest", "pruned", "first trees"
    for name, (trees, size, speed, accuracy) in zip(names, trial.standings.values(), strict=True):
        lines.append(f"{name:14}{trees:6}{size / 1000:12,.0f}{speed:12,.0f}{accuracy:10.2%}")
    return "\n".join(lines)
