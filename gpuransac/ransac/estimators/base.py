"""What the engine needs from a model: steps on whole arrays of hypotheses."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number
from gpuransac.formula.program import Table
from gpuransac.models.base import Columns, total_columns
from gpuransac.models.layout import Layout
from gpuransac.models.policy import Policy
from gpuransac.models.traced import TracedModel
from gpuransac.ransac.data.rows import Rows

SCORE, INLIERS = 0, 1
PARAMS = slice(2, None)
"""The fields of a table of refined models."""


class Solved(NamedTuple):
    """What H samples gave, with up to K models each."""

    models: Array
    """(problems, parameters, K * H), or whatever `Estimator.collect` makes them from."""
    determined: Array
    """(problems, 1, H): the sample gave a model, so it is an iteration."""
    accepted: Array
    """(problems, K, H): the model may exist, and has failed no check."""


class Hypotheses(NamedTuple):
    """The models that are still in a round, without gaps."""

    models: Array
    origins: Array
    """(problems, 1, lanes): where each was among the K * H."""
    lanes: Lanes

    def subset(self, backend: Backend, kept: Array, lanes: Lanes) -> Hypotheses:
        models, origins = backend.map(_take_both, lanes, self.models, self.origins, kept)
        return Hypotheses(models, origins, lanes)


def _take_both(lane: Number, models: Table, origins: Table, kept: Table) -> Any:
    return models[kept[lane][0]], origins[kept[lane][0]]


class Estimator(ABC):
    """A model on a backend. Tables of models are (problems, parameters, lanes)."""

    backend: Backend
    columns: Columns
    sample_size: int
    policy: Policy
    is_regression = False
    has_twins = False
    dof = 0
    """For a formula model."""
    conditioning: Any = None
    """What tells if the inliers determine the model, where that can be told."""
    noise_dimensions = 0
    measured_in: tuple[int, ...] = (-1,)
    directions_in: tuple[int, ...] = ()
    usual_iterations: int | None = None
    """The default cap, if that is lower for this model."""
    trims = False
    """Whether refinement can mend a sample that is not clean."""
    is_strict = False
    """Whether a `strict` score can be lower, since the model refuses some rows that are near it."""
    framed: TracedModel | None = None
    """The model, if it may see centred and scaled rows."""
    loosest_focal = np.inf
    is_recordable = False
    needs_normals = False
    """Whether the solver takes normals that are not among the model's own columns."""

    def on(self, backend: Backend) -> Self:
        twin = copy(self)
        twin.backend = backend
        return twin

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    def width(self) -> int:
        return total_columns(self.columns)

    @property
    def measured(self) -> Array:
        """The columns that have the residual's units."""
        return np.flatnonzero(self._are_in(self.measured_in))

    @property
    def located(self) -> Array:
        """The columns that say where a row is."""
        return np.flatnonzero(~self._are_in(self.directions_in))

    @property
    @abstractmethod
    def solutions(self) -> int:
        """The most models that one sample gives."""

    @property
    def has_gradient(self) -> bool:
        """Whether it is a curve in 2D or a surface, whose formulas give its `normals`."""
        return False

    @property
    def is_surface(self) -> bool:
        return self.columns == (3,) and self.has_gradient

    @property
    def simpler(self) -> Estimator | None:
        """For the model that `Model.simpler` names."""
        return None

    @property
    def ignores_copies(self) -> bool:
        """A regression's equal rows are data, and a model of one row may be the commonest."""
        return self.sample_size > 1 and not self.is_regression

    def rectified(self, table: Array, lanes: Lanes, constants: Array) -> Array:
        """A table of the data's rows, as `Model.rectify` gives them."""
        return table

    def misses(self, params: Array, rows: Rows, frame: Array, constants: Array) -> Array:
        """About the distances of normalised rows from parameters in the data's frame."""
        return self.distances(params, rows.table, rows.lanes, constants)

    def midway(self, first: Array, second: Array, rows: Rows) -> Array:
        """Between two (problems, parameters) models."""
        return (first + second) / 2

    def _are_in(self, arrays: tuple[int, ...]) -> Array:
        count = len(self.columns)
        is_chosen = [at in arrays or at - count in arrays for at in range(count)]
        return np.repeat(is_chosen, [count or 1 for count in self.columns])

    @abstractmethod
    def bytes_a_sample(self, size: int) -> int:
        """Roughly the memory that a sample of so many rows, and its models, take during a round."""

    @abstractmethod
    def solve(self, samples: Array, lanes: Lanes, rows: Rows) -> Solved:
        """Fit the (problems, sample size, H) samples, which are indices of rows."""

    def collect(self, solved: Solved, chosen: Hypotheses, samples: Array, rows: Rows) -> Hypotheses:
        """The chosen origins with their models."""
        return chosen._replace(models=self.backend.take(solved.models, *chosen[1:]))

    def hypotheses(self, samples: Array, lanes: Lanes, rows: Rows) -> Hypotheses:
        """All of the samples' models that pass their checks."""
        solved = self.solve(samples, lanes, rows)
        accepted = self.backend.compact(solved.accepted, lanes)
        return self.collect(solved, Hypotheses(None, *accepted), samples, rows)

    @abstractmethod
    def score(
        self, models: Array, lanes: Lanes, rows: Rows, only: Array = None, strict: bool = False
    ) -> Array:
        """Each model's sum of ``max(0, 1 - (distance / threshold)**2)``: (problems, 1, lanes).

        If `strict`, that is over the rows that the model admits.
        """

    @abstractmethod
    def refine(
        self, models: Array, lanes: Lanes, rows: Rows, passes: int, only: Array = None
    ) -> Array:
        """Raise each model's score, in at most so many passes. Gives SCORE, INLIERS and PARAMS."""

    @abstractmethod
    def polish(self, models: Array, lanes: Lanes, rows: Rows, passes: int) -> tuple[Array, Array]:
        """The last refinement: its models, and for a formula model its normal equations."""

    @abstractmethod
    def classify(self, params: Array, rows: Rows) -> Any:
        """From (problems, parameters): the mask of inliers, and ``(distance / threshold)**2``.

        That is infinite for a row that the model does not admit.
        """

    @abstractmethod
    def restore(self, models: Array, lanes: Lanes, rows: Rows) -> Array:
        """The models in the data's own frame."""

    @abstractmethod
    def distances(self, params: Array, table: Array, lanes: Lanes, constants: Array) -> Array:
        """Float64 (problems, 1, rows), with NaN for rows that are not finite.

        `params` is (problems, parameters), and `constants` is as in a `Batch`.
        """
