"""``gpuransac info``."""

import os
import platform

import click
import numpy as np

from gpuransac import __version__, backends


@click.command()
def info() -> None:
    """Say which backends work, and why the others do not."""
    click.echo(
        f"gpuransac {__version__}, Python {platform.python_version()}, NumPy {np.__version__}"
    )
    for name in backends.NAMES:
        try:
            click.echo(f"{name:6} works: {backends.get(name).describe()}")
        except (backends.BackendError, ValueError) as error:
            click.echo(f"{name:6} unavailable: {error}")
    worth = backends.ROWS_WORTH_A_DEVICE
    small, large = (backends.choose("auto", rows=rows, on_device=False).name for rows in (0, worth))
    rule = large if small == large else f"{large}, or {small} for under {worth:,} rows on the host"
    click.echo(f"auto   takes {rule}")
    if default := os.environ.get("GPURANSAC_BACKEND"):
        click.echo(f"GPURANSAC_BACKEND makes {default} the default")
