"""A program's nodes as statements of CUDA C."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from gpuransac.formula.program import Operand, Program
from gpuransac.formula.tape import Node
from gpuransac.formula.values import HASH

TYPES = {"float32": "float", "float64": "double", "int32": "int", "int64": "long long"}
TYPES["bool"] = "bool"
_EXPRESSIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "absolute": "fabs({})",
    "power": "pow({}, {})",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "equal": "{} == {}",
    "logical_and": "{} & {}",
    "logical_or": "{} | {}",
    "logical_not": "!{}",
    "where": "{} ? {} : {}",
    "convert": "{}",
    "lane": "lane",
    "row": "row",
}

PRELUDE = """
__device__ __forceinline__ int hashed(unsigned key, unsigned counter) {{
  unsigned bits = key ^ (counter + 1) * {0}u;
  bits = (bits ^ bits >> {1[0][0]}) * {1[0][1]}u;
  bits = (bits ^ bits >> {1[1][0]}) * {1[1][1]}u;
  return bits ^ bits >> {2};
}}
""".format(*HASH)


def c_type(operand: Operand) -> str:
    return TYPES[operand.dtype.name]


def name_of(node: Node) -> str:
    return f"v{node.serial}"


def input_parameters(program: Program) -> list[str]:
    return [
        f"const {c_type(x)}* __restrict__ input{at}, long long problem{at}, long long field{at}"
        for at, x in program.inputs.items()
    ]


def statements(program: Program, nodes: Iterable[Node]) -> Iterator[str]:
    for node in nodes:
        if node.op == "loop":
            yield from _loop(program, node)
        else:
            kind = "int" if node.kind == "index" else node.kind
            yield f"const {kind} {name_of(node)} = {_expression(program, node)};"


def with_stores(program: Program, targets: list[tuple[str, Node]]) -> Iterator[str]:
    """Each load as late and each store as early as it can be, which needs the fewest registers."""
    stores, printed = defaultdict(list), set()
    for target, node in targets:
        stores[node].append(f"{target} = {name_of(node)};")

    def lines(node: Node) -> Iterator[str]:
        if node not in printed:
            printed.add(node)
            for arg in node.args:
                yield from lines(arg)
            yield from statements(program, [node])
            yield from stores[node]

    for node in sorted(program.nodes, key=lambda x: x.op == "load"):
        yield from lines(node)


def _expression(program: Program, node: Node) -> str:
    args = [name_of(arg) for arg in node.args]
    if node.op == "constant":
        number = float(node.detail)
        if np.isfinite(number):
            return repr(number)
        return f"__int_as_float({np.float32(number).view(np.int32)})"
    if node.op == "load":
        at, field = node.detail
        lane = f"(long long){args[0]} * {program.inputs[at].step}" if args else "0"
        return f"(input{at} + problem * problem{at} + {field} * field{at})[{lane}]"
    if node.op == "hash":
        return f"hashed({', '.join(args)})"
    if node.op == "result":
        return name_of(node.args[0].detail.carries[node.detail])
    if node.op == "subtract":  # the compiler's front end fuses only additions by itself
        for sign, product, other in (
            ("-", node.args[1], args[0]),
            ("", node.args[0], "-" + args[1]),
        ):
            if product.op == "multiply" and product.varies == node.varies:
                return f"fma({sign}{', '.join(map(name_of, product.args))}, {other})"
    if node.op in _EXPRESSIONS:
        return _EXPRESSIONS[node.op].format(*args)
    return f"{node.op.replace('arc', 'a')}({', '.join(args)})"


def _loop(program: Program, node: Node) -> Iterator[str]:
    loop = node.detail
    for carry, initial in zip(loop.carries, node.args, strict=False):
        yield f"real {name_of(carry)} = {name_of(initial)};"
    yield f"#pragma unroll 1\nfor (int pass = 0; pass < {loop.count}; ++pass) {{"
    yield from statements(program, loop.body)
    # Two rounds, because one carry's update may be another carry.
    yield from (f"const real next{at} = {name_of(x)};" for at, x in enumerate(loop.updates))
    yield from (f"{name_of(carry)} = next{at};" for at, carry in enumerate(loop.carries))
    yield "}"
