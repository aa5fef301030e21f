"""The protocol that every formula model follows, built in or not."""

from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import Number, Vector, norm
from gpuransac.models.policy import Policy
lazy from gpuransac.models.array_model import ArrayModel

Columns = tuple[int | None, ...]
"""The columns of each of a problem's arrays, with None for a one-dimensional array."""
Leeway = dict[int, tuple[Number, Number]]
"""For some entries of a refinement step, by position: the least and the most that they may be."""


class Frame(NamedTuple):
    """How one array was normalised: a model's formulas see ``(x - center) / scale``."""

    center: Vector
    scale: Number
    extent: Number
    """About the largest distance of a row from the centre, in the data's units."""


class Model:
    """A model written as formulas. Set `sample_size`, and define `solve` and `residual`.

    A row of the data reaches a formula as a vector, or as a tuple with an entry for each array of
    a tuple. Parameters are a ``NamedTuple`` of numbers and vectors, or just a sequence of numbers.
    Attributes that hold numbers or arrays are inputs of the kernels, so new values compile nothing.

    >>> class Growth(Model):
    ...     sample_size = 2
    ...
    ...     def solve(self, p, q):
    ...         rate = np.log(q[1] / p[1]) / (q[0] - p[0])
    ...         return [(p[1] / np.exp(rate * p[0]), rate)]
    ...
    ...     def residual(self, params, point):
    ...         size, rate = params
    ...         return point[1] - size * np.exp(rate * point[0])
    """

    sample_size: int
    """The fewest rows that determine a model."""
    dof: int | None = None
    """The length of `update`'s step, if that is not the number of parameters."""
    columns: Columns | None = None
    """The shape of data that the model takes, if it is fixed."""
    noise_dimensions = 0
    """In how many directions a row can miss the model. ``threshold="auto"`` needs it."""

    measured_in: tuple[int, ...] = (-1,)
    """With `restore`: the arrays in whose units the residual is. They are all given one scale."""
    uncentered: tuple[int, ...] = ()
    """With `restore`: the arrays whose origin matters, such as normals. They are only scaled."""
    features_in: tuple[int, ...] = ()
    """With `restore`: the arrays whose columns have units of their own, and so a scale each."""
    framed_options: tuple[str, ...] = ()
    """Class attributes that `reframe` sets, besides the instance's own."""
    per_problem: tuple[str, ...] = ()
    """Matrix attributes that `fit_many` also takes stacked, with one for each problem."""
    may_be_undetermined = True
    """With `restore`: whether a fit is ambiguous if noise alone decides one of its parameters."""
    loosest_focal = np.inf
    """If a step ends in a relative change of a focal length: the largest standard error of that."""
    has_twins = False
    """Whether two solutions of one sample can both fit all inliers, as a plane's two poses do."""
    solves_with_normals = False
    """For a surface in 3D: `solve`, `clearance` and `accepts` get ``(point, normal)`` rows."""
    policy = Policy()

    def solve(self, *sample: Any, **_: Any) -> list[Any]:
        """The parameters of each model through the sample's rows. One with a NaN is dropped."""
        raise TypeError(f"model {type(self).__name__} must define solve(self, *sample)")

    def residual(self, params: Any, row: Any, /) -> Number:
        """A row's signed distance from the model, or a vector whose length is that distance."""
        raise TypeError(f"model {type(self).__name__} must define residual(self, params, row)")

    def distance(self, params: Any, row: Any, /) -> Number:
        """The distance that results report, for when `residual` is exact only near the model."""
        return norm(np.ravel(np.asarray(self.residual(params, self.rectify(row)), dtype=object)))

    def rectify(self, row: Any, /) -> Any:
        """A row as every formula but `distance` sees it, such as with its pixels undistorted.

        This runs once for each row, so it may be costly. A row with a NaN is skipped.
        """
        return row

    def update(self, params: Any, step: Vector, /) -> Any:
        """The parameters after a refinement step, which must keep them valid."""
        return flatten(params) + step

    def leeway(self, params: Any, /) -> Leeway:
        """Bounds on a step, which let refinement slide along a limit where `allows` would stop."""
        return {}

    def clearance(self, *sample: Any, **_: Any) -> Number:
        """How far the sample is from determining no model, as a distance.

        A sample is redrawn when this is within the rounding error of its coordinates.
        """
        return np.inf

    def accepts(self, params: Any, /, *sample: Any, **_: Any) -> Number:
        """A cheap check of a solution against its sample. A rejected sample is an iteration."""
        return True

    def allows(self, params: Any, /) -> Number:
        """A constraint, which holds for the result: refinement takes no step that breaks it."""
        return True

    def admits(self, params: Any, row: Any, /) -> Number:
        """Whether a row may support the model, however near. Only the best models are asked."""
        return True

    def restore(self, params: Any, /, *frames: Any, **_: Any) -> Any:
        """Map parameters from normalised coordinates back to the data's, given each `Frame`.

        Defining this lets the search centre and scale each array, and so score in float32. The
        residual must then be a distance in the units of the arrays that are `measured_in`.
        """
        return params

    def reframe(self, threshold: Number, /, *frames: Any, **_: Any) -> None:
        """Rewrite the attributes, of a copy, for normalised coordinates, as `threshold` is."""

    def simpler(self) -> Model | None:
        """A model with parameters of the same form, for rows that leave this one undetermined."""
        return None

    def with_normals(self) -> Model | None:
        """A variant that `solves_with_normals`, if that is quicker where points have them."""
        return None

    def for_columns(self, columns: Columns) -> Model | ArrayModel:
        """The model to fit to data of this shape, or a ``ValueError`` if there is none."""
        if self.columns is not None and columns != tuple(self.columns):
            raise wrong_columns(self, describe_columns(self.columns), columns)
        return self

    def __copy__(self) -> Model:
        return as_variant(self, type(self))

    def __repr__(self) -> str:
        public = {name: value for name, value in attributes(self).items() if name[0] != "_"}
        options = ", ".join(f"{name}={value!r}" for name, value in public.items())
        return f"{type(self).__name__}({options})"


class StagedModel(Model):
    """A model with many costly solutions to a sample, of which few exist.

    `prepare` runs once for each sample, and `solution` once for each solution that exists.
    """

    def prepare(self, *sample: Any, **_: Any) -> tuple[Any, list[Number]]:
        """A ``NamedTuple`` of what the solutions share, and for each whether it may exist."""
        raise TypeError(f"model {type(self).__name__} must define prepare(self, *sample)")

    def solution(self, shared: Any, index: Number, /, *sample: Any, **_: Any) -> Any:
        """The parameters of one solution. One with a NaN is dropped."""
        raise TypeError(f"model {type(self).__name__} must define solution(self, shared, index)")


def attributes(model: Model) -> dict[str, Any]:
    """The model's own attributes, whether they are in its dictionary or in slots."""
    state: Any = object.__getstate__(model) or {}
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state


def as_variant(model: Model, variant: type[Model]) -> Model:
    """A copy that has a subclass's formulas, except those that a user's own subclass overrides."""
    classes: Any = type(model), variant
    twin: Model = object.__new__(variant if variant is type(model) else _blend(*classes))
    for name, value in attributes(model).items():
        object.__setattr__(twin, name, value)  # it may be a frozen dataclass
    return twin


@cache
def _blend(own: Any, variant: Any) -> Any:
    if issubclass(variant, own):
        return variant
    return type(own.__name__, (own, variant), {"__module__": own.__module__})


def flatten(params: Any) -> Vector:
    """All of the parameters' numbers, in order."""
    if isinstance(params, np.ndarray):
        return params.ravel()
    return np.concatenate([np.ravel(np.asarray(part, dtype=object)) for part in params])


def total_columns(columns: Columns) -> int:
    return sum(count or 1 for count in columns)


def split_columns(joined: Any, columns: Columns) -> list[Any]:
    """Each of a problem's arrays, from their columns side by side along the last axis."""
    ends = accumulate(count or 1 for count in columns)
    return [
        joined[..., end - 1][()] if count is None else joined[..., end - count : end]
        for count, end in zip(columns, ends, strict=True)
    ]


def as_row(fields: Vector, columns: Columns) -> Any:
    """A row as formulas see it: a vector, or a tuple with an entry for each array."""
    parts = split_columns(fields, columns)
    return parts[0] if len(parts) == 1 else tuple(parts)


def fields_of(row: Any) -> Vector:
    """The reverse of `as_row`."""
    return flatten(row if isinstance(row, tuple) else [row])


def describe_columns(columns: Columns) -> str:
    shapes = ["(N,)" if count is None else f"(N, {count})" for count in columns]
    return f"an {shapes[0]} array" if len(shapes) == 1 else f"a tuple of {' and '.join(shapes)}"


def wrong_columns(model: Model, wanted: str, columns: Columns) -> ValueError:
    given = describe_columns(columns) if len(columns) < 5 else f"a tuple of {len(columns)} arrays"
    return ValueError(f"data for {type(model).__name__} must be {wanted}, not {given}")
