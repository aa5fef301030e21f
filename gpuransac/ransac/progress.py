"""The progress bar: iterations for one fit, problems for many, and rows for a detection."""

from typing import Any

lazy from tqdm.auto import tqdm

from gpuransac.backends import Workspace
from gpuransac.ransac.state import Statistics


class Progress:
    def __init__(self, total: int, *, shown: bool, unit: str = "fits") -> None:
        self._counts_iterations = (total, unit) == (1, "fits")
        self._bar: Any = None
        if shown:
            self._bar = (
                tqdm(unit=" iterations")
                if self._counts_iterations
                else tqdm(total=total, unit=f" {unit}")
            )

    def after_phase(self, workspace: Workspace) -> None:
        if self._bar is not None and self._counts_iterations:
            now = Statistics(*workspace.statistics()[0])
            self._bar.total = int(now.iterations + now.wanted)
            self._bar.update(int(now.iterations) - self._bar.n)

    def after_batch(self, done: int) -> None:
        if self._bar is not None and not self._counts_iterations:
            self._bar.update(done)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
