"""The progress bar: iterations for one problem, and problems for many."""

from typing import Any

from gpuransac.ransac.stopping import Tally


class Progress:
    def __init__(self, problems: int, *, shown: bool) -> None:
        self._counts_iterations = problems == 1
        self._bar: Any = None
        if shown:
            from tqdm.auto import tqdm

            self._bar = (
                tqdm(unit=" iterations") if problems == 1 else tqdm(total=problems, unit=" fits")
            )

    def after_round(self, tally: Tally) -> None:
        if self._bar is not None and self._counts_iterations:
            self._bar.total = int(tally.iterations[0] + tally.wanted[0])
            self._bar.update(int(tally.iterations[0]) - self._bar.n)

    def after_batch(self, problems: int) -> None:
        if self._bar is not None and not self._counts_iterations:
            self._bar.update(problems)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
