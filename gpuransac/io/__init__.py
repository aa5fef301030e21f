"""Reading tables and point clouds, and writing results."""

from os import PathLike
from pathlib import Path

from gpuransac.io.columns import ReadError
from gpuransac.io.formats import read_columns
from gpuransac.io.labelled import Labelled, labelled
from gpuransac.io.selecting import Data, read

__all__ = ["Data", "Labelled", "ReadError", "read", "read_labelled"]


def read_labelled(path: str | PathLike[str], target: str | int | None = None) -> Labelled:
    """Read a table for a classifier. `target` is the column of classes, by default the last."""
    return labelled(read_columns(Path(path)), target)
