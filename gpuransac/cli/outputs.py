"""Exit statuses, and the files that the commands write."""

import os
from collections.abc import Iterable, Iterator, Sequence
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
    if plot and plot.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise click.BadParameter(f"{plot} must end in .png, .svg or .pdf", param_hint="--plot")


def check_free(
    option: str, paths: Iterable[Path], others: Iterable[str | Path | None], overwrite: bool
) -> None:
    """No output may be one of the other files of the job, under any name, even with `overwrite`."""
    taken = {os.path.realpath(other) for other in others if other}
    for path in paths:
        if os.path.realpath(path) in taken:
            raise click.BadParameter(
                f"{path} is an input file or another output", param_hint=option
            )
        if os.path.lexists(path) and not overwrite:
            raise Failure(f"{path} exists; pass --overwrite to replace it")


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
    meshes = {"--shapes": task.shapes, "--points": task.points}
    for option, path in {"--out": out, "--labels": task.labels, **meshes}.items():
        folders = [Path(x).resolve() for x in paths if path and path.suffix.lower() in READERS]
        if path and path.parent.resolve() in folders:
            raise click.BadParameter(
                "in an input folder, it would be read as data", param_hint=option
            )
    if task.labels:
        _check_labels(task.labels)
    for name, path in task.outputs.items():
        _check_place(f"--{name}", path, files)
    for option, path in meshes.items():
        if path and path.suffix.lower() != ".ply":
            raise click.BadParameter(f"{path} must end in .ply", param_hint=option)
    taken: list[str | Path | None] = [*files, out]
    for name, path in task.outputs.items():
        each = {output_for(path, file, task.root): file for file in files}
        if len(each) < len(files):
            message = "two files' outputs would have one name"
            raise click.BadParameter(message, param_hint=f"--{name}")
        check_free(f"--{name}", each, taken, overwrite)
        taken += each


def _check_labels(path: Path) -> None:
    if path.suffix.lower() not in labels.SUFFIXES:
        endings = ", ".join(labels.SUFFIXES)
        raise click.BadParameter(f"{path} must end in {endings}", param_hint="--labels")
    if path.suffix.lower() in labels.LAS and not (find_spec("laspy") and find_spec("lazrs")):
        raise Failure(f"{path}: {NEEDS_CLOUDS}")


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
