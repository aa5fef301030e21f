"""``gpuransac verify``."""

from pathlib import Path
from typing import Any

import click

from gpuransac.batch import VerifyTask
from gpuransac.cli import options
from gpuransac.cli.jobs import run_task
from gpuransac.io.problems import Selection


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="FILE_OR_FOLDER...")
@options.threshold(
    "An inlier's largest Sampson distance, in pixels.", default=1.0, show_default=True
)
@click.option(
    "--max-iterations", default=10_000, show_default=True, help="The most samples to try."
)
@options.min_inliers("A pair with fewer is unrelated.")
@options.all_of(
    [*options.STOPPING, options.max_false_alarms(default=0.01), options.SEED, *options.CAMERAS]
)
@click.option("--uncalibrated", is_flag=True, help="Ignore the cameras in NPZ files.")
@options.all_of([options.COLUMNS, options.QUALITY, options.POINTS, *options.OUTPUTS])
def verify(
    columns: Any, quality: str | None, uncalibrated: bool, points: Path | None, **arguments: Any
) -> None:
    """Tell of each file's matches whether they are general, planar, a rotation or unrelated.

    Exits with 0 if each pair is related, 1 if some is not, and 2 if some file could not be read.
    """
    cameras = {name: x for name in options.OF_CAMERAS if (x := arguments.pop(name)) is not None}
    fields = {"model_options": cameras, "uncalibrated": uncalibrated, "points": points}
    run_task(VerifyTask, fields | {"selection": Selection(columns, quality=quality)}, **arguments)
