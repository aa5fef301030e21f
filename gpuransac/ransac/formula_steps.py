"""The engine's steps for a formula model, each as a fused kernel."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector, all_finite, dot, largest, norm, some, where
from gpuransac.formula.program import Table
from gpuransac.models.base import Columns, Model, flatten
from gpuransac.models.layout import Layout
from gpuransac.models.recipe import Recipe
from gpuransac.ransac.refining import Refiner, least_squares, truncated
from gpuransac.ransac.rows import Rows, Setting, normalised
from gpuransac.ransac.steps import PARAMS, Solved, Steps

_LARGE_SAMPLE_PASSES = 20
_RECIPES_KEPT = 64


class Formulas:
    """A recipe's kernels. Backends know a compiled kernel by its bound method."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.robust = Refiner(recipe, truncated)
        self.plain = Refiner(recipe, least_squares)

    def solve(self, lane: Number, samples: Table, table: Table, numbers: Vector) -> Any:
        setting = Setting.read(numbers)
        model = self.recipe.bind(setting.options)
        fields = [table[index] for index in samples[lane]]
        sample = [self.recipe.row(row) for row in fields]
        solutions = model.solve(*sample)

        clearance, is_clear = model.clearance(*sample), True
        if clearance is not np.inf:
            magnitude = largest(abs(np.concatenate(fields)))
            is_clear = clearance > setting.relative_blur * magnitude + setting.absolute_blur
        models = np.array([flatten(solution) for solution in solutions])
        exists = [all_finite(params) & is_clear for params in models]
        passes = [
            model.accepts(params, *sample) & model.allows(params)
            for params in map(self.recipe.layout.unflatten, models)
        ]
        return models.T, some(exists), [a & b for a, b in zip(exists, passes, strict=True)]

    def score(
        self, lane: Number, row: Number, models: Table, table: Table, numbers: Vector, frame: Any
    ) -> Number:
        setting = Setting.read(numbers)
        model = self.recipe.bind(setting.options)
        residual = self.recipe.residual(model, models[lane], normalised(table[row], frame))
        return truncated(dot(residual, residual) * setting.sharpness)[0]

    def restore(self, lane: Number, models: Table, numbers: Vector, frame: Vector) -> Vector:
        model = self.recipe.bind(Setting.read(numbers).options)
        return self.recipe.restore(model, models[lane], *np.split(frame, 2))

    def distance(self, lane: Number, params: Vector, table: Table, options: Vector) -> Number:
        residual = self.recipe.residual(self.recipe.bind(options), params, table[lane])
        return where(all_finite(table[lane]), norm(residual), np.nan)


_known: dict[Hashable, Formulas] = {}


def _formulas_for(recipe: Recipe) -> Formulas:
    identity = recipe.identity()
    formulas = _known.get(identity)
    if formulas is None:
        for stale in list(_known)[:-_RECIPES_KEPT]:
            _known.pop(stale, None)
        formulas = _known.setdefault(identity, Formulas(recipe))
    # Kernels are traced when first needed, and the earlier model's globals may have changed since.
    formulas.recipe.model = recipe.model
    return formulas


class FormulaSteps(Steps):
    candidates = 8

    def __init__(self, backend: Backend, model: Model, columns: Columns) -> None:
        recipe = Recipe(model, columns)
        self.backend = backend
        self.columns = columns
        self.sample_size = model.sample_size
        self.is_framed = recipe.is_framed
        self.options = recipe.options
        self._formulas = _formulas_for(recipe)

    @property
    def layout(self) -> Layout:
        return self._formulas.recipe.layout

    @property
    def bytes_a_sample(self) -> int:
        return self._formulas.recipe.solutions * (24 * self.layout.size + 32)

    def solve(self, samples: Array, lanes: Lanes, rows: Rows) -> Solved:
        minimal = samples[:, : self.sample_size]
        solved = Solved(
            *self.backend.map(self._formulas.solve, lanes, minimal, rows.table, rows.setting)
        )
        models = solved.models.reshape(len(samples), self.layout.size, -1, lanes.width)
        if samples.shape[1] > self.sample_size:
            models = self._fit_whole_samples(models, samples, rows)
        return solved._replace(models=models.reshape(*models.shape[:2], -1))

    def score(self, models: Array, lanes: Lanes, rows: Rows, only: Array = None) -> Array:
        arrays = models, rows.table, rows.setting, rows.frame
        return self.backend.reduce(self._formulas.score, lanes, rows.lanes, *arrays, only=only)

    def refine(
        self, models: Array, lanes: Lanes, rows: Rows, passes: int, only: Array = None
    ) -> Array:
        return self._formulas.robust.run(self.backend, models, lanes, rows, passes, only)

    def restore(self, models: Array, lanes: Lanes, rows: Rows) -> Array:
        if rows.frame is None:
            return models
        return self.backend.map(self._formulas.restore, lanes, models, rows.setting, rows.frame)

    def distances(self, params: Array, table: Array, lanes: Lanes) -> Array:
        options = self.backend.xp.asarray([self.options], dtype=np.float64)
        return self.backend.map(self._formulas.distance, lanes, params, table, options)

    def _fit_whole_samples(self, models: Array, samples: Array, rows: Rows) -> Array:
        """Least squares on each sample's rows, with every sample as a small problem of its own."""
        backend, xp = self.backend, self.backend.xp
        (problems, size, width), solutions = samples.shape, models.shape[2]
        count = problems * width
        indices = samples.transpose(0, 2, 1).reshape(problems, 1, -1)
        table = backend.take(rows.table, indices.copy(), backend.full_lanes(problems, width * size))
        table = table.reshape(problems, -1, width, size).transpose(0, 2, 1, 3)
        own_rows = Rows(
            xp.ascontiguousarray(table).reshape(count, -1, size),
            backend.full_lanes(count, size),
            np.full(count, size),
            rows.setting.repeat(width, axis=0),
        )
        starts = xp.ascontiguousarray(models.transpose(0, 3, 1, 2)).reshape(count, -1, solutions)
        lanes = backend.full_lanes(count, solutions)
        fitted = self._formulas.plain.run(backend, starts, lanes, own_rows, _LARGE_SAMPLE_PASSES)
        fitted = fitted[:, PARAMS].reshape(problems, width, -1, solutions)
        return xp.ascontiguousarray(fitted.transpose(0, 2, 3, 1))
