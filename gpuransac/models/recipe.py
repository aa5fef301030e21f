"""A formula model made ready for kernels: flat numbers in, flat numbers out."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from gpuransac.formula import FormulaError, Number, Vector, where
from gpuransac.models.base import Columns, Frame, Model, as_row, flatten, split_columns
from gpuransac.models.layout import Layout
from gpuransac.models.options import NumericOptions
from gpuransac.models.survey import Survey, survey


class Recipe:
    """Calls a model's formulas with its options replaced by a kernel's inputs."""

    def __init__(self, model: Model, columns: Columns) -> None:
        self.model = model
        self.columns = columns
        self.is_framed = type(model).restore is not Model.restore
        self.options = NumericOptions(model)

    def identity(self) -> Hashable:
        """Equal for recipes that can share kernels."""
        model, shapes = self.model, self.options.shapes
        if type(model).__module__.startswith("gpuransac."):
            rest = [item for item in vars(model).items() if item[0] not in shapes]
            return type(model), self.columns, *rest, *shapes.items()
        # Other formulas may read globals that have changed since, as they do in a notebook, and
        # only tracing them again shows that.
        traits = (
            self.is_framed,
            *map(tuple, (model.measured_in, model.uncentered, model.features_in)),
        )
        return self.survey, self.columns, *traits, *shapes.items()

    @cached_property
    def survey(self) -> Survey:
        try:
            return survey(self.model, self.options, self.columns)
        except TypeError as error:
            if "dtype('O')" not in str(error):
                raise
            raise FormulaError(
                f"a formula cannot use np.linalg or np.polyfit ({error}): gpuransac.formula has "
                "inverse, determinant, solve_symmetric and null_space; or write an ArrayModel"
            ) from error

    @property
    def layout(self) -> Layout:
        return self.survey.layout

    @property
    def dof(self) -> int:
        return self.layout.size if self.model.dof is None else self.model.dof

    def bind(self, options: Vector) -> Any:
        return self.options.bind(self.model, options)

    def residual(self, model: Model, params: Vector, fields: Vector) -> Vector:
        residual = model.residual(self.layout.unflatten(params), as_row(fields, self.columns))
        return np.ravel(np.asarray(residual, dtype=object))

    def distance(self, model: Model, params: Vector, fields: Vector) -> Number:
        return model.distance(self.layout.unflatten(params), as_row(fields, self.columns))

    def admitted(self, model: Model, params: Vector, fields: Vector, squared: Number) -> Number:
        """A row's squared distance, or infinity if the model does not admit it."""
        row = as_row(fields, self.columns)
        return where(model.admits(self.layout.unflatten(params), row), squared, np.inf)

    def allows(self, model: Model, params: Vector) -> Number:
        return model.allows(self.layout.unflatten(params))

    def update(self, model: Model, params: Vector, step: Vector) -> Vector:
        return flatten(model.update(self.layout.unflatten(params), step))

    def reframe(self, options: Vector, threshold: Number, frame: Vector) -> list[Number]:
        model = self.bind(options)
        model.reframe(threshold, *self._frames(frame))
        return self.options.read(model)

    def restore(self, model: Model, params: Vector, frame: Vector) -> Vector:
        return flatten(model.restore(self.layout.unflatten(params), *self._frames(frame)))

    def _frames(self, frame: Vector) -> list[Frame]:
        """From a centre, a scale and an extent for each column."""
        parts = [split_columns(numbers, self.columns) for numbers in np.split(frame, 3)]
        return [
            Frame(center, *[x if at in self.model.features_in else np.ravel(x)[0] for x in sizes])
            for at, (center, *sizes) in enumerate(zip(*parts, strict=True))
        ]
