"""Phases are recorded and replayed, which must change nothing but their speed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuransac as gr
from gpuransac import backends
from gpuransac.backends import Backend, replaying
from gpuransac.backends.cpu import CpuBackend
from gpuransac.backends.recording import Recorder
from gpuransac.backends.workspace import Workspace
from tests import planted

pytestmark = pytest.mark.slow

FORMULAS = [x for x in planted.EVERY_MODEL if x is not planted.wide_linear]


def varied_calls(plant):
    """Of one class of sizes, but with all else different, and with rare cases in between."""
    rng = np.random.default_rng(0)
    for seed in range(12):
        rows, threshold = int(rng.integers(129, 257)), rng.uniform(0.02, 0.2)
        case = plant(rows=rows, share=rng.uniform(0.3, 1), seed=seed)
        data = case.mapped(np.copy)
        for array in data if isinstance(data, tuple) else [data]:
            array[: 40 * (seed % 4 == 1)] = np.nan
            array[: 40 * (seed % 4 == 2)] = array[-1]
        quality = rng.random(rows) if seed % 3 == 0 else None
        keywords = {"seed": seed, "quality": quality, "max_iterations": 1500}
        yield gr.fit(case.model, data, threshold, backend="cpu", **keywords)


def everything(fit):
    errors = fit.ok and planted.numbers(fit.standard_errors).tobytes()
    return planted.bits(fit), fit.false_alarms, errors, [*map(everything, fit.candidates)]


@pytest.mark.parametrize("plant", FORMULAS)
def test_a_replay_gives_the_same_bits_and_overwrites_no_earlier_result(monkeypatch, plant):
    replayed = list(varied_calls(plant))
    monkeypatch.setattr(CpuBackend, "workspace", Backend.workspace)
    np.testing.assert_equal([*map(everything, replayed)], [*map(everything, varied_calls(plant))])


@pytest.mark.parametrize("plant", FORMULAS)
def test_no_phase_of_a_usual_fit_is_left_to_python(monkeypatch, plant):
    monkeypatch.setattr(Workspace, "run", None)
    assert plant(rows=500).fit("cpu")


def test_other_sizes_seeds_and_thresholds_dispatch_no_kernel(monkeypatch):
    def fit_all(first_seed):
        for seed in range(first_seed, first_seed + 5):
            case = planted.plane(rows=300 + seed, share=0.9, seed=seed)
            assert case.fit("cpu", seed=seed, threshold=0.1 + seed / 1000)

    fit_all(0)
    monkeypatch.setattr(backends.get("cpu"), "kernel", None)
    fit_all(100)


@pytest.mark.parametrize(("limit", "most"), [("_MOST_BYTES_KEPT", 2 << 20), ("_MOST_KEPT", 3)])
def test_the_store_of_recordings_is_bounded(monkeypatch, limit, most):
    monkeypatch.setattr(replaying, "_idle", {})
    monkeypatch.setattr(replaying, limit, most)
    for plant in planted.line, planted.plane:
        for rows in 100, 400, 3200:
            assert plant(rows).fit("cpu")
    assert 1 <= len(replaying._idle) <= 3


def test_threads_do_not_share_a_workspace():
    cases = [planted.homography(rows=200, seed=seed) for seed in range(8)]
    alone = [planted.bits(case.fit("cpu")) for case in cases]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda x: planted.bits(x.fit("cpu")), cases * 20)) == alone * 20


def test_an_interrupted_recording_is_not_replayed(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    case = planted.plane()
    expected = planted.bits(case.fit("cpu"))
    monkeypatch.setattr(replaying, "_idle", {})
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "iterate", interrupt)
        with pytest.raises(KeyboardInterrupt):
            case.fit("cpu")
    assert [planted.bits(case.fit("cpu")) for _ in range(2)] == [expected] * 2
