"""Calling a kernel from Python. It takes one object, and gives an integer."""

from collections.abc import Callable
from ctypes import (
    CFUNCTYPE,
    PYFUNCTYPE,
    Structure,
    addressof,
    c_char_p,
    c_int,
    c_int64,
    c_void_p,
    py_object,
)
from ctypes import pythonapi as python
from typing import Any, NamedTuple

_ONE_ARGUMENT = 8  # METH_O

# `self` is a tuple that begins with the kernel's address.
RELAY = f"""
declare ptr @PyLong_AsVoidPtr(ptr)
declare ptr @PyLong_FromLongLong(i64)
define ptr @kernel(ptr %self, ptr %argument) nounwind {{
  %first = getelementptr i8, ptr %self, i64 {tuple.__basicsize__}
  %address = load ptr, ptr %first
  %kernel = call ptr @PyLong_AsVoidPtr(ptr %address)
  %number = call i64 %kernel(ptr %argument)
  %result = call ptr @PyLong_FromLongLong(i64 %number)
  ret ptr %result
}}
"""
SYMBOLS = {
    name: c_void_p.from_buffer(python[name]).value
    for name in ("PyLong_AsVoidPtr", "PyLong_FromLongLong")
}


class Entries(NamedTuple):
    locked: Callable[[Any], int]
    """Keeps the interpreter lock, and costs less than a call through ctypes."""
    unlocked: Callable[[Any], int]


class _MethodDefinition(Structure):
    _fields_ = (("name", c_char_p), ("function", c_void_p), ("flags", c_int), ("doc", c_char_p))


_new_builtin = PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)(("PyCFunction_NewEx", python))


def entries(library: Any, relay: Any) -> Entries:
    """Of a linked kernel. They keep it, and the linked `RELAY`, alive."""
    definition = _MethodDefinition(b"kernel", relay["kernel"], _ONE_ARGUMENT)
    owner = library["kernel"], library, relay, definition
    unlocked = CFUNCTYPE(c_int64, py_object)(library["kernel"])
    unlocked.library = library  # type: ignore[attr-defined]
    return Entries(_new_builtin(addressof(definition), owner, None), unlocked)
