"""The loops around a program, as LLVM IR.

A kernel is handed its arrays as plain descriptors (see `replaying.WORDS`), and in a replay the
number of the `outer` problem. So that threads can share it, one loop may be held to a range.
"""

from functools import partial, reduce

from gpuransac.backends.cpu.ir import (
    ARRAYS,
    AXIS,
    OUTER,
    START,
    STOP,
    Function,
    Register,
    integer,
    integers,
    zero,
)
from gpuransac.backends.cpu.printer import Printer
from gpuransac.backends.replaying import WORDS
from gpuransac.formula.program import Program
from gpuransac.formula.tape import LANE, ROW

SLICE_ROWS = 1 << 14
"""Rows are summed in slices of this fixed length, so that no sum depends on the thread count."""


class _Array:
    """An array argument, within a kernel."""

    def __init__(self, function: Function, position: int, axes: int) -> None:
        def word(at: int, kind: str = "i64") -> Register:
            return f.read(kind, f.offset(ARRAYS, integer(WORDS * position + at), "i64"))

        self._function = f = function
        self._data = f.offset(word(0, "ptr"), f.binary("mul", OUTER, word(1)))
        self._strides, self.shape = ([word(at + axis) for axis in range(axes)] for at in (3, 6))

    def at(self, *indices: Register) -> Register:
        address = self._data
        for index, stride in zip(indices, self._strides, strict=False):
            address = self._function.offset(address, self._function.binary("mul", index, stride))
        return address

    def count(self, problem: Register) -> Register:
        return self._function.cast("sext", self._function.read("i32", self.at(problem)), "i64")


def _inputs(f: Function, program: Program, first: int) -> dict[int, _Array]:
    inputs = enumerate(program.inputs.items(), first)
    return {at: _Array(f, position, min(x.ndim, 2)) for position, (at, x) in inputs}


def _enter_problem(
    printer: Printer, program: Program, inputs: dict[int, _Array], problem: Register
) -> None:
    for at, array in inputs.items():
        fields = range(program.inputs[at].fields)
        printer.fields[at] = [array.at(problem, integer(field)) for field in fields]
    printer.emit(node for node in program.nodes if not node.varies)


def _span(f: Function, axis: int, extent: Register) -> tuple[Register, Register]:
    """The start and stop of one of a kernel's loops."""
    is_held = f.binary("icmp eq", AXIS, axis)
    return f.select(is_held, START, integer(0)), f.select(is_held, f.least(STOP, extent), extent)


def map_kernel(program: Program, width: int, is_exact: bool) -> str:
    """``(counts, *outputs, *inputs)``, with lanes across the vector, which may fit them exactly.

    It returns whether the last field of its last output is a mask with any lane set.
    """
    f = Function()
    printer, is_any = Printer(f, program, width, LANE), f.variable(integer(0))
    counts, inputs = _Array(f, 0, 1), _inputs(f, program, 1 + len(program.outputs))
    outputs = [_Array(f, 1 + at, 2) for at in range(len(program.outputs))]
    with f.loop(*_span(f, 0, counts.shape[0])) as problem:
        _enter_problem(printer, program, inputs, problem)
        targets = [
            (node, operand, array.at(problem, integer(field)))
            for array, operand, nodes in zip(outputs, program.outputs, program.results, strict=True)
            for field, node in enumerate(nodes)
        ]
        start, stop = (integer(0), integer(1)) if is_exact else _span(f, 1, counts.count(problem))
        with f.loop(start, stop, width) as lane:
            varying = [node for node in program.nodes if node.varies]
            printer.emit(varying, lane, None if is_exact else f.binary("sub", stop, lane))
            printer.store(targets)
            if (last := targets[-1][0]).kind == "bool":
                is_set = f.binary("and", printer.vector(last), printer.mask())
                bits = f.let(f"i{width}", 0, f"bitcast {is_set} to i{width}")
                f.write(f.binary("or", f.read("i64", is_any), f.cast("zext", bits, "i64")), is_any)
    return f.text(f.read("i64", is_any))


def reduce_kernel(program: Program, width: int) -> str:
    """``(lane counts, row counts, only, sums, *inputs)``, with rows across the vector.

    The sums have all fields for each slice of the rows in turn, and `only` is a mask.
    """
    f, fields = Function(), program.outputs[0].fields
    printers = [Printer(f, program, width, ROW) for _ in range(_lanes_at_once(program))]
    lane_counts, row_counts = _Array(f, 0, 1), _Array(f, 1, 1)
    only, sums, inputs = _Array(f, 2, 3), _Array(f, 3, 3), _inputs(f, program, 4)

    def sum_lanes(problem: Register, lanes: list[Register], part: Register) -> None:
        start, first = f.binary("mul", part, SLICE_ROWS), f.binary("mul", part, fields)
        stop = f.least(f.binary("add", start, SLICE_ROWS), row_counts.count(problem))
        masks = [f.read("i8", only.at(problem, integer(0), lane)) for lane in lanes]
        is_any = f.binary("icmp ne", reduce(partial(f.binary, "or"), masks), 0)
        with f.only_if(f.binary("and", is_any, f.binary("icmp slt", start, stop))):
            for printer, lane in zip(printers, lanes, strict=True):
                printer.emit((node for node in program.nodes if node.varies == LANE), lane)
            for lane, totals in zip(lanes, _sum_rows(printers, program, start, stop), strict=True):
                for field, total in enumerate(totals):
                    f.write(total, sums.at(problem, f.binary("add", first, field), lane))
        for lane, mask in zip(lanes, masks, strict=True):
            is_summed = f.binary(
                "and", f.binary("icmp ne", mask, 0), f.binary("icmp slt", start, stop)
            )
            cleared = f.select(is_summed, integer(0), integer(fields))
            with f.loop(first, f.binary("add", first, cleared)) as place:
                f.write(zero(printers[0].real, 0), sums.at(problem, place, lane))

    with f.loop(*_span(f, 0, sums.shape[0])) as problem:
        for printer in printers:
            _enter_problem(printer, program, inputs, problem)
        with f.loop(*_span(f, 1, f.binary("udiv", sums.shape[1], fields))) as part:
            start, stop = _span(f, 2, lane_counts.count(problem))
            with f.loop(start, stop, len(printers)) as lane:
                last = f.binary("sub", stop, 1)  # which a short group repeats
                sum_lanes(
                    problem,
                    [f.least(f.binary("add", lane, at), last) for at in range(len(printers))],
                    part,
                )
    return f.text()


def _lanes_at_once(program: Program) -> int:
    """A short formula waits for its rows to load, and for its one sum. Lanes share the wait."""
    per_row = [node for node in program.nodes if node.varies & ROW]
    if len(program.results[0]) > 1 or not any(node.varies & LANE for node in per_row):
        return 1
    return 4 if len(per_row) <= 24 else 2 if len(per_row) <= 48 else 1


def _sum_rows(
    printers: list[Printer], program: Program, start: Register, stop: Register
) -> list[list[Register]]:
    f, real, width = printers[0].function, printers[0].real, printers[0].width
    nothing = zero(real, width)
    totals = [{node: f.variable(nothing) for node in program.results[0]} for _ in printers]

    def add_rows(row: Register, remaining: Register | None) -> None:
        for printer, own in zip(printers, totals, strict=True):
            printer.emit((node for node in program.nodes if node.varies & ROW), row, remaining)
            for node, total in own.items():
                before = f.read(real, total, width)
                after = f.binary("fadd contract", before, printer.vector(node))
                f.write(
                    after if remaining is None else f.select(printer.mask(), after, before), total
                )

    whole_vectors_end = f.binary("and", stop, -width)
    with f.loop(start, whole_vectors_end, width) as row:
        add_rows(row, None)
    with f.only_if(f.binary("icmp slt", whole_vectors_end, stop)):
        add_rows(whole_vectors_end, f.binary("sub", stop, whole_vectors_end))

    def across(total: Register) -> Register:
        name, seed = f"vector.reduce.fadd.{nothing.mangled}", Register(real, 0, "-0.0")
        return f.call(real, 0, name, seed, f.read(real, total, width), flags="reassoc")

    return [[across(own[node]) for node in program.results[0]] for own in totals]


def compact_kernel() -> str:
    """``(lane counts, mask, indices, counts)``, giving the largest count.

    The indices need one spare lane.
    """
    f = Function()
    most = f.variable(integer(0))
    lanes, mask, indices, counts = (_Array(f, at, axes) for at, axes in enumerate((1, 3, 1, 1)))
    with f.loop(integer(0), mask.shape[0]) as problem:
        found, kept, count = f.variable(integer(0)), indices.at(problem), lanes.count(problem)
        with f.loop(integer(0), mask.shape[1]) as field:
            first, flags = f.binary("mul", field, mask.shape[2]), mask.at(problem, field)
            with f.loop(integer(0), count) as lane:
                # Always writing, and moving on only when the mask is set, needs no branch.
                before, index = f.read("i64", found), f.binary("add", first, lane)
                f.write(f.cast("trunc", index, "i32"), f.offset(kept, before, "i32"))
                is_set = f.cast("zext", f.read("i8", f.offset(flags, lane)), "i64")
                f.write(f.binary("add", before, is_set), found)
        total = f.read("i64", found)
        f.write(zero("i32", 0), f.offset(kept, total, "i32"))
        f.write(f.cast("trunc", total, "i32"), counts.at(problem))
        f.write(f.call("i64", 0, "smax.i64", total, f.read("i64", most)), most)
    return f.text(f.read("i64", most))


def argmax_kernel(real: str) -> str:
    """``(lane counts, values, places)``."""
    f = Function()
    lanes, values, places = _Array(f, 0, 1), _Array(f, 1, 3), _Array(f, 2, 3)
    with (
        f.loop(integer(0), values.shape[0]) as problem,
        f.loop(integer(0), places.shape[2]) as group,
    ):
        highest, place = f.variable(zero(real, 0)), f.variable(integer(-1))
        with f.loop(group, lanes.count(problem), places.shape[2]) as lane:
            value = f.read(real, values.at(problem, integer(0), lane))
            before = f.read(real, highest)
            is_higher = f.binary("fcmp ogt", value, before)
            f.write(f.select(is_higher, value, before), highest)
            f.write(f.select(is_higher, lane, f.read("i64", place)), place)
        found = f.cast("trunc", f.read("i64", place), "i32")
        f.write(found, places.at(problem, integer(0), group))
    return f.text()


def sort_kernel(real: str, width: int) -> str:
    """``(values, rising)``. Each value counts those before it, and so finds its own place."""
    f = Function()
    values, rising = _Array(f, 0, 3), _Array(f, 1, 3)
    count, rank = values.shape[2], "i32" if real == "float" else "i64"

    def across(number: Register) -> Register:
        return f.splat(f.cast("trunc", number, "i32"), width)

    with (
        f.loop(integer(0), values.shape[0]) as problem,
        f.loop(integer(0), values.shape[1]) as field,
    ):
        source, target = values.at(problem, field), rising.at(problem, field)
        with f.loop(integer(0), count, width) as first:
            lanes = f.binary("add", across(first), integers(range(width)))
            exists, absent = f.binary("icmp slt", lanes, across(count)), zero(real, width)
            given = f.offset(source, first, real), Register("i32", 0, "1"), exists, absent
            own = f.call(real, width, f"masked.load.{absent.mangled}.p0", *given)
            places = f.variable(zero(rank, width))
            with f.loop(integer(0), count) as other:
                value = f.splat(f.read(real, f.offset(source, other, real)), width)
                is_earlier = f.binary("icmp slt", across(other), lanes)
                is_tied = f.binary("and", f.binary("fcmp oeq", value, own), is_earlier)
                is_before = f.binary("or", f.binary("fcmp olt", value, own), is_tied)
                counted = f.binary(
                    "add", f.read(rank, places, width), f.cast("zext", is_before, rank)
                )
                f.write(counted, places)
            found = f.read(rank, places, width)
            with f.loop(first, f.least(f.binary("add", first, width), count)) as lane:
                place = f.let(rank, 0, f"extractelement {found}, {f.binary('sub', lane, first)}")
                f.write(f.read(real, f.offset(source, lane, real)), f.offset(target, place, real))
    return f.text()
