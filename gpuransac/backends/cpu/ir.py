"""Writing the text of an LLVM function, instruction by instruction."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

MANGLED = {"float": "f32", "double": "f64"}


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
        return (f"v{self.width}" if self.width else "") + MANGLED.get(self.element, self.element)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


ARRAYS = Register("ptr", 0, "%arrays")
OUTER, AXIS, START, STOP = (Register("i64", 0, f"%{x}") for x in ("outer", "axis", "start", "stop"))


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

    def text(self, result: Register | None = None) -> str:
        return "\n".join(
            [
                f"define i64 @kernel({ARRAYS}, {OUTER}, {AXIS}, {START}, {STOP}) nounwind {{",
                *self._variables,
                *self._lines,
                f"ret {result or integer(0)}",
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
    def loop(self, start: Register, stop: Register, step: Register | int = 1) -> Iterator[Register]:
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
