"""A compiled program, which allocates its outputs and runs on as many threads as it is worth."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuransac.backends.base import Array, Lanes
from gpuransac.backends.cpu import kernels, threads
from gpuransac.backends.cpu.compiler import Compiler
from gpuransac.formula.program import Program

# Work is counted in vector operations.
WORTH_UNLOCKING = 30_000
"""About what it costs to hand the interpreter lock to another thread, and to get it back."""
WORTH_A_THREAD = 1_500_000
"""A few times what it costs to wake a thread and wait for it."""
_LONGEST_PIECE = 300_000_000  # some hundredths of a second, between which Ctrl-C is heard
EVERYTHING = np.tile(np.array([0, 2**62], np.int64), 3)
"""Spans that leave nothing to another thread."""
_EVERY_LANE = np.broadcast_to(True, (1, 1, 2))


class MapKernel:
    def __init__(self, compiler: Compiler, program: Program) -> None:
        width = compiler.vector_bytes // program.real.itemsize
        if any(node.op == "loop" for node in program.nodes):
            width *= 2  # each pass waits for the last, so give the processor two vectors to overlap
        self.locked, self.unlocked = compiler.compile(kernels.map_kernel(program, width))
        self._cost = _cost(program) / width
        self.outputs = [(output.fields, output.dtype) for output in program.outputs]

    def __call__(self, lanes: Lanes, arrays: Sequence[Array]) -> Any:
        counts, width = lanes
        problems, outputs = len(counts), []
        for fields, dtype in self.outputs:
            outputs.append(np.empty((problems, fields, width), dtype))
        arguments = EVERYTHING, counts, *outputs, *arrays
        if (work := self._cost * (problems * width)) < WORTH_UNLOCKING:
            self.locked(arguments)
        else:
            _share(self.unlocked, arguments, [problems, width], work)
        return outputs[0] if len(outputs) == 1 else outputs


class ReduceKernel:
    def __init__(self, compiler: Compiler, program: Program) -> None:
        width = compiler.vector_bytes // program.real.itemsize
        self.locked, self.unlocked = compiler.compile(kernels.reduce_kernel(program, width))
        self.cost = _cost(program) / width
        self.fields, self.dtype = program.outputs[0].fields, program.real

    def __call__(self, lanes: Lanes, rows: Lanes, only: Array, arrays: Sequence[Array]) -> Array:
        (counts, width), (row_counts, length) = lanes, rows
        problems, slices = len(counts), (length - 1) // kernels.SLICE_ROWS + 1 or 1
        sums = np.zeros((problems, slices, self.fields, width), self.dtype)
        only = _EVERY_LANE if only is None else only
        arguments = EVERYTHING, counts, row_counts, only, sums, *arrays
        if (work := self.cost * (problems * width * length)) < WORTH_UNLOCKING:
            self.locked(arguments)
        else:
            _share(self.unlocked, arguments, [problems, slices, width], work)
        # A running sum has one order, however many empty slices a longer neighbour adds.
        return sums[:, 0] if slices == 1 else sums.cumsum(axis=1)[:, -1]


def _cost(program: Program) -> int:
    return 1 + sum(1 + 2 * (node.op == "load") for node in program.nodes if node.varies)


def _share(
    function: Callable[..., int], arguments: Sequence[Array], extents: list[int], work: float
) -> None:
    """Cut the outermost loop that is long enough into pieces, and let the threads take them."""
    threads.stop_if_abandoned()
    pieces = 1 + int(work / _LONGEST_PIECE)
    if work >= WORTH_A_THREAD and (workers := threads.idle_threads()) > 1:
        pieces = max(pieces, min(4 * workers, int(2 * work / WORTH_A_THREAD)))
    if pieces == 1:
        function(arguments)
        return
    long_enough = [axis for axis, extent in enumerate(extents) if extent >= pieces]
    axis = long_enough[0] if long_enough else extents.index(max(extents))

    def run(piece: int) -> None:
        threads.stop_if_abandoned()
        spans = [(0, extent) for extent in extents]
        spans[axis] = (extents[axis] * piece // pieces, extents[axis] * (piece + 1) // pieces)
        function((np.array(spans, np.int64).ravel(), *arguments[1:]))

    threads.share(run, range(pieces))
