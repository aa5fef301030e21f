"""The vertices of PLY files. Mesh libraries round a text file's map coordinates to float32."""

from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.io.columns import Column, ReadError, text_fields

_HEADER_LINES = 10_000
_ORDERS: dict[str, Any] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_OLD_TYPES = {"char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16"}
_OLD_TYPES |= {"int": "int32", "uint": "uint32", "float": "float32", "double": "float64"}
_TYPES = _OLD_TYPES | {name: name for name in (*_OLD_TYPES.values(), "int64", "uint64")}
_LINE_END = 2  # bytes, which some writers add


class _Element(NamedTuple):
    name: str
    size: int
    fields: list[tuple[str, str]]
    """For a list, just its length."""
    lists: list[str]


def read_ply(path: Path) -> list[Column]:
    with path.open("rb") as file:
        try:
            encoding, elements = _header(file)
            records = [np.dtype(x.fields).newbyteorder(_ORDERS[encoding]) for x in elements]
            at = [element.name for element in elements].index("vertex")
        except (ValueError, LookupError, TypeError) as error:
            raise ReadError(f"its PLY header is not valid: {error}") from None
        if any(element.lists for element in elements[: at + 1]):
            raise ReadError("lists in or before its vertices are not supported")
        sizes, names = [element.size for element in elements], records[at].names or ()
        if encoding == "ascii":
            lines = filter(bytes.strip, file)
            own = islice(lines, sum(sizes[:at]), sum(sizes[: at + 1]))
            fields = text_fields(own, sizes[at], len(names))
            if sum(1 for _ in lines) != sum(sizes[at + 1 :]):
                raise ReadError("after its vertices, it has more or fewer lines than promised")
        else:
            lengths = [size * record.itemsize for size, record in zip(sizes, records, strict=True)]
            surplus = path.stat().st_size - file.tell() - sum(lengths)
            if surplus < 0 or (
                surplus > _LINE_END and not any(x.lists and x.size for x in elements)
            ):
                fault = "is cut short" if surplus < 0 else "holds more, or was copied as text"
                raise ReadError(f"its header promises {sizes[at]:,} points, but it {fault}")
            vertices = np.fromfile(file, records[at], sizes[at], offset=sum(lengths[:at]))
            fields = [vertices[name] for name in names]
    return [Column(name, values) for name, values in zip(names, fields, strict=True)]


def write_ply(file: BinaryIO, points: Array, labels: Array) -> None:
    vertices = np.rec.fromarrays([*points.T, labels], formats="<f8,<f8,<f8,<i4")
    properties = [*[f"property double {axis}" for axis in "xyz"], "property int label"]
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(labels)}", *properties]
    file.write("\n".join([*lines, "end_header\n"]).encode())
    file.write(vertices.tobytes())


def _header(file: BinaryIO) -> tuple[str, list[_Element]]:
    encoding, elements = "", list[_Element]()
    for number in range(_HEADER_LINES):
        match file.readline(1 << 16).decode("utf-8-sig", errors="replace").split():
            case words if number == 0 and words != ["ply"]:
                raise ValueError("it does not start with 'ply'")
            case ["format", name, _]:
                encoding = name
            case ["element", name, size] if int(size) in range(2**62):
                elements.append(_Element(name, int(size), [], []))
            case ["property", "list", kind, _, name]:
                elements[-1].fields.append((name, _TYPES[kind]))
                elements[-1].lists.append(name)
            case ["property", kind, name]:
                elements[-1].fields.append((name, _TYPES[kind]))
            case ["element" | "property", *_] as words:
                raise ValueError(" ".join(words))
            case ["end_header"]:
                return encoding, elements
    raise ValueError("it has no end")
