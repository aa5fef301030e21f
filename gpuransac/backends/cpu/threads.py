"""The threads that share the ``cpu`` backend's work."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

from gpuransac.backends.base import Item, Result

_this_thread = threading.local()


def thread_count() -> int:
    """``GPURANSAC_THREADS``, or else the number of cores that this process may use."""
    setting = os.environ.get("GPURANSAC_THREADS")
    if not setting:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"GPURANSAC_THREADS must be a positive whole number, not {setting!r}")
    return int(setting)


def idle_threads() -> int:
    """How many threads new work may count on: just this one, if it is already sharing a job."""
    return 1 if getattr(_this_thread, "sharing", False) else thread_count()


def share(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[function(item) for item in items]``, with each thread taking the next item left."""
    threads = idle_threads() if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    left = iter(list(enumerate(items)))

    def work() -> None:
        _this_thread.sharing = True
        try:
            for position, item in left:
                results[position] = function(item)
        finally:
            _this_thread.sharing = False
            for _ in left:  # after an error or Ctrl-C, leave the other threads nothing to start
                pass

    helpers = [_pool(threads - 1).submit(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        work()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="gpuransac")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads
