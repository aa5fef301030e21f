"""Dividing a call's problems into batches, within a memory budget."""

import numpy as np

from gpuransac.backends import Array, Backend
from gpuransac.ransac.data.problems import Listed, Problems

_BYTES_A_NUMBER = 28  # the stacked copy, the copy without NaN rows, the pool and a subset of it
_ROWS_A_PROBLEM = 128  # a problem's own state, as the rows that would take as much
_CACHED_ROWS = 1 << 18  # on the host, larger batches only fall out of the cache
_LEAST_ROWS_A_THREAD = 1 << 12  # with fewer, waking a thread costs more than it gains
_BATCHES_A_THREAD = 4  # because some problems take far longer than others
_FREE_PADDING = 1 << 17
_FIRST = np.zeros(1, np.int64)


def batches(
    problems: Problems, backend: Backend, memory_budget: int, done: list[Array]
) -> list[Array]:
    """The positions of each batch's problems that are not `done`. Similar sizes go together."""
    if len(problems.counts) <= 1:
        return [_FIRST] * len(problems.counts)
    sizes = problems.counts + _ROWS_A_PROBLEM
    most_rows = memory_budget // (2 * _BYTES_A_NUMBER * max(problems.width, 1))
    if backend.on_host:
        pieces = backend.workers * _BATCHES_A_THREAD if backend.workers > 1 else 1
        most_work = np.clip(sizes.sum() / pieces, _LEAST_ROWS_A_THREAD, _CACHED_ROWS)
    else:
        most_work = most_rows

    precisions = problems.precisions() if isinstance(problems, Listed) else np.zeros(len(sizes))
    for members in done:
        precisions[members] = -1
    found = []
    for precision in np.unique(precisions[precisions >= 0]):
        alike = np.flatnonzero(precisions == precision)
        waiting = alike[np.argsort(-sizes[alike], kind="stable")]
        while len(waiting):
            width = sizes[waiting[0]]
            work = np.cumsum(sizes[waiting[: max(most_rows // width, 1)]])
            padded = width * np.arange(1, len(work) + 1)
            fits = (work - sizes[waiting[: len(work)]] < most_work) & (
                padded <= 2 * work + _FREE_PADDING
            )
            count = len(fits) if fits.all() else max(fits.argmin(), 1)
            found.append(waiting[:count])
            waiting = waiting[count:]
    return found
