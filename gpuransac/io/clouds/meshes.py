"""The vertices of Wavefront's OBJ and Geomview's OFF files, each once and in the file's order."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from gpuransac.backends import Array
from gpuransac.io.clouds.text import filled_lines, promised_rows, rows
from gpuransac.io.columns import Column, ReadError, named

# Texture, colour, normals, homogeneous, a given dimension. ModelNet glues the counts to it.
_OFF = re.compile(r"\s*(?:(?:ST)?(?P<colour>C)?(?P<normals>N)?(?P<w>4)?(?P<n>n)?OFF)?(?P<rest>.*)")
_BINARY_OFF = re.compile(rb"\s*OFF BINARY[^\n]*\n")
_NORMAL, _COLOUR = ["nx", "ny", "nz"], ["red", "green", "blue"]


def read_obj(path: Path) -> list[Column]:
    text = path.read_text("utf-8-sig", "replace").replace("\\\n", " ")
    vertices = re.findall(r"(?m)^[ \t]*v(?!\S)([^#\n]*)", text)
    if not vertices or "\0" in text:
        raise ReadError("it is not an OBJ file in UTF-8 with vertices")
    table = rows(vertices, least_width=3)
    return named(["x", "y", "z", *(_COLOUR if table.shape[1] == 6 else [])], table)


def read_off(path: Path) -> list[Column]:
    with path.open("rb") as file:
        if binary := _BINARY_OFF.match(file.read(1000)):
            file.seek(binary.end())
            return named("xyz", _binary_vertices(file.read()))
        file.seek(0)
        with filled_lines(file) as lines:
            return _text_vertices(filter(str.strip, (line.partition("#")[0] for line in lines)))


def _text_vertices(lines: Iterator[str]) -> list[Column]:
    kind = _OFF.match(next(lines, ""))
    assert kind  # every part of it is optional
    dimensions, vertices, faces = _counts(kind["rest"], lines, has_dimension=bool(kind["n"]))
    table = promised_rows(lines, vertices, least_width=dimensions + bool(kind["w"]))
    if (held := sum(1 for _ in lines)) != faces:
        raise ReadError(
            f"its header promises {faces:,} faces, but {held:,} lines follow its points"
        )
    if kind["w"]:
        with np.errstate(all="ignore"):  # a point at infinity is skipped later
            table[:, :dimensions] /= table[:, dimensions, None]
        table = np.delete(table, dimensions, axis=1)
    if dimensions != 3:
        return named([], table[:, :dimensions])
    return named([*"xyz", *_NORMAL * bool(kind["normals"]), *_COLOUR * bool(kind["colour"])], table)


def _counts(first: str, lines: Iterator[str], has_dimension: bool) -> tuple[int, int, int]:
    """The dimensions, vertices and faces. The count of edges is not used, and may be left out."""
    words = [] if has_dimension else ["3"]
    for line in chain([first], lines):
        words += line.split()
        if len(words) >= 3:
            break
    if len(words) not in (3, 4) or not all(word.isdecimal() and len(word) < 18 for word in words):
        raise ReadError("its OFF header is not valid: it must count the vertices and faces")
    return int(words[0]), int(words[1]), int(words[2])


def _binary_vertices(content: bytes) -> Array:
    count, start = int.from_bytes(content[:4]), 12  # after the three counts
    if len(content) < start + 12 * count:
        raise ReadError(f"it is cut short: its header promises {count:,} points")
    return np.ndarray((count, 3), ">f4", content, start)
