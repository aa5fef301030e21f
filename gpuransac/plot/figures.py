"""Whole figures, for the commands' ``--plot``. They open no window."""

from typing import Any, BinaryIO

from matplotlib import rc_context
from matplotlib.figure import Figure

from gpuransac import plot
from gpuransac.detection import Detection
from gpuransac.models import Linear
from gpuransac.ransac import Fit

_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def result_figure(result: Fit | Detection, data: Any, title: str, names: list[str]) -> Figure:
    panels = 2 if isinstance(result, Fit) and result.history is not None else 1
    figure = _figure(panels, title)
    labels = [f"column {name}" if name.isdecimal() else name for name in names]
    model = result.model[0] if isinstance(result.model, list) else result.model
    projection = "3d" if plot.is_spatial(data, model) else None
    ax = figure.add_subplot(1, panels, 1, projection=projection)
    if isinstance(result, Detection):
        plot.detection(result, data, ax, labels)
        return figure
    if plot.are_matches(data) and not isinstance(result.model, Linear):
        plot.matches(result, data, ax)
    else:
        plot.fit(result, data, ax, labels)
    if panels == 2:
        plot.history(result, figure.add_subplot(1, panels, 2))
    return figure


def survey_figure(found: Any, points: Any, encroachments: Any, title: str) -> Figure:
    figure = _figure(2, title)
    plot.survey(found, points, encroachments, figure.subplots(1, 2, width_ratios=[1, 2]))
    return figure


def forest_figure(trial: Any, title: str) -> Figure:
    panels, pruned = 1 if trial.is_regression else 2, trial.standings["pruned"]
    *left, right = (figure := _figure(panels, title)).subplots(1, panels, squeeze=False)[0]
    plot.accuracy(trial.curves(), (pruned.trees, pruned.score), right)
    if trial.is_regression:
        right.set(ylabel="variance explained", title="Fit against the number of trees")
    else:
        plot.distances(trial.distances(), *left)
    return figure


def save(figure: Figure, file: BinaryIO, suffix: str) -> None:
    """The same figure gives the same bytes, by which a resumed job knows its own pictures."""
    kind = suffix[1:].lower()
    with rc_context({"svg.hashsalt": "gpuransac"}):
        figure.savefig(file, format=kind, bbox_inches="tight", metadata=_UNDATED.get(kind))


def _figure(panels: int, title: str) -> Figure:
    # Compressed, it has no gap above a flat picture.
    figure = Figure((7.5 * panels, 6), 130, layout="compressed" if panels == 1 else "constrained")
    figure.suptitle(title, parse_math=False)
    return figure
