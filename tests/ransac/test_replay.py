"""A lone small fit on `cpu` replays its kernels, which must change nothing but its speed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpuransac as gr
from gpuransac import backends
from gpuransac.backends import recording
from gpuransac.ransac import engine
from tests import planted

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
    monkeypatch.setattr(engine, "_MOST_REPLAYED", 0)
    np.testing.assert_equal([*map(everything, replayed)], [*map(everything, varied_calls(plant))])


def test_other_sizes_seeds_and_thresholds_dispatch_no_kernel(monkeypatch):
    def fit_all(first_seed):
        for seed in range(first_seed, first_seed + 5):
            case = planted.plane(rows=300 + seed, share=0.9, seed=seed)
            assert case.fit("cpu", seed=seed, threshold=0.1 + seed / 1000)

    fit_all(0)
    monkeypatch.setattr(backends.get("cpu"), "_kernel", None, raising=False)
    fit_all(100)


def test_the_store_of_recordings_is_bounded(monkeypatch):
    monkeypatch.setattr(recording, "_idle", {})
    monkeypatch.setattr(recording, "_MOST_BYTES_KEPT", 2 << 20)
    for rows in 100, 200, 400, 800, 1600, 3200:
        assert planted.plane(rows).fit("cpu")
    assert 1 <= len(recording._idle) <= 3


def test_threads_do_not_share_an_arena():
    cases = [planted.homography(rows=200, seed=seed) for seed in range(8)]
    alone = [planted.bits(case.fit("cpu")) for case in cases]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda x: planted.bits(x.fit("cpu")), cases * 20)) == alone * 20


def test_an_interrupted_recording_is_not_replayed(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    case = planted.plane()
    expected = planted.bits(case.fit("cpu"))
    monkeypatch.setattr(recording, "_idle", {})
    with monkeypatch.context() as patch:
        patch.setattr(backends.get("cpu"), "iterate", interrupt, raising=False)
        with pytest.raises(KeyboardInterrupt):
            case.fit("cpu")
    assert [planted.bits(case.fit("cpu")) for _ in range(2)] == [expected] * 2
