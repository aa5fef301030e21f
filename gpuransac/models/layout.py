"""Between a model's named parameters and the flat numbers that kernels pass around."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from gpuransac.formula import FormulaError
from gpuransac.formula.values import Value


@dataclass(frozen=True)
class Layout:
    """A named tuple type with the shape of each field, or no type and the shape of one array."""

    record: type | None
    shapes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, params: Any) -> Layout:
        record = type(params) if hasattr(params, "_fields") else None
        parts = [np.asarray(part, dtype=object) for part in (params if record else [params])]
        numbers = [number for part in parts for number in part.flat]
        if not all(isinstance(number, Value | float | int | np.number) for number in numbers):
            raise FormulaError(
                "a model's parameters must be a NamedTuple of numbers and arrays, or one sequence "
                f"of numbers, not this {type(params).__name__}"
            )
        return cls(record, tuple(part.shape for part in parts))

    @cached_property
    def size(self) -> int:
        return sum(prod(shape) for shape in self.shapes)

    def unflatten(self, numbers: Any) -> Any:
        """Parameters from (..., size) numbers. Leading axes carry over to each field."""
        others = numbers.shape[:-1]
        parts = [numbers[..., span].reshape(others + shape)[()] for span, shape in self._spans]
        return self.record(*parts) if self.record else parts[0]

    @cached_property
    def _spans(self) -> list[tuple[slice, tuple[int, ...]]]:
        ends = accumulate(map(prod, self.shapes))
        return [(slice(end - prod(x), end), x) for end, x in zip(ends, self.shapes, strict=True)]


def as_dict(params: Any) -> dict[str, Any]:
    """Named parameters by name, with those that the type derives as properties."""
    record: Any = getattr(params, "_record", type(params))  # standard errors name theirs
    values = {name: getattr(params, name, None) for name in _names(record)}
    return {name: value for name, value in values.items() if value is not None}


@lru_cache(64)
def _names(record: Any) -> list[str]:
    derived = [name for name, member in vars(record).items() if isinstance(member, property)]
    return [*record._fields, *derived]
