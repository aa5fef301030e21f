"""``gpuransac fit`` and ``gpuransac detect``."""

from pathlib import Path
from typing import Any

import click

from gpuransac.batch import MODELS, Task
from gpuransac.batch.files import common_folder
from gpuransac.cli import options
from gpuransac.cli.jobs import Job, Outputs
from gpuransac.io.problems import Selection

_MODEL_OPTIONS = (
    *("axis", "angle", "tolerance", "radius", "tube_radius", "half_angle"),
    *("fit_intercept", "K1", "K2"),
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
        options.output_options(
            out="Append a line of JSON here as each file is done.",
            plot="Draw the result in this picture. Several files give NAME-FILE.png each.",
        ),
        *options.JOB,
    ]
)


@click.command(epilog=_EPILOG)
@click.argument("model", type=_MODEL, metavar="MODEL")
@_shared
@options.min_inliers("Less is a failure.")
@click.option("--history", is_flag=True, help="Record, and plot, each improvement of the model.")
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
    paths: tuple[str, ...],
    labels: Path | None,
    plot: Path | None,
    device: int | None,
    scheduler: str | None,
    workers: int | str | None,
    shapes: Path | None = None,
    **keywords: Any,
) -> None:
    outputs = Outputs(*[keywords.pop(name) for name in Outputs._fields])
    normals = keywords.pop("normals")
    if not isinstance(normals, list):
        keywords["normals"], normals = normals, None
    selection = Selection._make([*map(keywords.pop, Selection._fields[:-1]), normals])
    own = {name: value for name in _MODEL_OPTIONS if (value := keywords.pop(name)) is not None}
    if sum(x is not None for x in (device, scheduler, workers)) > 1:
        raise click.UsageError("give just one of --device, --scheduler and --workers")
    if device is not None or workers == "gpus":
        if keywords["backend"] in ("cpu", "numpy"):
            raise click.UsageError(f"the {keywords['backend']} backend uses no GPU")
        name = "cupy" if keywords["backend"] == "cupy" else "cuda"
        keywords["backend"] = name if device is None else f"{name}:{device}"

    root = common_folder(paths)
    task = Task(
        model=model,
        keywords=keywords,
        detects=detects,
        model_options=own,
        selection=selection,
        labels=labels,
        plot=plot,
        shapes=shapes,
        root=root,
        overwrite=outputs.overwrite,
        results=outputs.out,
        summarizes=not outputs.as_json and not (outputs.out and root),
    )
    try:
        task.check()
    except (ValueError, TypeError) as error:
        raise click.UsageError(str(error)) from None
    raise SystemExit(Job(task, paths, outputs).run(scheduler, workers))
