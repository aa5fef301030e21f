"""A compiled program, which allocates its outputs and runs on as many threads as it is worth."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuransac.backends import threads
from gpuransac.backends.base import BUILDING, Array, Lanes
from gpuransac.backends.cpu import kernels
from gpuransac.backends.cpu.compiler import Code, Compiler
from gpuransac.formula.program import Program

# Work is counted in vector operations.
_WORTH_UNLOCKING = 30_000
"""About what it costs to hand the interpreter lock to another thread, and to get it back."""
_WORTH_A_THREAD = 1_500_000
"""A few times what it costs to wake a thread and wait for it."""
_LONGEST_PIECE = 300_000_000  # some hundredths of a second, between which Ctrl-C is heard
_EVERY_LANE = np.broadcast_to(True, (1, 1, 2))


class MapKernel:
    def __init__(self, compiler: Compiler, program: Program) -> None:
        self.program, self._compiler = program, compiler
        self._width = compiler.vector_bytes // program.real.itemsize
        if any(node.op == "loop" for node in program.nodes):
            self._width *= 2  # each pass waits for the last, so give the processor two to overlap
        self._cost = _cost(program) / self._width
        self._codes: dict[int, Code] = {}

    def code(self, lanes: Lanes) -> Code:
        """A few fixed lanes get a vector of just their width, which needs no masks."""
        exact = lanes.width if lanes.is_fixed and lanes.width in (1, 2, 4, 8) else 0
        if exact not in self._codes:
            with BUILDING:
                arguments = self.program, exact or self._width, bool(exact)
                code = self._compiler.compile(kernels.map_kernel, *arguments)
                self._codes.setdefault(exact, code)
        return self._codes[exact]

    def __call__(self, lanes: Lanes, arrays: Sequence[Array]) -> Any:
        extents = problems, width = len(lanes.counts), lanes.width
        outputs = [np.zeros((problems, x.fields, width), x.dtype) for x in self.program.outputs]
        arguments = lanes.counts, *outputs, *[x for x in arrays if x is not None]
        work = self._cost * (problems * width)
        launch(self._compiler, self.code(lanes), arguments, work, extents[: 1 + (width > 8)])
        return outputs[0] if len(outputs) == 1 else outputs


class ReduceKernel:
    def __init__(self, compiler: Compiler, program: Program) -> None:
        self.program, self._compiler = program, compiler
        width = compiler.vector_bytes // program.real.itemsize
        self._code = compiler.compile(kernels.reduce_kernel, program, width)
        self._cost = _cost(program) / width

    def code(self, lanes: Lanes) -> Code:
        return self._code

    def __call__(self, lanes: Lanes, rows: Lanes, only: Array, arrays: Sequence[Array]) -> Array:
        problems, width, fields = len(lanes.counts), lanes.width, self.program.outputs[0].fields
        slices = (rows.width - 1) // kernels.SLICE_ROWS + 1 or 1
        sums = np.zeros((problems, slices * fields, width), self.program.real)
        only = _EVERY_LANE if only is None else only
        arguments = lanes.counts, rows.counts, only, sums, *[x for x in arrays if x is not None]
        work = self._cost * (problems * width * rows.width)
        launch(self._compiler, self._code, arguments, work, (problems, slices, width))
        if slices == 1:
            return sums
        # A running sum has one order, however many empty slices a longer neighbour adds.
        return sums.reshape(problems, slices, fields, width).cumsum(axis=1)[:, -1]


def launch(
    compiler: Compiler,
    code: Code,
    arrays: tuple[Array, ...],
    work: float,
    loops: Sequence[int] = (),
) -> int:
    """Long work is cut along the outermost of its `loops` that is long enough, for the threads."""
    if work < _WORTH_UNLOCKING:
        return int(compiler.launch(code.address, arrays, 0, -1, 0, 0))
    threads.stop_if_abandoned()
    pieces = 1 + int(work / _LONGEST_PIECE)
    if work >= _WORTH_A_THREAD and (workers := threads.idle_threads()) > 1:
        pieces = max(pieces, min(4 * workers, int(2 * work / _WORTH_A_THREAD)))
    if pieces == 1 or not loops:
        return int(compiler.launch(code.address, arrays, 1, -1, 0, 0))
    long_enough = [axis for axis, extent in enumerate(loops) if extent >= pieces]
    axis = long_enough[0] if long_enough else loops.index(max(loops))

    def run(piece: int) -> None:
        threads.stop_if_abandoned()
        start, stop = (loops[axis] * x // pieces for x in (piece, piece + 1))
        compiler.launch(code.address, arrays, 1, axis, start, stop)

    threads.share(run, range(pieces))
    return 0


def _cost(program: Program) -> int:
    return 1 + sum(1 + 2 * (node.op == "load") for node in program.nodes if node.varies)
