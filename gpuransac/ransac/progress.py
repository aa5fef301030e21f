"""The progress bar: iterations for one fit, problems for many, and rows for a detection."""

from typing import Any

lazy from tqdm.auto import tqdm

from gpuransac.ransac.stages.termination import Tally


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

    def after_round(self, tally: Tally) -> None:
        if self._bar is not None and self._counts_iterations:
            self._bar.total = int(tally["iterations"][0] + tally["wanted"][0])
            self._bar.update(int(tally["iterations"][0]) - self._bar.n)

    def after_batch(self, done: int) -> None:
        if self._bar is not None and not self._counts_iterations:
            self._bar.update(done)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
