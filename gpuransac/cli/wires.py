"""``gpuransac wires``."""

from typing import Any

import click

from gpuransac.batch import SurveyTask
from gpuransac.cli import options, values
from gpuransac.cli.jobs import run_task
from gpuransac.io.clouds.reference import UNITS
from gpuransac.io.problems import Selection


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="FILE_OR_FOLDER...")
@click.option("--clearance", type=float, metavar="METRES", help="List all that is so near a wire.")
@click.option("--geojson", type=options.FILE, help="Write the wires and encroachments for a GIS.")
@click.option("--crs", metavar="EPSG:CODE", help="The reference system.  [default: the file's]")
@click.option(
    "--units",
    type=click.Choice(list(UNITS)),
    help="Of the coordinates.  [default: the reference system's, or metres]",
)
@click.option(
    "--classes", type=values.classes, metavar="N,...", help="Seek wires only in these LAS classes."
)
@options.all_of([options.COLUMNS, options.FLOATS_PER_POINT, options.SEED, *options.OUTPUTS])
def wires(columns: Any, classes: Any, floats_per_point: int | None, **arguments: Any) -> None:
    """Survey the power lines in each raw scan: wires, spans, sags and clearances.

    Exits with 0 if each file has a wire, 1 if some has none, and 2 if some could not be read.
    """
    own = {name: arguments.pop(name) for name in ("clearance", "geojson", "crs", "units")}
    selection = Selection(columns, classes=classes, floats_per_point=floats_per_point)
    run_task(SurveyTask, own | {"selection": selection}, **arguments)
