"""What comes of one file: its record, its summary, its labels and its picture."""

import errno
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.batch.files import output_for
from gpuransac.batch.tasks import Task
from gpuransac.io import records
from gpuransac.io.clouds.ply import write_ply
from gpuransac.io.labels import column_names, write_labels
from gpuransac.io.problems import Problem
from gpuransac.models import Catenary
from gpuransac.ransac import Fit
lazy from gpuransac.detection import Detection
lazy from gpuransac.io.meshes import write_shapes
lazy from gpuransac.pairs import Pair
lazy from gpuransac.plot.figures import result_figure, save

Writer = Callable[[BinaryIO, str], None]
"""Takes an open file, and its ending."""


class Report(NamedTuple):
    file: str
    reason: str | None
    message: str
    record: str
    """One line of JSON."""
    summary: str | None = None
    """For people, if the task `summarizes`."""


def report(task: Task, file: str, problem: Problem, found: Fit | Detection | Pair) -> Report:
    """Labels and pictures are written first, so that a file with a record has them too."""
    result: Fit | Detection
    writers: dict[str, Writer] = {}
    if isinstance(found, Fit):
        result, fields = found, records.fit_fields(found)
        writers["points"] = partial(_write_triangulated, found, problem)
    elif isinstance(found, Detection):
        result, fields = found, records.detection_fields(found)
        writers["shapes"] = lambda output, _: write_shapes(output, found)
    else:
        result, fields = found.own_fit, records.pair_fields(found)
        writers["points"] = partial(_write_triangulated, found.fit, problem)
    fields["columns"] = problem.names
    if task.kinds == [Catenary] and result.ok:
        fields |= _sags(result, problem.data[0])

    def labels(output: BinaryIO, suffix: str) -> None:
        write_labels(output, suffix, _labels(result), problem, task.folder / file)

    def plot(output: BinaryIO, suffix: str) -> None:
        title = printable(Path(file).name) + (f": {fields['kind']}" if "kind" in fields else "")
        save(result_figure(result, problem.data, title, column_names(problem)), output, suffix)

    writers["labels"] = labels
    if problem.data[0].shape != (0,):
        writers["plot"] = plot
    if unwritten := write_outputs(task, file, writers):
        return unwritten
    summary = _summary(file, found, fields) if task.summarizes else None
    line = records.record(file, task.model, fields, task.options)
    return Report(file, result.reason, found.message, line, summary)


def write_outputs(task: Task, file: str, writers: Mapping[str, Writer]) -> Report | None:
    """Each of the task's outputs that has a writer. Gives the file's report if one fails."""
    for name, output in task.outputs.items():
        if name not in writers:
            continue
        path = task.folder / output_for(output, str(task.folder / file), task.root)
        try:
            with task.journal(output).writing(path) as opened:
                writers[name](opened, output.suffix.lower())
        except KeyboardInterrupt, SystemExit:
            raise
        except BaseException as error:  # laspy and Matplotlib refuse odd data, or panic
            if isinstance(error, OSError) and error.errno not in (errno.ENAMETOOLONG, errno.EEXIST):
                raise  # a full disk is no fault of this file, so the job stops and can be resumed
            return failure(task, file, records.UNWRITABLE, f"its {name} cannot be written: {error}")
    return None


def failure(task: Task, file: str, reason: str, message: str) -> Report:
    fields = records.failure_fields(reason, message)
    return Report(file, reason, message, records.record(file, task.model, fields, task.options))


def failure_from(task: Task, file: str, error: Exception) -> Report:
    if isinstance(error, MemoryError):
        message = str(error) or "there is not enough memory"
        return failure(task, file, records.OUT_OF_MEMORY, message)
    return failure(task, file, records.UNREADABLE, str(error).replace("problems[0]", "its data"))


def _labels(result: Fit | Detection) -> Array:
    return result.inliers - 1 if isinstance(result, Fit) else result.labels


def _write_triangulated(pose: Fit, problem: Problem, output: BinaryIO, _: str) -> None:
    """The inliers' points, each with its row."""
    points = pose.triangulate(problem.data) if pose else np.full((len(pose.inliers), 3), np.nan)
    rows = np.flatnonzero(pose.inliers & np.isfinite(points[:, 0]))
    write_ply(output, points[rows], row=rows.astype(np.intc))


def _sags(result: Fit | Detection, points: Array) -> dict[str, Any]:
    """Over each wire's own points."""
    labels, fits = _labels(result), [result] if isinstance(result, Fit) else result.fits
    ends = [fit.params.ends(points[labels == number]) for number, fit in enumerate(fits)]
    sags = [fit.params.sag(own) for fit, own in zip(fits, ends, strict=True)]
    columns = {"sag": records.plain(sags), "span": records.plain(np.ptp(ends, axis=1))}
    return {name: x[0] for name, x in columns.items()} if isinstance(result, Fit) else columns


def _summary(file: str, result: Fit | Detection | Pair, fields: dict[str, Any]) -> str:
    lines = [f"{printable(file)} (columns {', '.join(fields['columns'])})", repr(result)]
    if "sag" in fields:
        sags, spans = (np.array(fields[name], float, ndmin=1) for name in ("sag", "span"))
        for number, (sag, span) in enumerate(zip(sags, spans, strict=True)):
            wire = "it" if isinstance(result, Fit) else number
            lines.append(f"  {wire} sags {sag:.4g} over a span of {span:.4g}")
    return "\n".join(lines)


def printable(file: str) -> str:
    return file.encode(errors="replace").decode()
