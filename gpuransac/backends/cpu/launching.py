"""A compiled program, which allocates its outputs and runs on as many threads as it is worth."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpuransac.backends.base import Array, Lanes
from gpuransac.backends.cpu import kernels, threads
from gpuransac.backends.cpu.compiler import Compiler
from gpuransac.backends.recording import Call, perform
from gpuransac.formula.program import Program

# Work is counted in vector operations.
WORTH_UNLOCKING = 30_000
"""About what it costs to hand the interpreter lock to another thread, and to get it back."""
_WORTH_A_THREAD = 1_500_000
"""A few times what it costs to wake a thread and wait for it."""
_LONGEST_PIECE = 300_000_000  # some hundredths of a second, between which Ctrl-C is heard
_EVERYTHING = np.tile(np.array([0, 2**62], np.int64), 3)
"""Spans that leave nothing to another thread."""
_EVERY_LANE = np.broadcast_to(True, (1, 1, 2))


class MapKernel:
    def __init__(self, compiler: Compiler, program: Program) -> None:
        width = compiler.vector_bytes // program.real.itemsize
        if any(node.op == "loop" for node in program.nodes):
            width *= 2  # each pass waits for the last, so give the processor two vectors to overlap
        self._locked, self._unlocked = compiler.compile(kernels.map_kernel(program, width))
        self._cost = _cost(program) / width
        self.outputs = [(output.fields, output.dtype) for output in program.outputs]

    def __call__(self, lanes: Lanes, arrays: Sequence[Array]) -> Any:
        problems, width = len(lanes.counts), lanes.width
        outputs = [np.empty((problems, fields, width), dtype) for fields, dtype in self.outputs]
        perform(*self.call(lanes, outputs, arrays))
        return outputs[0] if len(outputs) == 1 else outputs

    def call(self, lanes: Lanes, outputs: Sequence[Array], arrays: Sequence[Array]) -> Call:
        arguments = _EVERYTHING, lanes.counts, *outputs, *arrays
        is_small = self._cost * (len(lanes.counts) * lanes.width) < WORTH_UNLOCKING
        return self._locked if is_small else self._run_unlocked, arguments

    def _run_unlocked(self, arguments: Sequence[Array]) -> None:
        counts, (problems, _, width) = arguments[1], arguments[2].shape
        _share(self._unlocked, arguments, [problems, width], self._cost * problems * _most(counts))


class ReduceKernel:
    def __init__(self, compiler: Compiler, program: Program) -> None:
        width = compiler.vector_bytes // program.real.itemsize
        self._locked, self._unlocked = compiler.compile(kernels.reduce_kernel(program, width))
        self._cost = _cost(program) / width
        self.fields, self.dtype = program.outputs[0].fields, program.real

    def __call__(self, lanes: Lanes, rows: Lanes, only: Array, arrays: Sequence[Array]) -> Array:
        slices = (rows.width - 1) // kernels.SLICE_ROWS + 1 or 1
        sums = np.empty((len(lanes.counts), slices, self.fields, lanes.width), self.dtype)
        perform(sums.fill, 0)
        perform(*self.call(lanes, rows, only, sums, arrays))
        # A running sum has one order, however many empty slices a longer neighbour adds.
        return sums[:, 0] if slices == 1 else sums.cumsum(axis=1)[:, -1]

    def call(
        self, lanes: Lanes, rows: Lanes, only: Array, sums: Array, arrays: Sequence[Array]
    ) -> Call:
        only = _EVERY_LANE if only is None else only
        arguments = _EVERYTHING, lanes.counts, rows.counts, only, sums, *arrays
        is_small = self._cost * (len(sums) * lanes.width * rows.width) < WORTH_UNLOCKING
        return self._locked if is_small else self._run_unlocked, arguments

    def _run_unlocked(self, arguments: Sequence[Array]) -> None:
        (problems, slices, *_), lanes, rows = arguments[4].shape, *map(_most, arguments[1:3])
        work = self._cost * (problems * lanes * rows)
        _share(self._unlocked, arguments, [problems, slices, lanes], work)


def _most(counts: Array) -> int:
    """A recording's arrays may be much wider."""
    return int(counts.item(counts.argmax()))


def _cost(program: Program) -> int:
    return 1 + sum(1 + 2 * (node.op == "load") for node in program.nodes if node.varies)


def _share(
    function: Callable[..., int], arguments: Sequence[Array], extents: list[int], work: float
) -> None:
    """Cut the outermost loop that is long enough into pieces, and let the threads take them."""
    threads.stop_if_abandoned()
    pieces = 1 + int(work / _LONGEST_PIECE)
    if work >= _WORTH_A_THREAD and (workers := threads.idle_threads()) > 1:
        pieces = max(pieces, min(4 * workers, int(2 * work / _WORTH_A_THREAD)))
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
