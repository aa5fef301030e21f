"""The numbers that a formula sees while it is traced.

A `Value` answers Python's operators and NumPy's ufuncs by recording them. Vectors and matrices are
NumPy object arrays of values, which brings slicing, broadcasting and ``@`` with them.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from gpuransac.formula.tape import LANE, ROW, Kind, Loop, Node, Tape, needed_for

# A traced value or a plain number, and an array of either: a formula cannot tell them apart.
Number = Any
Vector = Any

ARITHMETIC = ("add", "subtract", "multiply", "divide", "negative")
FUNCTIONS = (
    *("absolute", "floor", "sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("arcsin", "arccos", "arctan", "arctan2", "power", "copysign", "fmin", "fmax"),
)
COMPARISONS = ("less", "less_equal", "equal")
LOGIC = ("logical_and", "logical_or", "logical_not")
HASH = 0x9E3779B9, ((16, 0x21F0AAAD), (15, 0x735A2D97)), 15
"""A factor for the counter; rounds of a shift and a factor; and a last shift (Wellons, 2018)."""
_PRIMITIVES = frozenset((*ARITHMETIC, *FUNCTIONS, *COMPARISONS, *LOGIC))


class FormulaError(TypeError):
    """A formula did something that cannot run on many lanes at once."""


def _operator(name: str, reflected: bool = False) -> Callable[..., Number]:
    def method(*operands: Number) -> Number:
        return _broadcast(name, operands[::-1] if reflected else operands)

    return method


class Value:
    """One number of a formula, standing for that number in every lane."""

    __slots__ = ("node", "tape")

    def __init__(self, tape: Tape, node: Node) -> None:
        self.tape = tape
        self.node = node

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __neg__, __pos__, __abs__ = _operator("negative"), _operator("positive"), _operator("absolute")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __and__ = __rand__ = _operator("logical_and")
    __or__ = __ror__ = _operator("logical_or")
    __invert__ = _operator("logical_not")

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Number, out: Sequence[Vector] = ()
    ) -> Number:
        result = _broadcast(ufunc.__name__, operands)
        for target in out:
            target[...] = result
        return result

    def __getattr__(self, name: str) -> Callable[..., Number]:
        # On an object array, np.exp(vector) calls each element's exp().
        if name not in _PRIMITIVES and name not in _COMPOSITES:
            raise AttributeError(f"a number in a formula has no attribute {name!r}")
        return lambda *others: _broadcast(name, (self, *others))

    def __bool__(self) -> NoReturn:
        raise FormulaError(
            "a formula cannot branch on a value, because it runs on many samples at once: use "
            "gpuransac.formula.where(condition, a, b) in place of `if` and np.where, & | ~ in "
            "place of `and`, `or` and `not`, and formula.minimum or maximum in place of min, max "
            "and np.clip; compare the entries of a vector one at a time"
        )

    def __float__(self) -> NoReturn:
        raise FormulaError(
            "a value in a formula cannot become a Python float: use NumPy's functions (np.exp, "
            "not math.exp), and build vectors with np.array([...]) without a dtype"
        )


def as_node(tape: Tape, number: Number, kind: Kind = "real") -> Node:
    """The node of a value or plain number, converted to `kind`."""
    if not isinstance(number, Value):
        return tape.constant(number, kind)
    if number.node.kind == kind:
        return number.node
    if kind == "bool":
        raise FormulaError("a condition must be a comparison, such as x > 0, not a number")
    return tape.record("convert", (number.node,), kind)


def is_condition(number: Number) -> bool:
    if isinstance(number, Value):
        return number.node.kind == "bool"
    return isinstance(number, bool | np.bool_)


def apply(op: str, *operands: Number) -> Number:
    """Record one operation on scalars, or just do it where the result is already known."""
    if op in _COMPOSITES:
        return _COMPOSITES[op](*operands)
    if op not in _PRIMITIVES:
        known = ", ".join(sorted({*FUNCTIONS, *_COMPOSITES} - {"where"}))
        raise FormulaError(f"np.{op} is not available in a formula, unlike {known}")
    for operand in operands:
        if isinstance(operand, Value):
            tape = operand.tape
            break
    else:
        with np.errstate(all="ignore"):
            return getattr(np, op)(*operands).item()
    if len(operands) == 2 and (folded := _shortcut(op, *operands)) is not None:
        return folded
    takes: Kind = "bool" if op in LOGIC else "real"
    args = tuple([as_node(tape, operand, takes) for operand in operands])
    if op in ("add", "multiply") and args[0].serial > args[1].serial:
        args = args[::-1]
    return Value(tape, tape.record(op, args, "bool" if op in COMPARISONS else takes))


def _shortcut(op: str, a: Number, b: Number) -> Number:
    """Fold away zeros and ones, of which derivatives and homogeneous coordinates are full."""
    if not isinstance(a, Value):
        if op in ("add", "multiply"):
            return _shortcut(op, b, a)
        if a == 0 and op in ("subtract", "divide"):
            return -b if op == "subtract" else 0.0
    elif isinstance(b, Value):
        if op == "multiply" and a.node is b.node and a.node.op == "divide":
            top, bottom = a.node.args
            if bottom.op == "sqrt" and _is_sum_of_squares(bottom.args[0]):  # spares the root
                return Value(a.tape, top) * Value(a.tape, top) / Value(a.tape, bottom.args[0])
    elif a.node.kind == "real":
        if b == 0 and op in ("add", "subtract", "multiply"):
            return 0.0 if op == "multiply" else a
        if abs(b) == 1 and op in ("multiply", "divide"):
            return a if b == 1 else -a
        if op == "power" and b == 0.5:
            return apply("sqrt", a)
        if op == "power" and float(b).is_integer():
            return _whole_power(a, int(b))
    return None


def _is_sum_of_squares(node: Node) -> bool:
    if node.op == "add":
        return all(map(_is_sum_of_squares, node.args))
    return node.op == "multiply" and node.args[0] is node.args[1]


def _whole_power(base: Value, exponent: int) -> Number:
    if exponent <= 0:
        return 1 / _whole_power(base, -exponent) if exponent else 1.0
    root = _whole_power(base, exponent // 2)
    return root * root * (base if exponent % 2 else 1)


def _select(condition: Number, a: Number, b: Number) -> Number:
    if not isinstance(condition, Value):
        return a if condition else b
    if not isinstance(a, Value) and not isinstance(b, Value) and a == b:
        return a
    tape = condition.tape
    kind: Kind = "bool" if is_condition(a) and is_condition(b) else "real"
    args = (as_node(tape, condition, "bool"), as_node(tape, a, kind), as_node(tape, b, kind))
    return Value(tape, tape.record("where", args, kind))


def _broadcast(op: str, operands: Sequence[Number]) -> Number:
    for operand in operands:
        if isinstance(operand, np.ndarray | list | tuple):
            each = np.frompyfunc(lambda *scalars: apply(op, *scalars), len(operands), 1)
            return each(*[np.asarray(operand, dtype=object) for operand in operands])
    return apply(op, *operands)


def where(condition: Number, a: Number, b: Number) -> Number:
    """`a` where the condition holds and `b` elsewhere: a formula's ``if``. Both are computed."""
    chosen = _broadcast("where", (condition, a, b))
    if isinstance(chosen, np.ndarray) and not any(isinstance(x, Value) for x in chosen.flat):
        return np.array(chosen.tolist())
    return chosen


def minimum(a: Number, b: Number) -> Number:
    """As ``np.minimum``, which itself takes no vectors in a formula."""
    return _broadcast("minimum", (a, b))


def maximum(a: Number, b: Number) -> Number:
    """As ``np.maximum``, which itself takes no vectors in a formula."""
    return _broadcast("maximum", (a, b))


def as_integer(number: Number, like: Value) -> Value:
    """Rounded towards zero. An output of such values is stored in int32, as counts must be."""
    return Value(like.tape, as_node(like.tape, number, "index"))


def hashed(key: Number, counter: Number) -> Value:
    """32 random bits from two integers, of which one must be a traced value."""
    tape = (key if isinstance(key, Value) else counter).tape
    args = as_node(tape, key, "index"), as_node(tape, counter, "index")
    return Value(tape, tape.record("hash", args, "index"))


def checkpoint(numbers: Vector) -> Vector:
    """The same array. In `StagedModel.prepare`, a device ends a kernel here and starts another.

    A solver that would need more registers than there are then keeps only these numbers.
    """
    tape = next((x.tape for x in numbers.flat if isinstance(x, Value)), None)
    return tape.at_checkpoint(numbers) if tape else numbers


def repeat(count: int, step: Callable[[Vector], Vector], state: Vector) -> Vector:
    """Apply `step` to a vector `count` times, as a loop in the kernel rather than as copies."""
    tape = next((number.tape for number in state if isinstance(number, Value)), None)
    if tape is None:
        for _ in range(count):
            state = step(np.array(state))
        return np.array(state)
    bit = tape.new_loop_bit()
    carries = tuple(
        tape.record("carry", detail=(bit, position), varies=LANE | ROW | bit)
        for position in range(len(state))
    )
    stepped = step(np.array([Value(tape, carry) for carry in carries]))
    if len(stepped) != len(state):
        raise FormulaError(f"repeat's step turned {len(state)} numbers into {len(stepped)}")
    updates = tuple(as_node(tape, number) for number in stepped)
    used = needed_for(updates)
    body = tuple(node for node in used if node.varies & bit and node not in carries)
    args = (*[as_node(tape, x) for x in state], *[node for node in used if not node.varies & bit])
    varies = LANE | ROW
    for arg in args:
        varies |= arg.varies
    loop = tape.record("loop", args, detail=Loop(count, carries, body, updates), varies=varies)
    return np.array(
        [Value(tape, tape.record("result", (loop,), detail=at)) for at in range(len(state))]
    )


_COMPOSITES: dict[str, Callable[..., Number]] = {
    "where": _select,
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "remainder": lambda x, y: x - y * np.floor(x / y),
    "floor_divide": lambda x, y: np.floor(x / y),
    "ceil": lambda x: -np.floor(-x),
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "cbrt": lambda x: np.copysign(abs(x) ** (1 / 3), x),
    "log2": lambda x: np.log(x) / np.log(2),
    "log10": lambda x: np.log(x) / np.log(10),
    "arcsinh": lambda x: np.copysign(np.log(abs(x) + np.sqrt(x * x + 1)), x),
    "radians": lambda x: x * (np.pi / 180),
    "deg2rad": np.radians,
    "rad2deg": np.degrees,
    "degrees": lambda x: x * (180 / np.pi),
    "sign": lambda x: _select(abs(x) > 0, np.copysign(1.0, x), x),
    "minimum": lambda x, y: _select((x < y) | np.isnan(x), x, y),
    "maximum": lambda x, y: _select((x > y) | np.isnan(x), x, y),
    "isnan": lambda x: x != x,
    "isfinite": lambda x: abs(x) < np.inf,
    "greater": lambda x, y: apply("less", y, x),
    "greater_equal": lambda x, y: apply("less_equal", y, x),
    "not_equal": lambda x, y: apply("logical_not", apply("equal", x, y)),
    "bitwise_and": lambda x, y: apply("logical_and", x, y),
    "bitwise_or": lambda x, y: apply("logical_or", x, y),
}
