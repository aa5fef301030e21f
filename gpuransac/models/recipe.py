"""A formula model made ready for kernels: flat numbers in, flat numbers out."""

import copy
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from gpuransac.formula import FormulaError, Number, Vector
from gpuransac.formula.tape import Tape
from gpuransac.formula.values import Value, as_node
from gpuransac.models.base import (
    Columns,
    Frame,
    Model,
    attributes,
    flatten,
    split_columns,
    total_columns,
)
from gpuransac.models.layout import Layout


class Recipe:
    """Calls a model's formulas with its options replaced by a kernel's inputs."""

    def __init__(self, model: Model, columns: Columns) -> None:
        self.model = model
        self.columns = columns
        self.is_framed = type(model).restore is not Model.restore
        self._options = _numeric_options(model)

    @property
    def options(self) -> list[float]:
        return [number for value in self._options.values() for number in value.ravel().tolist()]

    def identity(self) -> Hashable:
        """Equal for recipes that can share kernels."""
        shapes = [(name, value.shape) for name, value in self._options.items()]
        if type(self.model).__module__.startswith("gpuransac."):
            rest = [item for item in vars(self.model).items() if item[0] not in self._options]
            return type(self.model), self.columns, *rest, *shapes
        # Other formulas may read globals that have changed since, as they do in a notebook, and
        # only tracing them again shows that.
        return self._survey[0], self.layout, self.columns, self.is_framed, *shapes

    @cached_property
    def layout(self) -> Layout:
        return self._survey[1]

    @property
    def solutions(self) -> int:
        """The most models that one sample gives."""
        return self._survey[2]

    @property
    def dof(self) -> int:
        return self.layout.size if self.model.dof is None else self.model.dof

    def bind(self, options: Vector) -> Model:
        bound, start = copy.copy(self.model), 0
        for name, value in self._options.items():
            traced = options[start : start + value.size].reshape(value.shape)[()]
            object.__setattr__(bound, name, traced)  # it may be a frozen dataclass
            start += value.size
        return bound

    def row(self, fields: Vector) -> Any:
        parts = split_columns(fields, self.columns)
        return parts[0] if len(parts) == 1 else tuple(parts)

    def residual(self, model: Model, params: Vector, fields: Vector) -> Vector:
        residual = model.residual(self.layout.unflatten(params), self.row(fields))
        return np.ravel(np.asarray(residual, dtype=object))

    def allows(self, model: Model, params: Vector) -> Number:
        return model.allows(self.layout.unflatten(params))

    def update(self, model: Model, params: Vector, step: Vector) -> Vector:
        return flatten(model.update(self.layout.unflatten(params), step))

    def restore(self, model: Model, params: Vector, center: Vector, scale: Vector) -> Vector:
        pairs = zip(
            split_columns(center, self.columns), split_columns(scale, self.columns), strict=True
        )
        frames = [Frame(middle, np.ravel(scales)[0]) for middle, scales in pairs]
        return flatten(model.restore(self.layout.unflatten(params), *frames))

    @cached_property
    def _survey(self) -> tuple[Hashable, Layout, int]:
        """Trace every formula once, for the record of it and the layout of the parameters."""
        tape = Tape()

        def unknowns(name: Hashable, size: int) -> Vector:
            nodes = [tape.record("unknown", detail=(name, at)) for at in range(size)]
            return np.array([Value(tape, node) for node in nodes], dtype=object)

        name, width = type(self.model).__name__, total_columns(self.columns)
        model = self.bind(unknowns("options", len(self.options)))
        sample = [self.row(unknowns(at, width)) for at in range(model.sample_size)]
        solutions = model.solve(*sample)
        if not isinstance(solutions, list) or not solutions or isinstance(solutions[0], Value):
            raise FormulaError(f"{name}.solve must return a list of solutions, such as [(a, b)]")
        layout = Layout.of(solutions[0])
        if any(Layout.of(other) != layout for other in solutions):
            raise FormulaError(f"the solutions of {name}.solve must all have the same form")
        if model.dof not in (None, layout.size) and type(model).update is Model.update:
            raise FormulaError(
                f"{name} has {layout.size} parameters but dof = {model.dof}, so it must define "
                "update(self, params, step)"
            )

        if type(model).update is Model.update and _vanishes(model, layout, sample[0]):
            raise FormulaError(
                f"with all its parameters at zero, {name} fits every row, and refinement would end "
                "there. Divide the residual by the length of the normal or direction, or define "
                "update(self, params, step) with formula.tilt, which keeps a unit vector"
            )

        params = layout.unflatten(unknowns("params", layout.size))
        frames = [
            Frame(x, np.ravel(x)[0]) for x in split_columns(unknowns("frames", width), self.columns)
        ]
        step = unknowns("step", layout.size if model.dof is None else model.dof)
        moved = [flatten(x) for x in (model.update(params, step), model.restore(params, *frames))]
        if any(len(numbers) != layout.size for numbers in moved):
            raise FormulaError(f"{name}.update and restore must return parameters as solve does")
        results: list[Number] = [
            *map(flatten, solutions),
            *moved,
            model.residual(params, sample[0]),
            model.clearance(*sample),
            model.accepts(params, *sample),
            model.allows(params),
        ]
        serials = tuple(tuple(as_node(tape, x).serial for x in np.ravel(r)) for r in results)
        return (tape.fingerprint(), serials), layout, len(solutions)


@np.errstate(all="ignore")
def _vanishes(model: Model, layout: Layout, row: Any) -> bool:
    """The tracer folds zeros away, so such a residual comes out as plain zeros."""
    try:
        residual = np.asarray(model.residual(layout.unflatten(np.zeros(layout.size)), row), object)
    except (ArithmeticError, TypeError):  # plain zeros fail where traced ones would give NaN
        return False
    return all(not isinstance(number, Value) and number == 0 for number in residual.flat)


def _numeric_options(model: Model) -> dict[str, Any]:
    """The attributes that are floats or numeric arrays. Integers stay usable for `range`."""
    options = {}
    for name, value in attributes(model).items():
        if isinstance(value, np.ndarray):
            is_input = value.dtype.kind in "fiu"
        elif isinstance(value, list | tuple):
            kinds = {type(entry) for entry in np.asarray(value, dtype=object).flat}
            is_input = kinds <= {int, float, np.float64} and bool(kinds - {int})
        else:
            is_input = isinstance(value, float | np.floating)
        if is_input:
            options[name] = np.asarray(value, dtype=np.float64)
    return options
