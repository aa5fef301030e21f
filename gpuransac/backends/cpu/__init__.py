"""The ``cpu`` backend: each formula as one vectorised loop, compiled by LLVM and run on threads."""

from collections.abc import Callable, Sequence
from typing import Any

import llvmlite
import numpy as np

from gpuransac.backends.base import Array, Backend, Kernel, Lanes, Loop
from gpuransac.backends.cpu import kernels, threads
from gpuransac.backends.cpu.compiler import Compiler
from gpuransac.backends.cpu.launching import (
    EVERYTHING,
    WORTH_A_THREAD,
    WORTH_UNLOCKING,
    MapKernel,
    ReduceKernel,
)
from gpuransac.formula.program import Program


class CpuBackend(Backend):
    name = "cpu"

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
        locked, unlocked = self._compact
        width = (locked if mask.size < WORTH_UNLOCKING else unlocked)((mask, indices, counts)) or 1
        return indices[:, :, :width], Lanes(counts, width)

    def iterate(
        self, loop: Loop, lanes: Lanes, rows: Lanes, trial: Array, busy: Array, *arrays: Array
    ) -> Array:
        """Small work is done in place, because new arrays for each pass would cost more than it."""
        (counts, width), problems, trial = lanes, len(lanes.counts), trial.copy()
        summed: Any = self._kernel(loop.summed, True, None, (trial, *arrays))
        work = summed.cost * (problems * width * rows.width)
        can_be_output = (trial.shape[::2], trial.dtype) == ((problems, width), summed.dtype)
        if work > WORTH_A_THREAD or rows.width > kernels.SLICE_ROWS or not can_be_output:
            return super().iterate(loop, lanes, rows, trial, busy, *arrays)
        sums = np.zeros((problems, 1, summed.fields, width), summed.dtype)
        state = np.zeros((problems, loop.state_fields, width), summed.dtype)
        busy = (self.filled((problems, 1, width), True, bool) if busy is None else busy).copy()
        inputs = state, trial, sums[:, 0], arrays[0]
        step: Any = self._kernel(loop.step, False, None, inputs)
        assert [fields for fields, _ in step.outputs] == [loop.state_fields, trial.shape[1], 1]
        add_up = summed.locked if work < WORTH_UNLOCKING else summed.unlocked
        to_add = EVERYTHING, counts, rows.counts, busy, sums, trial, *arrays
        to_step = EVERYTHING, counts, state, trial, busy, *inputs
        for _ in range(loop.passes):
            add_up(to_add)
            step.locked(to_step)
            if 1 not in busy.tobytes():
                break
        return state

    def _build_map(self, program: Program) -> Kernel:
        return MapKernel(self._compiler, program)

    def _build_reduce(self, program: Program) -> Kernel:
        return ReduceKernel(self._compiler, program)
