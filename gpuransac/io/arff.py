"""Weka's ARFF tables."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpuransac.io.columns import Column, ReadError
from gpuransac.io.headers import NO_ROWS

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_CELL = re.compile(r"""\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,]*?))\s*(?:,|$)""")


def read_arff(path: Path) -> list[Column]:
    """SciPy reads the header. It would guess the quoting from one row, and drop surplus cells."""
    from scipy.io import arff

    lines = [line.strip() for line in path.read_text("utf-8-sig", "replace").split("\n")]
    start = next((at + 1 for at, line in enumerate(lines) if line.lower().startswith("@data")), 0)
    if not start:
        raise ReadError("it is not an ARFF file: it has no @data line")
    try:
        header = arff.loadarff(io.StringIO("\n".join(lines[:start])))[1]
    except (arff.ArffError, ValueError, NotImplementedError, csv.Error) as error:
        raise ReadError(f"its ARFF header cannot be read ({error}); try it as CSV") from None

    names, numbered = header.names(), enumerate(lines[start:], start + 1)
    rows = [_cells(number, x, len(names)) for number, x in numbered if x and x[0] != "%"]
    if not rows:
        raise ReadError(NO_ROWS)
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return [_column(name, cells, *header[name]) for name, cells in columns]


def _cells(number: int, line: str, width: int) -> list[str]:
    if line.startswith("{"):
        raise ReadError(f"line {number} is sparse ARFF, which is not supported; try it as CSV")
    if re.search("['\"%]", line):
        bare = re.sub(rf"({_QUOTED})|\s*%.*", r"\1", line)
        cells = [re.sub(r"\\(.)", r"\1", "".join(parts)) for parts in _CELL.findall(bare)[:-1]]
    else:
        cells = line.split(",")
    if len(cells) != width:
        raise ReadError(f"line {number} has {len(cells)} cells, but there are {width} attributes")
    return cells


def _column(name: str, cells: Sequence[str], kind: str, categories: Any) -> Column:
    words = np.array([cell.strip() for cell in cells], object)
    if kind != "nominal" or "?" not in categories:
        words[words == "?"] = np.nan
    if kind == "nominal":
        known = {_letters(category) for category in (*categories, "?")}
        for word in {cell.strip() for cell in cells}:
            if _letters(word) not in known:
                raise ReadError(f"column {name}: {word!r} is not one of its declared values")
    if kind != "numeric":
        return Column(name, None, "it holds categories", words, is_declared=True)
    try:
        return Column(name, words.astype(np.float64))
    except ValueError as error:
        raise ReadError(f"column {name}: {error}") from None


def _letters(category: str) -> str:
    """SciPy may leave spaces, quotes and escapes in a declared category."""
    return re.sub(r"""[\s'"\\]""", "", category)
