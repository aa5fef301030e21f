"""Tracing a formula over arrays into the program that a backend runs.

Every array has one entry per problem along its first axis (or a single entry that all problems
share), and a formula sees only its own problem's part:

=========================  ================================================
(problems,)                a number
(problems, fields)         a vector
(problems, fields, lanes)  a `Table`, which gives a vector for an index
None                       None
=========================  ================================================
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula.tape import LANE, ROW, Kind, Node, Tape, fingerprint, needed_for, serials
from gpuransac.formula.values import Number, Value, Vector, as_node, is_condition

Formula = Callable[..., Any]

_KINDS: dict[str, Kind] = {"f": "real", "b": "bool", "i": "index"}


class Operand(NamedTuple):
    """What a kernel takes for granted about one of its arrays."""

    dtype: np.dtype[Any]
    ndim: int
    fields: int
    step: int = 1
    """Elements from one lane to the next: 1, or `fields` where a lane's fields are adjacent."""

    @classmethod
    def of(cls, array: Any) -> Operand:
        fields = array.shape[1] if array.ndim > 1 else 1
        step = array.strides[2] // array.itemsize if array.ndim > 2 else 1
        return cls(array.dtype, array.ndim, fields, step)


class Table:
    """One problem's lanes of a three-dimensional array."""

    def __init__(self, tape: Tape, position: int, operand: Operand) -> None:
        self._tape = tape
        self._position = position
        self._operand = operand

    def __getitem__(self, lane: Number) -> Vector:
        """The fields of a lane. A fractional index is rounded down."""
        return self.load(as_node(self._tape, lane, "index"))

    def load(self, *index: Node) -> Vector:
        kind = _KINDS[self._operand.dtype.kind]
        loads = [
            self._tape.record("load", index, kind, (self._position, field))
            for field in range(self._operand.fields)
        ]
        return np.array([Value(self._tape, load) for load in loads], dtype=object)


@dataclass(frozen=True)
class Program:
    """A traced formula. All of its arithmetic has one precision, that of its widest input."""

    name: str
    real: np.dtype[Any]
    inputs: dict[int, Operand]
    """By position, for the arrays that are not None."""
    outputs: list[Operand]
    results: list[list[Node]]
    """For each output, the node of each field."""
    nodes: list[Node]

    def __repr__(self) -> str:
        """In full, so that two programs with one text are the same."""
        results = [*map(serials, self.results)]
        return f"Program{self.real, self.inputs, self.outputs, results, fingerprint(self.nodes)}"


def trace(
    formula: Formula, arrays: Sequence[Any], *, summed: bool, dtype: np.dtype[Any] | None = None
) -> Program:
    """Trace ``formula(lane, *arrays)``, or ``formula(lane, row, *arrays)`` if it is `summed`.

    The formula returns one output, a number or a vector, or a tuple of outputs. All but
    conditions and integers are stored as `dtype`, by default in the precision of the arithmetic.
    """
    tape = Tape()
    inputs = {at: Operand.of(array) for at, array in enumerate(arrays) if array is not None}
    floats = {operand.dtype for operand in inputs.values() if operand.dtype.kind == "f"}
    real = np.dtype(np.float32 if floats == {np.dtype(np.float32)} else np.float64)

    indices = [tape.record("lane", kind="index", varies=LANE)]
    if summed:
        indices.append(tape.record("row", kind="index", varies=ROW))
    returned = formula(
        *[Value(tape, index) for index in indices],
        *[_present(tape, at, inputs[at]) if at in inputs else None for at in range(len(arrays))],
    )

    outputs, results = [], []
    for output in returned if isinstance(returned, tuple) else (returned,):
        numbers = np.ravel(np.asarray(output, dtype=object))
        is_mask = not summed and all(is_condition(number) for number in numbers)
        is_integer = not summed and all(_kind(number) == "index" for number in numbers)
        stored = np.dtype(bool if is_mask else np.int32 if is_integer else dtype or real)
        outputs.append(Operand(stored, 3, len(numbers)))
        results.append([as_node(tape, number, _KINDS[stored.kind]) for number in numbers])
    nodes = needed_for(node for fields in results for node in fields)
    name = "".join(letter for letter in formula.__name__ if letter.isalnum() or letter == "_")
    return Program(name.strip("_"), real, inputs, outputs, results, nodes)


def _kind(number: Number) -> Kind | None:
    return number.node.kind if isinstance(number, Value) else None


def _present(tape: Tape, position: int, operand: Operand) -> Any:
    table = Table(tape, position, operand)
    if operand.ndim == 3:
        return table
    return table.load() if operand.ndim == 2 else table.load()[0]
