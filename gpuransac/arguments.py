"""Checks of the numbers that public functions take. Each error names the argument."""

import reprlib
from numbers import Real
from typing import Any

import numpy as np

DEFAULT_MEMORY_BUDGET = 192 * 2**20


def checked_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def check_positive(name: str, value: Any) -> None:
    if not 0 < checked_number(name, value) < np.inf:
        raise ValueError(f"{name} must be positive and finite, not {value}")


def checked_numbers(name: str, value: Any, wanted: str = "numbers") -> Any:
    """A new float64 array on the host."""
    try:
        return np.array(for_numpy(value), float)
    except TypeError, ValueError:
        raise TypeError(f"{name} must be {wanted}, not {reprlib.repr(value)}") from None


def for_numpy(value: Any) -> Any:
    """A CuPy array or a PyTorch tensor as an array on the host, and anything else as it is."""
    if is_tensor(value):
        return detached(value).cpu().numpy()
    return value.get() if hasattr(value, "__cuda_array_interface__") else value


def is_tensor(value: Any) -> bool:
    return hasattr(type(value), "requires_grad")


def detached(tensor: Any) -> Any:
    """Without its gradient, and in float32 if it has fewer bits, as NumPy has no bfloat16."""
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return tensor.detach().float() if is_narrow else tensor.detach()


def checked_count(name: str, value: Any, least: int) -> int:
    if type(value) is not int and not checked_number(name, value).is_integer():
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def check_choice(name: str, value: Any, choices: tuple[str | None, ...]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
