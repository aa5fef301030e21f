"""The `initial` keyword, as a row of numbers for each problem."""

from typing import Any

import numpy as np

from gpuransac.arguments import checked_numbers
from gpuransac.backends import Array
from gpuransac.models.layout import Layout


def initial_rows(initial: Any, layout: Layout, problems: int) -> Array:
    """From one model's parameters, which all share; those of a `Fits`; or a list with each one's.

    None or NaN in such a list or stack is no model.
    """
    if (
        isinstance(initial, list)
        and len(initial) == problems
        and any(x is None or hasattr(x, "_fields") for x in initial)
    ):
        rows = [
            np.full((1, layout.size), np.nan) if x is None else _flat(x, layout, 1) for x in initial
        ]
        return np.concatenate(rows)
    rows = _flat(initial, layout, problems)
    return np.broadcast_to(rows, (problems, rows.shape[1]))


def _flat(params: Any, layout: Layout, problems: int) -> Array:
    names = getattr(layout.record, "_fields", ())
    given = getattr(params, "_fields", None)
    if isinstance(params, dict):
        given = tuple(params)
        params = [params[name] for name in names if name in params]
    elif len(layout.shapes) == 1 and not hasattr(params, "_fields"):
        params = [params]  # such as a homography's matrix
    if isinstance(params, tuple | list) and len(params) == len(layout.shapes):
        parts = [checked_numbers("initial", x, "a model's parameters") for x in params]
        shapes = layout.shapes if layout.size else [parts[0].shape[-1:]]  # an ArrayModel's are open
        for leading in (), (problems,):
            if [x.shape for x in parts] == [leading + shape for shape in shapes]:
                return np.concatenate([x.reshape(*leading or (1,), -1) for x in parts], axis=1)
    forms = [
        f"{name} {shape}" for name, shape in zip(names or ["numbers"], layout.shapes, strict=True)
    ]
    raise ValueError(
        f"initial must be the params of a fit of this model, with {', '.join(forms)}"
        + f", but it has {', '.join(given or ())}" * bool(given and not {*names} <= {*given})
        + "; or one for each problem" * (problems > 1)
    )
