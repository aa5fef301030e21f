import os
import subprocess
import sys

import numpy as np
import pytest

import gpuransac as gr
from gpuransac import backends
from gpuransac.backends.cpu import CpuBackend
from gpuransac.backends.cpu.compiler import Compiler
from tests import planted

pytestmark = pytest.mark.slow


def python(program, without=()):
    hide = f"import sys; sys.modules.update(dict.fromkeys({without!r}))\n"
    return subprocess.check_output([sys.executable, "-c", hide + program], text=True).strip()


def test_importing_loads_nothing_heavy():
    heavy = {"cupy", "llvmlite", "matplotlib", "pandas", "sklearn", "scipy", "tqdm", "click"}
    assert python(f"import gpuransac; print(sorted({heavy} & set(sys.modules)))") == "[]"


@pytest.mark.parametrize(
    ("without", "taken"), [(("cupy",), "cpu"), (("cupy", "llvmlite"), "numpy")]
)
def test_auto_falls_back(without, taken):
    program = """import gpuransac as gr, numpy as np
x = np.arange(200_000)
fit = gr.fit(gr.Line(), np.c_[x, 2 * x], 0.1)
print(fit.backend, fit.n_inliers)"""
    assert python(program, without) == f"{taken} 200000"


def test_a_backend_that_cannot_run_says_why_and_what_to_install():
    program = """import gpuransac as gr
try:
    gr.fit(gr.Line(), [[0, 0], [1, 1]], 0.1, backend="cuda")
except gr.BackendError as error:
    print(error)"""
    message = python(program, without=("cupy",))
    assert "ModuleNotFoundError" in message
    assert "pip install 'gpuransac[cuda13]'" in message


def test_the_environment_sets_the_default_only(monkeypatch):
    monkeypatch.setenv("GPURANSAC_BACKEND", "numpy")
    assert planted.line().fit(None).backend == "numpy"
    assert planted.line().fit("auto").backend == "cpu"


def test_auto_takes_a_device_for_large_or_resident_data(device):
    xp = backends.get(device).xp
    small, large = planted.line(), planted.line(rows=backends.ROWS_WORTH_A_DEVICE)
    fits = small.fit("auto"), large.fit("auto"), small.fit("auto", xp.asarray(small.data))
    assert [fit.backend for fit in fits] == ["cpu", "cuda", "cuda"]


def test_kernels_work_without_wide_vectors(monkeypatch):
    generic = CpuBackend(Compiler(processor="generic", features=""))
    monkeypatch.setattr(backends, "get", lambda name: generic)
    case = planted.homography()
    np.testing.assert_array_equal(case.fit("cpu").inliers, case.truth)
    assert generic.kernel_count


def test_new_sizes_and_thresholds_compile_nothing(backend):
    def fit(rows, problems):
        data = [planted.plane(rows + extra, 0.3).data for extra in range(problems)]
        gr.fit_many(gr.Plane(), data, 0.1 + 1 / rows, min_iterations=500, backend=backend)
        return backends.get(backend).kernel_count

    assert fit(400, 2) == fit(523, 1) == fit(611, 5)


def test_new_sizes_of_large_samples_compile_nothing(backend):
    def fit(size):
        planted.line().fit(backend, sample_size=size, max_iterations=10)
        return backends.get(backend).kernel_count

    assert fit(20) == fit(21) == fit(90)


def test_kernels_that_are_dropped_are_built_again(monkeypatch):
    forgetful, case = CpuBackend(), planted.line()
    expected = planted.bits(case.fit("cpu"))
    monkeypatch.setattr(backends.base, "_KERNELS_KEPT", 1)
    monkeypatch.setattr(backends, "get", lambda name: forgetful)
    assert (planted.bits(case.fit("cpu")), forgetful.kernel_count) == (expected, 1)


DRIVERLESS_CUPY = """
import os
os.makedirs(os.environ.get("CUPY_CACHE_DIR") or os.path.expanduser("~/.cupy"), exist_ok=True)
raise RuntimeError("no driver")
"""


def test_nothing_needs_a_home_folder_or_a_driver(tmp_path, monkeypatch):
    (tmp_path / "cupy.py").write_text(DRIVERLESS_CUPY)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("HOME", os.devnull)
    for name in ("CUPY_CACHE_DIR", "GPURANSAC_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    program = """import gpuransac as gr
print(gr.fit(gr.Line(), [[x, x] for x in range(100_000)], 0.1).backend)
try:
    gr.backends.get("cuda")
except gr.BackendError as error:
    print(error)"""
    assert python(program).startswith("cpu\nthe cuda backend cannot run (RuntimeError: no driver)")
