"""NumPy's files. Nothing is unpickled."""

import re
from ast import literal_eval
from collections.abc import Iterator, Mapping
from functools import lru_cache
from math import prod
from operator import index
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from gpuransac.backends import Array
from gpuransac.io import zips
from gpuransac.io.columns import Column, ReadError

_HEADER_ENCODINGS = {
    npy.magic(1, 0): "latin-1",
    npy.magic(2, 0): "latin-1",
    npy.magic(3, 0): "utf-8",
}
_LONGEST_HEADER = 1 << 20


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
                array = self[key]
                is_axis = key in ("x", "y", "z") and {"x", "y", "z"} <= self.keys()
                found += columns_of(array.reshape(-1) if is_axis else array, key)
            except ReadError as error:  # which matters only if the array is chosen
                found.append(Column(key, None, str(error), array=key))
        return found


def read_npz(path: Path) -> list[Column]:
    return Archive(path).columns()


def read_npy(path: Path) -> list[Column]:
    return columns_of(_array(path.read_bytes()), None)


def columns_of(array: Array, key: str | None) -> list[Column]:
    """An organised cloud, of (H, W, 3) floats or (H, W) records, gives its points row by row."""
    if array.dtype.names:
        records = array.reshape(-1)
        return [x for name in array.dtype.names for x in columns_of(records[name], name)]
    if array.dtype.kind not in "fiub":
        return [Column(key, None, f"it holds {array.dtype}, not real numbers", array=key)]
    if array.ndim == 1:
        return [Column(key, array, array=key)]
    array = as_rows(array)
    if array.ndim != 2:
        raise ReadError(f"an array must be (N, D) or (H, W, 3), not of shape {array.shape}")
    return [Column(key and f"{key}_{at}", x, array=key) for at, x in enumerate(array.T, 1)]


def as_rows(array: Array) -> Array:
    """(N, D) for OpenCV's (N, 1, D) and for an organised cloud. Other arrays stay as they are."""
    is_cloud = array.shape[2:] == (3,) and array.dtype.kind == "f"
    if array.ndim == 3 and (array.shape[1] == 1 or is_cloud):
        return array.reshape(prod(array.shape[:2]), array.shape[2])
    return array


def _array(content: bytes) -> Array:
    width = 2 if content[6:7] == b"\x01" else 4  # of the header's length, by version
    start = 8 + width + int.from_bytes(content[8 : 8 + width], "little")
    shape, is_fortran, dtype = _header(content[:8], content[8 + width : start])
    if dtype.hasobject:
        raise ReadError("it holds pickled Python objects, which are never loaded")
    if min(shape, default=0) < 0 or prod(shape) * dtype.itemsize != len(content) - start:
        raise ReadError(f"its header promises an array of shape {shape}, but it holds another size")
    return np.ndarray(shape, dtype, content, start, order="F" if is_fortran else "C")


@lru_cache(4096)
def _header(magic: bytes, content: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    try:
        text = content[:_LONGEST_HEADER].decode(_HEADER_ENCODINGS[magic])
        header = literal_eval(re.sub(r"(?<=\d)L(?=[,)])", "", text))  # Python 2 wrote 3L
        dtype = npy.descr_to_dtype(header["descr"])
        return tuple(map(index, header["shape"])), header["fortran_order"], dtype
    except Exception:  # the header is Python source, whose parser fails in many ways
        raise ReadError("this is not a NumPy array, or its header is damaged") from None
