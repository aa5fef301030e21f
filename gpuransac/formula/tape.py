"""The record of a formula: a graph of operations in which equal subexpressions are one node."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["real", "bool", "index"]

# A node's `varies` is a set of these bits. With none, it is the same throughout a problem, so
# backends can compute each node in the outermost loop that it allows.
LANE = 1
ROW = 2
FIRST_LOOP = 4


@dataclass(eq=False, slots=True)
class Node:
    """One operation. Arithmetic is named after the NumPy ufunc that defines it."""

    op: str
    args: tuple[Node, ...]
    kind: Kind
    detail: Any
    varies: int
    serial: int


@dataclass(frozen=True)
class Loop:
    """The detail of a ``loop`` node, whose first arguments are the carries' initial values."""

    count: int
    carries: tuple[Node, ...]
    body: tuple[Node, ...]
    updates: tuple[Node, ...]


class Tape:
    """Hands out nodes, the same one for the same operation on the same arguments."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}
        self._loops = 0
        self.at_checkpoint: Callable[[Any], Any] = lambda numbers: numbers
        """What `values.checkpoint` makes of its numbers."""

    def record(
        self,
        op: str,
        args: tuple[Node, ...] = (),
        kind: Kind = "real",
        detail: Hashable = None,
        varies: int | None = None,
    ) -> Node:
        key = (op, args, kind, detail)
        node = self._nodes.get(key)
        if node is None:
            if varies is None:
                varies = 0
                for arg in args:
                    varies |= arg.varies
            node = self._nodes[key] = Node(op, args, kind, detail, varies, len(self._nodes))
        return node

    def constant(self, number: float, kind: Kind = "real") -> Node:
        # As text, because NaN does not equal itself and -0.0 equals 0.0.
        return self.record("constant", kind=kind, detail=repr(float(number)))

    def new_loop_bit(self) -> int:
        self._loops += 1
        return FIRST_LOOP << (self._loops - 1)

    def count(self, op: str) -> int:
        return sum(node.op == op for node in self._nodes.values())

    def fingerprint(self) -> Hashable:
        """A value that is equal for tapes that recorded the same operations."""
        return fingerprint(self._nodes.values())


def fingerprint(nodes: Iterable[Node]) -> Hashable:
    """All that there is to know of them, as plain numbers and text."""
    return tuple([(x.serial, x.op, x.kind, _detail(x), *serials(x.args)) for x in nodes])


def serials(nodes: Iterable[Node]) -> tuple[int, ...]:
    return tuple([node.serial for node in nodes])


def _detail(node: Node) -> Any:
    if node.op != "loop":
        return node.detail
    loop = node.detail
    return loop.count, fingerprint((*loop.carries, *loop.body)), serials(loop.updates)


def needed_for(results: Iterable[Node]) -> list[Node]:
    """The results and all that they depend on, arguments first."""
    found = set(results)
    unvisited = list(found)
    while unvisited:
        fresh = set(unvisited.pop().args) - found
        found |= fresh
        unvisited.extend(fresh)
    return sorted(found, key=lambda node: node.serial)
