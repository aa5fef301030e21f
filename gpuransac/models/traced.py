"""A formula model made ready for kernels: flat numbers in, flat numbers out."""

from collections.abc import Hashable
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpuransac.formula import FormulaError, Number, Vector, dot, where
from gpuransac.formula.derivatives import linearize
from gpuransac.models.base import (
    Columns,
    Frame,
    Model,
    as_row,
    flatten,
    split_columns,
    total_columns,
)
from gpuransac.models.layout import Layout
from gpuransac.models.options import NumericOptions
from gpuransac.models.signature import Signature, sampled_columns, signature

_SURE = 0.5  # the least squared length of a normal that is more than a guess
_LIMITS = ("accepts", "allows", "admits")


class TracedModel:
    """Calls a model's formulas with its options replaced by a kernel's inputs."""

    def __init__(self, model: Model, columns: Columns, has_normals: bool = False) -> None:
        self.model = model
        self.columns = columns
        self.has_normals = has_normals
        """Whether each row ends in a normal, as `gpuransac.ransac.data.normals` encodes it."""
        self.is_built_in = type(model).__module__.startswith("gpuransac.")
        self.is_framed = type(model).restore is not Model.restore
        self.options = NumericOptions(model)
        limits = _LIMITS if self.is_framed and not self.is_built_in else ()
        self.own_limits = tuple([x for x in limits if is_users(model, x)])
        """The checks that a user wrote, which see the data's units although the search does not."""

    def identity(self) -> Hashable:
        """Equal for models that can share kernels."""
        model, shapes = self.model, self.options.shapes
        if self.is_built_in:
            rest = [item for item in vars(model).items() if item[0] not in shapes]
            return type(model), self.columns, self.has_normals, *rest, *shapes.items()
        # A notebook's cell that is run again gives a new class, with formulas that are the same.
        traits = (
            self.is_framed,
            self.has_normals,
            model.noise_dimensions,
            self.own_limits,
            model.policy.solves_in_float64,
            *map(tuple, (model.measured_in, model.uncentered, model.features_in)),
        )
        return self.signature, self.columns, *traits, *shapes.items()

    @cached_property
    def signature(self) -> Signature:
        try:
            return signature(self.model, self.options, self.columns)
        except TypeError as error:
            if "dtype('O')" not in str(error):
                raise
            raise FormulaError(
                f"a formula cannot use np.linalg or np.polyfit ({error}): gpuransac.formula has "
                "inverse, determinant, solve_symmetric and null_space; or write an ArrayModel"
            ) from error

    @property
    def layout(self) -> Layout:
        return self.signature.layout

    @property
    def dof(self) -> int:
        return self.layout.size if self.model.dof is None else self.model.dof

    @property
    def noise_dimensions(self) -> int:
        return self.model.noise_dimensions or self.signature.residual_size

    def bind(self, options: Vector) -> Any:
        """The model with these options: its own, or those that `reframe` gives."""
        model, count = self.options.bind(self.model, options), self.options.numbers.shape[1]
        if len(options) > count:
            unframed = self.options.bind(self.model, options[count:])
            for name in self.own_limits:
                limit = partial(
                    self._in_data_units, getattr(unframed, name), model, options[2 * count :]
                )
                object.__setattr__(model, name, limit)
        return model

    def residual(self, model: Model, params: Vector, fields: Vector) -> Vector:
        residual = model.residual(self.layout.unflatten(params), as_row(fields, self.columns))
        return np.ravel(np.asarray(residual, dtype=object))

    def distance(self, model: Model, params: Vector, fields: Vector) -> Number:
        return model.distance(self.layout.unflatten(params), as_row(fields, self.columns))

    def admitted(self, model: Model, params: Vector, fields: Vector, squared: Number) -> Number:
        """A row's squared distance, or infinity if the model does not admit it."""
        admits = model.admits(self.layout.unflatten(params), as_row(fields, self.columns))
        if len(fields) > total_columns(self.columns):
            normal, slope = fields[3:], self.gradient(model, params, fields)
            admits &= (dot(normal, normal) < _SURE) | (dot(normal, slope) ** 2 >= dot(slope, slope))
        return where(admits, squared, np.inf)

    def gradient(self, model: Model, params: Vector, fields: Vector) -> Vector:
        """Of a residual that is one number, in the row's first array: the shape's normal."""
        size = self.columns[0] or 1

        def moved(shift: Vector) -> Vector:
            return self.residual(model, params, np.append(fields[:size] + shift, fields[size:]))

        return linearize(fields[0].tape, moved, size)[1][0]

    def sampled(self, fields: Vector) -> Any:
        """A row as the solver takes it."""
        return as_row(fields, sampled_columns(self.model, self.columns))

    def allows(self, model: Model, params: Vector) -> Number:
        return model.allows(self.layout.unflatten(params))

    def update(self, model: Model, params: Vector, step: Vector) -> Vector:
        return flatten(model.update(self.layout.unflatten(params), step))

    def reframe(
        self, options: Vector, threshold: Number, unit: Number, frame: Vector
    ) -> list[Number]:
        """The options for normalised rows. `own_limits` need those for raw rows and the frame."""
        numbers = self._reframed(options, threshold / unit, frame)
        if not self.own_limits:
            return numbers
        center, _, extent = np.split(frame, 3)
        unchanged = np.concatenate([0 * center, np.ones(len(center)), extent])
        return [*numbers, *self._reframed(options, threshold, unchanged), *frame]

    def restore(self, model: Model, params: Vector, frame: Vector) -> Vector:
        return flatten(model.restore(self.layout.unflatten(params), *self._frames(frame)))

    def _reframed(self, options: Vector, threshold: Number, frame: Vector) -> list[Number]:
        model = self.bind(options)
        model.reframe(threshold, *self._frames(frame))
        return self.options.read(model)

    def _in_data_units(
        self, limit: Any, model: Model, frame: Vector, params: Any, *rows: Any
    ) -> Number:
        center, scale, _ = np.split(frame, 3)
        raw = [
            (center + scale * row[0], row[1])
            if len(self.columns) == 1 and isinstance(row, tuple)
            else as_row(center + scale * flatten(row), self.columns)
            for row in rows
        ]
        restored = self.layout.unflatten(self.restore(model, flatten(params), frame))
        return limit(restored, *raw)

    def _frames(self, frame: Vector) -> list[Frame]:
        """From a centre, a scale and an extent for each column."""
        parts = [split_columns(numbers, self.columns) for numbers in np.split(frame, 3)]
        return [
            Frame(center, *[x if at in self.model.features_in else np.ravel(x)[0] for x in sizes])
            for at, (center, *sizes) in enumerate(zip(*parts, strict=True))
        ]


def is_users(model: Model, method: str) -> bool:
    return not getattr(type(model), method).__module__.startswith("gpuransac.")
