"""Running a program with the operations of an array module, NumPy or CuPy."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends.base import Array
from gpuransac.formula.program import Program
from gpuransac.formula.tape import Node
from gpuransac.formula.values import HASH

# The same as the ufuncs on arrays, and many times quicker on NumPy's scalars.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": operator.abs,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_not": operator.invert,
}

Step = tuple[int, Callable[..., Any], Callable[[list[Any]], Any]]
"""The slot of the result, the function, and what picks its operands from all slots."""


class Block(NamedTuple):
    """A box of work. Values in it broadcast to (problems, lanes, rows)."""

    arrays: Sequence[Array]
    problems: slice
    lanes: Any
    """A slice, or an array of positions."""
    rows: slice


class Interpreter:
    """Runs a program's nodes in order, dropping each value after its last use."""

    def __init__(self, xp: Any, program: Program) -> None:
        self._xp = xp
        self._dtypes = {"real": program.real, "bool": np.dtype(bool), "index": np.dtype(np.int32)}
        self._slots: dict[Node, int] = {}
        self._initial: list[Any] = [None]  # slot 0 holds the block
        self._loaded: dict[tuple[Any, ...], int] = {}
        results = [node for fields in program.results for node in fields]
        self._steps = self._plan(program.nodes, results)
        self._results = _pick([self._slots[node] for node in results])

    def __call__(self, block: Block) -> Sequence[Array]:
        values = self._initial.copy()
        values[0] = block
        _execute(self._steps, values)
        results: Sequence[Array] = self._results(values)
        return results

    def _plan(self, nodes: Sequence[Node], results: Sequence[Node]) -> list[Step]:
        last_user = {arg: node for node in nodes for arg in node.args}
        temporary = {node for node in nodes if node.op != "constant"}.difference(results)
        steps: list[Step] = []
        free: list[int] = []
        for node in nodes:
            if node.op == "constant":
                value = self._xp.full((), float(node.detail), self._dtypes[node.kind])
                self._slots[node] = self._new_slot(value[()])
                continue
            function, operands = self._operation(node, steps)
            free += {self._slots[a] for a in node.args if a in temporary and last_user[a] is node}
            self._slots[node] = free.pop() if free else self._new_slot()
            steps.append((self._slots[node], function, operands))
        return steps

    def _new_slot(self, value: Any = None) -> int:
        self._initial.append(value)
        return len(self._initial) - 1

    def _operation(self, node: Node, steps: list[Step]) -> tuple[Callable[..., Any], Any]:
        xp, dtype = self._xp, self._dtypes[node.kind]
        slots = [self._slots[arg] for arg in node.args]
        match node.op:
            case "loop":
                return self._loop(node), lambda values: (values,)
            case "load":
                position, field = node.detail
                if (key := (position, *node.args)) not in self._loaded:  # all fields at once
                    index = node.args[0].op if node.args else None
                    self._loaded[key] = self._new_slot()
                    load = partial(_load, xp, dtype, position, index)
                    steps.append((self._loaded[key], load, _pick([0, *slots])))
                return operator.itemgetter(field), _pick([self._loaded[key]])
            case "lane":
                return lambda block: positions(xp, block.lanes)[None, :, None], _pick([0])
            case "row":
                return lambda block: positions(xp, block.rows)[None, None, :], _pick([0])
            case "convert":
                return operator.methodcaller("astype", dtype), _pick(slots)
            case "hash":
                return _hash, _pick(slots)
            case "result":
                return operator.itemgetter(node.detail), _pick(slots)
            case "where" if xp is np:
                is_masking = node.kind == "real" and node.args[2].detail == "0.0"
                bits = np.dtype(f"i{dtype.itemsize}")
                return partial(_mask, bits) if is_masking else _where, _pick(slots)
            case "fmin" | "fmax" if xp is np and node.args[1].op == "constant":
                return partial(_clamp, getattr(np, node.op)), _pick(slots)
        return _OPERATORS.get(node.op) or getattr(xp, node.op), _pick(slots)

    def _loop(self, node: Node) -> Callable[[list[Any]], Sequence[Array]]:
        loop = node.detail
        initial = _pick([self._slots[arg] for arg in node.args[: len(loop.carries)]])
        self._slots.update({carry: self._new_slot() for carry in loop.carries})
        carries = [self._slots[carry] for carry in loop.carries]
        steps = self._plan(loop.body, loop.updates)
        updates = _pick([self._slots[update] for update in loop.updates])

        def run(values: list[Any]) -> Sequence[Array]:
            state: Sequence[Array] = initial(values)
            for _ in range(loop.count):
                for slot, value in zip(carries, state, strict=True):
                    values[slot] = value
                _execute(steps, values)
                state = updates(values)
            return state

        return run


def positions(xp: Any, span: Any) -> Array:
    return xp.arange(span.start, span.stop, dtype=np.int32) if isinstance(span, slice) else span


def _execute(steps: list[Step], values: list[Any]) -> None:
    for slot, function, operands in steps:
        values[slot] = function(*operands(values))


def _pick(slots: list[int]) -> Callable[[list[Any]], Any]:
    if len(slots) == 1:
        return operator.itemgetter(slice(slots[0], slots[0] + 1))
    return operator.itemgetter(*slots)


def _hash(key: Array, counter: Array) -> Array:
    factor, rounds, last = HASH
    bits = key.astype(np.uint32) ^ (counter.astype(np.uint32) + np.uint32(1)) * np.uint32(factor)
    for shift, factor in rounds:
        bits = (bits ^ bits >> np.uint32(shift)) * np.uint32(factor)
    return (bits ^ bits >> np.uint32(last)).astype(np.int32)


def _where(condition: Array, a: Array, b: Array) -> Array:
    return np.where(condition, a, b) if condition.ndim else a if condition else b


def _mask(bits: Any, condition: Array, a: Array, zero: Array) -> Array:
    # np.where branches on each element, which costs five times this on a mix of in- and outliers.
    if condition.size < 1000:
        return _where(condition, a, zero)
    return (a.view(bits) * condition.astype(bits)).view(a.dtype)


def _clamp(function: np.ufunc, a: Array, limit: Array) -> Array:
    # NumPy has vector instructions for two arrays here, but not for an array and a scalar.
    return function(a, np.full(a.shape, limit) if a.size > 1000 else limit)


def _load(
    xp: Any, dtype: Any, position: int, index: str | None, block: Block, at: Array = None
) -> Array:
    """An input's fields along the first axis. On the host, single numbers become scalars."""
    array = block.arrays[position]
    own = array[block.problems] if len(array) > 1 else array
    if index is None:
        fields = own.T.reshape(-1, len(own), 1, 1)
    elif index == "lane":
        fields = own[:, :, block.lanes, None].swapaxes(0, 1)
    elif index == "row":
        fields = own[:, :, None, block.rows].swapaxes(0, 1)
    else:
        fields = _gather(xp, own, at)
    fields = fields.astype(dtype, order="C", copy=False)
    return fields.ravel() if xp is np and fields.size == len(fields) else fields


def _gather(xp: Any, tables: Array, at: Array) -> Array:
    # Lanes beyond a problem's count compute indices from nothing, which may lie anywhere.
    if xp is np and len(tables) == 1 and at.ndim:  # `take` is quicker, on an array in one piece
        if tables.flags.c_contiguous:
            return tables[0].take(at, axis=1, mode="clip")
        if tables[0].T.flags.c_contiguous:
            return tables[0].T.take(at, axis=0, mode="clip").transpose(3, 0, 1, 2)
    at = xp.minimum(xp.maximum(at, 0), tables.shape[2] - 1)
    return tables.swapaxes(0, 1)[:, xp.arange(len(tables))[:, None, None], at]
