"""Exit statuses, and the files that the commands write."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

FITTED, NO_MODEL, UNUSABLE = 0, 1, 2


class Failure(click.ClickException):
    exit_code = UNUSABLE


def check_outputs(
    out: Path | None, plot: Path | None, overwrite: bool, inputs: Sequence[str]
) -> None:
    """Refuse what cannot be written, or would lose a file, before any time is spent."""
    for option, path in (("--out", out), ("--plot", plot)):
        if path is None:
            continue
        if not path.parent.is_dir():
            raise click.BadParameter(f"there is no folder {path.parent}", param_hint=option)
        if path.exists() and any(Path(file).exists() and path.samefile(file) for file in inputs):
            raise click.BadParameter(f"{path} is one of the input files", param_hint=option)
    if out and out.exists() and not overwrite:
        raise Failure(f"{out} exists; pass --overwrite to replace it")
    if plot:
        from matplotlib.backend_bases import FigureCanvasBase

        if plot.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
            raise click.BadParameter(f"{plot} must end in .png, .svg or .pdf", param_hint="--plot")
        if out and out.resolve() == plot.resolve():
            raise click.BadParameter(f"{plot} is also given as --out", param_hint="--plot")


@contextmanager
def writing(path: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # Click ends quietly when a reader such as `head` has had enough
    except OSError as error:
        raise Failure(f"cannot write {error.filename or path}: {error.strerror}") from None


def replace_whole(path: Path, content: bytes) -> None:
    """If the disk fills, the earlier file stays as it was."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
