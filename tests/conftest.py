"""Tests that take `backend` run once for each backend; `device` is for those on CuPy."""

import os
from functools import cache

import matplotlib
import pytest

from gpuransac import backends
from gpuransac.backends import Backend
lazy from gpuransac.backends.cuda import CudaBackend

matplotlib.use("agg")


def pytest_addoption(parser):
    parser.addoption(
        "--backends",
        help="Backends to test, such as cuda,cupy. They fail if they cannot run. "
        "By default: cpu, numpy, and the others if they work.",
    )


@cache
def _chosen(config):
    marked = config.option.markexpr if config.option.markexpr in backends.NAMES else None
    asked = config.getoption("--backends") or marked or os.environ.get("GPURANSAC_BACKEND", "auto")
    if asked != "auto":
        return asked.split(",")
    has_device = backends.choose("auto", rows=0, on_device=True).name == "cuda"
    return list(backends.NAMES) if has_device else ["cpu", "numpy"]


def pytest_generate_tests(metafunc):
    for fixture, names in (("backend", backends.NAMES), ("device", ("cuda", "cupy"))):
        if fixture in metafunc.fixturenames:
            chosen = [name for name in _chosen(metafunc.config) if name in names]
            cases = [pytest.param(name, marks=getattr(pytest.mark, name)) for name in chosen]
            metafunc.parametrize(fixture, cases)


def pytest_configure(config):
    if unknown := set(_chosen(config)) - set(backends.NAMES):
        raise pytest.UsageError(f"there is no backend {unknown.pop()!r}")


@pytest.fixture(autouse=True)
def _no_default_backend(monkeypatch):
    monkeypatch.delenv("GPURANSAC_BACKEND", raising=False)


@pytest.fixture(autouse=True)
def _few_recordings_on_a_software_device(request, monkeypatch):
    """It takes a minute to compile a model's phases. On a real GPU, every test replays them."""
    if os.environ.get("SOFTCUDA") and not request.node.get_closest_marker("replayed"):
        monkeypatch.setattr(CudaBackend, "problems_at_once", Backend.problems_at_once)
        monkeypatch.setattr(CudaBackend, "workspace", Backend.workspace)
