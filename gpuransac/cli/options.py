"""The commands' options. The defaults and checks of `gpuransac.fit`'s keywords stay with it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import gpuransac
from gpuransac import backends
from gpuransac.cli import values

_DEFAULTS: dict[str, Any] = gpuransac.fit.__kwdefaults__ or {}


def _keyword(name: str, kind: Any, help: str, **settings: Any) -> Callable[[Any], Any]:
    flag = "--" + name.replace("_", "-")
    settings.setdefault("default", _DEFAULTS[name])
    return click.option(flag, type=kind, show_default=True, help=help, **settings)


SEED = _keyword(
    "seed", values.seed, "The same seed gives the same result.", metavar="INTEGER|random"
)
BACKEND = _keyword(
    "backend", click.Choice(["auto", *backends.NAMES]), "[default: $GPURANSAC_BACKEND, or auto]"
)
MEMORY_BUDGET = _keyword(
    "memory_budget", values.size, "For temporaries, such as 500M or 2G.", metavar="BYTES"
)

FILE = click.Path(dir_okay=False, path_type=Path)


def threshold(help: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(
        "--threshold", type=values.threshold, metavar="DISTANCE|auto", help=help, **settings
    )


def max_false_alarms(**settings: Any) -> Callable[[Any], Any]:
    help = "Refuse a model if chance would give more that are as good."
    return _keyword(
        "max_false_alarms", values.number_or_none, help, metavar="NUMBER|none", **settings
    )


STOPPING = [
    _keyword("confidence", float, "Stop when a sample was all inliers with this probability."),
    _keyword("min_iterations", int, "The fewest samples to try.  [default: 100]"),
]
SEARCH = [
    threshold("An inlier's largest distance, in the data's units.", required=True),
    *STOPPING,
    max_false_alarms(),
    _keyword("max_iterations", int, "The most samples to try.  [default: 100000]"),
    _keyword(
        "sample_size",
        values.count_or_share,
        "Rows in a sample.  [default: minimal]",
        metavar="COUNT|SHARE",
    ),
    _keyword(
        "normals",
        values.normals,
        "For surfaces in 3D: estimate them, go by distance alone, or take the file's.",
        metavar="auto|none|file|A,B,C",
    ),
    _keyword("max_angle", float, "The most degrees between a row's normal and its surface's."),
    SEED,
]
CAMERAS = [
    click.option(
        "--camera",
        "--K1",
        "K1",
        type=values.camera,
        metavar="FX,FY,CX,CY",
        help="For a pose, or all nine entries.  [default: K1 of an NPZ file]",
    ),
    click.option(
        "--camera2",
        "--K2",
        "K2",
        type=values.camera,
        metavar="FX,FY,CX,CY",
        help="If the second camera differs.",
    ),
    click.option(
        "--distortion",
        "distortion1",
        type=values.numbers,
        metavar="K1,K2,P1,P2,...",
        help="Of the lens, in OpenCV's order.",
    ),
    click.option(
        "--distortion2", type=values.numbers, metavar="...", help="If the second differs."
    ),
    click.option("--fisheye", is_flag=True, default=None, help="The distortion is a fisheye's."),
]
OF_CAMERAS = "K1", "K2", "distortion1", "distortion2", "fisheye"
POINTS = click.option("--points", type=FILE, help="Write the inliers' points in 3D as a PLY file.")
MODEL = [
    click.option(
        "--axis", type=values.numbers, metavar="X,Y,Z", help="For a plane's normal, or an axis."
    ),
    click.option("--angle", type=float, help="Degrees from --axis.  [default: 0]"),
    click.option("--tolerance", type=float, help="Degrees around --angle.  [default: 5]"),
    click.option(
        "--radius", type=values.radius, metavar="LOW,HIGH|RADIUS", help="For a round shape."
    ),
    click.option(
        "--tube-radius", type=values.radius, metavar="LOW,HIGH|RADIUS", help="For a torus."
    ),
    click.option(
        "--half-angle", type=values.radius, metavar="LOW,HIGH|DEGREES", help="For a cone."
    ),
    click.option("--a", type=values.radius, metavar="LOW,HIGH|CONSTANT", help="For a catenary."),
    click.option("--lean", type=float, help="The most degrees that a catenary may lean."),
    click.option("--fit-intercept/--no-fit-intercept", default=None, help="For linear."),
    *CAMERAS,
    click.option(
        "--principal-point",
        type=values.numbers,
        metavar="CX,CY",
        help="For a pose, in place of --camera: the focal length is estimated.",
    ),
]
COLUMNS = click.option(
    "--columns",
    type=values.names,
    metavar="A,B,...",
    help="The columns to fit, by name or by number from 1.",
)
FLOATS_PER_POINT = click.option(
    "--floats-per-point",
    type=click.IntRange(3),
    metavar="N",
    help="For a .bin file that is not KITTI's or nuScenes'.",
)
QUALITY = click.option("--quality", metavar="COLUMN", help="Scores, higher for a likelier inlier.")
SELECTION = [
    COLUMNS,
    click.option(
        "--target",
        "targets",
        type=values.names,
        metavar="A,...",
        help="For linear.  [default: the last column]",
    ),
    QUALITY,
    click.option(
        "--classes",
        type=values.classes,
        metavar="N,...",
        help="Take only these classes of a LAS file.",
    ),
    FLOATS_PER_POINT,
]
_JOB = [
    click.option(
        "--labels", type=FILE, help="Write each row's label, as CSV, NPY, PLY, LAS or LAZ."
    ),
    click.option("--resume", is_flag=True, help="Skip the files that --out has results for."),
    click.option(
        "--progress/--no-progress",
        default=None,
        help="Show a progress bar.  [default: on a terminal]",
    ),
    BACKEND,
    click.option("--device", type=click.IntRange(0), help="The number of the GPU to use."),
    MEMORY_BUDGET,
    click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster."),
    click.option(
        "--workers",
        type=values.workers,
        metavar="gpus|COUNT",
        help="Start a Dask worker for each GPU, or so many.",
    ),
]


def min_inliers(help: str, required: bool = False) -> Callable[[Any], Any]:
    return click.option(
        "--min-inliers",
        type=values.count_or_share,
        required=required,
        metavar="COUNT|SHARE",
        help=help,
    )


def all_of(options: list[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def output_options(*, out: str, plot: str) -> Callable[[Any], Any]:
    return all_of(
        [
            click.option("--json", "as_json", is_flag=True, help="Print a line of JSON a file."),
            click.option("--out", type=FILE, help=out),
            click.option("--overwrite", is_flag=True, help="Let an output replace a file."),
            click.option("--plot", type=FILE, help=plot),
        ]
    )


OUTPUTS = [
    output_options(
        out="Append a line of JSON here as each file is done.",
        plot="Draw the result in this picture. Several files give NAME-FILE.png each.",
    ),
    *_JOB,
]
