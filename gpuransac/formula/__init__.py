"""What a model's formulas may use, besides arithmetic and NumPy's elementwise functions.

A formula is a plain function of numbers with no data-dependent ``if``. It is traced once, and the
record then runs on thousands of samples at a time.
"""

from numpy import cos, exp, log, sin, sqrt

from gpuransac.formula.matrices import (
    circumcenter,
    cofactors,
    determinant,
    eliminate,
    inverse,
    longest,
    null_space,
    skew,
    solve_symmetric,
    thickness,
)
from gpuransac.formula.polynomials import (
    Polynomial,
    SturmChain,
    combination,
    cubic_roots,
    evaluate,
    quadratic_roots,
)
from gpuransac.formula.rotations import axes, similarity_between, turn
from gpuransac.formula.values import (
    FormulaError,
    Number,
    Vector,
    checkpoint,
    maximum,
    minimum,
    repeat,
    where,
)
from gpuransac.formula.vectors import (
    all_finite,
    cross,
    dot,
    every,
    largest,
    leading_sign,
    least_gap,
    least_height,
    norm,
    smallest,
    some,
    tangents,
    tilt,
    unit,
)

__all__ = [
    "FormulaError",
    "Number",
    "Polynomial",
    "SturmChain",
    "Vector",
    "all_finite",
    "axes",
    "checkpoint",
    "circumcenter",
    "cofactors",
    "combination",
    "cos",
    "cross",
    "cubic_roots",
    "determinant",
    "dot",
    "eliminate",
    "evaluate",
    "every",
    "exp",
    "inverse",
    "largest",
    "leading_sign",
    "least_gap",
    "least_height",
    "log",
    "longest",
    "maximum",
    "minimum",
    "norm",
    "null_space",
    "quadratic_roots",
    "repeat",
    "similarity_between",
    "sin",
    "skew",
    "smallest",
    "solve_symmetric",
    "some",
    "sqrt",
    "tangents",
    "thickness",
    "tilt",
    "turn",
    "unit",
    "where",
]
