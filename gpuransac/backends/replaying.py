"""A workspace that records each phase once, and afterwards runs it without Python.

Its tables have room for a class of sizes, and never move. A worker, which is a thread or a block,
takes one problem through whole phases, in scratch memory of its own.
"""

from abc import abstractmethod
from collections.abc import Callable, Hashable
from threading import get_ident
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends.base import BUILDING, Array, Backend
from gpuransac.backends.recording import PADDING, Buffer, NotRecordableError, Recorder, Step
from gpuransac.backends.workspace import (
    ALIGNMENT,
    Context,
    Phase,
    State,
    Workspace,
    aligned_zeros,
    enlarged,
    has_room,
)

ROW_CLASSES = tuple(rows + PADDING for rows in (128, 1024, 4096, 16_384))
WIDEST_ROUND = 2048
WORDS = 9
"""In an array's descriptor: its address; the bytes to it from one problem, and from one worker, to
the next; three strides in bytes; and its shape."""

_FIXED_LANES = 16  # a table with more has as many as there are rows
_MOST_KEPT = 48
_MOST_BYTES_KEPT = 128 << 20


class Recording(NamedTuple):
    name: str
    steps: list[Step]
    descriptors: Array
    """(arrays, `WORDS`) on the host, for all calls in their order."""
    memory: list[Array]
    """What they point to, besides the tables."""
    workers: int


class ReplayingWorkspace(Workspace):
    def __init__(
        self,
        backend: Backend,
        key: Hashable,
        room: int,
        rows: int,
        workers: int = 1,
        budget: int = 0,
    ) -> None:
        super().__init__(backend)
        self._key, self._room, self._rows, self._workers = key, room, rows, workers
        self._budget = budget
        self._outside: dict[str, Array] = {}
        """The tables with more lanes than there is room for."""
        self._recordings: dict[int, Recording | None] = {}
        self._links: dict[int, Any] = {}
        self._bytes, self._has_grown = 0, False

    @abstractmethod
    def _address(self, array: Array) -> int: ...

    @abstractmethod
    def _linked(self, recording: Recording) -> Any:
        """What `_replay` needs of it."""

    @abstractmethod
    def _replay(self, number: int) -> None:
        """Do that phase, and go on with any that follow and are recorded."""

    def close(self) -> None:
        self._outside.clear()
        _idle[self._key] = self
        while self._has_grown and (kept := list(_idle.items()))[1:]:
            if len(kept) <= _MOST_KEPT and sum(x._bytes for _, x in kept) <= _MOST_BYTES_KEPT:
                break
            _idle.pop(kept[0][0], None)
        self._has_grown = False

    def get(self, name: str) -> Array:
        self._send()
        if (table := self._outside.get(name)) is None and name in self._tables:
            return self._tables[name][: self.problems]
        return table

    def kept(self, name: str, lanes: int) -> Array:
        if (table := self._tables.get(name)) is not None:
            return table[: self.problems, :, :lanes].copy()
        return self._outside[name][:, :, :lanes] if name in self._outside else None

    def run(self, number: int, phase: Phase, context: Context) -> None:
        if self._unsent:
            self._send()
        if number not in self._recordings:
            with BUILDING:
                recording = self._record(phase, context) if context.is_recordable(number) else None
                if recording:
                    self._links[number] = self._linked(recording)
                self._recordings[number] = recording
                self._relink()
        if self._recordings[number] is None:
            super().run(number, phase, context)
        else:
            self._statistics = None
            self._replay(number)

    def _store(self, name: str, members: Any, table: Array) -> None:
        self._statistics = None
        if table.shape[2] > self._rows:
            self._outside[name] = table
            if self._tables.pop(name, None) is not None:
                self._forget()
            return
        self._outside.pop(name, None)
        if not has_room(self._tables.get(name), table):
            self._make_room(name, table, table.shape[2] > _FIXED_LANES)
        members = slice(self.problems) if members is None else members
        self._tables[name][members, :, : table.shape[2]] = table

    def _make_room(self, name: str, table: Array, is_of_rows: bool) -> None:
        earlier, lanes = self._tables.get(name), self._rows * is_of_rows
        self._tables[name] = larger = enlarged(self.backend.xp, earlier, table, self._room, lanes)
        self._bytes, self._has_grown = self._bytes + larger.nbytes, True
        if earlier is not None:
            self._forget()

    def _forget(self) -> None:
        """The recordings point to a table that is gone."""
        self._recordings.clear()
        self._links.clear()
        self._relink()

    def _relink(self) -> None:
        """After any change to the links."""

    def _record(self, phase: Phase, context: Context) -> Recording | None:
        recorder, was_read = Recorder(self.backend, WIDEST_ROUND), set()

        def read(name: str) -> Array:
            if name in self._outside:
                raise NotRecordableError
            was_read.add(name)
            return recorder.stand_in(name, self._tables[name]) if name in self._tables else None

        try:
            phase(context.on(recorder), state := State(read))
            buffers = {name: recorder.buffer_of(x) for name, x in state.assigned.items()}
        except NotRecordableError:
            return None
        for name, table in state.assigned.items():
            if not has_room(self._tables.get(name), table):
                self._make_room(name, table, is_of_rows=False)
            is_fresh = buffers[name].array is table and not any(recorder.buffer_of(table)[1:3])
            if (
                is_fresh
                and name not in was_read
                and table.shape[1:] == self._tables[name].shape[1:]
            ):
                recorder.buffers[id(table)] = buffers[name]._replace(table=name)
            else:
                recorder.copy(table, recorder.stand_in(name, self._tables[name]))
        return self._placed(phase.__name__, recorder)

    def _placed(self, name: str, recorder: Recorder) -> Recording:
        """Give real memory to each array that stood in."""
        xp, offsets, sizes = self.backend.xp, {}, [0, 0]
        for key, buffer in recorder.buffers.items():
            if buffer.table is None:
                offsets[key] = sizes[buffer.is_constant]
                sizes[buffer.is_constant] += -(-buffer.array.nbytes // ALIGNMENT) * ALIGNMENT
        constants = np.zeros(sizes[1] + ALIGNMENT, np.uint8)
        for key, (array, _, is_constant, _) in recorder.buffers.items():
            if is_constant:
                constants[offsets[key] :][: array.nbytes] = array.ravel().view(np.uint8)
        workers = max(min(self._workers, self._budget // (4 * sizes[0] + 1)), 1)
        memory = [aligned_zeros(xp, (workers * sizes[0] + 1,), np.uint8), xp.asarray(constants)]
        self._bytes, self._has_grown = self._bytes + memory[0].nbytes, True

        def place(buffer: Buffer) -> tuple[int, int, int]:
            if buffer.table is not None:
                table = self._tables[buffer.table]
                return self._address(table), table.strides[0], 0
            start = self._address(memory[buffer.is_constant]) + offsets[id(buffer.array)]
            return start, 0, 0 if buffer.is_constant else sizes[0]

        def descriptor(array: Array) -> list[int]:
            start, *steps = place(buffer := recorder.buffer_of(array))
            start += array.ctypes.data - buffer.array.ctypes.data
            strides, shape = (*array.strides, 0, 0), (*array.shape, 1, 1)
            return [start, *steps, strides[0] * (shape[0] > 1), *strides[1:3], *shape[:3]]

        arrays = [x for step in recorder.steps for call in step.calls for x in call.arrays]
        return Recording(
            name, recorder.steps, np.array([*map(descriptor, arrays)], np.int64), memory, workers
        )


_idle: dict[Hashable, ReplayingWorkspace] = {}
"""The least recently used first. A thread takes one out for as long as it works in it."""


def reused(key: Hashable, make: Callable[[Hashable], ReplayingWorkspace]) -> ReplayingWorkspace:
    key = key, get_ident()
    return _idle.pop(key, None) or make(key)


def row_class(rows: int) -> int | None:
    for most in ROW_CLASSES:
        if rows <= most:
            return most
    return None
