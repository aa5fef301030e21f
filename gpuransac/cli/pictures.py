"""The ``--plot`` option."""

from pathlib import Path
from typing import Any

import click

from gpuransac.ransac import Fit


def check_picture(path: Path, out: Path | None) -> None:
    """Refuse a picture that cannot be written, before any time is spent on fitting."""
    from matplotlib.backend_bases import FigureCanvasBase

    if path.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise click.BadParameter(f"{path} must end in .png, .svg or .pdf", param_hint="--plot")
    if out and out.resolve() == path.resolve():
        raise click.BadParameter(f"{path} is also given as --out", param_hint="--plot")
    if not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}", param_hint="--plot")


def save_picture(path: Path, fit: Fit, data: Any, source: str, labels: list[str]) -> None:
    from matplotlib.figure import Figure

    from gpuransac import plot

    panels = 1 if fit.history is None else 2
    figure = Figure(figsize=(7.5 * panels, 6), layout="constrained")
    projection = "3d" if plot.is_spatial(data) else None
    labels = [f"column {label}" if label.isdecimal() else label for label in labels]
    plot.fit(fit, data, figure.add_subplot(1, panels, 1, projection=projection), labels)
    if fit.history is not None:
        plot.history(fit, figure.add_subplot(1, panels, 2))
    figure.suptitle(click.format_filename(source, shorten=True), parse_math=False)
    figure.savefig(path, dpi=130)
