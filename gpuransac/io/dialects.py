"""How a table's lines divide into cells, and which cells are numbers."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from gpuransac.io.columns import ReadError

MISSING = ("", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NAN")
NULLS = ("None", "null", "NULL")
"""These are missing among numbers, but may be the name of a class."""

_NUMBER = r"(?i)[+-]?((\d+{0}?\d*|{0}\d+)(e[+-]?\d+)?|inf|infinity)"
_SPACED_CELL = re.compile(r'"([^"]*)"(?!\S)|(\S+)')
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Dialect(NamedTuple):
    separator: str | None
    """None for any run of spaces and tabs."""
    decimal: str

    def cells(self, line: str) -> list[str]:
        if self.separator is None:
            return [quoted or bare for quoted, bare in _SPACED_CELL.findall(line)]
        row = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        return [cell.strip() for cell in row]

    def is_number(self, cell: str) -> bool:
        return bool(re.fullmatch(_NUMBER.format(re.escape(self.decimal)), cell, re.ASCII))

    def is_text(self, cell: str) -> bool:
        return cell not in MISSING and cell not in NULLS and not self.is_number(cell)


_DIALECTS = [Dialect(gap, point) for gap in (";", "\t", ",", "|", None) for point in ".,"]


def dialect_of(lines: dict[int, str]) -> Dialect:
    """The dialect that explains the most of these numbered lines."""
    try:
        dialect = max(_DIALECTS, key=lambda each: _fitness(each, list(lines.values())))
    except csv.Error as error:
        raise ReadError(f"this is not a table: {error}") from None
    # With semicolons, a comma is the decimal mark wherever such files are written.
    if dialect.decimal == "," and dialect.separator != ";":
        _refuse_thousands(dialect, lines)
    return dialect


def usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _fitness(dialect: Dialect, lines: list[str]) -> tuple[int, int]:
    """The characters that are read as numbers, and then the lines that have the usual width."""
    rows = [dialect.cells(line) for line in lines]
    # "10 to 19,no" has numbers between spaces, but a stray comma on every line says otherwise.
    strays = ([x for x in row if re.search("[,;]", x) and dialect.is_text(x)] for row in rows)
    divided = [row for row in rows if len(row) > 1]
    if not divided or (dialect.separator is None and all(strays)):
        return 0, 0
    numbers = sum(len(cell) + 1 for row in divided for cell in row if dialect.is_number(cell))
    width = usual_width(divided)
    return numbers, sum(len(row) == width for row in divided)


def _refuse_thousands(dialect: Dialect, lines: dict[int, str]) -> None:
    cells = [(number, cell) for number, line in lines.items() for cell in dialect.cells(line)]
    marked = [(number, cell) for number, cell in cells if "," in cell and dialect.is_number(cell)]
    if marked and all(_GROUPED_THOUSANDS.fullmatch(cell) for _, cell in marked):
        raise ReadError(
            f"line {marked[0][0]}: the comma in {marked[0][1]!r} could mark decimals or thousands; "
            "save the table with decimal points and no thousands separators"
        )
