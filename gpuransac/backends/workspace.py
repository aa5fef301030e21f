"""The state of a batch of problems, and running phases on it.

A *phase* is a function ``phase(context, state)``. It reads tables as attributes of the state, and
assigns others. The first number in the table `statistics` says which phase each problem needs next,
and a phase sees only those problems.
"""

from collections.abc import Callable, Iterator
from math import prod
from typing import Any, Protocol, Self

import numpy as np

Array = Any
ALIGNMENT = 64
DONE = 99
"""The next phase of a problem that needs no other."""


class Context(Protocol):
    """What a phase depends on, besides the state."""

    def on(self, backend: Any) -> Self:
        """The same, with its operations going to another backend."""

    def is_recordable(self, phase: int) -> bool: ...

    def problems_at_once(self, phase: int, statistics: Array) -> int:
        """How many of these problems the memory budget has room for."""


class State:
    """Some problems' tables, each (problems, fields, lanes). One that was never set is None."""

    def __init__(self, read: Callable[[str], Array], members: Any = None) -> None:
        vars(self).update(_read=read, assigned={}, members=members)

    def __getattr__(self, name: str) -> Any:
        table = vars(self)[name] = self._read(name)
        return table

    def __setattr__(self, name: str, table: Any) -> None:
        vars(self)[name] = self.assigned[name] = table


Phase = Callable[[Any, State], None]


class Workspace:
    """Runs a phase by calling it."""

    def __init__(self, backend: Any) -> None:
        self.backend, self.problems = backend, 0
        self._tables: dict[str, Array] = {}
        self._own: set[str] = set()
        """The tables that may be written to. Others may be a user's array, or have two names."""
        self._unsent: dict[str, Array] = {}
        self._statistics: Array = None

    def start(self, problems: int, statistics: int, phase: int) -> None:
        """Begin at a phase, which must set all of so many statistics."""
        self.problems, self._statistics = problems, None
        self.input("statistics", statistics, 1)[:, 0] = phase

    def close(self) -> None:
        """Nothing that `get` gave may be used after this."""

    def put(self, name: str, table: Array) -> None:
        self._store(name, None, self.backend.xp.asarray(table))

    def input(self, name: str, fields: int, lanes: int, has_rows: bool = False) -> Array:
        """A float64 table on the host, for the caller to fill before the next phase."""
        table = self._unsent[name] = np.zeros((self.problems, fields, lanes))
        return table

    def get(self, name: str) -> Array:
        """A table, which may have more lanes than it was given; or None."""
        self._send()
        return self._tables.get(name)

    def kept(self, name: str, lanes: int) -> Array:
        """A table's first lanes, which no later phase or call will change."""
        self._own.discard(name)
        return None if (table := self.get(name)) is None else table[:, :, :lanes]

    def read(self, name: str) -> Array:
        """A (problems, fields) copy on the host, of a table with one lane."""
        if name == "statistics":  # a device has just been asked for them
            return self.statistics().copy()
        return self.backend.to_host(self.get(name))[:, :, 0].copy()

    def state(self) -> State:
        """Everyone's, to read."""
        return State(self.get)

    def statistics(self) -> Array:
        """(problems, fields), on the host."""
        if self._statistics is None:
            self._statistics = self.backend.to_host(self.get("statistics"))[:, :, 0]
        return self._statistics

    def next_phase(self) -> int:
        """The first that any problem needs."""
        return int(self.statistics()[:, 0].min())

    def request(self, phase: int, members: Array) -> None:
        statistics = self.statistics().copy()
        statistics[members, 0] = phase
        self.put("statistics", statistics[:, :, None])

    def run(self, number: int, phase: Phase, context: Context) -> None:
        """Do a phase for the problems that need it."""
        for members in list(self._groups(number, context)):
            state = State(self._reader(members), members)
            phase(context, state)
            for name, table in state.assigned.items():
                self._store(name, members, table)

    def _send(self) -> None:
        while self._unsent:
            self.put(*self._unsent.popitem())

    def _groups(self, number: int, context: Context) -> Iterator[Any]:
        """Positions, or a slice, which copies nothing; None stands for everyone."""
        statistics = self.statistics()
        waiting = np.flatnonzero(statistics[:, 0] == number)
        size = context.problems_at_once(number, statistics[waiting])
        for start in range(0, len(waiting), size):
            members = waiting[start : start + size]
            if len(members) == self.problems:
                yield None
            elif members[-1] - members[0] == len(members) - 1:
                yield slice(int(members[0]), int(members[-1]) + 1)
            else:
                yield members

    def _reader(self, members: Any) -> Callable[[str], Array]:
        def read(name: str) -> Array:
            table = self.get(name)
            return table if table is None or members is None else table[members]

        return read

    def _store(self, name: str, members: Any, table: Array) -> None:
        if name == "statistics":
            self._statistics = None
        if members is None:
            self._tables[name] = table
            self._own.discard(name)
            return
        whole: Array = self._tables.get(name)
        if name not in self._own or not has_room(whole, table):
            whole = self._tables[name] = enlarged(self.backend.xp, whole, table, self.problems)
            self._own.add(name)
        whole[members, :, : table.shape[2]] = table


def has_room(whole: Array, table: Array) -> bool:
    return _is_alike(whole, table) and whole.shape[2] >= table.shape[2]


def enlarged(xp: Any, whole: Array, table: Array, problems: int, lanes: int = 0) -> Array:
    """A new table with room for this one's lanes. It keeps what it can of the earlier one."""
    lanes = max(lanes, table.shape[2], whole.shape[2] if _is_alike(whole, table) else 0)
    larger = aligned_zeros(xp, (problems, table.shape[1], lanes), table.dtype)
    if _is_alike(whole, table):
        larger[: len(whole), :, : whole.shape[2]] = whole
    return larger


def aligned_zeros(xp: Any, shape: tuple[int, ...], dtype: Any) -> Array:
    """A vector that straddles two cache lines takes twice as long to load."""
    if xp is not np:
        return xp.zeros(shape, dtype)
    spare = np.zeros((size := prod(shape) * np.dtype(dtype).itemsize) + ALIGNMENT, np.uint8)
    return spare[-spare.ctypes.data % ALIGNMENT :][:size].view(dtype).reshape(shape)


def _is_alike(whole: Array, table: Array) -> bool:
    return whole is not None and (whole.shape[1], whole.dtype) == (table.shape[1], table.dtype)
