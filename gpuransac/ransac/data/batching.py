"""Dividing a call's problems into batches, within a memory budget."""

import numpy as np

from gpuransac.backends import Array, Backend
from gpuransac.ransac.data.problems import Listed, Problems

_BYTES_A_NUMBER = (
    28  # the stacked copy, the copy without NaN rows, the subsample and a subset of it
)
_ROWS_A_PROBLEM = 128  # a problem's own state, as the rows that would take as much
_CACHED_ROWS = 1 << 18  # on the host, larger batches only fall out of the cache
_LEAST_ROWS_A_THREAD = 1 << 11  # with fewer, waking a thread costs more than it gains
_BATCHES_A_THREAD = 2  # in what is left
_FREE_PADDING = 1 << 17


def batches(
    problems: Problems, backend: Backend, memory_budget: int, done: list[Array]
) -> list[Array]:
    """The positions of each batch's problems that are not `done`. Similar sizes go together."""
    sizes = problems.counts + _ROWS_A_PROBLEM
    most_rows = memory_budget // (2 * _BYTES_A_NUMBER * max(problems.width, 1))
    # Batches shrink towards the end, so that threads finish together.
    pieces = backend.workers * _BATCHES_A_THREAD if backend.workers > 1 else 1
    left = int(sizes.sum())

    precisions = problems.precisions() if isinstance(problems, Listed) else np.zeros(len(sizes))
    for members in done:
        precisions[members] = -1
    found = []
    for precision in sorted({*precisions.tolist()} - {-1}):
        alike = np.flatnonzero(precisions == precision)
        waiting = alike[np.argsort(-sizes[alike], kind="stable")]
        while len(waiting):
            width, most_work = sizes[waiting[0]], most_rows
            if backend.on_host:
                most_work = min(max(left // pieces, _LEAST_ROWS_A_THREAD), _CACHED_ROWS)
            work = np.cumsum(sizes[waiting[: max(most_rows // width, 1)]])
            padded = width * np.arange(1, len(work) + 1)
            fits = (work - sizes[waiting[: len(work)]] < most_work) & (
                padded <= 2 * work + _FREE_PADDING
            )
            count = len(fits) if fits.all() else max(fits.argmin(), 1)
            found.append(waiting[:count])
            waiting, left = waiting[count:], left - int(work[count - 1])
    return found
