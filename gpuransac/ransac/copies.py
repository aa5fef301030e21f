"""Counting the copies of a problem's commonest row, such as the zeros of a sparse table."""

import numpy as np

from gpuransac.backends import Array, Backend
from gpuransac.formula import Number, every
from gpuransac.formula.program import Table
from gpuransac.ransac.rows import Rows

_PROBES = 8
_ROWS = 64  # that each is compared with


def share_of_copies(backend: Backend, pool: Rows) -> Array:
    """For each problem, roughly. It is 0 where no row repeats."""
    problems = len(pool.counts)
    probes, rows = backend.full_lanes(problems, _PROBES), backend.full_lanes(problems, _ROWS)
    copies = backend.reduce(_is_copy, probes, rows, pool.table, pool.lanes.counts)
    return backend.to_host(copies).max(axis=(1, 2)) / np.float64(_ROWS)


def _is_copy(lane: Number, row: Number, table: Table, rows: Number) -> Number:
    probe, other = np.floor((lane + 0.5) * rows / _PROBES), np.floor((row + 0.5) * rows / _ROWS)
    return every(a == b for a, b in zip(table[probe], table[other], strict=True)) & (probe != other)
