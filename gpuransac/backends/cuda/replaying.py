"""Replaying on ``cuda``: a launch for each recorded phase, and no wait between them."""

from collections.abc import Hashable
from typing import Any

import cupy

from gpuransac.backends.base import Array
from gpuransac.backends.cuda.fusing import phase_source
from gpuransac.backends.cuda.source import BLOCK, WARP
from gpuransac.backends.replaying import Recording, ReplayingWorkspace

_BLOCKS_A_PROCESSOR = 4
_ROWS_A_THREAD = 8


class CudaWorkspace(ReplayingWorkspace):
    def __init__(self, backend: Any, key: Hashable, room: int, rows: int, budget: int) -> None:
        processors = cupy.cuda.Device().attributes["MultiProcessorCount"]
        super().__init__(
            backend, key, room, rows, min(room, _BLOCKS_A_PROCESSOR * processors), budget
        )
        self._block = BLOCK if rows > _ROWS_A_THREAD * BLOCK // 4 else 2 * WARP

    def _address(self, array: Array) -> int:
        return int(array.data.ptr)

    def _linked(self, recording: Recording) -> Any:
        name = f"{recording.name}_phase"
        kernel = self.backend.compiled(name, phase_source(name, recording.steps))
        return kernel, cupy.asarray(recording.descriptors), recording.workers

    def _replay(self, number: int) -> None:
        """A block whose problem needs another phase returns at once."""
        statistics = self._tables["statistics"]
        for phase in sorted(x for x in self._links if x >= number):
            kernel, descriptors, workers = self._links[phase]
            arguments = descriptors, statistics, statistics.shape[1], self.problems, int(phase)
            kernel((min(workers, self.problems),), (self._block,), arguments)
