"""The ``--plot`` option."""

from pathlib import Path
from typing import Any

import click

from gpuransac.ransac import Fit


def save_fit_picture(path: Path, fit: Fit, data: Any, source: str, labels: list[str]) -> None:
    from gpuransac import plot

    panels = 1 if fit.history is None else 2
    figure = _figure(panels, source)
    projection = "3d" if plot.is_spatial(data) else None
    labels = [f"column {label}" if label.isdecimal() else label for label in labels]
    ax = figure.add_subplot(1, panels, 1, projection=projection)
    if plot.are_matches(data):
        plot.matches(fit, data, ax)
    else:
        plot.fit(fit, data, ax, labels)
    if fit.history is not None:
        plot.history(fit, figure.add_subplot(1, panels, 2))
    figure.savefig(path)


def save_forest_picture(path: Path, trial: Any, source: str) -> None:
    from gpuransac import plot

    figure, pruned = _figure(2, source), trial.standings["pruned"]
    left, right = figure.subplots(1, 2)
    plot.distances(trial.distances(), left)
    plot.accuracy(trial.curves(), (pruned.trees, pruned.accuracy), right)
    figure.savefig(path)


def _figure(panels: int, source: str) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5 * panels, 6), dpi=130, layout="constrained")
    figure.suptitle(click.format_filename(source, shorten=True), parse_math=False)
    return figure
