"""Dividing a call's problems into batches, and a round's into groups, within a memory budget."""

import numpy as np

from gpuransac.backends import Array, Backend
from gpuransac.ransac.data.problems import Listed, Problems
from gpuransac.ransac.data.rows import EVERYONE, Members

_BYTES_A_NUMBER = 28  # the stacked copy, the copy without NaN rows, the pool and a subset of it
_ROWS_A_PROBLEM = 128  # a problem's own state, as the rows that would take as much
_CACHED_ROWS = 1 << 18  # on the host, larger batches only fall out of the cache
_LEAST_ROWS_A_THREAD = 1 << 14  # a batch costs about this much in Python alone
_FREE_PADDING = 1 << 17
_FREE_LANES = 1 << 14  # on the host, padding up to this costs less than another group
_CACHED_LANES = 1 << 17


def batches(
    problems: Problems, backend: Backend, memory_budget: int, done: list[Array]
) -> list[Array]:
    """The positions of each batch's problems that are not `done`. Similar sizes go together."""
    if len(problems.counts) <= 1:
        return [np.zeros(1, np.int64)] * len(problems.counts)
    sizes = problems.counts + _ROWS_A_PROBLEM
    most_rows = memory_budget // (2 * _BYTES_A_NUMBER * max(problems.width, 1))
    if backend.on_host:
        # As many batches for each thread, so that none is left idle at the end.
        a_thread = sizes.sum() / backend.workers
        most_work = max(a_thread / np.ceil(a_thread / _CACHED_ROWS), _LEAST_ROWS_A_THREAD)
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


def groups(draws: Array, most_lanes: int, backend: Backend) -> list[Members]:
    """The problems that have samples to draw. On the host, those with about as many go together."""
    most_lanes = min(most_lanes, _CACHED_LANES) if backend.on_host else most_lanes
    waiting, found = np.argsort(-draws, kind="stable")[: np.count_nonzero(draws)], []
    while len(waiting):
        width = int(draws[waiting[0]])
        count = min(max(most_lanes // width, 1), len(waiting))
        if backend.on_host:
            padding = np.cumsum(width - draws[waiting[:count]])
            count = int(np.searchsorted(padding, _FREE_LANES, side="right"))
        found.append(EVERYONE if count == len(draws) else waiting[:count])
        waiting = waiting[count:]
    return found
