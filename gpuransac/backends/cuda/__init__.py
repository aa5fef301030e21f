"""The ``cuda`` backend: each formula as one CUDA kernel, compiled and launched by CuPy."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cupy
import numpy as np

from gpuransac.backends.base import Array, Backend, Kernel, Lanes
from gpuransac.backends.cuda import source
from gpuransac.backends.cuda.printer import PRELUDE
from gpuransac.backends.cuda.replaying import CudaWorkspace
from gpuransac.backends.cuda.source import BLOCK, WARP
from gpuransac.backends.replaying import reused, row_class
from gpuransac.backends.workspace import Workspace
from gpuransac.formula.program import Program

_THREADS_TO_FILL_A_DEVICE = 1 << 17
# With fewer rows, setting up dominates. For teams, which have few lanes, idle cores cost more.
_LEAST_ROWS_A_THREAD, _LEAST_ROWS_IN_A_TEAM = 128, 32
_LANES_WORTH_A_BLOCK = 8192  # to compact, which then takes another launch
_ROWS_WORTH_A_BLOCK = 1024
_BYTES_A_ROW = 1024  # of a workspace's tables, with room to round its problems up


class CudaBackend(Backend):
    name = "cuda"
    splits_solvers = True
    problems_to_fill = 32

    def __init__(self) -> None:
        super().__init__(cupy)
        self._compact = cupy.RawKernel(source.COMPACT, "compact")
        self._sort = cupy.ElementwiseKernel(
            "raw T values, int32 length", "raw T rising", source.SORT, "sort"
        )

    def describe(self) -> str:
        properties = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)
        memory = properties["totalGlobalMem"] / 2**30
        return f"{properties['name'].decode()}, {memory:.0f} GiB, CuPy {cupy.__version__}"

    def problems_at_once(self, rows: int, budget: int) -> int | None:
        most = row_class(rows)
        return most and _room_at_least(max(budget // (_BYTES_A_ROW * most), 1))

    def workspace(self, key: Hashable, problems: int, rows: int, budget: int) -> Workspace:
        if key is None or not (most := row_class(rows)):
            return Workspace(self)
        room = _room_at_least(problems)
        place = (cupy.cuda.Device().id, cupy.cuda.get_current_stream())
        return reused(
            (key, most, room, place), lambda x: CudaWorkspace(self, x, room, most, budget)
        )

    def compiled(self, name: str, code: str) -> Any:
        return self._kept(code, lambda: _compile(name, code))

    def compact(self, mask: Array, lanes: Lanes) -> tuple[Array, Lanes]:
        mask = cupy.ascontiguousarray(mask).reshape(len(mask), 1, -1)
        problems, _, width = mask.shape
        indices, counts = cupy.empty(mask.shape, np.int32), cupy.empty(problems, np.int32)
        to_fill = _THREADS_TO_FILL_A_DEVICE // (BLOCK * problems)
        chunks = max(min(to_fill, width // _LANES_WORTH_A_BLOCK), 1)
        arrays = cupy.empty((problems, chunks), np.int32), indices, counts
        given = mask, width, -(-width // chunks)
        for only_counts in (1, 0) if chunks > 1 else (0,):
            self._compact((problems, chunks), (BLOCK,), (*given, only_counts, *arrays))
        return indices, Lanes(counts, width)

    def sorted(self, values: Array) -> Array:
        return self._sort(values, values.shape[-1], cupy.empty_like(values), size=values.size)

    def _build_map(self, program: Program) -> Kernel:
        kernel = cache(lambda: _compile(source.kernel_name(program), source.map_source(program)))

        def launch(lanes: Lanes, arrays: Sequence[Array]) -> Any:
            problems, width = len(lanes.counts), lanes.width
            outputs = [cupy.empty((problems, x.fields, width), x.dtype) for x in program.outputs]
            arguments = (lanes.counts, problems, width, *outputs, *_inputs(arrays))
            kernel()((_blocks(problems * width),), (BLOCK,), arguments)
            return outputs[0] if len(outputs) == 1 else outputs

        return _Kernel(program, launch)

    def _build_reduce(self, program: Program) -> Kernel:
        kernel_for = cache(
            lambda team: _compile(source.kernel_name(program), source.reduce_source(program, team))
        )
        fields = program.outputs[0].fields

        def launch(lanes: Lanes, rows: Lanes, only: Array, arrays: Sequence[Array]) -> Array:
            problems, width = len(lanes.counts), lanes.width
            team, slices = _divide_work(problems * width, width, rows.width, fields)
            sums = cupy.empty((slices, problems, fields, width), program.real)
            mask = (sums.data, 0) if only is None else (cupy.ascontiguousarray(only), 1)
            stride = team * source.MOST_UNROLLED
            slice_rows = -(-rows.width // (slices * stride)) * stride
            arguments = (lanes.counts, rows.counts, *mask, problems, width, slice_rows, sums)
            grid = (_blocks(problems * width * team), slices)
            kernel_for(team)(grid, (BLOCK,), (*arguments, *_inputs(arrays)))
            return sums[0] if slices == 1 else sums.sum(axis=0)

        return _Kernel(program, launch)


@dataclass
class _Kernel:
    """It is compiled when it is first launched, since a recording needs only its program."""

    program: Program
    launch: Kernel

    def __call__(self, *arguments: Any) -> Any:
        return self.launch(*arguments)


def _room_at_least(problems: int) -> int:
    """A power of four, so that few sizes of batch need workspaces of their own."""
    return 1 << 2 * (((problems - 1).bit_length() + 1) // 2)


def _divide_work(all_lanes: int, width: int, rows: int, fields: int) -> tuple[int, int]:
    """How many threads share a lane's slice of the rows, and how many slices there are."""
    if width >= WARP or rows < WARP:
        team = 1  # a warp's threads then read the same row, each for its own lane
    elif fields > source.MOST_FIELDS_IN_REGISTERS:
        team = WARP  # a block's sums could outgrow its shared memory
    elif all_lanes * WARP < _THREADS_TO_FILL_A_DEVICE and rows >= _ROWS_WORTH_A_BLOCK:
        team = BLOCK
    else:
        team = WARP
    to_fill = -(-_THREADS_TO_FILL_A_DEVICE // max(all_lanes * team, 1))
    least_rows = _LEAST_ROWS_A_THREAD if team == 1 else team * _LEAST_ROWS_IN_A_TEAM
    return team, max(1, min(to_fill, rows // least_rows, 1024))


def _compile(name: str, code: str) -> Any:
    # Approximate float32 division is within 2 ulp, and one instruction in place of about ten.
    return cupy.RawKernel(PRELUDE + code, name, ("--prec-div=false",))


def _blocks(threads: int) -> int:
    return max(-(-threads // BLOCK), 1)


def _inputs(arrays: Sequence[Array]) -> list[Any]:
    """Each array's address, and its steps from problem to problem and from field to field."""
    arguments = []
    for array in arrays:
        if array is not None:
            strides, size = array.strides, array.itemsize
            by_problem = strides[0] // size if len(array) > 1 else 0
            arguments += [array.data, by_problem, strides[1] // size if array.ndim > 1 else 0]
    return arguments
