"""The threads that share the host's work."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import cache
from typing import Any


class _ThisThread(threading.local):
    errors: list[BaseException] | None = None
    """Of any thread in the job that this one is sharing; None if there is no such job."""


_this_thread = _ThisThread()


def thread_count() -> int:
    """``GPURANSAC_THREADS``, or else the number of cores that this process may use."""
    setting = os.environ.get("GPURANSAC_THREADS")
    if not setting:
        return os.process_cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"GPURANSAC_THREADS must be a positive whole number, not {setting!r}")
    return int(setting)


def idle_threads() -> int:
    """How many threads new work may count on: just this one, if it is already sharing a job."""
    return thread_count() if _this_thread.errors is None else 1


def stop_if_abandoned() -> None:
    """Only the main thread hears Ctrl-C, so the others must ask."""
    if _this_thread.errors:
        raise CancelledError


def share[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[function(item) for item in items]``, with each thread taking the next item left."""
    threads = idle_threads() if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    left = iter(list(enumerate(items)))
    errors: list[BaseException] = []

    def work() -> None:
        try:
            _this_thread.errors = errors
            for position, item in left:
                stop_if_abandoned()
                results[position] = function(item)
        except BaseException as error:
            errors.append(error)
        finally:
            _this_thread.errors = None

    try:
        helpers = [_pool(threads - 1).submit(work) for _ in range(min(threads, len(items)) - 1)]
        work()
        wait([helper for helper in helpers if not helper.cancel()])
    except BaseException as error:  # Ctrl-C while waiting
        errors.append(error)
    if errors:
        raise errors[0]
    return results


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="gpuransac")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads
