"""The ``gpuransac`` command."""

import io
import sys

import click

from gpuransac import __version__
from gpuransac.cli.fit import detect, fit
from gpuransac.cli.info import info
from gpuransac.cli.prune import prune
from gpuransac.cli.verify import verify
from gpuransac.cli.wires import wires


@click.group(
    commands=[fit, detect, verify, wires, prune, info],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="gpuransac")
def main() -> None:
    """Fit models to data that is full of outliers, on a CUDA device or the CPU."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name may be beyond its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
