"""Forward-mode differentiation of a traced formula."""

from collections.abc import Callable

import numpy as np

from gpuransac.formula.tape import Node, Tape, needed_for
from gpuransac.formula.values import FormulaError, Number, Value, Vector, apply, as_node, where

# For each operation: its partial derivatives, given its result `r` and its operands.
_PARTIALS: dict[str, Callable[..., tuple[Number, ...]]] = {
    "add": lambda r, x, y: (1, 1),
    "subtract": lambda r, x, y: (1, -1),
    "multiply": lambda r, x, y: (y, x),
    "divide": lambda r, x, y: (apply("divide", 1, y), -r * apply("divide", 1, y)),
    "negative": lambda r, x: (-1,),
    "absolute": lambda r, x: (np.copysign(1.0, x),),
    "floor": lambda r, x: (0,),
    # A length has no slope at zero; one point exactly on a model must not spoil the sums.
    "sqrt": lambda r, x: (where(r > 0, apply("divide", 0.5, r), 0.0),),
    "exp": lambda r, x: (r,),
    "log": lambda r, x: (apply("divide", 1, x),),
    "sin": lambda r, x: (np.cos(x),),
    "cos": lambda r, x: (-np.sin(x),),
    "tan": lambda r, x: (1 + r * r,),
    "sinh": lambda r, x: (np.cosh(x),),
    "cosh": lambda r, x: (np.sinh(x),),
    "tanh": lambda r, x: (1 - r * r,),
    "arcsin": lambda r, x: (1 / np.sqrt(1 - x * x),),
    "arccos": lambda r, x: (-1 / np.sqrt(1 - x * x),),
    "arctan": lambda r, x: (1 / (1 + x * x),),
    "arctan2": lambda r, y, x: (x / (x * x + y * y), -y / (x * x + y * y)),
    "power": lambda r, x, y: (y * apply("power", x, y - 1), where(x > 0, r * apply("log", x), 0.0)),
    "copysign": lambda r, x, y: (np.copysign(1.0, x) * np.copysign(1.0, y), 0),
    "fmin": lambda r, x, y: (where(r == x, 1.0, 0.0), where(r == x, 0.0, 1.0)),
    "fmax": lambda r, x, y: (where(r == x, 1.0, 0.0), where(r == x, 0.0, 1.0)),
}


def linearize(tape: Tape, function: Callable[[Vector], Vector], size: int) -> tuple[Vector, Vector]:
    """The value and the Jacobian at zero of a function of `size` numbers."""
    bit = tape.new_loop_bit()  # marks all that depends on the variables
    variables = [tape.record("variable", detail=(bit, at), varies=bit) for at in range(size)]
    traced = function(np.array([Value(tape, variable) for variable in variables]))
    results = [as_node(tape, number) for number in np.ravel(traced)]

    flat = [0.0] * size
    at_zero: dict[Node, tuple[Number, list[Number]]] = {}
    for node in needed_for(results):
        if node.op == "constant":
            at_zero[node] = float(node.detail), flat
        elif not node.varies & bit:
            at_zero[node] = Value(tape, node), flat
        elif node.op == "variable":
            at_zero[node] = 0.0, [float(node is variable) for variable in variables]
        else:
            operands, slopes = zip(*[at_zero[arg] for arg in node.args], strict=True)
            at_zero[node] = _chain_rule(node, operands, slopes)
    values, jacobian = zip(*[at_zero[node] for node in results], strict=True)
    return np.array(values, dtype=object), np.array(jacobian, dtype=object)


def _chain_rule(
    node: Node, operands: tuple[Number, ...], slopes: tuple[list[Number], ...]
) -> tuple[Number, list[Number]]:
    if node.op == "loop":
        raise FormulaError("repeat has no derivative: in residual and update, use a Python loop")
    by_variable = list(zip(*slopes, strict=True))
    value = operands[0] * 1.0 if node.op == "convert" else apply(node.op, *operands)
    if node.kind == "bool" or node.op == "convert":
        return value, [0.0] * len(by_variable)
    if node.op == "where":
        return value, [where(operands[0], a, b) for _, a, b in by_variable]
    partials = _PARTIALS[node.op](value, *operands)
    return value, [
        sum(partial * slope for partial, slope in zip(partials, column, strict=True))
        for column in by_variable
    ]
