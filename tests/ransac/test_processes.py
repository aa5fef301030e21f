"""Fitting in programs that fork, spawn, and are interrupted."""

import multiprocessing
import os
import platform
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import gpuransac as gr
from gpuransac import backends
from gpuransac.backends.base import BUILDING
from tests import planted

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def holds_in_a_fork(check):
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not check()))
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode == 0


def test_a_forked_child_can_use_threads(monkeypatch):
    monkeypatch.setenv("GPURANSAC_THREADS", "2")
    case = planted.plane(rows=600_000)
    expected = planted.bits(case.fit("cpu"))
    assert holds_in_a_fork(lambda: planted.bits(case.fit("cpu")) == expected)


def test_a_fork_waits_for_another_threads_kernel():
    class Unseen(gr.Line):
        def residual(self, line, point):
            return 1.0625 * super().residual(line, point)

    is_building = threading.Event()

    def build():
        with BUILDING:
            is_building.set()
            threading.Event().wait(0.3)

    threading.Thread(target=build).start()
    is_building.wait()
    assert holds_in_a_fork(lambda: planted.line()._replace(model=Unseen()).fit("numpy").ok)


def test_after_a_fork_auto_leaves_the_parents_device_alone(device):
    case = planted.line(rows=backends.ROWS_WORTH_A_DEVICE)
    case.fit(device)

    def check():
        with pytest.raises(gr.BackendError, match="spawn"):
            case.fit(device)
        with pytest.warns(RuntimeWarning, match="there is a GPU"):
            return case.fit("auto").backend == "cpu"

    assert holds_in_a_fork(check)


def test_a_spawned_child_gives_the_same_bits(backend, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    case = planted.plane()
    expected = planted.bits(case.fit(backend))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert planted.bits(pool.apply(case.fit, [backend])) == expected


BESIDE_LARGE_ARRAYS = """
import numpy as np, gpuransac as gr
from gpuransac.backends.cpu import compiler

compiler._HAS_JITLINK = {}
points, held = np.random.default_rng(0).normal(size=(500, 3)), []
for model in gr.Plane(), gr.Line(), gr.Sphere():
    held.append(np.empty(3 << 30, np.uint8))  # untouched, so it takes no memory
    gr.fit(model, points, 0.01, backend="cpu", max_iterations=500)
"""


@pytest.mark.parametrize("has_jitlink", [True, False][: 1 + (platform.machine() == "x86_64")])
def test_kernels_are_linked_beside_arrays_of_over_two_gigabytes(has_jitlink):
    command = [sys.executable, "-c", BESIDE_LARGE_ARRAYS.format(has_jitlink)]
    assert [subprocess.call(command) for _ in range(3)] == [0, 0, 0]


ENDLESS = """
import signal, numpy as np, gpuransac as gr

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
points = np.random.default_rng(0).random((2, 20_000, 2)) * [9, 0.3]
before = gr.fit_many(gr.Line(), points, 0.1, backend="cpu")
try:
    print(flush=True)
    gr.fit_many(gr.Line(), points, 0.1, backend="cpu", confidence=1, max_iterations=10**12)
except KeyboardInterrupt:
    after = gr.fit_many(gr.Line(), points, 0.1, backend="cpu")
    print((after.residuals == before.residuals).all())
"""


def test_ctrl_c_stops_every_thread_and_harms_no_later_call():
    environment = os.environ | {"GPURANSAC_THREADS": "2"}
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "True\n"
        finally:
            process.kill()
