"""What the engine needs from a model: steps on whole arrays of hypotheses."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.models.base import Columns
from gpuransac.models.layout import Layout
from gpuransac.ransac.rows import Rows

SCORE, INLIERS = 0, 1
PARAMS = slice(2, None)
"""The fields of a table of refined models."""


class Solved(NamedTuple):
    """What H samples gave, with up to K models each."""

    models: Array
    """(problems, parameters, K * H)."""
    determined: Array
    """(problems, 1, H): the sample gave a model, so it is an iteration."""
    accepted: Array
    """(problems, K, H): the model exists and passed its checks."""


class Steps(ABC):
    """A model on a backend. Tables of models are (problems, parameters, lanes)."""

    backend: Backend
    columns: Columns
    sample_size: int
    is_framed: bool
    """Whether the model may see centred and scaled rows."""
    options: list[float]
    candidates: int
    """How many of a round's best models are refined."""

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abstractmethod
    def bytes_a_sample(self) -> int:
        """Roughly the memory that the models of one sample take during a round."""

    @abstractmethod
    def solve(self, samples: Array, lanes: Lanes, rows: Rows) -> Solved:
        """Fit the (problems, sample size, H) samples, which are indices of rows."""

    @abstractmethod
    def score(self, models: Array, lanes: Lanes, rows: Rows, only: Array = None) -> Array:
        """Each model's sum of ``max(0, 1 - (distance / threshold)**2)``: (problems, 1, lanes)."""

    @abstractmethod
    def refine(
        self, models: Array, lanes: Lanes, rows: Rows, passes: int, only: Array = None
    ) -> Array:
        """Raise each model's score, in at most so many passes. Gives SCORE, INLIERS and PARAMS."""

    @abstractmethod
    def restore(self, models: Array, lanes: Lanes, rows: Rows) -> Array:
        """The models in the data's own frame."""

    @abstractmethod
    def distances(self, params: Array, table: Array, lanes: Lanes) -> Array:
        """Float64 (problems, 1, rows), from (problems, parameters); NaN for rows not finite."""
