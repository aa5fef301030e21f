"""Point clouds in the Point Cloud Library's PCD format."""

import os
import struct
import warnings
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gpuransac.io.columns import Column, ReadError

_HEADER_LINES = 100


def read_pcd(path: Path) -> list[Column]:
    try:
        import pypcd4
    except ImportError:
        raise ReadError("reading PCD files needs pip install 'gpuransac[clouds]'") from None
    with path.open("rb") as file:
        try:
            header = pypcd4.MetaData.parse_header(_header_lines(file))
            record = header.build_dtype()
        except (ValueError, LookupError) as error:
            raise ReadError(f"its PCD header is not valid: {_first_fault(error)}") from None
        if header.data == "ascii":
            fields = _ascii_fields(file, header.points, len(record))
        else:
            _check_size(file, header, record.itemsize, path.stat().st_size - file.tell())
            file.seek(0)
            try:
                points = pypcd4.PointCloud.from_fileobj(file).pc_data
            except (ValueError, TypeError, RuntimeError):
                raise ReadError("its points cannot be decoded: the file is damaged") from None
            fields = [points[name] for name in points.dtype.names]
    return [Column(name, values) for name, values in zip(record.names, fields, strict=True)]


def _header_lines(file: BinaryIO) -> list[str]:
    lines = []
    for _ in range(_HEADER_LINES):
        lines.append(file.readline(1 << 16).decode("utf-8-sig", errors="replace").strip())
        if lines[-1].startswith("DATA"):
            return lines
    raise ValueError("it has no DATA line")


def _first_fault(error: Exception) -> str:
    # pydantic's message is a count, and then each field's name and fault on lines of their own.
    lines = str(error).splitlines()
    return " ".join(line.partition("[")[0].strip() for line in lines[1:3] or lines)


def _ascii_fields(file: BinaryIO, points: int, fields: int) -> Any:
    """In float64, because the digits of map coordinates often outnumber the declared float32's."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of having no rows, which is checked below
            table = np.loadtxt(file, ndmin=2, encoding="latin-1")
    except ValueError as error:
        raise ReadError(f"its points cannot be read: {str(error).partition(';')[0]}") from None
    if len(table) != points or (points and table.shape[1] != fields):
        raise ReadError(
            f"its header promises {points:,} points of {fields} fields, but it holds "
            f"{len(table):,} of {table.shape[1]}"
        )
    return table.reshape(points, fields).T


def _check_size(file: BinaryIO, header: Any, point_bytes: int, left: int) -> None:
    """Refuse a file that is cut short, before memory is set aside for what it promises."""
    needed = promised = header.points * point_bytes
    if header.data != "binary" and promised and left >= 8:
        packed, unpacked = struct.unpack("<II", file.read(8))
        needed = 8 + packed
        if unpacked != promised:
            raise ReadError(
                f"its header promises {header.points:,} points, but it holds "
                f"{unpacked // point_bytes:,}"
            )
    if left < max(needed, 8 * (header.data != "binary" and promised > 0)):
        raise ReadError(f"it is cut short: its header promises {header.points:,} points")
    if header.data == "binary" and left >= needed + point_bytes:
        file.seek(needed, os.SEEK_CUR)
        if any(file.read(1 << 16)):  # the Point Cloud Library pads its files with zeros
            raise ReadError(f"it holds more than the {header.points:,} points of its header")
