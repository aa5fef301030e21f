"""Writing a file so that it is either whole or as it was."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


@contextmanager
def replacing(
    path: Path, tag: str = "", check: Callable[[Path], None] = lambda _: None
) -> Iterator[BinaryIO]:
    """If the disk fills or the process is killed, an earlier file stays as it was.

    A symbolic link stays one, and a file keeps its mode. `check` is given the new content, and
    may refuse it. `tag` is for `remove_partial_files`.
    """
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{tag}{uuid4().hex}.partial")
    try:
        if path.exists() and not path.is_file():  # such as a pipe
            with path.open("wb") as file:
                yield file
            return
        with partial.open("wb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
        check(partial)
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        if partial.exists():
            partial.unlink()


def remove_partial_files(folder: Path, tag: str) -> None:
    """Those that a killed process left, if it wrote them under this tag."""
    for partial in folder.glob(f".{tag}*.partial"):
        partial.unlink(missing_ok=True)
