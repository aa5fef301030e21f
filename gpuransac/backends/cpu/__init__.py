"""The ``cpu`` backend: each formula as one vectorised loop, compiled by LLVM and run on threads."""

from collections.abc import Callable, Sequence
from typing import Any

import llvmlite
import numpy as np

from gpuransac.backends.base import Array, Backend, Kernel, Lanes, Loop
from gpuransac.backends.cpu import kernels, threads
from gpuransac.backends.cpu.compiler import Compiler
from gpuransac.backends.cpu.launching import WORTH_UNLOCKING, MapKernel, ReduceKernel
from gpuransac.backends.recording import Call, perform, this_thread
from gpuransac.formula.program import Program


class CpuBackend(Backend):
    name = "cpu"
    records = True

    def __init__(self, compiler: Compiler | None = None) -> None:
        super().__init__(np)
        self._compiler = compiler or Compiler()
        self._compact = self._compiler.compile(kernels.compact_kernel())
        # In Python, finding the kernel for some arrays would take longer than a small one runs.
        self._layouts = self._compiler.compile(kernels.layouts_kernel()).locked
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

    def each[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        return threads.share(function, items)

    def compact(self, mask: Array) -> tuple[Array, Lanes]:
        indices = np.zeros((len(mask), 1, mask.shape[2] + 1), np.int32)
        counts = np.empty(len(mask), np.int32)
        kernel = self._compact.locked if mask.size < WORTH_UNLOCKING else self._compact.unlocked
        if this_thread.calls is None:
            width = kernel((mask, indices, counts)) or 1
        else:  # a replay may keep any number of them
            width = mask.shape[2]
            perform(indices.fill, 0)
            perform(kernel, (mask, indices, counts))
        return indices[:, :, :width], Lanes(counts, width)

    def iterate(
        self, loop: Loop, lanes: Lanes, rows: Lanes, trial: Array, busy: Array, *arrays: Array
    ) -> Array:
        """In place, because new arrays for each pass would cost more than a small one does."""
        if rows.width > kernels.SLICE_ROWS:
            return super().iterate(loop, lanes, rows, trial, busy, *arrays)
        problems, width = len(lanes.counts), lanes.width
        real = np.result_type(*[x for x in (trial, *arrays) if x is not None])
        tried = np.empty((problems, trial.shape[1], width), real)
        state = np.empty((problems, loop.state_fields, width), real)
        summed: Any = self._kernel(loop.summed, True, None, (tried, *arrays))
        sums = np.empty((problems, 1, summed.fields, width), real)
        is_busy = np.empty((problems, 1, width), bool)
        inputs = state, tried, sums[:, 0], arrays[0]
        step: Any = self._kernel(loop.step, False, None, inputs)
        assert step.outputs == [(x.shape[1], x.dtype) for x in (state, tried, is_busy)]
        busy = True if busy is None else busy
        starts = (tried, trial[:, :, :width]), (is_busy, busy), (state, 0), (sums, 0)
        calls = (
            summed.call(lanes, rows, is_busy, sums, (tried, *arrays)),
            step.call(lanes, (state, tried, is_busy), inputs),
        )
        perform(_run_passes, (starts, calls, is_busy, loop.passes))
        return state

    def _build_map(self, program: Program) -> Kernel:
        return MapKernel(self._compiler, program)

    def _build_reduce(self, program: Program) -> Kernel:
        return ReduceKernel(self._compiler, program)


def _run_passes(loop: tuple[Any, tuple[Call, Call], Array, int]) -> None:
    starts, ((add_up, to_add), (step, to_step)), is_busy, passes = loop
    for array, start in starts:
        array[...] = start
    for _ in range(passes):
        add_up(to_add)
        step(to_step)
        if 1 not in is_busy.tobytes():
            break
