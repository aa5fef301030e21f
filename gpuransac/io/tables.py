"""Tables of numbers as text: separated by commas, semicolons, tabs or spaces."""

import csv
import io
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuransac.io.columns import Column, ReadError

_LINES_TO_JUDGE_BY = 200
_MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "-nan", "NAN", "null", "NULL", "None")
_NUMBER = r"(?i)[+-]?((\d+{0}?\d*|{0}\d+)(e[+-]?\d+)?|inf|infinity)"
# A comment fills its line or follows a number, so that "#N/A" and "mast #2" stay cells.
_COMMENT = re.compile(r"(?m)^[ \t]*#(?!N/A|[A-Z/0]+[!?]).*|(?<=[\d.])[ \t]+#(?!N/A|[A-Z/0]+[!?]).*")
_BLANK_ROW = re.compile(r'\n[ \t,;"]+(?![^\n])')
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Dialect(NamedTuple):
    separator: str | None
    """None for any run of spaces and tabs."""
    decimal: str

    def cells(self, line: str) -> list[str]:
        if self.separator is None:
            return (
                shlex.split(line, posix=False)
                if line.count('"') in range(2, 99, 2)
                else line.split()
            )
        row = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        return [cell.strip() for cell in row]

    def is_number(self, cell: str) -> bool:
        return bool(re.fullmatch(_NUMBER.format(re.escape(self.decimal)), cell.strip('"')))

    def is_text(self, cell: str) -> bool:
        return cell not in _MISSING and not self.is_number(cell)


_DIALECTS = [Dialect(gap, point) for gap in (";", "\t", ",", "|", None) for point in ".,"]


def read_table(path: Path) -> list[Column]:
    """Each column of the table, below any title and header. Empty cells are NaN."""
    text = _BLANK_ROW.sub("\n", path.read_text(encoding="utf-8-sig", errors="replace"))
    head = dict(islice(_filled_lines(text), _LINES_TO_JUDGE_BY))
    if any("\0" in line for line in head.values()):
        raise ReadError("this is not UTF-8 text; save the table as UTF-8 CSV")
    text = _COMMENT.sub("", text) if "#" in text else text
    lines = dict(islice(_filled_lines(text), _LINES_TO_JUDGE_BY))
    try:
        dialect = max(_DIALECTS, key=lambda each: _fitness(each, list(lines.values())))
        rows = {number: dialect.cells(line) for number, line in lines.items()}
    except (csv.Error, ValueError) as error:
        raise ReadError(f"this is not a table: {error}") from None
    if not any(dialect.is_number(cell) for cells in rows.values() for cell in cells):
        raise ReadError("there are no rows of numbers in it")
    _refuse_thousands(dialect, rows)

    first, is_numeric = _find_body(dialect, rows)
    above = [line for number, line in head.items() if number < first]
    names = _names(dialect, above[-1].lstrip("#/ ") if above else "", len(is_numeric))
    frame = _parse(text, dialect, first, len(is_numeric))
    columns = [
        _column(name, frame[at], dialect, numeric)
        for at, (name, numeric) in enumerate(zip(names, is_numeric, strict=True))
    ]
    if names[0] == "" and any(names):  # pandas and R leave their row numbers unnamed
        columns[0] = Column(None, None, "it holds the row numbers")
    return columns


def _filled_lines(text: str) -> Iterator[tuple[int, str]]:
    lines = enumerate((line[0] for line in re.finditer(r"(?m)^.*", text)), 1)
    return ((number, line) for number, line in lines if line.strip(' \t,;"'))


def _fitness(dialect: Dialect, lines: list[str]) -> int:
    """How much of the text the dialect explains as numbers."""
    rows = [dialect.cells(line) for line in lines]
    return sum(
        len(x) + 1 for cells in rows if len(cells) > 1 for x in cells if dialect.is_number(x)
    )


def _refuse_thousands(dialect: Dialect, rows: dict[int, list[str]]) -> None:
    # With semicolons, a comma is the decimal mark wherever such files are written.
    if dialect.decimal != "," or dialect.separator == ";":
        return
    marked = [(n, x) for n, row in rows.items() for x in row if "," in x and dialect.is_number(x)]
    if marked and all(_GROUPED_THOUSANDS.fullmatch(cell) for _, cell in marked):
        raise ReadError(
            f"line {marked[0][0]}: the comma in {marked[0][1]!r} could mark decimals or thousands; "
            "save the table with decimal points and no thousands separators"
        )


def _find_body(dialect: Dialect, rows: dict[int, list[str]]) -> tuple[int, list[bool]]:
    """The first line of data, and which columns mostly hold numbers."""
    with_numbers = {n: cells for n, cells in rows.items() if any(map(dialect.is_number, cells))}
    width = Counter(map(len, reversed(with_numbers.values()))).most_common(1)[0][0]
    body = [cells for cells in with_numbers.values() if len(cells) == width]
    is_numeric = [
        sum(map(dialect.is_number, cells)) >= max(sum(map(dialect.is_text, cells)), 1)
        for cells in zip(*body, strict=True)
    ]
    first = None
    for number, cells in rows.items():
        expected_numbers = list(compress(cells, is_numeric))
        has_text = any(map(dialect.is_text, expected_numbers))
        if not any(map(dialect.is_number, expected_numbers)):
            # A header shows that all above it was a title. Without text, it is a row of NaN.
            first = None if has_text or len(cells) != width else first or number
        elif not has_text:
            first = first or number
            break
        elif len(cells) == width and all(cells):  # a title with a number in it, or a mistyped row
            first = first or number
    if first is None:
        raise ReadError("there are no rows of numbers in it")
    _check_width(first, rows[first], width)
    return first, is_numeric


def _names(dialect: Dialect, header: str, width: int) -> list[str | None]:
    names = [cell.strip('"') for cell in dialect.cells(header)] if header else []
    if len(names) == width - 1 and header.startswith('"'):  # R's write.table
        names.insert(0, "")
    elif len(names) == width - 1 and dialect.separator:  # the rows end with a separator
        names.append("")
    return list(names) if len(names) == width else [None] * width


def _parse(text: str, dialect: Dialect, first: int, width: int) -> Any:
    import pandas as pd

    body = "\n" * (first - 1) + text.split("\n", first - 1)[-1]  # errors keep their line numbers
    try:
        frame = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=dialect.separator or r"\s+",
            decimal=dialect.decimal,
            header=None,
            skipinitialspace=True,
            na_values=_MISSING,
            keep_default_na=False,
            low_memory=False,
        ).reindex(columns=range(width))
    except pd.errors.ParserError as error:
        raise ReadError(str(error).rpartition("C error: ")[2].strip()) from None
    # pandas pads a short row, as if the cells that it lacks were known to be the last ones.
    ends_empty = frame[width - 1].isna().to_numpy()
    if ends_empty.any() and not ends_empty.all():
        for number, line in compress(_filled_lines(body), ends_empty):
            _check_width(number, dialect.cells(line), width)
    return frame


def _check_width(line: int, cells: list[str], width: int) -> None:
    if len(cells) != width:
        raise ReadError(f"line {line} has {len(cells)} cells, but most have {width}")


def _column(name: str | None, cells: Any, dialect: Dialect, is_numeric: bool) -> Column:
    if cells.dtype.kind in "fiu" and cells.notna().any():
        return Column(name, cells.to_numpy(np.float64))
    if not is_numeric:
        return Column(name, None, "it holds no numbers")
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells.fillna("").astype(str).str.strip()):
        if dialect.is_text(cell):
            return Column(name, values, f"{cell!r} in data row {row + 1} is not a number")
        if cell not in _MISSING:
            values[row] = float(cell.replace(",", "."))
    return Column(name, values)
