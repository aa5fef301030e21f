"""Reading tables and point clouds, and writing results."""

from os import PathLike
from pathlib import Path

from gpuransac.io.columns import ReadError
from gpuransac.io.formats import read_columns
from gpuransac.io.labelled import Labelled, labelled
from gpuransac.io.selecting import Data, read

__all__ = ["Data", "Labelled", "ReadError", "read", "read_labelled"]


def read_labelled(
    path: str | PathLike[str], target: str | int | None = None, *, regression: bool | None = False
) -> Labelled:
    """Read a table for a forest. `target` is the column to predict, by default the last.

    It holds classes, or with `regression` numbers. None takes it for numbers if it has fractions.
    """
    return labelled(read_columns(Path(path)), target, regression)
