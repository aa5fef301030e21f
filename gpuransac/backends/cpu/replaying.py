"""Replaying on ``cpu``: one native call takes each problem as far as the recordings go."""

from collections.abc import Hashable
from time import perf_counter
from typing import Any

import numpy as np

from gpuransac.backends import threads
from gpuransac.backends.base import Array
from gpuransac.backends.replaying import WORDS, Recording, ReplayingWorkspace
from gpuransac.backends.workspace import DONE

_SECONDS_A_CALL = 0.05  # between which Ctrl-C is heard


class CpuWorkspace(ReplayingWorkspace):
    def __init__(self, backend: Any, key: Hashable, room: int, rows: int) -> None:
        super().__init__(backend, key, room, rows)
        self._plan = np.zeros(2 + DONE + 1, np.int64)
        """As `calling.REPLAY` takes it."""
        self._plan_address = self._plan.ctypes.data
        self._next: int | None = None
        self._repeats = 0
        """Of a phase, in the next call of a long search."""

    def input(self, name: str, fields: int, lanes: int, has_rows: bool = False) -> Array:
        if (table := self._tables.get(name)) is None:
            self._make_room(name, np.empty((1, fields, lanes)), has_rows)
            table = self._tables[name]
        return table[: self.problems]

    def read(self, name: str) -> Array:
        return self._tables[name][: self.problems, :, 0].copy()

    def next_phase(self) -> int:
        number, self._next = self._next, None
        return super().next_phase() if number is None else number

    def _address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def _relink(self) -> None:
        statistics = self._tables["statistics"]
        self._plan[:2], self._plan[2:] = (statistics.ctypes.data, statistics.strides[0]), 0
        for number, steps in self._links.items():
            self._plan[2 + number] = steps.ctypes.data

    def _linked(self, recording: Recording) -> Array:
        words, arrays = np.zeros((len(recording.steps) + 1, 5), np.int64), 0
        for row, (calls, passes) in zip(words, recording.steps, strict=False):
            row[0] = passes
            for at, call in enumerate(calls):
                descriptors = recording.descriptors.ctypes.data + 8 * WORDS * arrays
                row[1 + 2 * at : 3 + 2 * at] = self.backend.code(call).address, descriptors
                arrays += len(call.arrays)
        return words

    def _replay(self, number: int) -> None:
        threads.stop_if_abandoned()
        repeats, start = self._repeats or min(2 + 2 * self.problems, 64), perf_counter()
        self._next = self.backend.compiler.replay(self._plan_address, self.problems, repeats)
        self._repeats = 0
        if self._next in self._links:
            affordable = repeats * _SECONDS_A_CALL / (perf_counter() - start)
            self._repeats = 1 + int(min(affordable, 2 * repeats))
