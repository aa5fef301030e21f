"""What a model's formulas may use, besides arithmetic and NumPy's elementwise functions.

A formula is a plain function of numbers with no data-dependent ``if``. It is traced once, and the
record then runs on thousands of samples at a time.
"""

from numpy import cos, exp, log, sin, sqrt

from gpuransac.formula.values import FormulaError, Number, Vector, maximum, minimum, repeat, where
from gpuransac.formula.vectors import (
    all_finite,
    cross,
    dot,
    every,
    largest,
    leading_sign,
    norm,
    smallest,
    solve_symmetric,
    some,
    tangents,
    tilt,
    triangle_height,
    unit,
)

__all__ = [
    "FormulaError",
    "Number",
    "Vector",
    "all_finite",
    "cos",
    "cross",
    "dot",
    "every",
    "exp",
    "largest",
    "leading_sign",
    "log",
    "maximum",
    "minimum",
    "norm",
    "repeat",
    "sin",
    "smallest",
    "solve_symmetric",
    "some",
    "sqrt",
    "tangents",
    "tilt",
    "triangle_height",
    "unit",
    "where",
]
