"""Where a table's data begins, below any titles, and what its columns are called."""

from itertools import compress

from gpuransac.io.columns import ReadError
from gpuransac.io.dialects import Dialect, usual_width

Rows = dict[int, list[str]]
"""The cells of a table's first lines, by line number."""

NO_ROWS = "there are no rows of data in it"


def pop_row_count(dialect: Dialect, rows: Rows) -> tuple[int, int] | None:
    """Take out a count above the rows, as CloudCompare writes one. Gives its line and its value."""
    first = next((n for n, cells in rows.items() if any(map(dialect.is_number, cells))), None)
    if first is None or not rows[first][0].isdecimal():
        return None
    # A spreadsheet pads it with empty cells, which without such a title could be a row of data.
    has_title = any(cells[0].startswith("//") for n, cells in rows.items() if n < first)
    if any(rows[first][1:]) or (len(rows[first]) > 1 and not has_title):
        return None
    below = [cells for number, cells in rows.items() if number > first]
    return (first, int(rows.pop(first)[0])) if below and usual_width(below) > 1 else None


def find_body(dialect: Dialect, rows: Rows) -> tuple[int, int]:
    """The first line of data, and the number of cells in a row."""
    with_numbers = [cells for cells in rows.values() if any(map(dialect.is_number, cells))]
    body = with_numbers if 2 * len(with_numbers) > len(rows) - 10 else []
    width = usual_width(body or list(rows.values()))
    is_numeric = [
        sum(map(dialect.is_number, cells)) >= max(sum(map(dialect.is_text, cells)), 1)
        for cells in zip(*[cells for cells in body if len(cells) == width], strict=True)
    ]
    if any(is_numeric):
        first = _first_numeric_row(dialect, rows, is_numeric)
    else:
        first = _first_text_row({n: cells for n, cells in rows.items() if len(cells) == width})
    if first is None:
        raise ReadError(NO_ROWS)
    check_width(first, rows[first], width)
    return first, width


def check_width(line: int, cells: list[str], width: int) -> None:
    if len(cells) != width:
        raise ReadError(f"line {line} has {len(cells)} cells, but most have {width}")


def column_names(above: Rows, comments: Rows, body: list[list[str]]) -> list[str]:
    """From the likeliest line above the body. A column of row numbers is named ""."""
    width = len(body[0])
    for lines in (above, comments):
        for number, cells in sorted(lines.items(), key=_likelihood, reverse=True):
            if len(cells) == width - 1 and not any(row[-1] for row in body):
                return [*cells, ""]  # the rows end with a separator
            if len(cells) == width - 1 and _starts_with_row_numbers(body):
                return ["", *cells]  # as R writes them
            if len(cells) == width or (lines is above and _names_axes(cells)):
                check_width(number, cells, width)
                return cells
    return []


def _likelihood(line: tuple[int, list[str]]) -> tuple[bool, bool, int]:
    """A header's names differ, which those of a line of units below it seldom do."""
    number, cells = line
    return _names_axes(cells), len(set(cells)) == len(cells), number


def _names_axes(cells: list[str]) -> bool:
    names = {cell.casefold() for cell in cells}
    return names >= {"x", "y"} or names >= {"x1", "y1"}


def _starts_with_row_numbers(body: list[list[str]]) -> bool:
    firsts = [row[0] for row in body]
    return any(firsts == [str(at + start) for at in range(len(body))] for start in (0, 1))


def _first_numeric_row(dialect: Dialect, rows: Rows, is_numeric: list[bool]) -> int | None:
    first = None
    for number, cells in rows.items():
        expected_numbers = list(compress(cells, is_numeric))
        has_text = any(map(dialect.is_text, expected_numbers))
        below = [row for n, row in rows.items() if n > number and len(row) == len(cells)]
        if _is_default_header(cells, below) or _names_by_number(dialect, cells, below):
            first = None
        elif not any(map(dialect.is_number, expected_numbers)):
            # A header shows that all above it was a title. Without text, it is a row of NaN.
            first = None if has_text or len(cells) != len(is_numeric) else first or number
        elif not has_text:
            return first or number
        elif len(cells) == len(is_numeric):  # a title with a number in it, or a mistyped row
            first = first or number
    return first


def _is_default_header(cells: list[str], below: list[list[str]]) -> bool:
    """pandas numbers unnamed columns from 0, and writes no float as a whole number."""
    counting = [str(at) for at in range(len(cells))]
    if cells == ["", *counting[:-1]]:
        return _starts_with_row_numbers(below)
    return cells == counting and len(below) > 5 and not any(row[0].isdecimal() for row in below)


def _names_by_number(dialect: Dialect, cells: list[str], below: list[list[str]]) -> bool:
    """Rising numbers, such as wavelengths, and a name above a few classes that is none of them."""
    numbers = [float(cell.replace(",", ".")) for cell in cells if dialect.is_number(cell)]
    columns = zip(cells, map(set, zip(*below, strict=True)), strict=False)
    words = [(cell, column) for cell, column in columns if dialect.is_text(cell)]
    return (
        bool(words)
        and numbers == sorted(set(numbers))
        and all(
            cell not in column
            and 5 * len(column) < len(below)
            and all(map(dialect.is_text, column))
            for cell, column in words
        )
    )


def _first_text_row(rows: Rows) -> int | None:
    """Among categories, a header is a first row whose cells mostly never come again."""
    (top, names), *others = rows.items()
    recurring = sum(any(name == cells[at] for _, cells in others) for at, name in enumerate(names))
    if 2 * recurring >= len(names):
        return top
    return others[0][0] if others else None
