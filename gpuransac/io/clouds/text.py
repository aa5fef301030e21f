"""Points as lines of numbers, which is how all the text formats hold them."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import batched, islice
from typing import BinaryIO

import numpy as np

from gpuransac.backends import Array
from gpuransac.io.columns import ReadError
from gpuransac.io.dialects import Dialect, dialect_of

_LINES_AT_ONCE = 1 << 16
_LINES_TO_JUDGE_BY = 200
_WINDOWS_NAN = re.compile(r"(?i)1\.#(QNAN|SNAN|IND|INF)0*|nan\(\w*\)")


@contextmanager
def filled_lines(file: BinaryIO) -> Iterator[Iterator[str]]:
    """The rest of the file, without blank lines. It is closed afterwards."""
    with io.TextIOWrapper(file, "utf-8-sig", "replace") as text:
        yield filter(str.strip, text)


def promised_rows(lines: Iterator[str], count: int, least_width: int | None = None) -> Array:
    """As `rows`, for the next `count` lines."""
    table = rows(islice(lines, min(count, 2**62)), least_width)
    if len(table) != count:
        raise ReadError(f"its header promises {count:,} points, but it holds {len(table):,}")
    return table


def rows(lines: Iterable[str], least_width: int | None = None) -> Array:
    """A table in float64, since map coordinates have more digits than a declared float.

    The rows must be of one length, unless `least_width` is given. Then NaN fills short ones.
    """
    blocks: list[Array] = []
    dialect, done = None, 0
    for block in batched(lines, _LINES_AT_ONCE, strict=False):
        dialect = dialect or _dialect(block)
        plain = _plain(block, dialect)
        width = blocks[0].shape[1] if blocks else len(plain[0].split())
        try:
            table = np.loadtxt(plain, ndmin=2, comments=None)
        except ValueError:
            table = None
        if table is None or table.shape != (len(block), width) or width < (least_width or 0):
            table = _line_by_line(plain, done, width, least_width)
        blocks.append(table)
        done += len(block)
    widest = max((block.shape[1] for block in blocks), default=least_width or 0)
    padded = [np.pad(x, [(0, 0), (0, widest - x.shape[1])], constant_values=np.nan) for x in blocks]
    return np.concatenate(padded or [np.empty((0, widest))])


def _dialect(lines: tuple[str, ...]) -> Dialect:
    top = [line.strip() for line in lines[:_LINES_TO_JUDGE_BY]]
    if not re.search("[,;]", "".join(top)):
        return Dialect(None, ".")
    return dialect_of(dict(enumerate(top, 1)))


def _plain(lines: tuple[str, ...], dialect: Dialect) -> list[str]:
    """With spaces between the numbers, and decimal points."""
    text = "\0".join(lines).replace(dialect.separator or " ", " ").replace(dialect.decimal, ".")
    return (_WINDOWS_NAN.sub("nan", text) if "#" in text or "(" in text else text).split("\0")


def _line_by_line(lines: list[str], done: int, width: int, least_width: int | None) -> Array:
    found = []
    for number, line in enumerate(lines, done + 1):
        try:
            found.append([float(word) for word in line.split()])
        except ValueError:
            raise ReadError(f"point {number:,} cannot be read: {line.strip()[:80]!r}") from None
        if len(found[-1]) < least_width if least_width else len(found[-1]) != width:
            raise ReadError(
                f"point {number:,} cannot be read: it has {len(found[-1])} numbers, not "
                f"{least_width or width}"
            )
    widest = max(map(len, found))
    return np.array([row + [np.nan] * (widest - len(row)) for row in found])
