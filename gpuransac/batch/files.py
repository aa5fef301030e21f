"""A job's files: finding them, dividing them into chunks, and naming what is made of each."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gpuransac.io.formats import READERS

_FIRST_CHUNK = 32


def expand(paths: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Each file once. A folder stands for the data files directly in it, by name."""
    files: dict[str, str] = {}
    for path in map(str, paths):
        if Path(path).is_dir():
            folder = identity(path).rstrip(os.sep) + os.sep
            for name, file in _data_files(path):
                files.setdefault(folder + name, file)
        else:
            files.setdefault(identity(path), path)
    return list(files.values())


def identity(file: str) -> str:
    """Equal for ``a``, ``./a`` and their absolute path. Links to one file stay apart."""
    return os.path.abspath(file)  # noqa: PTH100


def size_of(file: str) -> int:
    try:
        return os.stat(file).st_size  # noqa: PTH116
    except OSError:  # reading it will say why
        return 0


def chunks(
    files: Iterable[str], most_files: int = 512, most_bytes: int = 2**25
) -> Iterator[list[str]]:
    """Runs of files to fit in one call. The first are short, so that results come soon."""
    chunk: list[str] = []
    total, limit = 0, min(_FIRST_CHUNK, most_files)
    for file in files:
        size = size_of(file)
        if chunk and (len(chunk) >= limit or total + size > most_bytes):
            yield chunk
            chunk, total, limit = [], 0, min(4 * limit, most_files)
        chunk.append(file)
        total += size
    if chunk:
        yield chunk


def output_for(path: Path, file: str, root: str | None) -> Path:
    """Where a file's picture or labels go: `path`, named also by the file below a `root`."""
    if root is None:
        return path
    below = os.path.relpath(identity(file), root)
    return path.with_name(f"{path.stem}-{below.replace(os.sep, '-')}{path.suffix}")


def common_folder(paths: Sequence[str]) -> str | None:
    """The `root` for these arguments, or None if they are just one file."""
    if len(paths) == 1 and not Path(paths[0]).is_dir():
        return None
    folders = [Path(path) if Path(path).is_dir() else Path(path).parent for path in paths]
    return os.path.commonpath([identity(str(folder)) for folder in set(folders)])


def _data_files(folder: str) -> list[tuple[str, str]]:
    """Each one's name and path."""
    endings = tuple(READERS)
    with os.scandir(folder) as entries:
        return sorted(
            (entry.name, entry.path)
            for entry in entries
            if entry.name[0] != "."
            and entry.name.lower().endswith(endings)
            and (entry.is_file() or not Path(entry).exists())  # a broken link is worth a record
        )
