"""A file of records that grows as a job goes on, and from which the job can be resumed."""

import json
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any
lazy import fcntl

from gpuransac.io.records import FORMAT
from gpuransac.io.replacing import replacing

_START = b'{"format": '


class ResultsError(ValueError):
    """The file cannot be continued."""


class ResultsFile:
    """Holds the file to itself. Nothing in it changes before `start`."""

    def __init__(self, path: Path, *, may_exist: bool) -> None:
        self.path, self._whole_bytes = path, 0
        self._held = ExitStack()
        self._file = self._locked("ab" if may_exist else "xb")

    def earlier(self, model: str, options: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The whole records, which must be of this job. A torn last one is dropped by `start`."""
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n") and _START.startswith(line[: len(_START)]):
                    return
                yield self._checked(number, line, {"model": model} | options)
                self._whole_bytes += len(line)

    def start(self, without: Collection[int] = ()) -> None:
        """Keep just the records that `earlier` gave, less those at these positions."""
        if os.fstat(self._file.fileno()).st_size > self._whole_bytes:
            self._file.truncate(self._whole_bytes)
        if without:
            with replacing(self.path) as new, self.path.open("rb") as old:
                new.writelines(line for at, line in enumerate(old) if at not in without)
                self._whole_bytes = new.tell()
                if sys.platform == "win32":  # where an open file cannot be replaced
                    self._file.close()
            self._file = self._locked("ab")

    def append(self, records: Sequence[str]) -> None:
        content = "".join([f"{record}\n" for record in records]).encode()
        written = 0
        try:
            while written < len(content):
                written += self._file.write(content[written:])
        except OSError:
            self._whole_bytes += content.rfind(b"\n", 0, written) + 1
            with suppress(OSError):
                self.start()
            raise
        self._whole_bytes += written

    def close(self) -> None:
        self._held.close()

    def _locked(self, mode: str) -> IO[bytes]:
        file = self._held.enter_context(self.path.open(mode, buffering=0))
        if sys.platform != "win32":
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.close()
                raise ResultsError(f"another job is writing to {self.path}") from None
            except OSError:  # some network file systems have no locks
                pass
        return file

    def _checked(self, number: int, line: bytes, wanted: dict[str, Any]) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads(line)
            version, used = record["format"], {"model": record["model"]} | record["options"]
            is_whole = isinstance(record["file"], str) and "reason" in record and line[-1:] == b"\n"
        except ValueError, LookupError, TypeError:
            is_whole = False
        if not is_whole:
            raise ResultsError(f"line {number} of {self.path} is not a result of gpuransac")
        if version != FORMAT:
            raise ResultsError(
                f"{self.path} has format {version}, but this version writes {FORMAT}"
            )
        if used != wanted:
            names = [name for name in used | wanted if used.get(name) != wanted.get(name)]
            changes = [
                f"{x} was {used.get(x, 'unset')} and is {wanted.get(x, 'unset')}" for x in names
            ]
            raise ResultsError(f"{self.path} was made with other options: {'; '.join(changes)}")
        return record
