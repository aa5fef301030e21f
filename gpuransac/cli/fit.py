"""``gpuransac fit`` and ``gpuransac detect``."""

from pathlib import Path
from typing import Any

import click

from gpuransac.batch import MODELS, Task
from gpuransac.cli import options, values
from gpuransac.cli.jobs import run_task
from gpuransac.io.problems import Selection

_MODEL_OPTIONS = (
    *("axis", "angle", "tolerance", "radius", "tube_radius", "half_angle", "a", "lean"),
    *("fit_intercept", "principal_point", *options.OF_CAMERAS),
)
_EPILOG = f"MODEL is one of {', '.join(MODELS)}."
_MODEL = click.Choice(list(MODELS), case_sensitive=False)


def _models(text: str) -> str:
    return ",".join(dict.fromkeys(_MODEL.convert(x.strip(), None, None) for x in text.split(",")))


_shared = options.all_of(
    [
        click.argument("paths", nargs=-1, required=True, metavar="FILE_OR_FOLDER..."),
        *options.SEARCH,
        *options.MODEL,
        *options.SELECTION,
        *options.OUTPUTS,
    ]
)


@click.command(epilog=_EPILOG)
@click.argument("model", type=_MODEL, metavar="MODEL")
@_shared
@options.min_inliers("Less is a failure.")
@click.option("--history", is_flag=True, help="Record, and plot, each improvement of the model.")
@click.option(
    "--initial",
    type=values.params,
    metavar="RESULTS.jsonl",
    help="Try first the last model in this file, as --out or --json wrote it.",
)
@options.POINTS
def fit(**arguments: Any) -> None:
    """Fit one model to each file.

    Exits with 0 if all were fitted, 1 if some gave no model, and 2 if some could not be read.
    """
    _run(detects=False, **arguments)


@click.command(epilog=_EPILOG)
@click.argument("model", type=_models, metavar="MODEL[,MODEL...]")
@_shared
@options.min_inliers("The fewest rows of an instance.", required=True)
@click.option("--max-instances", type=int, help="Keep so many of the largest.")
@click.option("--max-gap", type=float, help="Tell apart patches that are farther apart than this.")
@click.option(
    "--shapes", type=options.FILE, help="Write the shapes, within their extents, as a PLY mesh."
)
def detect(**arguments: Any) -> None:
    """Find every instance of a model in each file. Several, such as plane,cylinder, compete.

    Exits with 0 if each file has one, 1 if some has none, and 2 if some could not be read.
    """
    _run(detects=True, **arguments)


def _run(
    detects: bool,
    model: str,
    shapes: Path | None = None,
    points: Path | None = None,
    **arguments: Any,
) -> None:
    normals = arguments.pop("normals")
    if not isinstance(normals, list):
        arguments["normals"], normals = normals, None
    selection = Selection._make([*map(arguments.pop, Selection._fields[:-1]), normals])
    own = {name: value for name in _MODEL_OPTIONS if (value := arguments.pop(name)) is not None}
    fields = {"model": model, "detects": detects, "model_options": own, "shapes": shapes}
    run_task(Task, fields | {"selection": selection, "points": points}, **arguments)
