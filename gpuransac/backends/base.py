"""The operations that every backend offers. None of them knows anything about RANSAC."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, lru_cache
from math import prod
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET
from gpuransac.backends.workspace import Workspace
from gpuransac.formula import where
from gpuransac.formula.program import Formula, Program, trace
from gpuransac.formula.values import as_integer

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
    is_fixed: bool = False
    """Every count is the width, whatever the data."""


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
    widest_round = 32_768
    """How many lanes a problem should have at most, where that is a matter of choice."""

    splits_solvers = False
    """At each `formula.checkpoint`."""
    problems_to_fill = 0
    """With fewer in a replay, most of a device is idle."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp
        """The array module: NumPy or CuPy."""
        self.on_host = xp is np
        self._kernels: dict[Hashable, Kernel] = {}

    @property
    def memory_budget(self) -> int:
        """The default. A device needs large batches to be busy, and has the room for them."""
        if self.on_host:
            return DEFAULT_MEMORY_BUDGET
        return min(_memory_of(self.xp, self.xp.cuda.runtime.getDevice()) // 4, 4 * 2**30)

    @property
    def kernel_count(self) -> int:
        return len(self._kernels)

    def to_host(self, array: Array) -> Array:
        return array if self.on_host else array.get()

    def workspace(self, key: Hashable, problems: int, rows: int, budget: int) -> Workspace:
        """Room for the state of so many problems. Unless `key` is None, phases may be recorded.

        It must then stand for all that they depend on, besides that state.
        """
        return Workspace(self)

    def problems_at_once(self, rows: int, budget: int) -> int | None:
        """In a workspace that records; None if any number will do."""
        return None

    def lanes(self, counts: Array) -> Lanes:
        """Lanes for counts that are on the host."""
        counts = counts.astype(np.int32, copy=False)
        return Lanes(self.xp.asarray(counts), counts.item(counts.argmax()))

    def counted(self, counts: Array, most: int, exactly: bool = False) -> Lanes:
        """Lanes for a (problems, 1, 1) table of integers. A device is read only if `exactly`."""
        width = max(int(counts.max()), 1) if self.on_host or exactly else most
        return Lanes(counts[:, 0, 0], width)

    def full_lanes(self, problems: int, width: int) -> Lanes:
        return Lanes(self.filled((problems,), width, np.int32), width, is_fixed=True)

    def at_most(self, lanes: Lanes, most: int) -> Lanes:
        counts = self.once(_least, lanes.counts, self.filled((1,), most, np.int32))
        return Lanes(counts[:, 0, 0], min(lanes.width, most))

    def filled(self, shape: tuple[int, ...], value: float, dtype: Any) -> Array:
        """An array to read only. Small ones are kept, which spares a device a launch."""
        if prod(shape) > _MOST_ENTRIES_KEPT:
            return self.xp.full(shape, value, dtype)
        if self.on_host:
            return _filled(np, None, shape, value, dtype)
        # Another stream could read the array before it has arrived, or after it is freed.
        place = self.xp.cuda.Device().id, self.xp.cuda.get_current_stream()
        return _filled(self.xp, place, shape, value, dtype)

    def map(self, formula: Formula, lanes: Lanes, *arrays: Array, dtype: Any = None) -> Any:
        """``formula(lane, *arrays)`` for each lane, as (problems, fields, width).

        Beyond the counts it is zero, except in a recording, where it means nothing.
        """
        return self.kernel(formula, False, dtype, arrays)(lanes, arrays)

    def once(self, formula: Formula, *arrays: Array, dtype: Any = None) -> Any:
        """`map` with one lane for each problem of the first array."""
        return self.map(formula, self.full_lanes(len(arrays[0]), 1), *arrays, dtype=dtype)

    def reduce(
        self, formula: Formula, lanes: Lanes, rows: Lanes, *arrays: Array, only: Array = None
    ) -> Array:
        """For each lane, the sum of ``formula(lane, row, *arrays)`` over the rows.

        The result is like that of `map`. It is zero where the mask `only`, of shape
        (problems, 1, width), is false.
        """
        return self.kernel(formula, True, None, arrays)(lanes, rows, only, arrays)

    def total(self, formula: Formula, rows: Lanes, *arrays: Array) -> Array:
        """`reduce` with one lane."""
        return self.reduce(formula, self.full_lanes(len(rows.counts), 1), rows, *arrays)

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
            # Asking a device costs half as much as a pass does.
            may_ask = done < loop.passes and (self.on_host or done % 2 == 0)
            if may_ask and not self.xp.count_nonzero(busy):
                break
        return state

    def cast(self, table: Array, dtype: Any, lanes: Lanes | None = None) -> Array:
        """A contiguous copy of some lanes of a table, or of all."""
        return self.map(same, lanes or self.full_lanes(*table.shape[::2]), table, dtype=dtype)

    def take(self, table: Array, indices: Array, lanes: Lanes, dtype: Any = None) -> Array:
        """The lanes of each problem's table that its (problems, 1, width) indices name."""
        return self.map(_take, lanes, table, indices, dtype=dtype)

    @abstractmethod
    def compact(self, mask: Array, lanes: Lanes) -> tuple[Array, Lanes]:
        """Where each problem's mask is true: rising indices, and then a zero if there are none.

        The index of a lane in the mask's k-th field is ``k * width + lane``.
        """

    def argmax(self, values: Array, lanes: Lanes, groups: int) -> Array:
        """(problems, 1, groups): in each interleaved group, the first lane of the highest value.

        Values are not negative, and a group with none above zero gives -1.
        """
        xp, (problems, _, width) = self.xp, values.shape
        if width % groups:
            padding = xp.zeros((problems, 1, -width % groups), values.dtype)
            values = xp.concatenate([values, padding], axis=2)
        ranks = values.reshape(problems, -1, groups).argmax(axis=1, keepdims=True)
        return self.map(_place_in_group(groups), self.full_lanes(problems, groups), ranks, values)

    def sorted(self, values: Array) -> Array:
        """Rising along a short last axis. If there is a NaN, the result means nothing."""
        return self.xp.sort(values)

    def each[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterable[Result]:
        """Do independent pieces of work, at once where that helps."""
        return map(function, items)

    @abstractmethod
    def describe(self) -> str:
        """What this backend runs on, for people."""

    def _build_map(self, program: Program) -> Kernel:
        raise NotImplementedError

    def _build_reduce(self, program: Program) -> Kernel:
        raise NotImplementedError

    def kernel(self, formula: Formula, summed: bool, dtype: Any, arrays: Sequence[Array]) -> Kernel:
        key = formula, summed, dtype, layouts(arrays)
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


@cache
def _memory_of(cupy: Any, device: int) -> int:
    return int(cupy.cuda.Device(device).mem_info[1])


@lru_cache(256)
def _filled(xp: Any, place: Hashable, shape: tuple[int, ...], value: float, dtype: Any) -> Array:
    return xp.asarray(np.full(shape, value, dtype))


def layouts(arrays: Sequence[Array]) -> Hashable:
    """All that a kernel takes for granted about its arrays."""
    return tuple([a if a is None else (a.dtype, a.shape[1:2], a.strides[2:]) for a in arrays])


def same(lane: Any, table: Any) -> Any:
    return table[lane]


def each_lane(lane: Any, numbers: Any) -> Any:
    return numbers


def _take(lane: Any, table: Any, indices: Any) -> Any:
    return table[indices[lane][0]]


def _least(lane: Any, a: Any, b: Any) -> Any:
    return as_integer(np.fmin(a, b), lane)


@cache
def _place_in_group(groups: int) -> Formula:
    def place(group: Any, ranks: Any, values: Any) -> Any:
        lane = ranks[group][0] * groups + group
        return as_integer(where(values[lane][0] > 0, lane, -1), group)

    return place
