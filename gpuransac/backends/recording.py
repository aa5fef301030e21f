"""Running straight-line code once, and afterwards only the kernels that it called.

A small fit spends far longer in the Python between kernels than in them. So within an *arena*, a
function marked `replayed` is recorded together with the arrays that it made. When it is next given
the very same arrays, with whatever numbers they then hold, its kernels run again and it returns the
same results. Numbers from the host enter through `Backend.held`.

Given any array that is not the arena's, as after a rare case, or outside an arena, the function
simply runs.
"""

import threading
from collections.abc import Callable, Hashable, Iterator
from functools import wraps
from typing import Any

import numpy as np

Call = tuple[Callable[[Any], object], Any]

_NARROWEST = 128
_SMALL = 256  # Python has one object for each integer below this
_MOST_BYTES_KEPT = 64 << 20
_BYTES_OF_KERNELS = 1 << 19  # that an arena keeps alive


class Arena:
    """A context within which this thread records and replays."""

    def __init__(self, key: Hashable) -> None:
        self.owners: tuple[Any, ...] = ()
        self._key = key
        self._outer: Arena | None = None
        self._sizes: dict[int, int] = {}
        self._bytes, self._has_grown = 0, False
        self._held: dict[Hashable, Any] = {}
        self._recordings: dict[Hashable, tuple[list[Call], Any]] = {}
        self._own: dict[int, Any] = {id(x): x for x in (None, False, True, *range(_SMALL))}
        """What was held or returned. Since it is kept alive, its id is enough to know it by."""

    @classmethod
    def of(cls, key: Hashable, *owners: Any) -> Arena:
        """Only functions whose first argument is an owner are replayed. `key` stands for those."""
        key = key, threading.get_ident()
        arena = _idle.pop(key, None) or cls(key)
        arena.owners = owners
        return arena

    def __enter__(self) -> None:
        self._outer, this_thread.arena = this_thread.arena, self

    def __exit__(self, *_: object) -> None:
        this_thread.arena, _idle[self._key], self.owners = self._outer, self, ()
        while self._has_grown and sum(x._bytes for x in list(_idle.values())) > _MOST_BYTES_KEPT:
            for oldest in list(_idle)[:1]:
                _idle.pop(oldest, None)
        self._has_grown = False

    def held(self, name: str, array: Any, has_lanes: bool) -> Any:
        problems, *rest = shape = array.shape
        key = name, array.dtype, (problems, size_class(rest[0]), *rest[1:]) if has_lanes else shape
        if (own := self._held.get(key)) is None:
            own = self._held[key] = self._adopted(np.zeros(key[2], array.dtype))
        own[(slice(None), slice(rest[0])) if has_lanes else ...] = array
        return own

    def joined[Whole](self, kind: Callable[..., Whole], *parts: Any) -> Whole:
        """A tuple of the arena's arrays and of widths, which is the same object each time."""
        key = kind, *[x if type(x) is int else id(x) for x in parts]
        if (whole := self._held.get(key)) is None:
            whole = self._held[key] = self._adopted(kind(*parts))
        return whole

    def run(self, function: Callable[..., Any], owner: Any, arguments: tuple[Any, ...]) -> Any:
        if recording := self._recordings.get(key := (function, *map(id, arguments))):
            for kernel, argument in recording[0]:
                kernel(argument)
            return recording[1]
        if not all(id(x) in self._own or isinstance(x, type) for x in arguments):
            return function(owner, *arguments)
        calls: list[Call] = []
        this_thread.calls = calls
        try:
            results = function(owner, *arguments)
        finally:
            this_thread.calls = None
        self._recordings[key] = calls, self._adopted(results)
        self._count(calls)
        return results

    def _adopted[Value](self, value: Value) -> Value:
        self._own |= {id(x): x for x in _parts(value)}
        self._count(value)
        return value

    def _count(self, value: Any) -> None:
        self._sizes |= {id(x): x.nbytes for x in _parts(value) if getattr(x, "base", True) is None}
        self._bytes, self._has_grown = _BYTES_OF_KERNELS + sum(self._sizes.values()), True


class _ThisThread(threading.local):
    arena: Arena | None = None
    calls: list[Call] | None = None
    """Those of the function that is being recorded."""


this_thread = _ThisThread()
_idle: dict[Hashable, Arena] = {}
"""The least recently used first. A thread takes an arena out for as long as it works in it."""


def replayed[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """For a function that only calls backend operations, and takes its arguments by position.

    It may take views, but anything else that reads an array goes through `Backend.apply`. Its next
    call with the same arrays overwrites its results.
    """

    @wraps(function)
    def run(owner: Any, *arguments: Any) -> Any:
        arena = this_thread.arena
        if arena is None or this_thread.calls is not None or owner not in arena.owners:
            return function(owner, *arguments)  # type: ignore[call-arg]
        return arena.run(function, owner, arguments)

    return run  # type: ignore[return-value]


def perform(kernel: Callable[[Any], object], argument: Any) -> None:
    """Call it now, and at each replay of the function that is being recorded."""
    kernel(argument)
    if (calls := this_thread.calls) is not None:
        calls.append((kernel, argument))


def size_class(size: int) -> int:
    """Sizes are rounded up, so that few recordings serve them all."""
    return max(1 << (size - 1).bit_length(), _NARROWEST)


def _parts(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, tuple | list):
        for part in value:
            yield from _parts(part)
