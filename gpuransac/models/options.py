"""A model's numeric attributes, which are inputs of its kernels rather than constants in them."""

import copy
from typing import Any

import numpy as np

from gpuransac.backends import Array
from gpuransac.formula import Vector
from gpuransac.models.base import Model, attributes

_NONE = np.empty((1, 0))


class NumericOptions:
    def __init__(self, model: Model) -> None:
        values = {name: getattr(model, name) for name in model.framed_options} | attributes(model)
        stacked = _stacked(model)
        self.shapes: dict[str, tuple[int, ...]] = {}
        """Of each option's value for one problem."""
        rows = []
        for name, value in values.items():
            if _is_numeric(value):
                array = np.asarray(value, np.float64)
                self.shapes[name] = array.shape[name in stacked :]
                rows.append(array.reshape(len(array) if name in stacked else 1, -1))
        if stacked:
            count = len(next(iter(stacked.values())))
            rows = [np.broadcast_to(row, (count, row.shape[1])) for row in rows]
        self.numbers: Array = np.concatenate(rows, axis=1) if rows else _NONE
        """(problems, numbers), or one row that all problems share."""

    def bind(self, model: Model, numbers: Vector) -> Model:
        """A copy of the model whose options are these numbers."""
        bound, start = copy.copy(model), 0
        for name, shape in self.shapes.items():
            stop = start + int(np.prod(shape))
            # It may be a frozen dataclass.
            object.__setattr__(bound, name, numbers[start:stop].reshape(shape)[()])
            start = stop
        return bound

    def read(self, bound: Model) -> list[Any]:
        return [number for name in self.shapes for number in np.ravel(getattr(bound, name))]


def check_problem_count(model: Any, problems: int) -> None:
    for name, value in _stacked(model).items():
        if len(value) != problems:
            what = (
                "principal_point must be one"
                if getattr(model, "finds_focal", False)
                else f"{name} must be one matrix"
            )
            raise ValueError(f"{what} or one per problem ({problems}), not {len(value)}")


def for_problem(model: Any, problem: Any) -> Any:
    """A copy of the model with just that problem's options, or those of an array of problems."""
    model = copy.copy(model)
    for name, value in _stacked(model).items():
        object.__setattr__(model, name, value[problem])
    return model


def _stacked(model: Any) -> dict[str, Array]:
    if not (names := getattr(model, "per_problem", ())):
        return {}
    values = {name: getattr(model, name) for name in names}
    return {name: value for name, value in values.items() if np.ndim(value) == 3}


def _is_numeric(value: Any) -> bool:
    """Floats and numeric arrays are. Integers are not, so that they stay usable for `range`."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fiu"
    if isinstance(value, list | tuple):
        kinds = {type(entry) for entry in np.asarray(value, dtype=object).flat}
        return kinds <= {int, float, np.float64} and bool(kinds - {int})
    return isinstance(value, float | np.floating)
