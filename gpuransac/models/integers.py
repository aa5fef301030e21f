"""Integer attributes of a user's model: inputs of the kernels, where they are only computed with.

One that counts or indexes, as in ``range(self.degree)``, must stay a constant.
"""

import copy
from collections.abc import Hashable, Iterable
from typing import Any

from gpuransac.models.base import Columns, Model, attributes
from gpuransac.models.dependencies import snapshot
from gpuransac.models.options import NumericOptions
from gpuransac.models.signature import signature
from gpuransac.recent import Recent

_SETTINGS = ("sample_size", "dof", "noise_dimensions")
_decided: Recent[list[list[str]]] = Recent(64)
_confirmed: Recent[bool] = Recent(256)


def with_integers_as_floats(model: Model, columns: Columns) -> Model:
    if type(model).__module__.startswith("gpuransac."):
        return model
    names = [k for k, x in attributes(model).items() if type(x) is int and k not in _SETTINGS]
    if not names:
        return model
    floats = [*NumericOptions(model).shapes]
    kind: Any = type(model)
    earlier = _decided.add((kind, columns), [])

    def key(inputs: list[str]) -> Hashable:
        """What holds for one value of an input holds for all."""
        return (state := snapshot(model, [*floats, *inputs])) and (state, columns, *inputs)

    inputs = next((x for x in earlier if {*x} <= {*names} and key(x) in _confirmed), None)
    if inputs is None:
        inputs = [name for name in names if _is_just_a_number(model, columns, name)]
        if found := key(inputs):
            _confirmed.add(found, True)
            earlier += [inputs] * (inputs not in earlier)
    return _converted(model, inputs)


def _is_just_a_number(model: Model, columns: Columns, name: str) -> bool:
    """Whether a float does the same, and an unknown one too, without a costly power."""
    converted, options = _converted(model, [name]), NumericOptions(model)
    try:
        as_integer, as_float = (signature(x, options, columns) for x in (model, converted))
        as_input = signature(converted, NumericOptions(converted), columns)
    except Exception:  # the formulas are the user's; if they are at fault, they will fail again
        return False
    return as_integer == as_float and as_input.powers == as_integer.powers


def _converted(model: Model, names: Iterable[str]) -> Model:
    model = copy.copy(model)
    for name in names:
        object.__setattr__(model, name, float(getattr(model, name)))  # it may be frozen
    return model
