"""From the arrays of other libraries to plain ones, on the host or the device that holds them."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.arguments import detached, is_tensor
from gpuransac.backends import Array, module_of

_DLPACK_CUDA_DEVICES = (2, 13)  # device memory and managed memory

Names = Sequence[list[str]]
"""The names of the columns, for each of a problem's arrays. Only a DataFrame has any."""


def as_numbers(data: Any, name: str) -> Array:
    if isinstance(data, str | PathLike):
        raise TypeError(f"{name} must be numbers: read a file with gpuransac.io.read(path).values")
    try:
        array = data if type(data) is np.ndarray else _as_array(data)
        if array.dtype.names:
            array = _coordinates(data if isinstance(data, np.ndarray) else array)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def column_names(data: Any) -> Names:
    parts = data if isinstance(data, tuple) else (data,)
    return [[x for x in getattr(part, "columns", ()) if isinstance(x, str)] for part in parts]


def check_order(data: Any, fitted: Names) -> None:
    """Columns go by position, so the same ones in another order would give wrong values."""
    for now, then in zip(column_names(data), fitted, strict=False):
        if now != then and sorted(now) == sorted(then):
            raise ValueError(f"the columns must be in the order {then}, as they were for the fit")


def _as_array(data: Any) -> Array:
    data = detached(data) if is_tensor(data) else data
    if hasattr(data, "__dlpack_device__") and data.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES:
        return data if module_of(data) is not np else backends.cupy().from_dlpack(data)
    if hasattr(data, "__dlpack__") and not hasattr(data, "__array__"):
        return np.from_dlpack(data)
    array = np.asarray(data)
    if hasattr(data, "mask") and isinstance(data, np.ndarray) and not array.dtype.names:
        return np.where(np.ma.getmaskarray(data), np.nan, array)
    if array.dtype == object and hasattr(data, "isna"):  # pandas' NA is not a float
        return np.where(np.asarray(data.isna()), np.nan, array)
    return array


def _coordinates(records: Array) -> Array:
    """The fields x, y and z along a last axis, as ROS, PDAL and plyfile name them."""
    names = {name.lower(): name for name in sorted(records.dtype.names)}
    if not {"x", "y"} <= names.keys():
        raise ValueError(f"records need fields x, y and z, not {', '.join(records.dtype.names)}")
    if names["x"] == "X" and records.dtype["X"].kind == "i":
        raise ValueError("X, Y and Z are a LAS file's unscaled integers; give laspy's xyz")
    return np.stack([_as_array(records[names[axis]]) for axis in "xyz" if axis in names], axis=-1)
