"""Each runs in a process of its own, with two software devices."""

import os
import subprocess
import sys

import pytest

START = """
import cupy, numpy as np, gpuransac as gr
from tests import planted
def memory_on(number):
    with cupy.cuda.Device(number):
        return cupy.get_default_memory_pool().total_bytes()
"""


@pytest.fixture
def python(device):
    if not os.environ.get("SOFTCUDA") or device != "cuda":
        pytest.skip("needs devices whose number and memory can be set")

    def run(program, **variables):
        arguments = [sys.executable, "-W", "error::UserWarning", "-c", START + program]
        environment = os.environ | {"SOFTCUDA_DEVICES": "2", "SOFTCUDA_MEMORY": "3e7", **variables}
        return subprocess.check_output(arguments, env=environment, text=True).split()

    return run


def test_a_full_device_stops_neither_another_nor_itself_later(python):
    program = """
case = planted.line()
filling = cupy.cuda.runtime.malloc(cupy.cuda.Device(0).mem_info[0] // 512 * 512)
print(case.fit("cuda:1").ok)
try:
    case.fit("cuda")
except gr.BackendError as error:
    print("free the device's memory" in str(error))
cupy.cuda.runtime.free(filling)
print(case.fit("cuda").ok)
"""
    assert python(program) == ["True"] * 3


def test_results_are_computed_on_the_device_of_their_data(python):
    program = """
from sklearn.ensemble import RandomForestClassifier
with cupy.cuda.Device(1):
    points, (x1, x2), (X, y) = (
        plant().mapped(cupy.asarray) for plant in (planted.line, planted.homography, planted.linear)
    )
    stacked, cm = cupy.stack([points] * 3), cupy.ones((3, 2, 2))
results = [
    gr.detect(gr.Line(), points, 0.1, min_inliers=50)[0].inliers,
    gr.fit_many(gr.Line(), stacked, 0.1, memory_budget=1).inliers,
    gr.fit(gr.Homography(), (x1, x2), 1.0).transform(x1),
    gr.fit(gr.Linear(), (X, y), 0.1).predict(X),
    gr.forest.pairwise_distances(cm),
]
rows = np.eye(4), [0, 1, 0, 1]
gr.forest.confusion_tensor(RandomForestClassifier(2).fit(*rows), *rows, backend="cuda:1")
print(*{array.device.id for array in results}, memory_on(0))
"""
    assert python(program) == ["1", "0"]


def test_auto_says_once_that_it_cannot_use_a_card(python):
    program = """
import warnings
cupy.zeros = None
with warnings.catch_warnings(record=True, action="always") as caught:
    case = planted.line(gr.backends.ROWS_WORTH_A_DEVICE)
    used = {case.fit("auto").backend for _ in range(2)}
print(*used, len(caught), "[cuda12]" in str(caught[0].message))
"""
    assert python(program) == ["cpu", "1", "True"]
