"""Recording a phase as the kernels that it calls.

The phase runs once for one problem, on arrays that only stand in for real ones. So it may use
backend operations and views, but nothing that looks at a number.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from gpuransac.backends.base import Array, Backend, Lanes, Loop, each_lane, same
from gpuransac.formula.program import Formula

PADDING = 16
"""Lanes beyond a power of two, without which all fields of a table would share one cache set."""


class NotRecordableError(Exception):
    """A phase needs the host, or a table that is too large to keep."""


class Call(NamedTuple):
    """One kernel, with its arrays in the order that `Backend` kernels take them."""

    kind: str
    """The name of the backend's operation."""
    kernel: Any
    """For "map" and "reduce"; for the others, the type of their input."""
    arrays: Sequence[Array]
    lanes: Lanes | None = None


class Step(NamedTuple):
    """One call; or two in turns, for so many passes while the second's last output has any true."""

    calls: Sequence[Call]
    passes: int = 1


class Buffer(NamedTuple):
    """The memory that an array stands for: a table of the state, a constant, or else scratch."""

    array: Array
    table: str | None = None
    is_constant: bool = False
    lanes: Lanes | None = None
    """Those that were written."""


class Recorder(Backend):
    def __init__(self, backend: Backend, widest_round: int) -> None:
        super().__init__(_NoModule())
        self.name, self.widest_round, self._backend = backend.name, widest_round, backend
        self.splits_solvers = backend.splits_solvers
        self.steps: list[Step] = []
        self.buffers: dict[int, Buffer] = {}

    def stand_in(self, name: str, table: Array) -> Array:
        return self._noted(Buffer(np.empty((1, *table.shape[1:]), table.dtype), name))

    def buffer_of(self, array: Array) -> Buffer:
        if (buffer := self.buffers.get(id(array if array.base is None else array.base))) is None:
            raise NotRecordableError
        return buffer

    def copy(self, source: Array, target: Array) -> None:
        lanes = self.buffer_of(source).lanes
        if lanes is None or lanes.width != source.shape[2] or len(lanes.counts) > 1:
            lanes = self.full_lanes(1, source.shape[2])
        self.steps.append(Step([self._map(same, lanes, [source], target.dtype, [target])]))

    def to_host(self, array: Array) -> NoReturn:
        raise NotRecordableError

    def counted(self, counts: Array, most: int, exactly: bool = False) -> Lanes:
        return Lanes(counts[:, 0, 0], most)

    def filled(self, shape: tuple[int, ...], value: float, dtype: Any) -> Array:
        return self._noted(Buffer(np.full(shape, value, dtype), is_constant=True))

    def map(self, formula: Formula, lanes: Lanes, *arrays: Array, dtype: Any = None) -> Any:
        self.steps.append(Step([call := self._map(formula, lanes, arrays, dtype)]))
        outputs = list(call.arrays[1 : 1 + len(call.kernel.program.outputs)])
        return outputs[0] if len(outputs) == 1 else outputs

    def reduce(
        self, formula: Formula, lanes: Lanes, rows: Lanes, *arrays: Array, only: Array = None
    ) -> Array:
        self.steps.append(Step([call := self._reduce(formula, lanes, rows, only, arrays)]))
        return call.arrays[3]

    def iterate(
        self, loop: Loop, lanes: Lanes, rows: Lanes, trial: Array, busy: Array, *arrays: Array
    ) -> Array:
        real = np.result_type(*[x for x in (trial, *arrays) if x is not None])
        trial, busy = self.map(_first_trial, lanes, trial, busy, dtype=real)
        zeros = self.filled((1, loop.state_fields), 0, real)
        state = self.map(each_lane, lanes, zeros)
        summed = self._reduce(loop.summed, lanes, rows, busy, (trial, *arrays))
        inputs = state, trial, summed.arrays[3], arrays[0]
        step = self._map(loop.step, lanes, inputs, None, [state, trial, busy])
        self.steps.append(Step([summed, step], loop.passes))
        return state

    def compact(self, mask: Array, lanes: Lanes) -> tuple[Array, Lanes]:
        width, counts = mask.shape[1] * mask.shape[2], self._scratch((len(mask),), np.int32)
        found = Lanes(counts, width)
        indices = self._scratch((len(mask), 1, width + 1), np.int32, found)
        self.steps.append(Step([Call("compact", None, [lanes.counts, mask, indices, counts])]))
        return indices[:, :, :width], found

    def argmax(self, values: Array, lanes: Lanes, groups: int) -> Array:
        places = self._scratch((len(values), 1, groups), np.int32)
        self.steps.append(Step([Call("argmax", values.dtype, [lanes.counts, values, places])]))
        return places

    def sorted(self, values: Array) -> Array:
        rising = self._scratch(values.shape, values.dtype)
        self.steps.append(Step([Call("sorted", values.dtype, [values, rising])]))
        return rising

    def describe(self) -> str:
        return f"a recorder for {self._backend.describe()}"

    def _map(
        self,
        formula: Formula,
        lanes: Lanes,
        arrays: Sequence[Array],
        dtype: Any,
        outputs: Sequence[Array] = (),
    ) -> Call:
        kernel: Any = self._backend.kernel(formula, False, dtype, self._checked(arrays))
        outputs = outputs or [
            self._scratch((len(lanes.counts), x.fields, lanes.width), x.dtype, lanes)
            for x in kernel.program.outputs
        ]
        return Call("map", kernel, [lanes.counts, *outputs, *_given(arrays)], lanes)

    def _reduce(
        self, formula: Formula, lanes: Lanes, rows: Lanes, only: Array, arrays: Sequence[Array]
    ) -> Call:
        kernel: Any = self._backend.kernel(formula, True, None, self._checked(arrays))
        shape = len(lanes.counts), kernel.program.outputs[0].fields, lanes.width
        sums = self._scratch(shape, kernel.program.real, lanes)
        if only is None:
            only = np.broadcast_to(self.filled((1, 1, 1), True, bool), (1, 1, 2))
        return Call(
            "reduce", kernel, [lanes.counts, rows.counts, only, sums, *_given(arrays)], lanes
        )

    def _checked(self, arrays: Sequence[Array]) -> Sequence[Array]:
        for array in _given(arrays):
            self.buffer_of(array)
        return arrays

    def _scratch(self, shape: tuple[int, ...], dtype: Any, lanes: Lanes | None = None) -> Array:
        return self._noted(Buffer(np.empty(shape, dtype), lanes=lanes))

    def _noted(self, buffer: Buffer) -> Array:
        self.buffers[id(buffer.array)] = buffer
        return buffer.array


class _NoModule:
    """Array operations would run now, on nothing, and never again."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise NotRecordableError


def _given(arrays: Sequence[Array]) -> list[Array]:
    return [array for array in arrays if array is not None]


def _first_trial(lane: Any, trials: Any, busy: Any) -> Any:
    return trials[lane], True if busy is None else busy[lane]
