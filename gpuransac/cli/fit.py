"""``gpuransac fit``."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any, TextIO

import click
import numpy as np

import gpuransac
from gpuransac.cli.options import output_options, search_options
from gpuransac.cli.outputs import FITTED, NO_MODEL, UNUSABLE, Failure, check_outputs, writing
from gpuransac.cli.pictures import save_fit_picture
from gpuransac.io import ReadError, read
from gpuransac.io.records import fit_record, unreadable_record
from gpuransac.models import Affine, Fundamental, Homography, Line, Model, Plane, Rigid, Similarity
from gpuransac.models.base import split_columns, total_columns

MODELS: dict[str, type[Model]] = {
    model.__name__.lower(): model
    for model in (Line, Plane, Rigid, Similarity, Affine, Homography, Fundamental)
}


@click.command()
@click.argument("model", type=click.Choice(list(MODELS), case_sensitive=False))
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@search_options
@click.option(
    "--columns", metavar="A,B,...", help="The columns to fit, by name or by number from 1."
)
@click.option("--quality", metavar="COLUMN", help="Scores, higher for a likelier inlier.")
@output_options(
    out="Write the lines of JSON here.",
    plot="Draw the fit in this picture. Several files give NAME-1, NAME-2 and so on.",
)
def fit(
    model: str,
    files: tuple[str, ...],
    columns: str | None,
    as_json: bool,
    out: Path | None,
    overwrite: bool,
    plot: Path | None,
    **keywords: Any,
) -> None:
    """Fit a model to each table or PCD file.

    Exits with 0 if all were fitted, 1 if some gave no model, and 2 if some could not be read.
    """
    _check_keywords(MODELS[model](), keywords)
    check_outputs(out, plot, overwrite, files)
    statuses = []
    with (
        writing(out),
        out.open("w" if overwrite else "x", encoding="utf-8") if out else nullcontext() as results,
    ):
        for number, file in enumerate(files, 1):
            picture = plot.with_stem(f"{plot.stem}-{number}") if plot and files[1:] else plot
            job = _Job(file, model, as_json, results)
            statuses.append(job.run(columns.split(",") if columns else None, keywords, picture))
    raise SystemExit(max(statuses))


class _Job:
    """Fits one file and reports on it."""

    def __init__(self, file: str, model: str, as_json: bool, results: TextIO | None) -> None:
        self._file, self._model, self._as_json, self._results = file, model, as_json, results

    def run(self, columns: list[str] | None, keywords: dict[str, Any], picture: Path | None) -> int:
        model, name = MODELS[self._model](), click.format_filename(self._file)
        try:
            data, labels, scores = _load(self._file, model, columns, keywords["quality"])
        except ReadError as error:
            click.echo(f"Error: {name}: {error}", err=True)
            self._report(unreadable_record(self._file, self._model, str(error)), summary=None)
            return UNUSABLE
        result = gpuransac.fit(model, data, **keywords | {"quality": scores})
        record = fit_record(self._file, self._model, result, labels)
        self._report(record, summary=f"{name} (columns {', '.join(labels)})\n{result!r}")
        if picture:
            save_fit_picture(picture, result, data, self._file, labels)
        return FITTED if result.ok else NO_MODEL

    def _report(self, record: str, summary: str | None) -> None:
        if self._results:
            click.echo(record, file=self._results)
        if self._as_json or summary:
            click.echo(record if self._as_json else summary)


def _load(
    file: str, model: Model, columns: list[str] | None, quality: str | None
) -> tuple[Any, list[str], Any]:
    count = total_columns(model.columns) if model.columns else None
    values, labels, scores = read(file, columns, count, quality)
    if model.columns:
        return tuple(split_columns(values, model.columns)), labels, scores
    if isinstance(model, Affine):
        if len(labels) not in (4, 6):
            raise ReadError(f"the model takes 4 or 6 columns, but got {', '.join(labels)}")
        return tuple(np.hsplit(values, 2)), labels, scores
    if len(labels) < 2:
        raise ReadError(f"the model takes at least 2 columns of numbers, but got only {labels[0]}")
    return values, labels, scores


def _check_keywords(model: Model, keywords: dict[str, Any]) -> None:
    """Fit nothing, so that a bad option is reported before a file is read or replaced."""
    quietly: dict[str, Any] = keywords | {"progress": False, "quality": None}
    try:
        gpuransac.fit(model, [], **quietly)
    except (ValueError, TypeError) as error:
        raise click.UsageError(str(error)) from None
    except gpuransac.BackendError as error:
        raise Failure(str(error)) from None
