"""Calling `older_peers` in a child process, and a clock that counts only the time spent in them."""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from time import perf_counter
from typing import Any

from benchmarks import older_peers

PEERS = ("CGAL", "open3d", "poselib", "pycolmap")
_SIGNAL_AT_PARENTS_DEATH = 1  # PR_SET_PDEATHSIG

python = sys.executable
"""The interpreter that has those peers."""
in_transit = 0.0
"""The seconds that this process has spent on starting the child and on talking to it."""


def clock() -> float:
    return perf_counter() - in_transit


def call(function: Callable, *arguments: Any) -> Any:
    global in_transit
    start, child = perf_counter(), _child(os.getpid())
    pickle.dump((function.__name__, arguments), child.stdin)
    child.stdin.flush()
    result, seconds = pickle.load(child.stdout)
    in_transit += perf_counter() - start - seconds
    return result


@cache
def is_installed(module: str) -> bool:
    if module not in PEERS:
        return find_spec(module) is not None
    return not subprocess.run([python, "-c", f"import {module}"], capture_output=True).returncode


@cache
def _child(parent: int) -> subprocess.Popen:
    """One for each parent, whose cores it shares. A trial that takes too long kills both."""
    return subprocess.Popen(
        [python, "-P", older_peers.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: ctypes.CDLL(None).prctl(_SIGNAL_AT_PARENTS_DEATH, signal.SIGKILL),
    )
