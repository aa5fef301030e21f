"""Printing a program's nodes as LLVM IR, with one loop index spread across a vector."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpuransac.backends.cpu.ir import MANGLED, Function, Register, integer, integers, zero
from gpuransac.formula.program import Operand, Program
from gpuransac.formula.tape import Node
from gpuransac.formula.values import HASH

_INSTRUCTIONS = {
    "add": "fadd contract",
    "subtract": "fsub contract",
    "multiply": "fmul contract",
    "divide": "fdiv",
    "less": "fcmp olt",
    "less_equal": "fcmp ole",
    "equal": "fcmp oeq",
    "logical_and": "and",
    "logical_or": "or",
}
_INTRINSICS = {"absolute": "fabs", "power": "pow", "fmin": "minnum", "fmax": "maxnum"}
_STORED = {"float32": "float", "float64": "double", "int32": "i32", "int64": "i64", "bool": "i8"}
_WIDEST_SHUFFLE = 8  # rows with more fields than this are gathered


def stored_type(operand: Operand) -> str:
    return _STORED[operand.dtype.name]


class Printer:
    """Prints nodes: as vectors if they vary with the vector's index, and as scalars if not."""

    def __init__(self, function: Function, program: Program, width: int, axis: int) -> None:
        self.function = function
        self.width = width
        self.real = _STORED[program.real.name]
        self.fields: dict[int, list[Register]] = {}
        """For each input, where the current problem's fields start."""
        self._program = program
        self._axis = axis
        self._elements = {"real": self.real, "bool": "i1", "index": "i32"}
        self._values: dict[Node, Any] = {}
        self._vectors: dict[Node, Register] = {}
        self._index = integer(0)
        self._remaining: Register | None = None
        self._rows: dict[int, Register] = {}
        self._positions: dict[Node, list[Register]] = {}

    def emit(
        self,
        nodes: Iterable[Node],
        index: Register | None = None,
        remaining: Register | None = None,
    ) -> None:
        """Print nodes in a loop that is at `index`, with only `remaining` lanes left if given."""
        self._index, self._remaining = index or integer(0), remaining
        self._rows, self._positions = {}, {}
        self._emit(nodes)

    def vector(self, node: Node) -> Register:
        return self._vectors[node]

    def mask(self, repeats: int = 1) -> Register:
        """Which of the vector's lanes exist, each repeated."""
        f, width = self.function, self.width * repeats
        if self._remaining is None:
            return Register("i1", width, "splat (i1 true)")
        remaining = f.splat(f.cast("trunc", self._remaining, "i32"), width)
        return f.binary("icmp slt", integers(at // repeats for at in range(width)), remaining)

    def store(self, targets: list[tuple[Node, Operand, Register]]) -> None:
        """Write each node's lanes to an output's field."""
        f, stores = self.function, []
        for node, operand, field in targets:
            stored = stored_type(operand)
            value = self._convert(self.vector(node), stored)
            stores.append((value, f.offset(field, self._index, stored)))
        # On some processors a masked store costs as much as twenty plain ones.
        is_whole = f.binary("icmp sge", self._remaining or integer(self.width), self.width)
        with f.only_if(is_whole):
            for value, address in stores:
                f.write(value, address)
        if self._remaining is None:
            return
        with f.only_if(f.binary("icmp eq", is_whole, 0)):
            for value, address in stores:
                name = f"masked.store.{value.mangled}.p0"
                f.call("void", 0, name, value, address, Register("i32", 0, "1"), self.mask())

    def _emit(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.op == "loop":
                self._values[node] = self._loop(node)
            else:
                self._define(node, self._compute(node))

    def _define(self, node: Node, value: Register) -> None:
        # Spreading a scalar here keeps that work out of inner loops; unused ones are dropped.
        self._values[node] = value
        self._vectors[node] = self.function.splat(value, self.width)

    def _compute(self, node: Node) -> Register:
        f, element = self.function, self._elements[node.kind]
        width = self.width if node.varies & self._axis else 0
        if node.op == "result":
            result: Register = self._values[node.args[0]][node.detail]
            return result
        args = [(self._vectors if width else self._values)[arg] for arg in node.args]
        match node.op:
            case "constant":
                return Register(element, 0, self._literal(node))
            case "lane" | "row":
                first = f.splat(f.cast("trunc", self._index, "i32"), width)
                return f.binary("add", first, integers(range(width))) if width else first
            case "load":
                return self._convert(self._load(node, width, *args), element)
            case "convert":
                return self._convert(args[0], element)
            case "hash":
                return self._hash(*args)
            case "where":
                return f.select(*args)
            case "negative":
                return f.let(element, width, f"fneg {args[0]}")
            case "logical_not":
                return f.binary("icmp eq", args[0], zero("i1", width))
            case op if op in _INSTRUCTIONS:
                return f.binary(_INSTRUCTIONS[op], *args)
        name = _INTRINSICS.get(node.op, node.op.replace("arc", "a"))
        return f.call(element, width, f"{name}.{args[0].mangled}", *args)

    def _hash(self, key: Register, counter: Register) -> Register:
        def by(op: str, value: Register, number: int) -> Register:
            signed = Register("i32", 0, str(np.uint32(number).view(np.int32)))
            return f.binary(op, value, f.splat(signed, value.width))

        f, (factor, rounds, last) = self.function, HASH
        bits = f.binary("xor", key, by("mul", by("add", counter, 1), factor))
        for shift, factor in rounds:
            bits = by("mul", f.binary("xor", bits, by("lshr", bits, shift)), factor)
        return f.binary("xor", bits, by("lshr", bits, last))

    def _literal(self, node: Node) -> str:
        number = float(node.detail)
        if node.kind != "real":
            return str(int(number))
        with np.errstate(over="ignore"):
            rounded = np.float64(self._program.real.type(number))
        return f"0x{rounded.view(np.uint64):016X}"

    def _convert(self, value: Register, element: str) -> Register:
        f, pair = self.function, (value.element, element)
        if value.element == element:
            return value
        if pair == ("i8", "i1"):
            return f.binary("icmp ne", value, zero("i8", value.width))
        if value.element in MANGLED:
            op = {"float": "fptrunc", "double": "fpext"}.get(element, "fptosi")
        elif element in MANGLED:
            op = "uitofp" if value.element == "i1" else "sitofp"
        else:
            op = "zext" if value.element == "i1" else "trunc"
        return f.cast(op, value, element)

    def _load(self, node: Node, width: int, index: Register | None = None) -> Register:
        f, (position, field) = self.function, node.detail
        operand = self._program.inputs[position]
        stored, step = stored_type(operand), operand.step
        lane_type = f"[{step} x {stored}]"
        start = self.fields[position][field]
        if index is None or not width:
            return f.read(stored, f.offset(start, index or integer(0), lane_type))
        if node.args[0].op in ("lane", "row"):
            if step == 1:
                return self._consecutive(stored, f.offset(start, self._index, stored), 1)
            if step == operand.fields <= _WIDEST_SHUFFLE:
                if position not in self._rows:
                    first = f.offset(self.fields[position][0], self._index, lane_type)
                    self._rows[position] = self._consecutive(stored, first, step)
                return f.shuffle(self._rows[position], range(field, width * step, step))
        return self._gather(stored, start, node.args[0], lane_type)

    def _consecutive(self, stored: str, address: Register, step: int) -> Register:
        f, absent = self.function, zero(stored, self.width * step)
        if self._remaining is None:
            return f.read(stored, address, absent.width)
        args = address, Register("i32", 0, "1"), self.mask(step), absent
        return f.call(stored, absent.width, f"masked.load.{absent.mangled}.p0", *args)

    def _gather(self, stored: str, start: Register, index: Node, lane_type: str) -> Register:
        """Lane by lane, which beats most gather instructions. Absent lanes read the first entry."""
        f, gathered = self.function, Register(stored, self.width, "poison")
        if index not in self._positions:
            safe = f.select(self.mask(), self.vector(index), zero("i32", self.width))
            lanes = [
                f.let("i32", 0, f"extractelement {safe}, i32 {at}") for at in range(self.width)
            ]
            self._positions[index] = [f.cast("sext", lane, "i64") for lane in lanes]
        for at, position in enumerate(self._positions[index]):
            value = f.read(stored, f.offset(start, position, lane_type))
            gathered = f.let(stored, self.width, f"insertelement {gathered}, {value}, i32 {at}")
        return gathered

    def _loop(self, node: Node) -> list[Register]:
        f, loop = self.function, node.detail
        state = [f.variable(self.vector(arg)) for arg in node.args[: len(loop.carries)]]
        with f.loop(integer(0), integer(loop.count)):
            for carry, variable in zip(loop.carries, state, strict=True):
                self._define(carry, f.read(self.real, variable, self.width))
            self._emit(loop.body)
            for update, variable in zip(loop.updates, state, strict=True):
                f.write(self.vector(update), variable)
        return [f.read(self.real, variable, self.width) for variable in state]
