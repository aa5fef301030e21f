"""The ``numpy`` and ``cupy`` backends: a formula as plain broadcast operations, block by block.

They need no compiler, and are the reference for the two that have one.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from gpuransac.backends.base import Array, Backend, Kernel, Lanes
from gpuransac.backends.interpreter import Block, Interpreter, positions
from gpuransac.formula.program import Program
from gpuransac.slices import pieces


class ArrayBackend(Backend):
    def __init__(self, xp: Any) -> None:
        super().__init__(xp)
        self.name = xp.__name__
        # The host wants temporaries that stay in cache; a device wants few launches.
        self.block_size = 1 << 15 if self.on_host else 1 << 20

    def describe(self) -> str:
        return f"array operations of {self.name} {self.xp.__version__}"

    def compact(self, mask: Array, lanes: Lanes) -> tuple[Array, Lanes]:
        counts = mask.sum(axis=(1, 2), dtype=np.int32)
        width = max(int(counts.max()), 1)
        indices = self.xp.zeros((len(mask), 1, width), np.int32)
        found = mask.ravel().nonzero()[0] % (mask.shape[1] * mask.shape[2])
        indices[self.xp.arange(width) < counts[:, None, None]] = found
        return indices, Lanes(counts, width)

    def _build_map(self, program: Program) -> Kernel:
        return partial(self._map, program, Interpreter(self.xp, program))

    def _build_reduce(self, program: Program) -> Kernel:
        return partial(self._reduce, program, Interpreter(self.xp, program))

    @np.errstate(all="ignore")
    def _map(
        self, program: Program, run: Interpreter, lanes: Lanes, arrays: Sequence[Array]
    ) -> Any:
        counts = lanes.counts.tolist()
        outputs = [
            self.xp.zeros((len(counts), output.fields, lanes.width), output.dtype)
            for output in program.outputs
        ]
        for block in self._blocks(arrays, counts, [1] * len(counts)):
            results = iter(run(block))
            for output in outputs:
                fields = output[block.problems, :, block.lanes, None].swapaxes(0, 1)
                for field in range(len(fields)):
                    fields[field] = next(results)
        for output in outputs:
            self._clear_unused(output, lanes, counts)
        return outputs[0] if len(outputs) == 1 else outputs

    @np.errstate(all="ignore")
    def _reduce(
        self,
        program: Program,
        run: Interpreter,
        lanes: Lanes,
        rows: Lanes,
        only: Array,
        arrays: Sequence[Array],
    ) -> Array:
        xp = self.xp
        lane_counts, row_counts = lanes.counts.tolist(), rows.counts.tolist()
        sums = xp.zeros((len(lane_counts), program.outputs[0].fields, lanes.width), program.real)
        for block in self._blocks(arrays, lane_counts, row_counts):
            if only is not None:
                wanted = only[block.problems, 0, block.lanes].any(axis=0).nonzero()[0]
                if not len(wanted):
                    continue
                block = block._replace(lanes=wanted + block.lanes.start)
            terms = self._stack(run(block), block, sums.dtype)
            if min(row_counts[block.problems]) < block.rows.stop:
                present = positions(xp, block.rows) < rows.counts[block.problems, None, None]
                terms = xp.where(present, terms, 0)
            # NumPy's einsum adds with vector instructions, which its sum does not.
            totals = np.einsum("fplr->fpl", terms) if xp is np else terms.sum(axis=3)
            sums[block.problems, :, block.lanes] += totals.swapaxes(0, 1)
        self._clear_unused(sums, lanes, lane_counts)
        return sums if only is None or len(sums) == 1 else xp.where(only, sums, 0)

    def _stack(self, terms: Sequence[Array], block: Block, dtype: Any) -> Array:
        """(terms, problems, lanes, rows), whatever each term happens to vary with."""
        spans = block.problems, block.lanes, block.rows
        shape = tuple([x.stop - x.start if isinstance(x, slice) else len(x) for x in spans])
        if len(terms) == 1 and terms[0].shape == shape:
            return terms[0][None]
        stacked = self.xp.empty((len(terms), *shape), dtype)
        for at, term in enumerate(terms):
            stacked[at] = term
        return stacked

    def _blocks(
        self, arrays: Sequence[Array], lane_counts: list[int], row_counts: list[int]
    ) -> Iterator[Block]:
        """Cover the work with blocks, each trimmed to what its own problems need."""
        size = self.block_size
        together = size // (max(lane_counts) * max(row_counts) or 1) or 1
        for problems in pieces(len(lane_counts), together):
            row_count, lane_count = max(row_counts[problems]), max(lane_counts[problems])
            for rows in pieces(row_count, size):
                for lanes in pieces(lane_count, size // row_count or 1):
                    yield Block(arrays, problems, lanes, rows)

    def _clear_unused(self, output: Array, lanes: Lanes, counts: list[int]) -> None:
        if min(counts) < max(counts):
            unused = self.xp.arange(lanes.width) >= lanes.counts[:, None, None]
            self.xp.copyto(output, output.dtype.type(0), where=unused)
