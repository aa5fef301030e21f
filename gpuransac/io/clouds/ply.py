"""The vertices of PLY files. Mesh libraries round a text file's map coordinates to float32."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gpuransac.backends import Array
from gpuransac.io.clouds.text import filled_lines, promised_rows
from gpuransac.io.columns import Column, ReadError

_LONGEST_HEADER = 1 << 20
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_NAMES = {
    "b": "char int8",
    "B": "uchar uint8",
    "h": "short int16",
    "H": "ushort uint16",
    "i": "int int32",
    "I": "uint uint32",
    "q": "int64",
    "Q": "uint64",
    "e": "half float16",
    "f": "float float32",
    "d": "double float64",
}
_CODES = {name: code for code, names in _NAMES.items() for name in names.split()}


@dataclass
class _Element:
    """A record is a run of scalars, and then any number of lists, each with a run after it."""

    name: str
    size: int
    names: list[str] = field(default_factory=list)
    """Of the scalars."""
    runs: list[list[str]] = field(default_factory=lambda: [[]])
    """The scalars' types."""
    lists: list[tuple[struct.Struct, int]] = field(default_factory=list)
    """For each, what reads its length, and the bytes of an item."""


def read_ply(path: Path) -> list[Column]:
    with path.open("rb") as file:
        try:
            encoding, elements = _header(file)
            vertices = {element.name: element for element in reversed(elements)}["vertex"]
        except (ValueError, LookupError) as error:
            raise ReadError(f"its PLY header is not valid: {error}") from None
        if encoding == "ascii":
            with filled_lines(file) as lines:
                scalars = _ascii(lines, elements, vertices)
        else:
            scalars = _binary(file.read(), elements, vertices)
    return [Column(name, values) for name, values in zip(vertices.names, scalars, strict=True)]


def write_ply(file: BinaryIO, points: Array, triangles: Array = None, **properties: Array) -> None:
    """A binary cloud or mesh. Its vertices are doubles, and each property keeps its type."""
    columns = dict(zip("xyz", points.astype(np.float64).T, strict=True)) | properties
    fields = [(name, x.dtype.newbyteorder("<")) for name, x in columns.items()]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    header += [f"property {_NAMES[kind.char].split()[0]} {name}" for name, kind in fields]
    elements = [np.rec.fromarrays([*columns.values()], dtype=fields)]
    if triangles is not None:
        header += [f"element face {len(triangles)}", "property list uchar int vertex_indices"]
        elements.append(faces := np.recarray(len(triangles), "u1,3<i4"))
        faces["f0"], faces["f1"] = 3, triangles
    file.write("\n".join([*header, "end_header\n"]).encode())
    file.writelines([x.tobytes() for x in elements])


def _header(file: BinaryIO) -> tuple[str, list[_Element]]:
    head = file.read(_LONGEST_HEADER)
    if not (start := re.match(rb"(?i)(?:\xef\xbb\xbf)?ply[ \t]*(\r?\n|\r)", head)):
        raise ValueError("it does not start with 'ply'")
    line_end = rb"\r" if start[1] == b"\r" else rb"(\r?\n|\Z)"  # the data may start with either
    if not (end := re.search(rb"[\r\n][ \t]*end_header[ \t]*" + line_end, head)):
        raise ValueError("it has no end")
    file.seek(end.end())

    encoding, elements = "format", list[_Element]()
    for line in head[: end.start()].splitlines():
        match line.decode(errors="replace").split():
            case ["format", name, *_]:
                encoding = name
            case ["element", name, size] if int(size) in range(2**62):
                elements.append(_Element(name.lower(), int(size)))
            case ["property", "list", length, item, _, *_]:
                reader = struct.Struct(_ORDERS[encoding] + _CODES[length])
                elements[-1].lists.append((reader, np.dtype(_CODES[item]).itemsize))
                elements[-1].runs.append([])
            case ["property", kind, name, *rest]:
                elements[-1].runs[-1].append(_ORDERS[encoding] + _CODES[kind])
                elements[-1].names.append(" ".join([name, *rest]))
            case ["element" | "property", *_] as words:
                raise ValueError(" ".join(words))
    return encoding, [x for x in elements if x.names or x.lists]


def _ascii(lines: Iterator[str], elements: list[_Element], vertices: _Element) -> list[Array]:
    for element in elements:
        if element is vertices:
            own = _without_lists(lines, element) if element.lists else lines
            table = promised_rows(own, element.size)
        elif (held := sum(1 for _ in islice(lines, element.size))) < element.size:
            raise ReadError(
                f"its header promises {element.size:,} of {element.name!r}, but it holds {held:,}"
            )
    if next(lines, None):
        raise ReadError("it has more lines than its header promises")
    width = len(vertices.names)
    if vertices.size and table.shape[1] != width:
        raise ReadError(f"its header promises {width} numbers a point, but it has {table.shape[1]}")
    return list(table.reshape(vertices.size, width).T)


def _without_lists(lines: Iterator[str], element: _Element) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        words, at = line.split(), 0
        for run in element.runs[:-1]:
            at += len(run)
            length = words[at] if at < len(words) else ""
            if not length.isdecimal() or at + int(length) >= len(words):
                raise ReadError(f"point {number:,} cannot be read: its list is cut short")
            del words[at : at + 1 + int(length)]
        yield " ".join(words)


def _binary(content: bytes, elements: list[_Element], vertices: _Element) -> list[Array]:
    at = 0
    promise = f"its header promises {vertices.size:,} points, but it"
    for element in elements:
        try:
            starts, at = _locate(content, at, element)
        except struct.error, ValueError, OverflowError:
            raise ReadError(f"{promise} is cut short in {element.name!r}") from None
        if element is vertices:
            pairs = zip(map(_record, element.runs), starts, strict=True)
            runs = [_at_every_byte(content, record)[own] for record, own in pairs]
    # Some writers pad the end, or add a line break.
    if content[at:].strip(b"\0\r\n\t ") or len(content) - at >= sum(x.itemsize for x in runs):
        raise ReadError(f"{promise} holds more, or was copied as text")
    return [run[name] for run in runs for name in run.dtype.names]


def _locate(content: bytes, at: int, element: _Element) -> tuple[list[slice | Array], int]:
    """Where each run of each record starts, and where the element ends."""
    if not element.size:
        return [slice(0)] * len(element.runs), at
    # Mostly each list has one length throughout, as a mesh of triangles has.
    [first], after = _walk(content, at, element, 1)
    step = after - at
    end = at + step * element.size
    if end <= len(content):
        lengths = (
            _at_every_byte(content, np.dtype(reader.format))[start + size : end : step]
            for start, size, (reader, _) in zip(first, _sizes(element), element.lists, strict=False)
        )
        if all((own == own[0]).all() for own in lengths):
            return [slice(start, start + step * element.size, step) for start in first], end
    if not element.lists:
        raise ValueError
    starts, end = _walk(content, at, element, element.size)
    return list(starts.T), end


def _walk(content: bytes, at: int, element: _Element, count: int) -> tuple[Array, int]:
    *sizes, last = _sizes(element)
    steps = [
        (size, reader.unpack_from, reader.size, item)
        for size, (reader, item) in zip(sizes, element.lists, strict=True)
    ]
    starts = []
    for _ in range(count):
        for size, unpack, length_bytes, item_bytes in steps:
            starts.append(at)
            if (length := int(unpack(content, at + size)[0])) < 0:
                raise ValueError
            at += size + length_bytes + length * item_bytes
        starts.append(at)
        at += last
    if at > len(content):
        raise ValueError
    return np.reshape(starts, (count, -1)), at


def _record(run: list[str]) -> np.dtype:
    return np.dtype([("", code) for code in run])


def _sizes(element: _Element) -> list[int]:
    return [_record(run).itemsize for run in element.runs]


def _at_every_byte(content: bytes, dtype: np.dtype) -> Array:
    """A view whose entry i is the value that starts at byte i."""
    count = len(content) - dtype.itemsize + 1
    return np.ndarray(count, dtype, content, strides=1) if count > 0 else np.empty(0, dtype)
