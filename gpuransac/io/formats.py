"""Which reader a file's extension asks for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gpuransac.io.arff import read_arff
from gpuransac.io.arrays import read_kitti, read_npy, read_npz
from gpuransac.io.columns import Column, ReadError
from gpuransac.io.las import read_las
from gpuransac.io.pcd import read_pcd
from gpuransac.io.ply import read_ply
from gpuransac.io.tables import read_table


def _read_xyz(path: Path) -> list[Column]:
    found = read_table(path)
    if not any(column.name for column in found):
        found[:3] = [replace(column, name=axis) for column, axis in zip(found, "xyz", strict=False)]
    return found


READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), read_table),
    ".xyz": _read_xyz,
    ".arff": read_arff,
    ".npy": read_npy,
    ".npz": read_npz,
    ".ply": read_ply,
    ".pcd": read_pcd,
    ".las": read_las,
    ".laz": read_las,
    ".bin": read_kitti,
}


def read_columns(path: Path) -> list[Column]:
    """A file with any other extension is taken for a table."""
    with reading():
        return READERS.get(path.suffix.lower(), read_table)(path)


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ReadError(error.strerror or str(error)) from error
