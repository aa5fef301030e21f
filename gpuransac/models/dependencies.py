"""All that a user's formulas can read, so that they are traced again only when some of it changes.

In a notebook, a global, a closure or a class attribute may change between any two calls.
"""

import sys
from collections.abc import Container, Hashable
from functools import lru_cache
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any
lazy import dis

import numpy as np

from gpuransac.models.base import Frame, Model, attributes

_LIBRARIES = {"gpuransac", "numpy", "math", "operator", "itertools", "builtins", "collections"}
_UNTRACKABLE = {"globals", "eval", "exec", "open", "__import__"}
_FIELDS = type(vars(Frame)["center"]), MemberDescriptorType
_PLAIN, _CONTAINERS = {bool, int, str, bytes, CodeType}, {tuple, list, dict}
_MOST_ENTRIES = 1000
# What Python adds to a class, none of which a formula can compute with.
_BOOKKEEPING = {
    *vars(type("Empty", (), {})),
    *("__firstlineno__", "__static_attributes__", "__classdictcell__", "__slotnames__"),
    *("__annotate_func__", "__annotations_cache__", "__orig_bases__", "__match_args__"),
    *("__dataclass_fields__", "__dataclass_params__", "__replace__", "__repr__", "__new__"),
    *("__setattr__", "__delattr__", "__getstate__", "__setstate__", "__eq__", "__hash__"),
}


class _UnknownError(Exception):
    """A formula can reach something whose changes cannot be seen."""


def snapshot(model: Model, inputs: Container[str] = ()) -> Hashable | None:
    """Equal for two models only if tracing them gives the same formulas; None if that is unknown.

    `inputs` names the attributes whose values are not part of the formulas.
    """
    kind: Any = type(model)
    walk = _Walk()
    try:
        fixed = [
            (name, walk.state(x)) for name, x in attributes(model).items() if name not in inputs
        ]
        return kind if kind.__module__.startswith("gpuransac.") else walk.state(kind), *fixed
    except _UnknownError:
        return None


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[Any, int] = {}

    def state(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in _PLAIN:
            return kind, value
        if kind in _CONTAINERS and len(value) <= _MOST_ENTRIES:
            return kind, *map(self.state, value.items() if kind is dict else value)
        if kind is float and value:
            return (value,)
        if isinstance(value, float | np.generic):
            return kind, repr(value)  # which tells the zeros apart, and makes NaN equal
        if kind is np.ndarray and value.size <= _MOST_ENTRIES and value.dtype.kind in "fiub":
            return value.dtype, value.shape, value.tobytes()
        if isinstance(value, tuple | list | dict) and len(value) <= _MOST_ENTRIES:
            entries = value.items() if isinstance(value, dict) else value
            return self.state(kind), *map(self.state, entries)
        if kind in (staticmethod, classmethod):
            return kind, self.state(value.__func__)
        if kind is property:
            return kind, self.state(value.fget)
        if _is_of_a_library(value):
            return (value,)
        if not isinstance(value, FunctionType | type):
            raise _UnknownError
        if value in self._seen:
            return self._seen[value]
        self._seen[value] = len(self._seen)
        if isinstance(value, type):
            own = [(k, self.state(x)) for k, x in vars(value).items() if k not in _BOOKKEEPING]
            return value, *map(self.state, value.__bases__), *own
        return (*[self.state(part) if part else None for part in _function(value)],)


def _is_of_a_library(value: Any) -> bool:
    """Whether it is a module, class, function or field that is taken never to change."""
    if isinstance(value, ModuleType):
        home = value.__name__
    elif isinstance(value, FunctionType):
        home = value.__globals__.get("__name__", "")
    elif type(value) in _FIELDS:
        return True
    else:  # an object that its module does not export may have a state of its own
        home = str(getattr(value, "__module__", ""))
        name = str(getattr(value, "__name__", ""))
        if getattr(sys.modules.get(home), name, None) is not value:
            return False
    return home.lstrip("_").partition(".")[0] in _LIBRARIES


def _function(function: FunctionType) -> Any:
    names, scope = _globals_read(function.__code__), function.__globals__
    if names & _UNTRACKABLE:
        raise _UnknownError
    try:
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:
        raise _UnknownError from None
    read = [(name, scope[name]) for name in names if name in scope]
    defaults = function.__defaults__, function.__kwdefaults__
    return function.__code__, defaults, vars(function), cells, read  # a reloader may swap the code


@lru_cache(256)
def _globals_read(code: CodeType) -> frozenset[str]:
    names = {
        "__import__" if x.opname == "IMPORT_NAME" else x.argval
        for x in dis.get_instructions(code)
        if x.opname in ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME")
    }
    inner = [_globals_read(x) for x in code.co_consts if isinstance(x, CodeType)]
    return frozenset(names.union(*inner))
