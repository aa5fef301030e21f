"""Finding out whether CuPy can use a device."""

import atexit
import ctypes
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_NO_MEMORY = 2  # the status in CUDA's own errors, which come when CuPy's pool is off

_faults: dict[int, Exception | None] = {}


def imported_cupy() -> Any:
    if "cupy" not in sys.modules and "CUPY_CACHE_DIR" not in os.environ and find_spec("cupy"):
        usual = Path(os.path.expanduser("~/.cupy/kernel_cache"))  # noqa: PTH111
        with suppress(OSError):
            usual.mkdir(parents=True, exist_ok=True)
        # CuPy fails without a folder for its kernels, and a read-only home would idle the GPU.
        if not os.access(usual, os.W_OK):
            os.environ["CUPY_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="gpuransac-")
            atexit.register(_remove, folder, os.getpid())
    cupy = import_module("cupy")
    cupy.cuda.runtime.getDeviceCount()  # which needs a driver, but touches no device
    return cupy


def fault_of_current_device(cupy: Any) -> Exception | None:
    """A device is usable only if a kernel can be compiled for it and run."""
    number = cupy.cuda.runtime.getDevice()
    if number not in _faults:
        try:
            (cupy.zeros(1) + 1).get()
            _faults[number] = None
        except Exception as error:  # drivers and compilers fail in many ways
            if is_out_of_memory(error):  # which may pass
                return error
            _faults[number] = error
    return _faults[number]


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or getattr(error, "status", None) == _NO_MEMORY


def has_card() -> bool:
    with suppress(Exception):
        return bool(sys.modules["cupy"].cuda.runtime.getDeviceCount())
    try:  # CuPy is missing, or too new for the driver
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return bool(driver.cuInit(0) == 0)  # it fails if no device is visible


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(folder, ignore_errors=True)
