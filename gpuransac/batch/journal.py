"""Telling a job's own labels and pictures from files that it must not replace.

A job that is killed between writing a file's labels and writing its record finds those labels again
when it is resumed. So it first notes the digest of what it writes, in a hidden file beside them.
"""

import errno
import hashlib
import os
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from gpuransac.io.replacing import remove_partial_files, replacing


class Journal:
    def __init__(self, folder: Path, results: Path | None, overwrite: bool) -> None:
        """Of the outputs in one folder. The results file tells one job from another."""
        self._folder, self._overwrite = folder, overwrite
        self._tag, self._path = "", None
        if results:
            job = os.path.relpath(os.path.realpath(results), os.path.realpath(folder))
            self._tag = f"gpuransac-{hashlib.sha256(os.fsencode(job)).hexdigest()[:12]}-"
            self._path = folder / f".{self._tag}journal"

    def writing(self, path: Path) -> AbstractContextManager[BinaryIO]:
        return replacing(path, self._tag, partial(self._admit, path))

    def tidy(self, is_done: bool) -> None:
        """Only while no other process of the job is writing."""
        if self._path:
            remove_partial_files(self._folder, self._tag)
            if is_done:
                self._path.unlink(missing_ok=True)

    def _admit(self, path: Path, new: Path) -> None:
        if path.exists() and not self._overwrite:
            noted = self._path.read_text().split() if self._path and self._path.exists() else []
            if _digest(path) not in (_digest(new), *noted):
                cause = "it exists, and is not this job's; pass --overwrite to replace it"
                raise FileExistsError(errno.EEXIST, cause)
        if self._path:
            with self._path.open("a") as journal:
                journal.write(f"\n{_digest(new)}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
