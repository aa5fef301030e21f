"""The progress bar: iterations for one fit, problems for many, and rows for a detection."""

from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

lazy from tqdm.auto import tqdm

from gpuransac.backends import Workspace
from gpuransac.ransac.state import Statistics

_HIDDEN = nullcontext()


class Progress:
    def __init__(self, total: int, unit: str) -> None:
        self._counts_iterations = (total, unit) == (1, "fits")
        self._bar: Any = (
            tqdm(unit=" iterations")
            if self._counts_iterations
            else tqdm(total=total, unit=f" {unit}")
        )

    def after_phase(self, workspace: Workspace) -> None:
        if self._counts_iterations:
            now = Statistics(*workspace.statistics()[0])
            self._bar.total = int(now.iterations + now.wanted)
            self._bar.update(int(now.iterations) - self._bar.n)

    def after_batch(self, done: int) -> None:
        if not self._counts_iterations:
            self._bar.update(done)

    def close(self) -> None:
        self._bar.close()


def progress_bar(
    total: int, is_shown: bool, unit: str = "fits"
) -> AbstractContextManager[Progress | None]:
    return closing(Progress(total, unit)) if is_shown else _HIDDEN
