"""A model given as functions of whole arrays."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from gpuransac.backends import Array
from gpuransac.models.base import Columns
from gpuransac.models.layout import Layout


@dataclass(frozen=True, kw_only=True)
class ArrayModel:
    """A model for which formulas do not suit, such as one with many parameters.

    The functions receive the backend's own arrays, NumPy or CuPy, as float64 in the data's own
    frame. The arrays of a tuple are joined side by side into D columns.
    """

    sample_size: int
    fit: Callable[[Array], Array]
    """(H, s, D) samples to (H, P) or (H, K, P) models. A row with a NaN is no model."""
    distance: Callable[[Array, Array], Array]
    """(H, P) models and (N, D) rows to (H, N) distances."""
    degenerate: Callable[[Array], Array] | None = None
    """(H, s, D) samples to (H,) booleans. Those that are true are redrawn, unseen by `fit`."""
    refit: Callable[[Array], Array] | None = None
    """(n, D) inliers to one (P,) model. Without it, nothing is refitted."""
    layout: Layout | None = field(default=None, repr=False)
    """Names for the P numbers, which built-in models give."""
    noise_dimensions: int = 0
    """As in `Model`. The distance must then have the units of the data's last array."""

    broadcasts: ClassVar[bool] = True
    """Whether `distance` may make a (models, rows, columns) array, and so wants small blocks."""
    is_regression: ClassVar[bool] = False
    """Whether the last array is a target, whose noise has no bearing on the others."""
    trims: ClassVar[bool] = False
    """Whether to refit to the nearer half of the rows first, which can mend an unclean sample."""

    def __post_init__(self) -> None:
        for name in ("fit", "distance", "degenerate", "refit"):
            function = getattr(self, name)
            if not callable(function) and (function is not None or name in ("fit", "distance")):
                raise TypeError(f"{name} must be a function, not {type(function).__name__}")

    def for_columns(self, columns: Columns) -> ArrayModel:
        return self
