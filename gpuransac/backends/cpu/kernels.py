"""The loops around a program, as LLVM IR.

A kernel is handed one tuple of NumPy arrays, and reads their addresses and strides itself, from the
fields that Python's and NumPy's C interfaces fix. Asking Python for them, or converting arguments
one by one, would cost more than a small kernel's work. The first array holds the ranges of problems
and lanes to do, so that threads can share a kernel.
"""

import numpy as np

from gpuransac.backends.cpu.ir import ARGUMENTS, Function, Register, integer, zero
from gpuransac.backends.cpu.printer import Printer
from gpuransac.formula.program import Program
from gpuransac.formula.tape import LANE, ROW

SLICE_ROWS = 1 << 14
"""Rows are summed in slices of this fixed length, so that no sum depends on the thread count."""

_WORD = np.intp().itemsize
_DATA, _AXES, _SHAPE, _STRIDES, _, _DTYPE = (object.__basicsize__ + _WORD * at for at in range(6))
_TYPE, _LENGTH = object.__basicsize__ - _WORD, object.__basicsize__
_SIZE = object.__basicsize__ + 2 * _WORD  # of a type's instances
_TYPE_CODES = object.__basicsize__ + _WORD  # of a dtype: its kind, type and byte order
_STIRRER = 0x5851F42D4C957F2D


class _Array:
    """An array argument, within a kernel."""

    def __init__(self, function: Function, position: int, axes: int) -> None:
        self._function = f = function
        item = integer(tuple.__basicsize__ + _WORD * position)
        array = f.read("ptr", f.offset(ARGUMENTS, item))
        self._data, shape, strides = (
            f.read("ptr", f.offset(array, integer(at))) for at in (_DATA, _SHAPE, _STRIDES)
        )
        self.shape, self._strides = (
            [f.read("i64", f.offset(entries, integer(axis), "i64")) for axis in range(axes)]
            for entries in (shape, strides)
        )
        shared = f.binary("icmp eq", self.shape[0], 1)
        self._strides[0] = f.select(shared, integer(0), self._strides[0])

    def at(self, *indices: Register) -> Register:
        address = self._data
        for index, stride in zip(indices, self._strides, strict=False):
            address = self._function.offset(address, self._function.binary("mul", index, stride))
        return address

    def count(self, problem: Register) -> Register:
        return self._function.cast("sext", self._function.read("i32", self.at(problem)), "i64")


def _inputs(f: Function, program: Program, first: int) -> dict[int, _Array]:
    return {at: _Array(f, first + at, min(x.ndim, 2)) for at, x in program.inputs.items()}


def _enter_problem(
    printer: Printer, program: Program, inputs: dict[int, _Array], problem: Register
) -> None:
    for at, array in inputs.items():
        fields = range(program.inputs[at].fields)
        printer.fields[at] = [array.at(problem, integer(field)) for field in fields]
    printer.emit(node for node in program.nodes if not node.varies)


def _spans(f: Function, extents: list[Register]) -> list[tuple[Register, Register]]:
    """Each loop's start and stop, within its extent."""
    array = _Array(f, 0, 1)
    bounds = [f.read("i64", array.at(integer(at))) for at in range(2 * len(extents))]
    return [(bounds[2 * at], f.least(bounds[2 * at + 1], x)) for at, x in enumerate(extents)]


def map_kernel(program: Program, width: int) -> str:
    """``(spans, counts, *outputs, *inputs)``, with lanes across the vector."""
    f = Function()
    printer = Printer(f, program, width, LANE)
    counts, inputs = _Array(f, 1, 1), _inputs(f, program, 2 + len(program.outputs))
    outputs = [_Array(f, 2 + at, 3) for at in range(len(program.outputs))]
    problems, (first_lane, lane_limit) = _spans(f, [counts.shape[0], outputs[0].shape[2]])
    with f.loop(*problems) as problem:
        _enter_problem(printer, program, inputs, problem)
        targets = [
            (node, operand, array.at(problem, integer(field)))
            for array, operand, nodes in zip(outputs, program.outputs, program.results, strict=True)
            for field, node in enumerate(nodes)
        ]
        stop = f.least(counts.count(problem), lane_limit)
        with f.loop(first_lane, stop, width) as lane:
            varying = [node for node in program.nodes if node.varies]
            printer.emit(varying, lane, remaining=f.binary("sub", stop, lane))
            printer.store(targets)
        unused = f.call("i64", 0, "smax.i64", stop, first_lane)
        with f.only_if(f.binary("icmp slt", unused, lane_limit)):
            for array, operand in zip(outputs, program.outputs, strict=True):
                size = f.binary("mul", f.binary("sub", lane_limit, unused), operand.dtype.itemsize)
                with f.loop(integer(0), integer(operand.fields)) as field:
                    start = array.at(problem, field, unused)
                    f.call("void", 0, "memset.p0.i64", start, zero("i8", 0), size, zero("i1", 0))
    return f.text()


def reduce_kernel(program: Program, width: int) -> str:
    """``(spans, lane counts, row counts, only, sums, *inputs)``.

    Rows go across the vector. The sums are (problems, slices, fields, lanes), and `only` is a
    mask.
    """
    f = Function()
    printer = Printer(f, program, width, ROW)
    lane_counts, row_counts = _Array(f, 1, 1), _Array(f, 2, 1)
    only, sums, inputs = _Array(f, 3, 3), _Array(f, 4, 4), _inputs(f, program, 5)
    problems, slices, (first_lane, lane_limit) = _spans(f, [*sums.shape[:2], sums.shape[3]])
    with f.loop(*problems) as problem:
        _enter_problem(printer, program, inputs, problem)
        lane_stop = f.least(lane_counts.count(problem), lane_limit)
        with f.loop(*slices) as part:
            start = f.binary("mul", part, SLICE_ROWS)
            stop = f.least(f.binary("add", start, SLICE_ROWS), row_counts.count(problem))
            with f.loop(first_lane, lane_stop) as lane:
                wanted = f.binary("icmp ne", f.read("i8", only.at(problem, integer(0), lane)), 0)
                with f.only_if(f.binary("and", wanted, f.binary("icmp slt", start, stop))):
                    printer.emit((node for node in program.nodes if node.varies == LANE), lane)
                    for field, total in enumerate(_sum_rows(printer, program, start, stop)):
                        f.write(total, sums.at(problem, part, integer(field), lane))
    return f.text()


def _sum_rows(
    printer: Printer, program: Program, start: Register, stop: Register
) -> list[Register]:
    f, real, width = printer.function, printer.real, printer.width
    nothing = zero(real, width)
    totals = {node: f.variable(nothing) for node in program.results[0]}

    def add_rows(row: Register, remaining: Register | None) -> None:
        printer.emit((node for node in program.nodes if node.varies & ROW), row, remaining)
        for node, total in totals.items():
            before = f.read(real, total, width)
            after = f.binary("fadd contract", before, printer.vector(node))
            f.write(after if remaining is None else f.select(printer.mask(), after, before), total)

    whole_vectors_end = f.binary("and", stop, -width)
    with f.loop(start, whole_vectors_end, width) as row:
        add_rows(row, None)
    with f.only_if(f.binary("icmp slt", whole_vectors_end, stop)):
        add_rows(whole_vectors_end, f.binary("sub", stop, whole_vectors_end))

    name, seed = f"vector.reduce.fadd.{nothing.mangled}", Register(real, 0, "-0.0")
    return [
        f.call(real, 0, name, seed, f.read(real, totals[node], width), flags="reassoc")
        for node in program.results[0]
    ]


def layouts_kernel() -> str:
    """A 64-bit digest of the type, axes, fields and step of each item, which may also be None."""
    f = Function()
    digest = f.variable(integer(1))

    def stir(number: Register) -> None:
        stirred = f.binary("mul", f.binary("add", f.read("i64", digest), number), _STIRRER)
        f.write(f.binary("xor", stirred, f.binary("lshr", stirred, 32)), digest)

    def field(element: str, owner: Register, at: int) -> Register:
        value = f.read(element, f.offset(owner, integer(at)))
        return f.cast("zext", value, "i64") if element in ("i24", "i32") else value

    items = f.offset(ARGUMENTS, integer(tuple.__basicsize__))
    with f.loop(integer(0), field("i64", ARGUMENTS, _LENGTH)) as position:
        array = f.read("ptr", f.offset(items, position, "ptr"))
        stir(position)
        size = field("i64", field("ptr", array, _TYPE), _SIZE)
        with f.only_if(f.binary("icmp ne", size, type(None).__basicsize__)):
            stir(field("i24", field("ptr", array, _DTYPE), _TYPE_CODES))
            stir(axes := field("i32", array, _AXES))
            for axis, entries in ((1, _SHAPE), (2, _STRIDES)):
                with f.only_if(f.binary("icmp sgt", axes, axis)):
                    stir(field("i64", field("ptr", array, entries), _WORD * axis))
    return f.text(f.read("i64", digest))


def compact_kernel() -> str:
    """``(mask, indices, counts)``, giving the largest count. The indices need one spare lane."""
    f = Function()
    most = f.variable(integer(0))
    mask, indices, counts = _Array(f, 0, 3), _Array(f, 1, 1), _Array(f, 2, 1)
    with f.loop(integer(0), mask.shape[0]) as problem:
        found, kept = f.variable(integer(0)), indices.at(problem)
        with f.loop(integer(0), mask.shape[2]) as lane:
            # Always writing, and moving on only when the mask is set, needs no branch.
            before = f.read("i64", found)
            f.write(f.cast("trunc", lane, "i32"), f.offset(kept, before, "i32"))
            is_set = f.cast("zext", f.read("i8", mask.at(problem, integer(0), lane)), "i64")
            f.write(f.binary("add", before, is_set), found)
        total = f.read("i64", found)
        f.write(zero("i32", 0), f.offset(kept, total, "i32"))
        f.write(f.cast("trunc", total, "i32"), counts.at(problem))
        f.write(f.call("i64", 0, "smax.i64", total, f.read("i64", most)), most)
    return f.text(f.read("i64", most))
