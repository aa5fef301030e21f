"""Weka's ARFF tables. SciPy's reader guesses the quoting from one row, and has no sparse rows."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuransac.io.columns import Column, ReadError
from gpuransac.io.headers import NO_ROWS

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}|(\w+).*)")
_CELL = re.compile(rf"\s*({_QUOTED}|[^,]*?)\s*(?:,|$)")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
_COMMENT = re.compile(rf"({_QUOTED})|\s*%.*")
_WEIGHT = re.compile(r"(?<=.)[\s,]*\{\s*[-+.\deE]+\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC, _TEXT = ("numeric", "real", "integer"), ("string", "date")


class _Attribute(NamedTuple):
    name: str
    is_numeric: bool
    categories: list[str] | None
    """As they are written, for a nominal attribute."""

    @property
    def omitted(self) -> str:
        """What a sparse row means by leaving it out."""
        return "0" if self.is_numeric else (self.categories or ["?"])[0]


def read_arff(path: Path) -> list[Column]:
    texts = path.read_text("utf-8-sig", "replace").split("\n")
    bare = ((_COMMENT.sub(r"\1", text) if "%" in text else text).strip() for text in texts)
    lines = ((number, line) for number, line in enumerate(bare, 1) if line)
    attributes = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@attribute"):
            attributes.append(_attribute(number, line))
    else:
        raise ReadError("it is not an ARFF file: it has no @data line")

    rows = [_cells(number, line, attributes) for number, line in lines if line.lower() != "@end"]
    if not rows:
        raise ReadError(NO_ROWS)
    return list(map(_column, attributes, zip(*rows, strict=True), strict=True))


def _attribute(number: int, line: str) -> _Attribute:
    found = _ATTRIBUTE.fullmatch(line)
    if found and found[2] is not None:
        # Weka divides at spaces too, but other writers leave a category with spaces unquoted.
        cells = _CELL.findall(found[2])[:-1]
        words = _WORD.findall(found[2])
        return _Attribute(_unquoted(found[1]), False, cells + words if cells[1:] else words + cells)
    if found and found[3].lower() in _NUMERIC + _TEXT:
        return _Attribute(_unquoted(found[1]), found[3].lower() in _NUMERIC, None)
    raise ReadError(f"line {number}: an attribute must be numeric, nominal, a string or a date")


def _cells(number: int, line: str, attributes: list[_Attribute]) -> list[str]:
    """Each as it is written, with any quotes. A row's weight is left out."""
    line = _WEIGHT.sub("", line) if line[-1] == "}" else line
    if line[0] == "{":
        return _sparse_cells(number, line, attributes)
    cells = _CELL.findall(line)[:-1] if "'" in line or '"' in line else line.split(",")
    if len(cells) != len(attributes) and len(words := _WORD.findall(line)) == len(attributes):
        return words
    if len(cells) != len(attributes):
        raise ReadError(
            f"line {number} has {len(cells)} cells, but there are {len(attributes)} attributes"
        )
    return cells


def _sparse_cells(number: int, line: str, attributes: list[_Attribute]) -> list[str]:
    cells, words = [attribute.omitted for attribute in attributes], _WORD.findall(line[1:-1])
    places = [int(word) if word.isdecimal() else len(cells) for word in words[::2]]
    is_valid = len(set(places)) == len(words) / 2 and max(places, default=-1) < len(cells)
    if line[-1] != "}" or not is_valid:
        raise ReadError(f"line {number} is not a sparse row of {len(cells)} attributes")
    for place, word in zip(places, words[1::2], strict=True):
        cells[place] = word
    return cells


def _column(attribute: _Attribute, cells: Sequence[str]) -> Column:
    name = attribute.name
    meaning = {x: np.nan if x.strip() == "?" else _unquoted(x.strip()) for x in set(cells)}
    if attribute.categories is not None:
        declared = {np.nan, *map(_unquoted, attribute.categories)}
        if stray := [meaning[cell] for cell in cells if meaning[cell] not in declared]:
            raise ReadError(f"column {name}: {stray[0]!r} is not one of its declared values")
    words = np.array([meaning[cell] for cell in cells], object)
    if not attribute.is_numeric:
        return Column(name, None, "it holds categories", words, is_declared=True)
    try:
        return Column(name, words.astype(np.float64))
    except ValueError as error:
        raise ReadError(f"column {name}: {error}") from None


def _unquoted(word: str) -> str:
    if word[:1] not in ("'", '"') or not re.fullmatch(_QUOTED, word):
        return word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])
