"""Choosing a backend at run time. None is imported before it is asked for."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np

from gpuransac.backends.arrays import ArrayBackend
from gpuransac.backends.base import BUILDING, Array, Backend, BackendError, Lanes, Loop
from gpuransac.backends.probing import (
    fault_of_current_device,
    has_card,
    imported_cupy,
    is_out_of_memory,
)
from gpuransac.backends.workspace import DONE, State, Workspace
lazy from gpuransac.backends.cpu import CpuBackend
lazy from gpuransac.backends.cuda import CudaBackend

__all__ = [
    "DONE",
    "NAMES",
    "Array",
    "Backend",
    "BackendError",
    "Lanes",
    "Loop",
    "State",
    "Workspace",
    "at_device_of",
    "choose",
    "cupy",
    "device_for",
    "device_of",
    "get",
    "make_current",
    "module_of",
    "named",
    "on_host",
    "on_its_device",
    "plain",
]

ROWS_WORTH_A_DEVICE = 1_000_000
"""With fewer rows of host data in a call, ``auto`` stays on the CPU."""

_PACKAGE = str(Path(__file__).parents[1])
_ANYWHERE = nullcontext()
_NUMBERED = re.compile(r"^(cuda|cupy):([0-9]+)$")
_INSTALL_CUPY = (
    "it needs an NVIDIA GPU and pip install 'gpuransac[cuda13]', or [cuda12] for a driver before "
    "CUDA 13 or a card below compute capability 7.5, such as a V100"
)


def _start_cuda() -> Backend:
    imported_cupy()
    return CudaBackend()


_BACKENDS: dict[str, tuple[Callable[[], Backend], str]] = {
    "cuda": (_start_cuda, _INSTALL_CUPY),
    "cpu": (lambda: CpuBackend(), "it needs pip install llvmlite"),
    "cupy": (lambda: ArrayBackend(imported_cupy()), _INSTALL_CUPY),
    "numpy": (lambda: ArrayBackend(np), "it needs NumPy"),
}
NAMES = tuple(_BACKENDS)

_started: dict[str, Backend | Exception] = {}
_warned_of: set[str] = set()


def _start(name: str) -> Backend | Exception:
    if name not in NAMES:
        raise ValueError(f"backend must be 'auto' or one of {', '.join(NAMES)}, not {name!r}")
    with BUILDING:
        if name not in _started:
            try:
                _started[name] = _BACKENDS[name][0]()
            except Exception as error:  # drivers and compilers fail in many ways
                _started[name] = error
        return _started[name]


def _after_fork() -> None:
    BUILDING.release()
    for name in ("cuda", "cupy"):
        if isinstance(_started.get(name), Backend):
            _started[name] = RuntimeError(
                "CUDA was in use when this process was forked: start it with spawn instead"
            )


if hasattr(os, "register_at_fork"):  # a child must not inherit another thread's half-built kernel
    os.register_at_fork(
        before=BUILDING.acquire, after_in_parent=BUILDING.release, after_in_child=_after_fork
    )


def get(name: str) -> Backend:
    """The backend of that name, or a `BackendError` that says why it cannot run."""
    backend = _working(name)
    if not backend.on_host and (fault := fault_of_current_device(backend.xp)):
        raise _cannot_run(name, fault) from fault
    return backend


def cupy() -> Any:
    """The module, without trying the current device, which may not be the one that is wanted."""
    return _working("cupy").xp


def _working(name: str) -> Backend:
    started = _started.get(name) or _start(name)
    if isinstance(started, Exception):
        raise _cannot_run(name, started) from started
    return started


def _cannot_run(name: str, error: Exception) -> BackendError:
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    remedy = "free the device's memory" if is_out_of_memory(error) else _BACKENDS[name][1]
    return BackendError(f"the {name} backend cannot run ({cause}); {remedy}")


def choose(name: str | None, *, rows: int, on_device: bool) -> Backend:
    """The backend for a call with so many rows. No name means ``GPURANSAC_BACKEND``, or auto."""
    name = name if type(name) is str else named(name)
    if name != "auto":
        return get(name if name in NAMES else _NUMBERED.sub(r"\1", name))
    for candidate in ("cuda", "cpu") if on_device or rows >= ROWS_WORTH_A_DEVICE else ("cpu",):
        try:
            return get(candidate)
        except BackendError as error:
            if candidate == "cuda" and candidate not in _warned_of:
                _warned_of.add(candidate)
                if has_card():
                    message = f"there is a GPU, but the CPU is used: {error}"
                    warnings.warn(message, RuntimeWarning, skip_file_prefixes=(_PACKAGE,))
    return get("numpy")


def device_for(name: str | None, holding: Any) -> AbstractContextManager[Any]:
    """Makes current the device that is `holding` the data, or that a name like "cuda:1" gives."""
    name = name if type(name) is str else named(name)
    if not (numbered := ":" in name and _NUMBERED.match(name)):
        return holding or _ANYWHERE
    cuda, number = _working(numbered[1]).xp.cuda, int(numbered[2])
    if number >= (count := cuda.runtime.getDeviceCount()):
        raise BackendError(f"there is no device {number}: they are numbered 0 to {count - 1}")
    if holding is not None and holding.id != number:
        raise ValueError(f"backend is {numbered[0]!r}, but the data is on device {holding.id}")
    device: AbstractContextManager[Any] = cuda.Device(number)
    return device


def make_current(name: str | None) -> None:
    """As `device_for`, but for good: to go back to device 0 would take memory there."""
    if use := getattr(device_for(name, None), "use", None):
        use()


def device_of(values: Iterable[Any]) -> Any:
    """The device of the CuPy arrays among the values, or None if there are none."""
    if (cupy := sys.modules.get("cupy")) is None:
        return None
    devices = {x.device.id: x.device for x in values if isinstance(x, cupy.ndarray)}
    if len(devices) > 1:
        raise ValueError(f"data must be on one device, not on devices {sorted(devices)}")
    return next(iter(devices.values()), None)


def at_device_of(array: Any) -> AbstractContextManager[Any]:
    """Makes current the device that holds the array, if any does."""
    return device_of([array]) or _ANYWHERE


def on_its_device[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Runs a function on the device that holds its arrays, or that its ``backend`` names."""

    @wraps(function)
    def placed(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        name: Any = keywords.get("backend") if takes_backend else "auto"
        with device_for(name, device_of([*arguments, *keywords.values()])):
            return function(*arguments, **keywords)

    takes_backend = "backend" in (function.__kwdefaults__ or ())
    return placed


def named(name: str | None) -> str:
    return (os.environ.get("GPURANSAC_BACKEND") or "auto") if name is None else str(name)


def plain(backend: Backend) -> Backend:
    """The backend that works on the same arrays without compiling anything."""
    return get("numpy" if backend.on_host else "cupy")


def module_of(array: Any) -> Any:
    """CuPy for one of its arrays, and NumPy for anything else."""
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else np


def on_host(array: Any) -> Any:
    """A copy on the host of a CuPy array, and anything else as it is."""
    return array if module_of(array) is np else array.get()
