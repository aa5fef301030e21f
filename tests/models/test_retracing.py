"""A user's model is traced once, and again whenever anything that it can read has changed."""

import math
import sys
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import gpuransac as gr
from gpuransac import backends
from gpuransac.formula import norm
from gpuransac.models import traced as tracing
from tests import planted, views

GAIN, TABLE, NESTED, SETTINGS = 2, np.array([2.0]), {"gains": [2]}, SimpleNamespace(gain=2)
config = ModuleType("config")
config.gain = 2


class Reading(NamedTuple):
    level: float

    def scaled(self):
        return self.level * GAIN


def helper(factor=1):
    return GAIN * factor


def imports_it():
    from config import gain

    return gain


class Level(gr.Model):
    sample_size = 1
    shared = 2

    def __init__(self, gain):
        self.gain = gain

    def solve(self, x):
        return [Reading(x / self.gain(self))]

    def residual(self, reading, x):
        return self.gain(self) * reading.level - x


def set_global(patch):
    patch.setitem(globals(), "GAIN", 4)


def set_table(_):
    TABLE[0] *= 2


@pytest.mark.parametrize(
    ("gain", "double_it"),
    [
        (lambda _: GAIN, set_global),
        (lambda _: helper(), set_global),
        (lambda _: next(GAIN for _ in range(1)), set_global),
        (lambda _: Reading(1).scaled(), set_global),
        (lambda _: globals()["GAIN"], set_global),
        (lambda _: helper(), lambda x: x.setattr(helper, "__defaults__", (2,))),
        (lambda _: helper(), lambda x: x.setattr(helper, "__code__", (lambda _: 4).__code__)),
        (lambda _: TABLE[0], set_table),
        (lambda _: NESTED["gains"][0], lambda x: x.setitem(NESTED, "gains", [4])),
        (lambda _, get=NESTED.get: get("gains")[0], lambda x: x.setitem(NESTED, "gains", [4])),
        (lambda _: SETTINGS.gain, lambda x: x.setattr(SETTINGS, "gain", 4)),
        (lambda _: config.gain, lambda x: x.setattr(config, "gain", 4)),
        (lambda _: imports_it(), lambda x: x.setattr(config, "gain", 4)),
        (lambda model: model.shared, lambda x: x.setattr(Level, "shared", 4)),
    ],
)
def test_no_change_gives_a_stale_result(monkeypatch, gain, double_it):
    monkeypatch.setitem(sys.modules, "config", config)
    before = gr.fit(Level(gain), [8, 8, 8, 1], 0.1).params.level
    double_it(monkeypatch)
    assert gr.fit(Level(gain), [8, 8, 8, 1], 0.1).params.level == before / 2


class MyPose(gr.RelativePose):
    pass


@dataclass(frozen=True)
class Disc(gr.Model):
    radius: float = 8.0
    sample_size = 1

    def solve(self, p):
        return [p + np.array([self.radius, 0]) * math.cos(0)]

    def residual(self, center, p):
        return norm(np.subtract(p, center)) - self.radius


class Ring(gr.Circle):
    def allows(self, circle):
        return super().allows(circle) & (circle.radius > GAIN)


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda x: MyPose(views.K + np.diag([x, 0, 0])), views.relative_pose().spoiled()[0]),
        (Disc, planted.circle().data),
        (lambda _: Ring(), planted.circle().data),
        (lambda _: Level(lambda _: GAIN), [8, 8, 1]),
    ],
)
def test_an_unchanged_model_is_not_traced_again(monkeypatch, make, data):
    gr.fit(make(7.0), data, 1, max_iterations=10)
    traced, signature = [], tracing.signature
    monkeypatch.setattr(
        tracing, "signature", lambda *given: traced.append(given) or signature(*given)
    )
    gr.fit(make(8.0), data, 1, max_iterations=10)
    assert not traced


class Steps(gr.Model):
    """Its `rise` is only computed with, but `terms` and `power` decide the formulas' form."""

    sample_size = 1

    def __init__(self, rise, terms=1, power=1):
        self.rise, self.terms, self.power = rise, terms, power

    def solve(self, point):
        return [[point[1] - self._offset(point)]]

    def residual(self, params, point):
        return point[1] - self._offset(point) - params[0]

    def _offset(self, point):
        return sum([self.rise * point[0] ** self.power] * self.terms)


def test_an_integer_that_is_only_computed_with_compiles_nothing():
    def level(rise, terms=1, power=1):
        x = np.linspace(-1, 1, 50)
        points = np.c_[x, 7 + terms * rise * x**power]
        return gr.fit(Steps(rise, terms, power), points, 0.01, backend="cpu").params[0]

    assert level(2) == pytest.approx(7)
    before = backends.get("cpu").kernel_count
    assert [level(rise) for rise in (0, 1, 3, -50)] == pytest.approx([7] * 4)
    assert backends.get("cpu").kernel_count == before
    assert [level(3, terms=2), level(3, power=2), level(4, 3, 3)] == pytest.approx([7] * 3)


def test_a_result_has_its_own_models_arrays_although_an_equal_one_was_changed():
    points, earlier = np.c_[np.arange(50.0), 7 + 2 * np.arange(50.0)], Steps(np.array(2.0))
    assert gr.fit(earlier, points, 0.01, backend="cpu")
    earlier.rise[...] = 5
    fit = gr.fit(Steps(np.array(2.0)), points, 0.01, backend="cpu")
    np.testing.assert_array_equal(fit.distance(points), fit.residuals)
