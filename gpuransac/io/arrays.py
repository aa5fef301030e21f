"""NumPy's files, and KITTI's bare floats. Nothing is unpickled."""

import io
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from gpuransac.backends import Array
from gpuransac.io import zips
from gpuransac.io.columns import Column, ReadError

_KITTI = ("x", "y", "z", "intensity")


class Archive(Mapping[str, Array]):
    """An ``.npz`` file, whose arrays are read when they are asked for.

    ``numpy.load`` would parse each header anew, which takes as long as fitting a small problem,
    and would set aside whatever memory a damaged header promises.
    """

    def __init__(self, path: Path) -> None:
        try:
            self._names = {name.removesuffix(".npy"): x for name, x in zips.members(path).items()}
        except zips.FAULTS:
            raise ReadError("this is not an NPZ file, or it is cut short") from None

    def __getitem__(self, key: str) -> Array:
        try:
            return _array(self._names[key]())
        except zips.FAULTS as error:
            raise ReadError(f"array {key!r}: {str(error) or 'it is cut short'}") from None

    def __contains__(self, key: object) -> bool:
        return key in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def columns(self) -> list[Column]:
        """An array of several columns gives them the names ``key_1``, ``key_2`` and so on."""
        found = []
        for key in self:
            try:
                found += columns_of(self[key], key)
            except ReadError as error:  # which matters only if the array is chosen
                found.append(Column(key, None, str(error), array=key))
        return found


def read_npz(path: Path) -> list[Column]:
    return Archive(path).columns()


def read_npy(path: Path) -> list[Column]:
    return columns_of(_array(path.read_bytes()), None)


def read_kitti(path: Path) -> list[Column]:
    content = path.read_bytes()
    if len(content) % (4 * len(_KITTI)):
        raise ReadError("it is cut short, or is no KITTI scan, which has 16 bytes a point")
    points = np.frombuffer(content, "<f4").reshape(-1, len(_KITTI))
    if (points[:, 3] < 0).any():
        raise ReadError("it is no KITTI scan of x, y, z and intensity: an intensity is negative")
    return [Column(name, values) for name, values in zip(_KITTI, points.T, strict=True)]


def columns_of(array: Array, key: str | None) -> list[Column]:
    if array.dtype.names:
        return [x for name in array.dtype.names for x in columns_of(array[name], name)]
    if array.dtype.kind not in "fiub":
        return [Column(key, None, f"it holds {array.dtype}, not real numbers", array=key)]
    if array.ndim == 1:
        return [Column(key, array, array=key)]
    if array.ndim != 2 and (array.ndim != 3 or array.shape[1] != 1):
        raise ReadError(f"an array must be (N, D), not of shape {array.shape}")
    table = array.reshape(len(array), array.shape[-1]).T
    return [Column(key and f"{key}_{at}", x, array=key) for at, x in enumerate(table, 1)]


def _array(content: bytes) -> Array:
    width = 2 if content[6:7] == b"\x01" else 4  # of the header's length, by version
    start = 8 + width + int.from_bytes(content[8 : 8 + width], "little")
    shape, is_fortran, dtype = _header(content[:start])
    if dtype.hasobject:
        raise ReadError("it holds pickled Python objects, which are never loaded")
    if min(shape, default=0) < 0 or prod(shape) * dtype.itemsize != len(content) - start:
        raise ReadError(f"its header promises an array of shape {shape}, but it holds another size")
    return np.ndarray(shape, dtype, content, start, order="F" if is_fortran else "C")


@lru_cache(4096)
def _header(content: bytes) -> Any:
    file = io.BytesIO(content)
    try:
        is_first = npy.read_magic(file) == (1, 0)
        return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)
    except Exception:  # the header is Python source, whose parser fails in many ways
        raise ReadError("this is not a NumPy array, or its header is damaged") from None
