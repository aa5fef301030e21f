"""Finding out whether CuPy can use a device."""

import atexit
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def working_cupy() -> Any:
    if "cupy" not in sys.modules and "CUPY_CACHE_DIR" not in os.environ and find_spec("cupy"):
        usual = Path(os.path.expanduser("~/.cupy/kernel_cache"))  # noqa: PTH111
        with suppress(OSError):
            usual.mkdir(parents=True, exist_ok=True)
        # CuPy fails without a folder for its kernels, and a read-only home would idle the GPU.
        if not os.access(usual, os.W_OK):
            os.environ["CUPY_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="gpuransac-")
            atexit.register(_remove, folder, os.getpid())
    cupy = import_module("cupy")
    # A device is usable only if a kernel can be compiled for it and run.
    (cupy.zeros(1) + 1).get()
    return cupy


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(folder, ignore_errors=True)
