"""What comes of one file: its record, its summary, its labels and its picture."""

import errno
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.batch.files import output_for
from gpuransac.batch.tasks import Task
from gpuransac.detection import Detection
from gpuransac.io import records
from gpuransac.io.labels import column_names, write_labels
from gpuransac.io.meshes import write_shapes
from gpuransac.io.problems import Problem
from gpuransac.models import Catenary
from gpuransac.ransac import Fit
lazy from gpuransac.plot.figures import result_figure, save


class Report(NamedTuple):
    file: str
    reason: str | None
    message: str
    record: str
    """One line of JSON."""
    summary: str | None = None
    """For people, if the task `summarizes`."""


def report(task: Task, file: str, problem: Problem, result: Fit | Detection) -> Report:
    """Labels and pictures are written first, so that a file with a record has them too."""
    fields = (
        records.fit_fields(result) if isinstance(result, Fit) else records.detection_fields(result)
    )
    fields["columns"] = problem.names
    if task.kinds == [Catenary] and result.ok:
        fields |= _sags(result, problem.data[0])
    try:
        if task.labels:
            with _writing(task, task.labels, file) as output:
                suffix = task.labels.suffix.lower()
                write_labels(output, suffix, _labels(result), problem, task.folder / file)
        if task.shapes and isinstance(result, Detection):
            with _writing(task, task.shapes, file) as output:
                write_shapes(output, result)
        if task.plot and problem.data[0].shape != (0,):
            title = _printable(Path(file).name)
            figure = result_figure(result, problem.data, title, column_names(problem))
            with _writing(task, task.plot, file) as output:
                save(figure, output, task.plot.suffix)
    except KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # laspy and Matplotlib refuse odd data in many ways, or panic
        if isinstance(error, OSError) and error.errno not in (errno.ENAMETOOLONG, errno.EEXIST):
            raise  # a full disk is no fault of this file, so the job stops and can be resumed
        cause = f"its labels, shapes or picture cannot be written: {error}"
        return failure(task, file, records.UNWRITABLE, cause)
    summary = _summary(file, result, fields) if task.summarizes else None
    line = records.record(file, task.model, fields, task.options)
    return Report(file, result.reason, result.message, line, summary)


def failure(task: Task, file: str, reason: str, message: str) -> Report:
    fields = records.failure_fields(reason, message)
    return Report(file, reason, message, records.record(file, task.model, fields, task.options))


def _labels(result: Fit | Detection) -> Array:
    return result.inliers - 1 if isinstance(result, Fit) else result.labels


def _sags(result: Fit | Detection, points: Array) -> dict[str, Any]:
    """Over each wire's own points."""
    labels, fits = _labels(result), [result] if isinstance(result, Fit) else result.fits
    ends = [fit.params.ends(points[labels == number]) for number, fit in enumerate(fits)]
    sags = [fit.params.sag(own) for fit, own in zip(fits, ends, strict=True)]
    columns = {"sag": records.plain(sags), "span": records.plain(np.ptp(ends, axis=1))}
    return {name: x[0] for name, x in columns.items()} if isinstance(result, Fit) else columns


def _summary(file: str, result: Fit | Detection, fields: dict[str, Any]) -> str:
    lines = [f"{_printable(file)} (columns {', '.join(fields['columns'])})", repr(result)]
    if "sag" in fields:
        sags, spans = (np.array(fields[name], float, ndmin=1) for name in ("sag", "span"))
        for number, (sag, span) in enumerate(zip(sags, spans, strict=True)):
            wire = "it" if isinstance(result, Fit) else number
            lines.append(f"  {wire} sags {sag:.4g} over a span of {span:.4g}")
    return "\n".join(lines)


def _writing(task: Task, output: Path, file: str) -> AbstractContextManager[BinaryIO]:
    path = task.folder / output_for(output, str(task.folder / file), task.root)
    return task.journal(output).writing(path)


def _printable(file: str) -> str:
    return file.encode(errors="replace").decode()
