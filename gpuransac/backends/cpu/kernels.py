"""The loops around a program, as LLVM IR.

A kernel is handed NumPy array objects and reads their address and strides itself, from the fields
that NumPy's C interface fixes. Asking Python for them would cost more than a small kernel's work.
Its last arguments are the ranges of problems and lanes to do, so that threads can share it.
"""

import numpy as np

from gpuransac.backends.cpu.ir import Function, Register, integer, zero
from gpuransac.backends.cpu.printer import Printer
from gpuransac.formula.program import Program
from gpuransac.formula.tape import LANE, ROW

SLICE_ROWS = 1 << 14
"""Rows are summed in slices of this fixed length, so that no sum depends on the thread count."""

_DATA, _SHAPE, _STRIDES = (object.__basicsize__ + np.intp().itemsize * at for at in (0, 2, 3))


class _Array:
    """An array argument, within a kernel."""

    def __init__(self, function: Function, name: str, axes: int) -> None:
        self.parameter = Register("ptr", 0, f"%{name}")
        self._function = f = function
        self._data, shape, strides = (
            f.read("ptr", f.offset(self.parameter, integer(at))) for at in (_DATA, _SHAPE, _STRIDES)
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


def _inputs(f: Function, program: Program) -> dict[int, _Array]:
    return {at: _Array(f, f"input{at}", min(x.ndim, 2)) for at, x in program.inputs.items()}


def _enter_problem(
    printer: Printer, program: Program, inputs: dict[int, _Array], problem: Register
) -> None:
    for at, array in inputs.items():
        fields = range(program.inputs[at].fields)
        printer.fields[at] = [array.at(problem, integer(field)) for field in fields]
    printer.emit(node for node in program.nodes if not node.varies)


def _span(name: str) -> tuple[Register, Register]:
    return integer(f"%{name}.start"), integer(f"%{name}.stop")


def _text(f: Function, program: Program, arrays: list[_Array], spans: list[str]) -> str:
    inputs = [f"ptr %input{at}" for at in range(program.arity)]
    bounds = [str(bound) for name in spans for bound in _span(name)]
    return f.text([*[str(array.parameter) for array in arrays], *inputs, *bounds])


def map_kernel(program: Program, width: int) -> str:
    """``(counts, *outputs, *inputs, problems, lanes)``, with lanes across the vector."""
    f = Function()
    printer = Printer(f, program, width, LANE)
    counts, inputs = _Array(f, "counts", 1), _inputs(f, program)
    outputs = [_Array(f, f"output{at}", 2) for at in range(len(program.outputs))]
    first_lane, lane_limit = _span("lanes")
    with f.loop(*_span("problems")) as problem:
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
    return _text(f, program, [counts, *outputs], ["problems", "lanes"])


def reduce_kernel(program: Program, width: int) -> str:
    """``(lane counts, row counts, only, sums, *inputs, problems, slices, lanes)``.

    Rows go across the vector. The sums are (problems, slices, fields, lanes), and `only` is None
    or a mask.
    """
    f = Function()
    printer = Printer(f, program, width, ROW)
    lane_counts, row_counts = _Array(f, "lanes", 1), _Array(f, "rows", 1)
    only, sums, inputs = _Array(f, "only", 3), _Array(f, "sums", 4), _inputs(f, program)
    first_lane, lane_limit = _span("lanes")
    with f.loop(*_span("problems")) as problem:
        _enter_problem(printer, program, inputs, problem)
        lane_stop = f.least(lane_counts.count(problem), lane_limit)
        with f.loop(*_span("slices")) as part:
            start = f.binary("mul", part, SLICE_ROWS)
            stop = f.least(f.binary("add", start, SLICE_ROWS), row_counts.count(problem))
            with f.loop(first_lane, lane_stop) as lane:
                wanted = f.binary("icmp ne", f.read("i8", only.at(problem, integer(0), lane)), 0)
                with f.only_if(f.binary("and", wanted, f.binary("icmp slt", start, stop))):
                    printer.emit((node for node in program.nodes if node.varies == LANE), lane)
                    for field, total in enumerate(_sum_rows(printer, program, start, stop)):
                        f.write(total, sums.at(problem, part, integer(field), lane))
    arrays = [lane_counts, row_counts, only, sums]
    return _text(f, program, arrays, ["problems", "slices", "lanes"])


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


def compact_kernel() -> str:
    """``(mask, indices, counts)``. The indices need one spare lane."""
    f = Function()
    mask, indices, counts = _Array(f, "mask", 3), _Array(f, "indices", 1), _Array(f, "counts", 1)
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
    return f.text(str(array.parameter) for array in (mask, indices, counts))
