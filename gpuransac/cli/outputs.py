"""Exit statuses, and the files that the commands write."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import click
lazy from matplotlib.backend_bases import FigureCanvasBase

from gpuransac.batch import Task, expand
from gpuransac.batch.files import output_for
from gpuransac.io import labels
from gpuransac.io.formats import NEEDS_CLOUDS, READERS

FITTED, NO_MODEL, UNUSABLE, INTERRUPTED, NO_READER = 0, 1, 2, 130, 141


class Failure(click.ClickException):
    exit_code = UNUSABLE


def check_outputs(
    out: Path | None, plot: Path | None, overwrite: bool, inputs: Sequence[str], hint: str = ""
) -> None:
    """Refuse what cannot be written, or would lose a file, before any time is spent."""
    for option, path in (("--out", out), ("--plot", plot)):
        if path is not None:
            _check_place(option, path, inputs)
    if out and out.exists() and not overwrite:
        raise Failure(f"{out} exists; pass --overwrite to replace it{hint}")
    if plot:
        if plot.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
            raise click.BadParameter(f"{plot} must end in .png, .svg or .pdf", param_hint="--plot")
        if out and out.resolve() == plot.resolve():
            raise click.BadParameter(f"{plot} is also given as --out", param_hint="--plot")


def input_files(paths: Sequence[str]) -> list[str]:
    try:
        files = expand(paths)
    except OSError as error:
        raise Failure(f"cannot list {error.filename}: {error.strerror}") from None
    if not files:
        raise Failure(f"{', '.join(paths)} has no file that ends in {', '.join(READERS)}")
    return files


def check_each_output(
    task: Task, paths: Sequence[str], files: Sequence[str], out: Path | None, overwrite: bool
) -> None:
    """As `check_outputs`, for what is written for each file."""
    for option, path in (("--plot", task.plot), ("--labels", task.labels)):
        if path and len({output_for(path, file, task.root) for file in files}) < len(files):
            raise click.BadParameter("two files' outputs would have one name", param_hint=option)
    for option, path in (("--out", out), ("--labels", task.labels)):
        folders = [Path(x).resolve() for x in paths if path and path.suffix.lower() in READERS]
        if path and path.parent.resolve() in folders:
            raise click.BadParameter(
                "in an input folder, it would be read as data", param_hint=option
            )
    if task.labels is None:
        return
    _check_place("--labels", task.labels, files)
    if task.labels.suffix.lower() not in labels.SUFFIXES:
        endings = ", ".join(labels.SUFFIXES)
        raise click.BadParameter(f"{task.labels} must end in {endings}", param_hint="--labels")
    if task.labels.suffix.lower() in labels.LAS and not (find_spec("laspy") and find_spec("lazrs")):
        raise Failure(f"{task.labels}: {NEEDS_CLOUDS}")
    taken = {os.path.realpath(file) for file in (*files, out) if file}
    for path in (output_for(task.labels, file, task.root) for file in files):
        if os.path.realpath(path) in taken:
            raise click.BadParameter(f"{path} is an input file or --out", param_hint="--labels")
        if os.path.lexists(path) and not overwrite:
            raise Failure(f"{path} exists; pass --overwrite to replace it")


def _check_place(option: str, path: Path, inputs: Sequence[str]) -> None:
    if not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}", param_hint=option)
    if path.exists() and any(Path(file).exists() and path.samefile(file) for file in inputs):
        raise click.BadParameter(f"{path} is one of the input files", param_hint=option)


@contextmanager
def writing(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # Click ends quietly when a reader such as `head` has had enough
    except OSError as error:
        raise Failure(f"cannot write {error.filename or path}: {error.strerror}") from None
