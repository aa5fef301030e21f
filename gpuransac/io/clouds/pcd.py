"""Point clouds in the Point Cloud Library's PCD format, versions .5 to .7."""

import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
lazy from imagecodecs import lzf_decode

from gpuransac.backends import Array
from gpuransac.io.clouds.text import filled_lines, promised_rows
from gpuransac.io.columns import Column, ReadError, numbered

_HEADER_LINES = 1000
_TYPES = {f"{kind}{size}": f"<{kind.lower()}{size}" for kind in "IU" for size in (1, 2, 4, 8)}
_TYPES |= {"F4": "<f4", "F8": "<f8"}
_PADDING = "_"
_SIZES = struct.Struct("<II")  # of the compressed data, packed and unpacked
_BEST_COMPRESSION = 100  # LZF cannot reach this ratio


class _Field(NamedTuple):
    name: str
    dtype: np.dtype
    """Of all its elements: its shape is (COUNT,)."""


def read_pcd(path: Path) -> list[Column]:
    """The points as they are stored: ``VIEWPOINT`` only tells where the sensor stood."""
    with path.open("rb") as file:
        try:
            fields, points, encoding = _header(file)
            read = {"ascii": _ascii, "binary": _binary, "binary_compressed": _compressed}[encoding]
        except (ValueError, LookupError) as error:
            raise ReadError(f"its PCD header is not valid: {error}") from None
        found = read(file, fields, points)
    return [x for name, values in found if name != _PADDING for x in numbered(name, values)]


def _header(file: BinaryIO) -> tuple[list[_Field], int, str]:
    entries: dict[str, list[str]] = {}
    for _ in range(_HEADER_LINES):
        key, *words = file.readline(1 << 16).decode("utf-8-sig", "replace").split() or ["#"]
        entries[key.upper()] = words
        if "DATA" in entries:
            break
    else:
        raise ValueError("it has no DATA line")

    names = entries.get("FIELDS") or entries.get("COLUMNS")
    if not names:
        raise ValueError("it has no FIELDS line")
    defaults = {"TYPE": "F", "SIZE": "4", "COUNT": "1"}
    settings = [entries.get(key, [default] * len(names)) for key, default in defaults.items()]
    if any(len(words) != len(names) for words in settings):
        raise ValueError("FIELDS, SIZE, TYPE and COUNT differ in length")
    fields = [
        _Field(name, np.dtype((_TYPES[kind.upper() + size], (int(count),))))
        for name, kind, size, count in zip(names, *settings, strict=True)
    ]
    if "POINTS" in entries:
        points = int(entries["POINTS"][0])
    else:
        points = int(entries["WIDTH"][0]) * int(entries.get("HEIGHT", "1")[0])
    if points < 0 or not _point_bytes(fields):
        raise ValueError("its counts are not positive")
    return fields, points, entries["DATA"][0].lower()


def _ascii(file: BinaryIO, fields: list[_Field], points: int) -> list[tuple[str, Array]]:
    with filled_lines(file) as lines:
        table = promised_rows(lines, points)
        if next(lines, None):
            raise ReadError(f"it holds more than the {points:,} points of its header")
    for stored in (fields, _unpadded(fields)):
        ends = np.cumsum([field.dtype.shape[0] for field in stored])
        if not points or ends[-1] == table.shape[1]:
            parts = np.hsplit(table.reshape(points, ends[-1]), ends[:-1])
            return [(field.name, part) for field, part in zip(stored, parts, strict=True)]
    raise ReadError(f"its header promises {ends[-1]} numbers a point, but it has {table.shape[1]}")


def _binary(file: BinaryIO, fields: list[_Field], points: int) -> list[tuple[str, Array]]:
    content, needed = file.read(), points * _point_bytes(fields)
    if len(content) < needed:
        raise ReadError(f"it is cut short: its header promises {points:,} points")
    if content[needed:].strip(b"\0\r\n"):  # the Point Cloud Library pads its files with zeros
        raise ReadError(f"it holds more than the {points:,} points of its header")
    records = np.frombuffer(content, [("", field.dtype) for field in fields], points)
    return [(field.name, records[f"f{at}"]) for at, field in enumerate(fields)]


def _compressed(file: BinaryIO, fields: list[_Field], points: int) -> list[tuple[str, Array]]:
    """The fields lie one after another, each with a point's elements side by side."""
    packed, unpacked = _SIZES.unpack(file.read(_SIZES.size).ljust(_SIZES.size, b"\0"))
    if unpacked != points * _point_bytes(fields):
        fields = _unpadded(fields)
    if unpacked != points * _point_bytes(fields):
        held = unpacked // _point_bytes(fields)
        raise ReadError(f"its header promises {points:,} points, but it holds {held:,}")
    content = file.read()[:packed]
    if len(content) < packed or unpacked > _BEST_COMPRESSION * packed:
        raise ReadError(f"it is cut short: its header promises {points:,} points")
    content = bytes(lzf_decode(content, out=unpacked)) if points else b""
    found, start = [], 0
    for name, dtype in fields:
        found.append((name, np.ndarray(points, dtype, content, start)))
        start += points * dtype.itemsize
    return found


def _unpadded(fields: list[_Field]) -> list[_Field]:
    """Some writers leave the padding out of the data, though their header lists it."""
    return [field for field in fields if field.name != _PADDING]


def _point_bytes(fields: list[_Field]) -> int:
    return sum(field.dtype.itemsize for field in fields)
