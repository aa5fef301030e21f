"""The ``numpy`` and ``cupy`` backends: a formula as plain broadcast operations, block by block.

They need no compiler, and are the reference for the two that have one.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends.base import Array, Backend, Kernel, Lanes
from gpuransac.formula.program import Program
from gpuransac.formula.tape import Node


class Block(NamedTuple):
    """A box of work. Values in it broadcast to (problems, lanes, rows)."""

    arrays: Sequence[Array]
    problems: slice
    lanes: slice
    rows: slice


class ArrayBackend(Backend):
    def __init__(self, xp: Any) -> None:
        super().__init__()
        self.xp = xp
        self.name = xp.__name__
        # The host wants temporaries that stay in cache; a device wants few launches.
        self.block_size = 1 << 15 if self.on_host else 1 << 20

    def describe(self) -> str:
        return f"array operations of {self.name} {self.xp.__version__}"

    def compact(self, mask: Array) -> tuple[Array, Lanes]:
        counts = mask.sum(axis=(1, 2), dtype=np.int32)
        width = max(int(counts.max()), 1)
        indices = self.xp.zeros((len(mask), 1, width), np.int32)
        indices[self.xp.arange(width) < counts[:, None, None]] = mask.nonzero()[2]
        return indices, Lanes(counts, width)

    def _build_map(self, program: Program) -> Kernel:
        return partial(self._map, program, Interpreter(self.xp, program))

    def _build_reduce(self, program: Program) -> Kernel:
        return partial(self._reduce, program, Interpreter(self.xp, program))

    def _map(
        self, program: Program, run: "Interpreter", lanes: Lanes, arrays: Sequence[Array]
    ) -> Any:
        counts = self.to_host(lanes.counts).tolist()
        outputs = [
            self.xp.zeros((len(counts), output.fields, lanes.width), output.dtype)
            for output in program.outputs
        ]
        with np.errstate(all="ignore"):
            for block in self._blocks(arrays, counts, [1] * len(counts)):
                results = iter(run(block))
                for output in outputs:
                    fields = output[block.problems, :, block.lanes, None].swapaxes(0, 1)
                    for field in fields:
                        field[...] = next(results)
        for output in outputs:
            self._clear_unused(output, lanes, counts)
        return outputs[0] if len(outputs) == 1 else outputs

    def _reduce(
        self,
        program: Program,
        run: "Interpreter",
        lanes: Lanes,
        rows: Lanes,
        only: Array,
        arrays: Sequence[Array],
    ) -> Array:
        xp = self.xp
        lane_counts, row_counts = (self.to_host(x.counts).tolist() for x in (lanes, rows))
        sums = xp.zeros((program.outputs[0].fields, len(lane_counts), lanes.width), program.real)
        with np.errstate(all="ignore"):
            for block in self._blocks(arrays, lane_counts, row_counts):
                present = None
                if min(row_counts[block.problems]) < block.rows.stop:
                    present = _positions(xp, block.rows) < rows.counts[block.problems, None, None]
                length = block.rows.stop - block.rows.start
                for total, term in zip(
                    sums[:, block.problems, block.lanes], run(block), strict=True
                ):
                    if present is not None:
                        term = xp.where(present, term, 0)
                    total += term.sum(axis=2) if term.shape[2] == length else term[..., 0] * length
        sums = sums.swapaxes(0, 1)
        self._clear_unused(sums, lanes, lane_counts)
        return sums if only is None else xp.where(only, sums, 0)

    def _blocks(
        self, arrays: Sequence[Array], lane_counts: list[int], row_counts: list[int]
    ) -> Iterator[Block]:
        """Cover the work with blocks, each trimmed to what its own problems need."""
        size = self.block_size
        together = max(size // max(max(lane_counts) * max(row_counts), 1), 1)
        for problems in _slices(len(lane_counts), together):
            row_count = max(row_counts[problems])
            for rows in _slices(row_count, size):
                for lanes in _slices(max(lane_counts[problems]), max(size // row_count, 1)):
                    yield Block(arrays, problems, lanes, rows)

    def _clear_unused(self, output: Array, lanes: Lanes, counts: list[int]) -> None:
        if min(counts) < max(counts):
            unused = self.xp.arange(lanes.width) >= lanes.counts[:, None, None]
            self.xp.copyto(output, output.dtype.type(0), where=unused)


class Interpreter:
    """Runs a program's nodes in order, dropping each value after its last use."""

    def __init__(self, xp: Any, program: Program) -> None:
        self._xp = xp
        self._dtypes = {"real": program.real, "bool": np.dtype(bool), "index": np.dtype(np.int32)}
        self._slots: dict[Node, int] = {}
        self._initial: list[Any] = [None]  # slot 0 holds the block
        results = [node for fields in program.results for node in fields]
        self._steps = self._plan(program.nodes, results)
        self._results = [self._slots[node] for node in results]

    def __call__(self, block: Block) -> list[Array]:
        values = self._initial.copy()
        values[0] = block
        _execute(self._steps, values)
        return [values[slot] for slot in self._results]

    def _plan(self, nodes: Sequence[Node], results: Sequence[Node]) -> list[Any]:
        last_user = {arg: node for node in nodes for arg in node.args}
        temporary = {node for node in nodes if node.op != "constant"}.difference(results)
        steps, free = [], list[int]()
        for node in nodes:
            if node.op == "constant":
                # NumPy is quickest with a scalar operand; a result must have all three axes.
                shape = (1, 1, 1) if node in results else ()
                value = self._xp.full(shape, float(node.detail), self._dtypes[node.kind])
                self._slots[node] = self._new_slot(value)
                continue
            function, operands = self._operation(node)
            free += {self._slots[a] for a in node.args if a in temporary and last_user[a] is node}
            self._slots[node] = free.pop() if free else self._new_slot()
            steps.append((self._slots[node], function, operands))
        return steps

    def _new_slot(self, value: Any = None) -> int:
        self._initial.append(value)
        return len(self._initial) - 1

    def _operation(self, node: Node) -> tuple[Callable[..., Any], Callable[[list[Any]], Any]]:
        """A node's function, and what picks its operands from the values."""
        xp, dtype = self._xp, self._dtypes[node.kind]
        slots = [self._slots[arg] for arg in node.args]
        if node.op == "loop":
            return self._loop(node), lambda values: (values,)
        if node.op == "load":
            index = node.args[0].op if node.args else None
            position, field = node.detail
            return partial(_load, xp, dtype, position, field, index), _pick([0, *slots])
        if node.op in ("lane", "row"):
            return partial(_index, xp, node.op), _pick([0])
        if node.op == "convert":
            return lambda value: value.astype(dtype), _pick(slots)
        function = itemgetter(node.detail) if node.op == "result" else getattr(xp, node.op)
        return function, _pick(slots)

    def _loop(self, node: Node) -> Callable[[list[Any]], list[Array]]:
        loop = node.detail
        initial = [self._slots[arg] for arg in node.args[: len(loop.carries)]]
        self._slots.update({carry: self._new_slot() for carry in loop.carries})
        carries = [self._slots[carry] for carry in loop.carries]
        steps = self._plan(loop.body, loop.updates)
        updates = [self._slots[update] for update in loop.updates]

        def run(values: list[Any]) -> list[Array]:
            state = [values[slot] for slot in initial]
            for _ in range(loop.count):
                for slot, value in zip(carries, state, strict=True):
                    values[slot] = value
                _execute(steps, values)
                state = [values[slot] for slot in updates]
            return [value if value.ndim else value.reshape(1, 1, 1) for value in state]

        return run


def _execute(steps: list[Any], values: list[Any]) -> None:
    for slot, function, operands in steps:
        values[slot] = function(*operands(values))


def _pick(slots: list[int]) -> Callable[[list[Any]], Any]:
    return itemgetter(*slots) if len(slots) > 1 else itemgetter(slice(slots[0], slots[0] + 1))


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _positions(xp: Any, span: slice) -> Array:
    return xp.arange(span.start, span.stop, dtype=np.int32)


def _index(xp: Any, axis: str, block: Block) -> Array:
    if axis == "lane":
        return _positions(xp, block.lanes)[None, :, None]
    return _positions(xp, block.rows)[None, None, :]


def _load(
    xp: Any,
    dtype: Any,
    position: int,
    field: int,
    index: str | None,
    block: Block,
    at: Array = None,
) -> Array:
    array = block.arrays[position]
    own = block.problems if len(array) > 1 else slice(None)
    if index is None:
        loaded = array[own, None, None] if array.ndim == 1 else array[own, field, None, None]
    elif index == "lane":
        loaded = array[own, field, block.lanes, None]
    elif index == "row":
        loaded = array[own, field, None, block.rows]
    else:
        lanes = array[own, field]
        # Lanes beyond a problem's count compute indices from nothing, which may lie anywhere.
        at = xp.minimum(xp.maximum(at, 0), lanes.shape[1] - 1)
        loaded = lanes[xp.arange(len(lanes))[:, None, None], at]
    return loaded.astype(dtype, copy=False)
