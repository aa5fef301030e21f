"""The curve ``y = cosh(x) - 1``, of which every catenary is a scaled and shifted copy."""

from math import factorial

import numpy as np

from gpuransac.formula import Number, Vector, dot, evaluate, repeat, where

_SERIES = [1 / factorial(2 * power + 1) for power in reversed(range(11))]
_SOLVING_STEPS = 5
_NEARING_STEPS = 9


def sinhc(square: Number) -> Number:
    """``sinh(x) / x`` from the square of x, and ``sin(x) / x`` from minus that square.

    The series is good to 1e-12 up to x = 3, and several times quicker than a library's call.
    """
    return evaluate(_SERIES, square)


def rise(x: Number) -> Number:
    """``cosh(x) - 1``, which for a taut wire would cancel if it were computed so."""
    return x * x / 2 * sinhc(x * x / 4) ** 2


def through(xs: Vector, ys: Vector) -> tuple[Number, Number, Number]:
    """The vertex and the constant of the catenary through three points in a plane.

    With k = 1 / a, a chord's slope is ``sinh(k (middle - vertex)) * sinhc(k half)``. Two chords
    then give one equation in k, which Newton's method solves from a parabola's answer.
    """
    middles, halves = (xs[1:] + xs[:-1]) / 2, (xs[1:] - xs[:-1]) / 2
    slopes, apart = (ys[1:] - ys[:-1]) / (2 * halves), middles[1] - middles[0]

    def sinhs(k: Number) -> Vector:
        return slopes / sinhc((k * halves) ** 2)

    def improve(state: Vector) -> Vector:
        [k] = state
        own = sinhs(k)
        first, second = (np.arcsinh(x) for x in own)
        # Of log(sinhc(x)), the derivative is near x / sqrt(9 + x^2).
        rates = own / np.sqrt(1 + own * own) * k * halves**2 / (9 + (k * halves) ** 2) ** 0.5
        return np.array([k + (second - first - k * apart) / (rates[1] - rates[0] + apart)])

    [k] = repeat(_SOLVING_STEPS, improve, improve(np.array([0.0])))
    x = middles[0] - np.arcsinh(sinhs(k)[0]) / k
    return x, ys[1] - rise(k * (xs[1] - x)) / k, 1 / k


def vertex_near(xs: Vector, ys: Vector, a: Number) -> Vector:
    """Of the catenary with this constant that is about nearest to some points in a plane."""
    offsets = xs - xs.mean()
    slope = dot(offsets, ys - offsets * offsets / (2 * a)) / dot(offsets, offsets)
    x = xs.mean() - a * np.arcsinh(slope)
    return np.array([x, (ys - a * rise((xs - x) / a)).mean()])


def distance(x: Number, y: Number) -> Number:
    """From a point to the nearest one on the curve."""
    x, above = abs(x), np.fmax(y, 0.0)
    # The nearest point lies between the one straight above or below, and the one at the same
    # height. Newton's method closes in on it from beyond, where the equation is convex.
    level = np.log(1 + above + np.sqrt(above * (above + 2)))
    beyond = np.fmin(np.fmax(x, level), np.log(2 * (above + np.sqrt(x) + 2)))

    def gap(at: Number) -> tuple[Vector, Number, Number]:
        height = rise(at)
        return np.array([at - x, height - y]), np.sqrt(height * (height + 2)), height + 1

    def improve(state: Vector) -> Vector:
        (run, drop), sinh, cosh = gap(state[0])
        bend = cosh * (cosh + drop)
        return state - where(bend > 0, (run + drop * sinh) / bend, 0.0)

    offset = gap(repeat(_NEARING_STEPS, improve, np.array([beyond]))[0])[0]
    return np.sqrt(dot(offset, offset))
