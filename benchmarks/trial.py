"""Timing a call in a process of its own, which can be stopped and whose peak memory is known."""

import ctypes
import multiprocessing
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks import child

PATIENCE = 10.0
_LONG_ENOUGH = 0.15


class Trial(NamedTuple):
    seconds: float
    """The median; infinite if the first call took longer than `PATIENCE`."""
    megabytes: float = np.nan
    """Peak memory beyond the input, with the result."""
    merit: float = np.nan
    problems: int = 1

    @property
    def each(self) -> float:
        return self.seconds / self.problems

    def __str__(self) -> str:
        if not np.isfinite(self.seconds):
            return f"{f'> {PATIENCE:.0f} s' if self.seconds > 0 else '':>10}{'':11}"
        return f"{1e3 * self.each:10.3f}{self.merit:5.2f}{self.megabytes:6.0f}"


ABSENT = Trial(np.nan)


def print_heads(title: str, *tools: str) -> None:
    print(f"\n{title:24}", *[f"{tool:>21}" for tool in tools], sep="")
    print(" " * 24, "        ms merit   MB" * len(tools), "   our speeds", sep="")


def print_row(label: str, theirs: Trial, *ours: Trial) -> None:
    at_least = ">" * bool(np.isinf(theirs.seconds))
    ratios = [np.minimum(theirs.seconds, PATIENCE) / own.each for own in ours]
    speeds = [f"{f'{at_least}{ratio:.1f}x' if ratio > 0 else '':>9}" for ratio in ratios]
    print(f"{label:24}", theirs, *ours, *speeds, sep="", flush=True)


def trial(
    call: Callable[[int], Any], judge: Callable[[Any], float], patience: float = PATIENCE
) -> Trial:
    """Calls with rising seeds for a while. The first is a warm-up, unless it is slow."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=lambda: theirs.send(_measured(call, judge)))
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(patience) else Trial(np.inf)
    except EOFError:  # it has crashed, and said why
        return ABSENT
    finally:
        process.kill()
        process.join()


def _measured(call: Callable[[int], Any], judge: Callable[[Any], float]) -> Trial:
    ctypes.CDLL(None).malloc_trim(0)  # or memory that the parent freed would be had for nothing
    before, times, merits = _megabytes("VmRSS"), [], []
    while sum(times[1:]) < _LONG_ENOUGH and sum(times) < 10 * _LONG_ENOUGH:
        start, in_transit = child.clock(), child.in_transit
        result = call(len(times))
        times.append(child.clock() - start)
        if len(times) == 1:
            is_here = child.in_transit == in_transit
            peak = _megabytes("VmHWM") - before if is_here else np.nan
        merits.append(judge(result))
        del result
    return Trial(float(np.median(times[1:] or times)), peak, float(np.mean(merits)))


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 / 1e6


# A child's peak memory starts at its parent's, so a small process stands between them.
_PARENT = """
import resource, signal, subprocess, sys, time
start, command = time.perf_counter(), [sys.executable, *sys.argv[1:]]
run = subprocess.run(command, stderr=subprocess.DEVNULL, preexec_fn=lambda: signal.alarm(60))
seconds = "inf" if run.returncode == -signal.SIGALRM else time.perf_counter() - start
print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def whole_process(
    arguments: list, environment: dict, cores: list[int] | None = None
) -> tuple[float, float, str]:
    """The seconds (infinite beyond a minute), peak megabytes and output of a run of Python."""
    command = [sys.executable, "-c", _PARENT, *arguments]
    pin = cores and (lambda: os.sched_setaffinity(0, cores))
    output = subprocess.check_output(command, env=environment, text=True, preexec_fn=pin)
    *printed, figures = output.splitlines()
    seconds, kilobytes = map(float, figures.split())
    return seconds, kilobytes * 1024 / 1e6, "\n".join(printed)
