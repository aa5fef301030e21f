"""Tracing each of a model's formulas once, to check it and to learn the shapes of its results."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import FormulaError, Number, Vector
from gpuransac.formula.tape import Tape
from gpuransac.formula.values import Value, as_node
from gpuransac.models.base import (
    Columns,
    Frame,
    Model,
    StagedModel,
    as_row,
    fields_of,
    flatten,
    split_columns,
    total_columns,
)
from gpuransac.models.layout import Layout
from gpuransac.models.options import NumericOptions

_MOST_DEGREES_OF_FREEDOM = 64  # the time to compile refinement grows with their cube


class Signature(NamedTuple):
    fingerprint: Hashable
    """Equal for models whose formulas do the same."""
    layout: Layout
    solutions: int
    """The most models that one sample gives."""
    shared: Layout | None
    """Of what a `StagedModel`'s solutions share."""
    residual_size: int
    checkpoints: int
    powers: int
    rectifies: bool


def sampled_columns(model: Model, columns: Columns) -> Columns:
    return (3, 3) if model.solves_with_normals else columns


def signature(model: Model, options: NumericOptions, columns: Columns) -> Signature:
    tape, width = Tape(), total_columns(columns)

    def unknowns(name: Hashable, size: int) -> Vector:
        nodes = [tape.record("unknown", detail=(name, at)) for at in range(size)]
        return np.array([Value(tape, node) for node in nodes], dtype=object)

    model = options.bind(model, unknowns("options", options.numbers.shape[1]))
    sampled = sampled_columns(model, columns)
    rows = [unknowns(at, total_columns(sampled)) for at in range(model.sample_size)]
    sample, row = [as_row(x, sampled) for x in rows], as_row(rows[0], columns)
    shared, results, checkpoints = None, [], list[Vector]()

    def noted(numbers: Vector) -> Vector:
        checkpoints.append(numbers)
        return numbers

    if isinstance(model, StagedModel):
        tape.at_checkpoint = noted
        prepared, exists = model.prepare(*sample)
        tape.at_checkpoint = np.asarray
        shared, results = Layout.of(prepared), [flatten(prepared), exists]
        state = shared.unflatten(unknowns("shared", shared.size))
        solutions = [model.solution(state, unknowns("index", 1)[0], *sample)]
    else:
        solutions = exists = model.solve(*sample)
    layout = _checked_layout(model, solutions, row)

    params = layout.unflatten(unknowns("params", layout.size))
    centers = split_columns(unknowns("frames", width), columns)
    frames = [Frame(center, *unknowns(("scales", at), 2)) for at, center in enumerate(centers)]
    step = unknowns("step", layout.size if model.dof is None else model.dof)
    moved = [flatten(x) for x in (model.update(params, step), model.restore(params, *frames))]
    if any(len(numbers) != layout.size for numbers in moved):
        name = type(model).__name__
        raise FormulaError(f"{name}.update and restore must return parameters as solve does")
    residual = np.asarray(model.residual(params, row), object)
    results += [*map(flatten, solutions), *moved, residual]
    results += [model.clearance(*sample), model.accepts(params, *sample), model.allows(params)]
    results += [model.admits(params, row), model.distance(params, row)]
    rectified = fields_of(model.rectify(row))
    rectifies = any(x is not y for x, y in zip(rectified, rows[0], strict=False))
    results += [rectified, *[[entry, *ends] for entry, ends in model.leeway(params).items()]]
    model.reframe(unknowns("threshold", 1)[0], *frames)
    results.append(options.read(model))
    serials = tuple(tuple(as_node(tape, x).serial for x in np.ravel(r)) for r in results)
    fingerprint = tape.fingerprint(), serials
    return Signature(
        fingerprint,
        layout,
        len(exists),
        shared,
        np.size(residual),
        len(checkpoints),
        tape.count("power"),
        rectifies,
    )


def _checked_layout(model: Model, solutions: Any, row: Any) -> Layout:
    name = type(model).__name__
    if not isinstance(solutions, list) or not solutions or isinstance(solutions[0], Value):
        raise FormulaError(f"{name}.solve must return a list of solutions, such as [(a, b)]")
    layout = Layout.of(solutions[0])
    if any(Layout.of(other) != layout for other in solutions):
        raise FormulaError(f"the solutions of {name}.solve must all have the same form")
    if (dof := model.dof or layout.size) > _MOST_DEGREES_OF_FREEDOM:
        raise FormulaError(
            f"{name} has {dof} degrees of freedom, but the limit for formulas is "
            f"{_MOST_DEGREES_OF_FREEDOM}: write it as an ArrayModel"
        )
    if type(model).update is not Model.update:
        return layout
    if model.dof not in (None, layout.size):
        raise FormulaError(
            f"{name} has {layout.size} parameters but dof = {model.dof}, so it must define "
            "update(self, params, step)"
        )
    if _vanishes(model, layout, row):
        raise FormulaError(
            f"with all its parameters at zero, {name} fits every row, and refinement would end "
            "there. Divide the residual by the length of the normal or direction, or define "
            "update(self, params, step) with formula.tilt, which keeps a unit vector"
        )
    return layout


@np.errstate(all="ignore")
def _vanishes(model: Model, layout: Layout, row: Any) -> bool:
    """The tracer folds zeros away, so such a residual comes out as plain zeros."""
    try:
        residual: Number = model.residual(layout.unflatten(np.zeros(layout.size)), row)
    except ArithmeticError, TypeError:  # plain zeros fail where traced ones would give NaN
        return False
    return all(not isinstance(x, Value) and x == 0 for x in np.asarray(residual, object).flat)
