"""The ``cpu`` backend: each formula as one vectorised loop, compiled by LLVM and run on threads."""

from collections.abc import Callable, Sequence
from typing import Any

import llvmlite
import numpy as np

from gpuransac.backends.base import Array, Backend, Item, Kernel, Lanes, Result
from gpuransac.backends.cpu import kernels, threads
from gpuransac.backends.cpu.compiler import Compiler
from gpuransac.formula.program import Program

# In vector operations: a few times what it costs to wake a thread and wait for it.
_WORTH_A_THREAD = 1_500_000
_EVERYTHING = np.tile(np.array([0, 2**62], np.int64), 3)
_EVERY_LANE = np.broadcast_to(True, (1, 1, 2))


class CpuBackend(Backend):
    name = "cpu"
    xp = np

    def __init__(self, compiler: Compiler | None = None) -> None:
        super().__init__()
        self._compiler = compiler or Compiler()
        self._compact = self._compiler.compile(kernels.compact_kernel())
        # Once glibc has freed a block this large, it reuses memory for arrays up to that size.
        # Until then it maps each afresh, and the page faults cost more than many kernels do.
        np.empty(31 << 20, np.uint8)

    @property
    def workers(self) -> int:  # type: ignore[override]
        return threads.idle_threads()

    def describe(self) -> str:
        return (
            f"llvmlite {llvmlite.__version__} for {self._compiler.processor}, "
            f"{8 * self._compiler.vector_bytes}-bit vectors, threads: {threads.thread_count()}"
        )

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return threads.share(function, items)

    def compact(self, mask: Array) -> tuple[Array, Lanes]:
        indices = np.zeros((len(mask), 1, mask.shape[2] + 1), np.int32)
        counts = np.empty(len(mask), np.int32)
        self._compact((mask, indices, counts))
        width = int(counts[counts.argmax()]) or 1
        return indices[:, :, :width], Lanes(counts, width)

    def _build_map(self, program: Program) -> Kernel:
        width = self._compiler.vector_bytes // program.real.itemsize
        if any(node.op == "loop" for node in program.nodes):
            width *= 2  # each pass waits for the last, so give the processor two vectors to overlap
        function = self._compiler.compile(kernels.map_kernel(program, width))
        cost = _cost(program) / width

        def launch(lanes: Lanes, arrays: Sequence[Array]) -> Any:
            counts, width = lanes
            problems, outputs = len(counts), []
            for dtype, _, fields, _ in program.outputs:
                outputs.append(np.zeros((problems, fields, width), dtype))
            if (work := cost * problems * width) < _WORTH_A_THREAD:
                function((_EVERYTHING, counts, *outputs, *arrays))
            else:
                _launch_shared(function, (counts, *outputs, *arrays), [problems, width], work)
            return outputs[0] if len(outputs) == 1 else outputs

        return launch

    def _build_reduce(self, program: Program) -> Kernel:
        width = self._compiler.vector_bytes // program.real.itemsize
        source = kernels.reduce_kernel(program, width)
        function = self._compiler.compile(source)
        cost, fields = _cost(program) / width, program.outputs[0].fields

        def launch(lanes: Lanes, rows: Lanes, only: Array, arrays: Sequence[Array]) -> Array:
            counts, width = lanes
            problems, slices = len(counts), -(-rows.width // kernels.SLICE_ROWS) or 1
            sums = np.zeros((problems, slices, fields, width), program.real)
            arguments = (counts, rows.counts, _EVERY_LANE if only is None else only, sums, *arrays)
            if (work := cost * problems * width * rows.width) < _WORTH_A_THREAD:
                function((_EVERYTHING, *arguments))
            else:
                _launch_shared(function, arguments, [problems, slices, width], work)
            # A running sum has one order, however many empty slices a longer neighbour adds.
            return sums[:, 0] if slices == 1 else sums.cumsum(axis=1)[:, -1]

        return launch


def _cost(program: Program) -> int:
    return 1 + sum(1 + 2 * (node.op == "load") for node in program.nodes if node.varies)


def _launch_shared(
    function: Callable[..., None], arguments: Sequence[Array], extents: list[int], work: float
) -> None:
    """Cut the outermost loop that is long enough into pieces, and let the threads take them."""
    workers = threads.idle_threads()
    pieces = 1 if workers == 1 else min(4 * workers, int(2 * work / _WORTH_A_THREAD))
    long_enough = [axis for axis, extent in enumerate(extents) if extent >= pieces]
    axis = long_enough[0] if long_enough else extents.index(max(extents))

    def run(piece: int) -> None:
        spans = [(0, extent) for extent in extents]
        spans[axis] = (extents[axis] * piece // pieces, extents[axis] * (piece + 1) // pieces)
        function((np.array(spans, np.int64).ravel(), *arguments))

    threads.share(run, range(pieces))
