"""The commands' options. The defaults and checks of `gpuransac.fit`'s keywords stay with it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import gpuransac
from gpuransac import backends

_DEFAULTS: dict[str, Any] = gpuransac.fit.__kwdefaults__ or {}


def _count_or_share(text: str) -> int | float:
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a count (50) or a share (0.4 or 40%)") from None


def _seed(text: str) -> int | None:
    return None if text == "random" else int(text)


def _keyword(name: str, kind: Any, help: str, **settings: Any) -> Callable[[Any], Any]:
    flag = "--" + name.replace("_", "-")
    return click.option(
        flag, type=kind, default=_DEFAULTS[name], show_default=True, help=help, **settings
    )


SEED = _keyword("seed", _seed, "The same seed gives the same result.", metavar="INTEGER|random")
BACKEND = _keyword(
    "backend", click.Choice(["auto", *backends.NAMES]), "[default: $GPURANSAC_BACKEND, or auto]"
)
MEMORY_BUDGET = _keyword("memory_budget", click.IntRange(1), "Bytes for temporaries.")

_SEARCH = [
    click.option(
        "--threshold",
        type=float,
        required=True,
        help="An inlier's largest distance, in the data's units.",
    ),
    _keyword("confidence", float, "Stop when a sample was all inliers with this probability."),
    _keyword("min_iterations", int, "The fewest samples to try.  [default: 100]"),
    _keyword("max_iterations", int, "The most samples to try.  [default: 100000]"),
    _keyword("min_inliers", _count_or_share, "Less is a failure.", metavar="COUNT|SHARE"),
    _keyword(
        "sample_size",
        _count_or_share,
        "Rows in a sample.  [default: minimal]",
        metavar="COUNT|SHARE",
    ),
    SEED,
    BACKEND,
    MEMORY_BUDGET,
    click.option(
        "--history", is_flag=True, help="Record, and plot, each improvement of the model."
    ),
    click.option("--progress", is_flag=True, help="Show a progress bar on standard error."),
]


def _all_of(options: list[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


search_options = _all_of(_SEARCH)


def output_options(*, out: str, plot: str) -> Callable[[Any], Any]:
    file = click.Path(dir_okay=False, path_type=Path)
    return _all_of(
        [
            click.option("--json", "as_json", is_flag=True, help="Print a line of JSON a file."),
            click.option("--out", type=file, help=out),
            click.option("--overwrite", is_flag=True, help="Let --out replace a file."),
            click.option("--plot", type=file, help=plot),
        ]
    )
