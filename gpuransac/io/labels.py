"""Writing each row's label."""

import csv
import io
from pathlib import Path
from typing import BinaryIO

import numpy as np
lazy import msgspec

from gpuransac.backends import Array
from gpuransac.io.clouds.las_writing import write_labelled_copy, write_new_scan
from gpuransac.io.clouds.ply import write_ply
from gpuransac.io.problems import Problem
from gpuransac.slices import pieces

SUFFIXES = (".csv", ".npy", ".ply", ".las", ".laz")
LAS = SUFFIXES[-2:]


def write_labels(
    file: BinaryIO,
    suffix: str,
    labels: Array,
    problem: Problem,
    source: Path,
    las_class: int | None = None,
) -> None:
    """NPY, and LAS from LAS, cover all of the source's rows; others those that were read.

    In a LAS file, the rows that have a label also get the `las_class`, if there is one.
    """
    of_all = labels = labels.astype(np.int32)
    if problem.chosen is not None:
        of_all = np.full(len(problem.chosen), -1, np.int32)
        of_all[problem.chosen] = labels
    if suffix == ".npy":
        np.save(file, of_all)
    elif suffix == ".csv":
        _write_csv(file, problem, labels)
    elif suffix == ".ply":
        write_ply(file, _points(problem), label=labels)
    elif source.suffix.lower() in LAS:
        write_labelled_copy(file, source, of_all, suffix == ".laz", las_class)
    else:
        write_new_scan(file, _points(problem), labels, suffix == ".laz", las_class)


def column_names(problem: Problem) -> list[str]:
    """A name for each column, where the problem has one for each array."""
    tables = _tables(problem)
    if sum(table.shape[1] for table in tables) == len(problem.names):
        return problem.names
    pairs = zip(problem.names, tables, strict=True)
    return [f"{name}_{at + 1}" for name, table in pairs for at in range(table.shape[1])]


def _tables(problem: Problem) -> list[Array]:
    return [x.reshape(len(x), x.shape[-1] if x.ndim > 1 else 1) for x in problem.data]


def _points(problem: Problem) -> Array:
    first = _tables(problem)[0][:, :3].astype(np.float64)
    return np.pad(first, [(0, 0), (0, 3 - first.shape[1])])


def _write_csv(file: BinaryIO, problem: Problem, labels: Array) -> None:
    # A spreadsheet would run a name that starts like a formula, and a reader take "1" for data.
    names = [f"column_{x}" if x.isdecimal() else x for x in column_names(problem)]
    names = [f"'{x}" if x.startswith(("=", "+", "-", "@", "\t", "\r")) else x for x in names]
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(
        [*names, "instance" if "label" in names else "label"]
    )
    file.write(header.getvalue().encode())
    for piece in pieces(len(labels), 1 << 16):
        columns = [x[piece] for x in (*_tables(problem), labels)]
        file.write(_lines(np.column_stack(columns).astype(np.float64, "C")))


def _lines(rows: Array) -> bytes:
    """With a whole number last. msgspec prints floats exactly, and far faster than Python."""
    cells, width = rows.ravel().tolist(), rows.shape[1]
    cells[width - 1 :: width] = rows[:, -1].astype(int).tolist()
    letters = np.frombuffer(msgspec.json.encode(cells), np.uint8)[1:].copy()
    letters[np.flatnonzero(letters == ord(","))[width - 1 :: width]] = letters[-1] = ord("\n")
    text = letters.tobytes()
    if len(missing := rows[~np.isfinite(rows)]):
        return text.replace(b"null", b"%a") % tuple(missing.tolist())
    return text
