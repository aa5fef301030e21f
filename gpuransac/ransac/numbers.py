"""Arithmetic for each problem, on the host.

A lone problem's numbers may be Python's floats, which are ten times quicker than small arrays, and
give the same bits.
"""

from math import sqrt
from typing import Any

import numpy as np

Numbers = Any
"""An array with an entry for each problem, or a lone problem's float."""


def least(a: Numbers, b: Numbers) -> Numbers:
    """If either is an array, `a` must be."""
    return np.minimum(a, b) if type(a) is np.ndarray else a if a < b else b


def most(a: Numbers, b: Numbers) -> Numbers:
    """If either is an array, `a` must be."""
    return np.maximum(a, b) if type(a) is np.ndarray else a if a > b else b


def root(a: Numbers) -> Numbers:
    return np.sqrt(a) if type(a) is np.ndarray else sqrt(a)


def rounded_up(a: Numbers) -> Numbers:
    return -(-a // 1)
