"""Printing a program's nodes as LLVM IR, with one loop index spread across a vector."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula.program import Operand, Program
from gpuransac.formula.tape import Node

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
_MANGLED = {"float": "f32", "double": "f64"}
_WIDEST_SHUFFLE = 8  # rows with more fields than this are gathered


class Register(NamedTuple):
    """An IR value, which prints with its type. A width of 0 is a scalar."""

    element: str
    width: int
    name: str

    @property
    def type(self) -> str:
        return vector_type(self.element, self.width)

    @property
    def mangled(self) -> str:
        return (f"v{self.width}" if self.width else "") + _MANGLED.get(self.element, self.element)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def vector_type(element: str, width: int) -> str:
    return f"<{width} x {element}>" if width else element


def integer(value: int | str) -> Register:
    return Register("i64", 0, str(value))


class Function:
    """The text of one function, written instruction by instruction."""

    def __init__(self) -> None:
        self._variables: list[str] = []
        self._lines: list[str] = []
        self._declarations: set[str] = set()
        self._serial = count()

    def text(self, parameters: Iterable[str]) -> str:
        return "\n".join(
            [
                f"define void @kernel({', '.join(parameters)}) nounwind {{",
                *self._variables,
                *self._lines,
                "ret void",
                "}",
                *sorted(self._declarations),
            ]
        )

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, element: str, width: int, instruction: str) -> Register:
        result = Register(element, width, f"%v{next(self._serial)}")
        self.do(f"{result.name} = {instruction}")
        return result

    def binary(self, op: str, a: Register, b: Register | int) -> Register:
        element = "i1" if "cmp" in op else a.element
        return self.let(element, a.width, f"{op} {a}, {b if isinstance(b, int) else b.name}")

    def cast(self, op: str, value: Register, element: str) -> Register:
        return self.let(
            element, value.width, f"{op} {value} to {vector_type(element, value.width)}"
        )

    def call(
        self, element: str, width: int, name: str, *args: Register, flags: str = ""
    ) -> Register:
        returns = vector_type(element, width)
        self._declarations.add(f"declare {returns} @llvm.{name}({', '.join(a.type for a in args)})")
        instruction = f"call {flags} {returns} @llvm.{name}({', '.join(map(str, args))})"
        if element == "void":
            self.do(instruction)
            return Register(element, 0, "")
        return self.let(element, width, instruction)

    def select(self, condition: Register, a: Register, b: Register) -> Register:
        return self.let(a.element, a.width, f"select {condition}, {a}, {b}")

    def least(self, a: Register, b: Register) -> Register:
        return self.call("i64", 0, "smin.i64", a, b)

    def splat(self, value: Register, width: int) -> Register:
        if value.width == width:
            return value
        kind = vector_type(value.element, width)
        first = self.let(value.element, width, f"insertelement {kind} poison, {value}, i32 0")
        return self.shuffle(first, [0] * width)

    def shuffle(self, vector: Register, picks: Iterable[int]) -> Register:
        order = integers(picks)
        instruction = f"shufflevector {vector}, {vector.type} poison, {order}"
        return self.let(vector.element, order.width, instruction)

    def offset(self, pointer: Register, by: Register, element: str = "i8") -> Register:
        return self.let("ptr", by.width, f"getelementptr {element}, {pointer}, {by}")

    def read(self, element: str, pointer: Register, width: int = 0) -> Register:
        return self.let(element, width, f"load {vector_type(element, width)}, {pointer}, align 1")

    def variable(self, initial: Register) -> Register:
        """Storage for a value that a loop changes. LLVM turns it back into registers."""
        pointer = Register("ptr", 0, f"%v{next(self._serial)}")
        self._variables.append(f"{pointer.name} = alloca {initial.type}")
        self.write(initial, pointer)
        return pointer

    def write(self, value: Register, pointer: Register) -> None:
        self.do(f"store {value}, {pointer}, align 1")

    @contextmanager
    def only_if(self, condition: Register) -> Iterator[None]:
        label = f"if{next(self._serial)}"
        self.do(f"br {condition}, label %{label}, label %{label}.end\n{label}:")
        yield
        self.do(f"br label %{label}.end\n{label}.end:")

    @contextmanager
    def loop(self, start: Register, stop: Register, step: int = 1) -> Iterator[Register]:
        label = f"for{next(self._serial)}"
        counter = self.variable(start)
        with self.only_if(self.binary("icmp slt", start, stop)):
            self.do(f"br label %{label}\n{label}:")
            index = self.read("i64", counter)
            yield index
            following = self.binary("add nsw", index, step)
            self.write(following, counter)
            again = self.binary("icmp slt", following, stop)
            self.do(f"br {again}, label %{label}, label %{label}.end\n{label}.end:")


def integers(values: Iterable[int]) -> Register:
    entries = [f"i32 {value}" for value in values]
    return Register("i32", len(entries), f"<{', '.join(entries)}>")


def zero(element: str, width: int) -> Register:
    return Register(element, width, "zeroinitializer")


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

    def emit(
        self,
        nodes: Iterable[Node],
        index: Register | None = None,
        remaining: Register | None = None,
    ) -> None:
        """Print nodes in a loop that is at `index`, with only `remaining` lanes left if given."""
        self._index, self._remaining, self._rows = index or integer(0), remaining, {}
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

    def store(self, node: Node, operand: Operand, field: Register) -> None:
        """Write a node's lanes to an output's field."""
        f, stored = self.function, stored_type(operand)
        value = self._convert(self.vector(node), stored)
        address = f.offset(field, self._index, stored)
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
        if value.element in _MANGLED:
            op = {"float": "fptrunc", "double": "fpext"}.get(element, "fptosi")
        elif element in _MANGLED:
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
        return self._masked("gather", zero(stored, width), f.offset(start, index, lane_type))

    def _consecutive(self, stored: str, address: Register, step: int) -> Register:
        if self._remaining is None:
            return self.function.read(stored, address, self.width * step)
        return self._masked("load", zero(stored, self.width * step), address)

    def _masked(self, op: str, absent: Register, address: Register) -> Register:
        name = f"masked.{op}.{absent.mangled}.{f'v{address.width}' if address.width else ''}p0"
        args = address, Register("i32", 0, "1"), self.mask(absent.width // self.width), absent
        return self.function.call(absent.element, absent.width, name, *args)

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
