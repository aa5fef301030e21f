"""Dividing a call's problems into batches that fit the memory budget."""

import numpy as np

from gpuransac.backends import Array, Backend
from gpuransac.ransac.problems import Listed, Problems

_BYTES_A_NUMBER = 28  # the stacked copy, the copy without NaN rows, the pool and a subset of it
_ROWS_A_PROBLEM = 128  # a problem's own state, as the rows that would take as much
_CACHED_ROWS = 1 << 17  # on the host, larger batches only fall out of the cache
_LEAST_ROWS_A_THREAD = 1 << 14  # a batch costs about this much in Python alone
_FREE_PADDING = 1 << 17


def batches(problems: Problems, backend: Backend, memory_budget: int) -> list[Array]:
    """The positions of each batch's problems. Those of similar size go together."""
    if len(problems.counts) <= 1:
        return [np.zeros(1, np.int64)] * len(problems.counts)
    sizes = problems.counts + _ROWS_A_PROBLEM
    most_rows = memory_budget // (2 * _BYTES_A_NUMBER * max(problems.width, 1))
    if backend.on_host:
        even_share = max(-(-int(sizes.sum()) // backend.workers), _LEAST_ROWS_A_THREAD)
        most_work = min(_CACHED_ROWS, even_share)
    else:
        most_work = most_rows

    precisions = problems.precisions() if isinstance(problems, Listed) else np.zeros(len(sizes))
    found = []
    for precision in np.unique(precisions):
        alike = np.flatnonzero(precisions == precision)
        waiting = alike[np.argsort(-sizes[alike], kind="stable")]
        while len(waiting):
            width = sizes[waiting[0]]
            work = np.cumsum(sizes[waiting[: max(most_rows // width, 1)]])
            padded = width * np.arange(1, len(work) + 1)
            fits = (work - sizes[waiting[: len(work)]] < most_work) & (
                padded <= 2 * work + _FREE_PADDING
            )
            count = len(fits) if fits.all() else fits.argmin()
            found.append(waiting[:count])
            waiting = waiting[count:]
    return found
