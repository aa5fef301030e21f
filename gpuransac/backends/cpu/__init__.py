"""The ``cpu`` backend: each formula as one vectorised loop, compiled by LLVM and run on threads."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import llvmlite
import numpy as np

from gpuransac.backends import threads
from gpuransac.backends.base import BUILDING, Array, Backend, Kernel, Lanes
from gpuransac.backends.cpu import kernels
from gpuransac.backends.cpu.compiler import Code, Compiler
from gpuransac.backends.cpu.launching import MapKernel, ReduceKernel, launch
from gpuransac.backends.cpu.replaying import CpuWorkspace
from gpuransac.backends.recording import Call
from gpuransac.backends.replaying import ROW_CLASSES, WIDEST_ROUND, reused, row_class
from gpuransac.backends.workspace import Workspace
from gpuransac.formula.program import Program

_ROOM = dict(zip(ROW_CLASSES, (256, 32, 8, 2), strict=True))  # problems, for each class


class CpuBackend(Backend):
    name = "cpu"
    widest_round = WIDEST_ROUND

    def __init__(self, compiler: Compiler | None = None) -> None:
        super().__init__(np)
        self.compiler = compiler or Compiler()
        self._built_in: dict[tuple[str, Any], Code] = {}

    @property
    def workers(self) -> int:  # type: ignore[override]
        return threads.idle_threads()

    def describe(self) -> str:
        return (
            f"llvmlite {llvmlite.__version__} for {self.compiler.processor}, "
            f"{8 * self.compiler.vector_bytes}-bit vectors, threads: {threads.thread_count()}"
        )

    def each[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        return threads.share(function, items)

    def problems_at_once(self, rows: int, budget: int) -> int | None:
        return _ROOM.get(row_class(rows) or 0, 1)

    def workspace(self, key: Hashable, problems: int, rows: int, budget: int) -> Workspace:
        if key is None or not (most := row_class(rows)):
            return Workspace(self)
        return reused((key, most), lambda own: CpuWorkspace(self, own, _ROOM[most], most))

    def compact(self, mask: Array, lanes: Lanes) -> tuple[Array, Lanes]:
        problems, fields, width = mask.shape
        indices = np.zeros((problems, 1, fields * width + 1), np.int32)
        counts = np.empty(problems, np.int32)
        most = self._run("compact", None, lanes.counts, mask, indices, counts) or 1
        return indices[:, :, :most], Lanes(counts, most)

    def argmax(self, values: Array, lanes: Lanes, groups: int) -> Array:
        places = np.empty((len(values), 1, groups), np.int32)
        self._run("argmax", values.dtype, lanes.counts, values, places)
        return places

    def sorted(self, values: Array) -> Array:
        self._run("sorted", values.dtype, values, rising := np.zeros(values.shape, values.dtype))
        return rising

    def code(self, call: Call) -> Code:
        if call.kind in ("map", "reduce"):
            code: Code = call.kernel.code(call.lanes)
            return code
        if (key := (call.kind, call.kernel)) not in self._built_in:
            with BUILDING:
                self._built_in.setdefault(key, self._compiled(*key))
        return self._built_in[key]

    def _compiled(self, kind: str, dtype: Any) -> Code:
        if kind == "compact":
            return self.compiler.compile(kernels.compact_kernel)
        real = "float" if dtype == np.float32 else "double"
        if kind == "argmax":
            return self.compiler.compile(kernels.argmax_kernel, real)
        width = self.compiler.vector_bytes // dtype.itemsize
        return self.compiler.compile(kernels.sort_kernel, real, width)

    def _run(self, kind: str, dtype: Any, *arrays: Array) -> int:
        return launch(self.compiler, self.code(Call(kind, dtype, ())), arrays, arrays[1].size)

    def _build_map(self, program: Program) -> Kernel:
        return MapKernel(self.compiler, program)

    def _build_reduce(self, program: Program) -> Kernel:
        return ReduceKernel(self.compiler, program)
