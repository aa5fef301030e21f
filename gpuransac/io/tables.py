"""Tables as text: separated by commas, semicolons, tabs or spaces."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import compress, dropwhile, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from gpuransac.io.columns import Column, ReadError, named
from gpuransac.io.dialects import MISSING, Dialect, dialect_of
from gpuransac.io.headers import NO_ROWS, check_width, column_names, find_body, pop_row_count

_ENCODING = "utf-8-sig"
_LINES_TO_JUDGE_BY, _LINES_OF_A_HEAD = 200, 1000
_BYTES_WORTH_PANDAS = 16 << 20  # which parses four times as fast as NumPy, but is slow to load
_ONLY_NUMBERS = {
    "chunksize": 1 << 18,
    "header": None,
    "dtype": np.float64,
    "na_values": ["nan", "NaN"],
    "keep_default_na": False,  # so that a short row is an error
    "quoting": csv.QUOTE_NONE,
    "encoding_errors": "replace",
    "compression": None,
}
# A comment fills its line or follows numbers, so that "mast #2", "#N/A" and "#DIV/0!" stay cells.
_COMMENT = r"(?m)^(?:[ \t]*#(?!N/A|[A-Z/0]+[!?]{})|([-+\d.,;eE \t]*[\d.])[ \t]+#(?!N/A)).*"
_BLANK_ROW = re.compile(r'\n[ \t,;"]+(?![^\n])')


class _Form(NamedTuple):
    """What a table's first lines say about it."""

    dialect: Dialect
    first: int
    """The number of the first line of data."""
    width: int
    names: list[str] | None
    promised: tuple[int, int] | None
    """The line of a count of the rows, and that count."""


def read_table(path: Path) -> list[Column]:
    """Each column of the table, below any title and header. Empty cells are NaN."""
    with path.open(encoding=_ENCODING, errors="replace") as file:
        head = "".join(islice(file, _LINES_OF_A_HEAD))
        is_whole = not file.read(1)
    form, columns, text = None, None, _cleaned(head)
    if is_whole or len(_first_lines(text)) == _LINES_TO_JUDGE_BY:
        columns = _plain_numbers(path, form := _form_of(head, text))
    if form is None or columns is None:
        text = _cleaned(whole := path.read_text(_ENCODING, "replace"))
        columns = _any_cells(text, form := form or _form_of(whole, text))
    if form.names and not form.names[0]:  # pandas and R leave their row numbers unnamed
        columns[0] = Column(None, None, "it holds the row numbers")
    return columns


def _plain_numbers(path: Path, form: _Form) -> list[Column] | None:
    """Without holding the text. None if there is anything but numbers, as many in each row."""
    if form.dialect.decimal != ".":
        return None
    separator, skipped = form.dialect.separator, form.first - 1
    is_large = path.stat().st_size > _BYTES_WORTH_PANDAS
    try:
        with path.open(encoding=_ENCODING, errors="replace") as file:
            lines = islice(file, skipped, skipped + _LINES_OF_A_HEAD if is_large else None)
            table = np.loadtxt(lines, delimiter=separator, comments=None, ndmin=2)
        if is_large:
            settings = {"sep": separator or r"\s+", "skiprows": skipped} | _ONLY_NUMBERS
            with pd.read_csv(path, **settings) as chunks:
                table = np.concatenate([chunk.to_numpy() for chunk in chunks])
    except ValueError:
        return None
    if table.shape[1] != form.width or np.isnan(table[0]).any():
        return None
    _check_count(form, len(table))
    return named(form.names or [], table)


def _any_cells(text: str, form: _Form) -> list[Column]:
    dialect, first, width, names, _ = form
    frame = _parse(text, dialect, first, width)
    _check_count(form, len(frame))
    return [_column(names[at] if names else None, frame[at], dialect) for at in range(width)]


def _cleaned(whole: str) -> str:
    """With the same lines, but blank ones for comments."""
    if "\0" in whole:
        raise ReadError(
            "this is not UTF-8 text; save a table as UTF-8 CSV, or give it its own extension"
        )
    text = _BLANK_ROW.sub("\n", whole).replace("\N{MINUS SIGN}", "-")
    return _without_comments(text) if "#" in text else text


def _first_lines(text: str) -> dict[int, str]:
    return dict(islice(_filled_lines(text), _LINES_TO_JUDGE_BY))


def _form_of(whole: str, text: str) -> _Form:
    """From a table or its head, as it is and `_cleaned`."""
    if not (lines := _first_lines(text)):
        raise ReadError(NO_ROWS)
    dialect = dialect_of(lines)
    rows = {number: dialect.cells(line) for number, line in lines.items()}
    promised = pop_row_count(dialect, rows)
    first, width = find_body(dialect, rows)

    top = takewhile(lambda line: line[0] < first, _filled_lines(whole))
    above = {number: _titles(dialect, line, width) for number, line in top}
    names = column_names(
        above={number: cells for number, cells in above.items() if number in lines},
        comments={number: cells for number, cells in above.items() if number not in lines},
        body=[cells for number, cells in rows.items() if number >= first],
    )
    return _Form(dialect, first, width, names, promised)


def _check_count(form: _Form, rows: int) -> None:
    if form.promised and form.promised[1] != rows:
        line, count = form.promised
        raise ReadError(
            f"line {line} has 1 cell, but most have {form.width}; if it counts the rows, it "
            f"promises {count:,} and there are {rows:,}"
        )


def _titles(dialect: Dialect, line: str, width: int) -> list[str]:
    cells = dialect.cells(line.lstrip("#/ ") or "#")
    if line.startswith("//X Y Z ") and len(cells) > width > 3:  # CloudCompare's may hold spaces
        return cells[:3] + [""] * (width - 3)
    return [cells[0].lstrip("/"), *cells[1:]]  # a spreadsheet may have quoted the slashes


def _without_comments(text: str) -> str:
    others = [line for _, line in islice(_filled_lines(text), _LINES_TO_JUDGE_BY) if line[0] != "#"]
    numeric = sum(bool(re.match(r'\s*"?[-+.\d]', line)) for line in others)
    # Where the first column holds text, "#ff0000," starts a row.
    exception = "" if 2 * numeric >= len(others) > 1 else r"|[^\s#,;]+[,;\t]"
    return re.sub(_COMMENT.format(exception), r"\1", text)


def _filled_lines(text: str) -> Iterator[tuple[int, str]]:
    lines = enumerate((line[0] for line in re.finditer(r"(?m)^.*", text)), 1)
    return ((number, line) for number, line in lines if line.strip(' \t,;"'))


def _parse(text: str, dialect: Dialect, first: int, width: int) -> Any:
    try:
        frame = pd.read_csv(
            _from_line(first, text),
            sep=dialect.separator or r"\s+",
            decimal=dialect.decimal,
            header=None,
            skipinitialspace=True,
            na_values=MISSING,
            keep_default_na=False,
            low_memory=False,
        ).reindex(columns=range(width))
    except pd.errors.ParserError as error:
        raise ReadError(str(error).rpartition("C error: ")[2].strip()) from None
    if '"' in text and _has_cells_of_several_lines(frame, dialect, width):
        return frame
    # pandas pads a short row, as if the cells that it lacks were known to be the last ones.
    ends_empty = frame[width - 1].isna().to_numpy()
    if ends_empty.any() and not ends_empty.all():
        body = dropwhile(lambda line: line[0] < first, _filled_lines(text))
        for number, line in compress(body, ends_empty):
            check_width(number, dialect.cells(line), width)
    return frame


def _from_line(first: int, text: str) -> io.BytesIO:
    """With the lines above made blank, so that errors keep their numbers; and with one copy."""
    stream = io.BytesIO(text.encode())
    start = sum(map(len, islice(stream, first - 1))) - (first - 1)
    stream.seek(start)
    stream.write(b"\n" * (first - 1))
    stream.seek(start)
    return stream


def _has_cells_of_several_lines(frame: Any, dialect: Dialect, width: int) -> bool:
    """A quoted note may hold line breaks, but not whole rows: those follow a stray quote."""
    texts = frame.select_dtypes(exclude="number").stack().dropna().astype(str)
    long_cells = texts[texts.str.contains("\n", regex=False)]
    for (row, _), cell in long_cells.items():
        for cells in map(dialect.cells, filter(None, cell.split("\n")[1:])):
            if len(cells) == width and any(map(dialect.is_number, cells)):
                raise ReadError(f"a quote in data row {row + 1} is not closed on its line")
    return len(long_cells) > 0


def _column(name: str | None, cells: Any, dialect: Dialect) -> Column:
    if cells.isna().all():
        return Column(name, None, "it is empty")
    if cells.dtype.kind in "fiu":
        return Column(name, cells.to_numpy(np.float64))
    texts = cells.astype("string").str.strip().replace(list(MISSING), None)
    distinct = texts.dropna().unique()
    numbers = {x: float(x.replace(",", ".")) for x in distinct if dialect.is_number(x)}
    words = texts.to_numpy(object, na_value=np.nan)
    if not numbers:
        return Column(name, None, "it holds no numbers", words)
    values = texts.map(numbers).to_numpy(np.float64, na_value=np.nan)
    if stray := next(filter(dialect.is_text, distinct), None):
        row = words.tolist().index(stray) + 1
        return Column(name, values, f"{stray!r} in data row {row} is not a number", words)
    return Column(name, values)
