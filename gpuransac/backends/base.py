"""The operations that every backend offers. None of them knows anything about RANSAC."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from math import prod
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpuransac.arguments import DEFAULT_MEMORY_BUDGET
from gpuransac.formula.program import Formula, Program, trace

Array = Any
"""A NumPy or a CuPy array, whichever the backend uses."""
Kernel = Callable[..., Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

_KERNELS_KEPT = 1024
_MOST_ENTRIES_KEPT = 4096


class BackendError(RuntimeError):
    """A backend cannot run on this machine."""


class Lanes(NamedTuple):
    """The lanes to work on: the first ``counts[p]`` for problem p, which is at most `width`."""

    counts: Array
    width: int


class Backend(ABC):
    """Runs formulas over a batch of problems. `formula.program` describes the arrays."""

    name: str
    xp: Any
    """The array module: NumPy or CuPy."""
    workers = 1
    """How many calls `each` makes at a time."""

    def __init__(self) -> None:
        self._kernels: dict[Hashable, Kernel] = {}

    @property
    def on_host(self) -> bool:
        return self.xp is np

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
        return array if self.on_host else array.get()

    def lanes(self, counts: Array) -> Lanes:
        """Lanes for counts that are on the host."""
        return Lanes(self.xp.asarray(counts, dtype=np.int32), int(counts[counts.argmax()]))

    def full_lanes(self, problems: int, width: int) -> Lanes:
        return Lanes(self.filled((problems,), width, np.int32), width)

    def filled(self, shape: tuple[int, ...], value: int, dtype: Any) -> Array:
        """An array to read only. Small ones are kept, which spares a device a launch."""
        if prod(shape) > _MOST_ENTRIES_KEPT:
            return self.xp.full(shape, value, dtype)
        device = None if self.on_host else self.xp.cuda.Device().id
        return _filled(self.xp, device, shape, value, dtype)

    def map(self, formula: Formula, lanes: Lanes, *arrays: Array, dtype: Any = None) -> Any:
        """``formula(lane, *arrays)`` for each lane, as (problems, fields, width); else zero."""
        return self._kernel(formula, arrays, False, dtype)(lanes, arrays)

    def reduce(
        self, formula: Formula, lanes: Lanes, rows: Lanes, *arrays: Array, only: Array = None
    ) -> Array:
        """For each lane, the sum of ``formula(lane, row, *arrays)`` over the rows.

        The result is (problems, fields, width). It is zero beyond the counts, and where the mask
        `only`, of shape (problems, 1, width), is false.
        """
        return self._kernel(formula, arrays, True, None)(lanes, rows, only, arrays)

    def take(self, table: Array, indices: Array, lanes: Lanes, dtype: Any = None) -> Array:
        """The lanes of each problem's table that its (problems, 1, width) indices name."""
        return self.map(_take, lanes, table, indices, dtype=dtype)

    @abstractmethod
    def compact(self, mask: Array) -> tuple[Array, Lanes]:
        """Where each problem's (problems, 1, width) mask is true: rising indices, then zeros."""

    def median(self, values: Array) -> Array:
        """The middle value along a short last axis of odd length."""
        return self.xp.sort(values)[..., values.shape[-1] // 2]

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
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
        self, formula: Formula, arrays: Sequence[Array], summed: bool, dtype: Any
    ) -> Kernel:
        layouts = [a if a is None else (a.dtype, a.shape[1:2], a.strides[2:]) for a in arrays]
        key = (formula, summed, dtype, *layouts)
        kernel = self._kernels.get(key)
        if kernel is None:
            with BUILDING:
                kernel = self._kernels.get(key)
                if kernel is None:
                    stored = None if dtype is None else np.dtype(dtype)
                    program = trace(formula, arrays, summed=summed, dtype=stored)
                    kernel = self._build_reduce(program) if summed else self._build_map(program)
                    if len(self._kernels) >= _KERNELS_KEPT:
                        del self._kernels[next(iter(self._kernels))]
                    self._kernels[key] = kernel
        return kernel


BUILDING = Lock()
"""Held while a kernel is built, so that threads do not compile the same one twice."""


@lru_cache(256)
def _filled(xp: Any, device: int | None, shape: tuple[int, ...], value: int, dtype: Any) -> Array:
    return xp.asarray(np.full(shape, value, dtype))


def _take(lane: Any, table: Any, indices: Any) -> Any:
    return table[indices[lane][0]]
