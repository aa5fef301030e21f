"""The operations that every backend offers. None of them knows anything about RANSAC."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from math import prod
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET
from gpuransac.backends.recording import perform, size_class, this_thread
from gpuransac.formula.program import Formula, Program, trace

Array = Any
"""A NumPy or a CuPy array, whichever the backend uses."""
Kernel = Callable[..., Any]

_KERNELS_KEPT = 1024
_MOST_ENTRIES_KEPT = 4096


class BackendError(RuntimeError):
    """A backend cannot run on this machine."""


class Lanes(NamedTuple):
    """The lanes to work on: the first ``counts[p]`` for problem p, which is at most `width`."""

    counts: Array
    width: int


class Loop(NamedTuple):
    """Two formulas that `Backend.iterate` takes turns with."""

    summed: Formula
    step: Formula
    state_fields: int
    passes: int


class Backend(ABC):
    """Runs formulas over a batch of problems. `formula.program` describes the arrays."""

    name: str
    workers = 1
    """How many calls `each` makes at a time."""
    records = False
    """Whether `replayed` functions may run in an arena."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp
        """The array module: NumPy or CuPy."""
        self.on_host = xp is np
        self._kernels: dict[Hashable, Kernel] = {}
        self._layouts: Callable[[Sequence[Array]], Hashable] = _layouts

    @property
    def memory_budget(self) -> int:
        """The default. A device needs large batches to be busy, and has the room for them."""
        if self.on_host:
            return DEFAULT_MEMORY_BUDGET
        return min(int(self.xp.cuda.Device().mem_info[1]) // 4, 4 * 2**30)

    @property
    def kernel_count(self) -> int:
        return len(self._kernels)

    def to_host(self, array: Array) -> Array:
        assert this_thread.calls is None, "a replay would not read it again"
        return array if self.on_host else array.get()

    def held(self, name: str, array: Array, has_lanes: bool = False) -> Array:
        """A host's array on the device. An arena copies it to the same place for each name.

        If it `has_lanes` along its second axis, an arena adds some, whose entries mean nothing.
        """
        arena = this_thread.arena
        return arena.held(name, array, has_lanes) if arena else self.xp.asarray(array)

    def held_lanes(self, name: str, counts: Array, width: int | None = None) -> Lanes:
        """As `lanes`, but in an arena `held`, and as many as it gives an array."""
        if not (arena := this_thread.arena):
            return self.lanes(counts)
        own = arena.held(name, counts.astype(np.int32), has_lanes=False)
        return arena.joined(Lanes, own, width or size_class(own.item(own.argmax())))

    def released(self, array: Array) -> Array:
        """The array, or a copy if an arena could overwrite it."""
        return array.copy() if this_thread.arena and array is not None else array

    def apply(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """``function(*arguments)``, which gives a new array, as an operation that is replayed."""
        result = function(*arguments)
        if (calls := this_thread.calls) is not None:
            calls.append((_apply_again, (result, function, arguments)))
        return result

    def cast(self, array: Array, dtype: Any) -> Array:
        """A contiguous copy."""
        return self.apply(type(array).astype, array, dtype, "C")

    def at_most(self, lanes: Lanes, most: int) -> Lanes:
        return Lanes(self.apply(self.xp.minimum, lanes.counts, most), min(lanes.width, most))

    def lanes(self, counts: Array) -> Lanes:
        """Lanes for counts that are on the host."""
        if len(counts) == 1:
            return self.full_lanes(1, int(counts.item()))
        counts = counts.astype(np.int32, copy=False)
        return Lanes(self.xp.asarray(counts), counts.item(counts.argmax()))

    def full_lanes(self, problems: int, width: int) -> Lanes:
        if self.on_host and problems == 1:
            return _lone_lanes(width)
        return Lanes(self.filled((problems,), width, np.int32), width)

    def filled(self, shape: tuple[int, ...], value: int, dtype: Any) -> Array:
        """An array to read only. Small ones are kept, which spares a device a launch."""
        if prod(shape) > _MOST_ENTRIES_KEPT:
            return self.xp.full(shape, value, dtype)
        if self.on_host:
            return _filled(np, None, shape, value, dtype)
        # Another stream could read the array before it has arrived, or after it is freed.
        place = self.xp.cuda.Device().id, self.xp.cuda.get_current_stream()
        return _filled(self.xp, place, shape, value, dtype)

    def map(self, formula: Formula, lanes: Lanes, *arrays: Array, dtype: Any = None) -> Any:
        """``formula(lane, *arrays)`` for each lane, as (problems, fields, width); else zero."""
        return self._kernel(formula, False, dtype, arrays)(lanes, arrays)

    def reduce(
        self, formula: Formula, lanes: Lanes, rows: Lanes, *arrays: Array, only: Array = None
    ) -> Array:
        """For each lane, the sum of ``formula(lane, row, *arrays)`` over the rows.

        The result is (problems, fields, width). It is zero beyond the counts, and where the mask
        `only`, of shape (problems, 1, width), is false.
        """
        return self._kernel(formula, True, None, arrays)(lanes, rows, only, arrays)

    def iterate(
        self, loop: Loop, lanes: Lanes, rows: Lanes, trial: Array, busy: Array, *arrays: Array
    ) -> Array:
        """The state, which starts as zeros, after passes of this while any lane is busy::

            sums = reduce(summed, trial, *arrays, only=busy)
            state, trial, busy = map(step, state, trial, sums, arrays[0])

        Each formula must read only its own lane of the state, the trial and the sums. A lane that
        is no longer busy must keep its state, whatever its sums.
        """
        state = self.filled((1, loop.state_fields, lanes.width), 0, trial.dtype)
        for done in range(1, loop.passes + 1):
            sums = self.reduce(loop.summed, lanes, rows, trial, *arrays, only=busy)
            state, trial, busy = self.map(loop.step, lanes, state, trial, sums, arrays[0])
            # Asking a device means waiting for it, so it is asked ever more rarely.
            may_ask = done < loop.passes and (self.on_host or done in (6, 14))
            if may_ask and not self.xp.count_nonzero(busy):
                break
        return state

    def take(self, table: Array, indices: Array, lanes: Lanes, dtype: Any = None) -> Array:
        """The lanes of each problem's table that its (problems, 1, width) indices name."""
        return self.map(_take, lanes, table, indices, dtype=dtype)

    @abstractmethod
    def compact(self, mask: Array) -> tuple[Array, Lanes]:
        """Where each problem's (problems, 1, width) mask is true: rising indices, then zeros."""

    def sorted(self, values: Array) -> Array:
        """Rising along a short last axis. The values, none of them NaN, may be overwritten."""
        perform(type(values).sort, values)
        return values

    def each[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterable[Result]:
        """Do independent pieces of work, at once where that helps."""
        return map(function, items)

    @abstractmethod
    def describe(self) -> str:
        """What this backend runs on, for people."""

    @abstractmethod
    def _build_map(self, program: Program) -> Kernel: ...

    @abstractmethod
    def _build_reduce(self, program: Program) -> Kernel: ...

    def _kernel(
        self, formula: Formula, summed: bool, dtype: Any, arrays: Sequence[Array]
    ) -> Kernel:
        key = formula, summed, dtype, self._layouts(arrays)
        if kernel := self._kernels.get(key):
            return kernel
        stored = None if dtype is None else np.dtype(dtype)
        build = self._build_reduce if summed else self._build_map
        return self._kept(key, lambda: build(trace(formula, arrays, summed=summed, dtype=stored)))

    def _kept(self, key: Hashable, build: Callable[[], Kernel]) -> Kernel:
        """The kernel for a key, which says all that the kernel takes for granted."""
        if kernel := self._kernels.get(key):
            return kernel
        with BUILDING:
            if key not in self._kernels:
                kernel = build()
                if len(self._kernels) >= _KERNELS_KEPT:
                    del self._kernels[next(iter(self._kernels))]
                self._kernels[key] = kernel
            return self._kernels[key]


BUILDING = RLock()
"""Held while a backend or a kernel is built, so that threads do not build the same one twice."""


@lru_cache(256)
def _filled(xp: Any, place: Hashable, shape: tuple[int, ...], value: int, dtype: Any) -> Array:
    return xp.asarray(np.full(shape, value, dtype))


@lru_cache(256)
def _lone_lanes(width: int) -> Lanes:
    return Lanes(np.array([width], np.int32), width)


def _apply_again(call: tuple[Array, Callable[..., Array], Any]) -> None:
    result, function, arguments = call
    result[...] = function(*arguments)


def _layouts(arrays: Sequence[Array]) -> Hashable:
    """All that a kernel takes for granted about its arrays."""
    return tuple([a if a is None else (a.dtype, a.shape[1:2], a.strides[2:]) for a in arrays])


def _take(lane: Any, table: Any, indices: Any) -> Any:
    return table[indices[lane][0]]
