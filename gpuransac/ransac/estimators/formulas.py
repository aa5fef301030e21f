"""The engine's steps for a formula model, each as a fused kernel."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector, all_finite, norm, unit, where
from gpuransac.formula.program import Table
from gpuransac.models.base import Model, as_row, fields_of, total_columns
from gpuransac.models.layout import Layout
from gpuransac.models.traced import TracedModel, is_users
from gpuransac.ransac.data.rows import Rows, Setting
from gpuransac.ransac.estimators.base import PARAMS, Estimator, Hypotheses, Solved
from gpuransac.ransac.stages.polishing import MatchPolisher
from gpuransac.ransac.stages.refining import Refiner, residual_of, truncated
from gpuransac.ransac.stages.solving import Solver
from gpuransac.ransac.validation.conditioning import Conditioning
from gpuransac.recent import Recent

_MOST_CONDITIONED = 12  # degrees of freedom; more take too long to compile


class Formulas:
    """A model's kernels. Backends know a compiled kernel by its bound method."""

    def __init__(self, traced: TracedModel) -> None:
        self.traced = traced
        self.solver = Solver(traced)
        self.refiner = Refiner(traced, truncated)
        self.polisher = MatchPolisher(traced)
        self.conditioning = Conditioning(traced)
        self.estimators: dict[Hashable, FormulaEstimator] = {}

    def score(self, lane: Number, row: Number, models: Table, *rows: Any) -> Number:
        return truncated(residual_of(self.traced, models[lane], row, *rows).squared).score

    def strict_score(self, lane: Number, row: Number, models: Table, *rows: Any) -> Number:
        model, fields, _, squared = residual_of(self.traced, models[lane], row, *rows)
        return truncated(self.traced.admitted(model, models[lane], fields, squared)).score

    def classify(self, lane: Number, params: Vector, *rows: Any) -> tuple[Number, Number]:
        model, fields, _, squared = residual_of(self.traced, params, lane, *rows)
        squared = self.traced.admitted(model, params, fields, squared)
        return truncated(squared).counts, squared

    def midway(self, lane: Number, first: Vector, second: Vector, numbers: Vector) -> Vector:
        """A step of zero makes it a valid model again."""
        model = self.traced.bind(Setting.read(numbers).options)
        return self.traced.update(model, (first + second) / 2, np.zeros(self.traced.dof))

    def slope(self, lane: Number, params: Vector, *rows: Any) -> Vector:
        model, fields, *_ = residual_of(self.traced, params, lane, *rows)
        return unit(self.traced.gradient(model, params, fields))

    def restore(self, lane: Number, models: Table, numbers: Vector, frame: Vector) -> Vector:
        model = self.traced.bind(Setting.read(numbers).options)
        return self.traced.restore(model, models[lane], frame)

    def residual(self, lane: Number, params: Vector, table: Table, options: Vector) -> Vector:
        return self.traced.residual(self.traced.bind(options[1:]), params, table[lane])

    def rectify(self, lane: Number, table: Table, constants: Vector) -> Vector:
        row = as_row(table[lane], self.traced.columns)
        return fields_of(self.traced.bind(constants[1:]).rectify(row))

    def miss(
        self, lane: Number, params: Vector, table: Table, frame: Any, constants: Vector
    ) -> Number:
        fields = table[lane][: total_columns(self.traced.columns)]
        if frame is not None:
            center, scale, _ = np.split(frame, 3)
            fields = center + scale * fields
        return norm(self.traced.residual(self.traced.bind(constants[1:]), params, fields))

    def distance(self, lane: Number, params: Vector, table: Table, constants: Vector) -> Number:
        distance = self.traced.distance(self.traced.bind(constants[1:]), params, table[lane])
        return where(all_finite(table[lane]), distance, np.nan)


_known: Recent[Formulas] = Recent(64)


class FormulaEstimator(Estimator):
    """It holds none of the model's numbers, so that calls can share it and its recordings."""

    is_recordable = True

    @classmethod
    def of(cls, backend: Backend, traced: TracedModel) -> FormulaEstimator:
        formulas = _known.get(identity := traced.identity()) or _known.add(
            identity, Formulas(traced)
        )
        formulas.traced.model = traced.model
        estimator = cls(backend, formulas)
        # A user's simpler model may have changed although this one has not.
        traits = *vars(estimator).values(), None if traced.is_built_in else estimator.simpler
        return formulas.estimators.setdefault(traits, estimator)

    def __init__(self, backend: Backend, formulas: Formulas) -> None:
        self.backend, self.formulas, traced = backend, formulas, formulas.traced
        model, self.columns, self.dof = traced.model, traced.columns, traced.dof
        self.policy = model.policy._replace(
            rows_are_matches=model.policy.rows_are_matches and traced.is_framed
        )
        self._polisher = formulas.polisher if self.policy.has_heavy_tails else formulas.refiner
        self.sample_size, self.has_twins = model.sample_size, model.has_twins
        self.noise_dimensions, self.measured_in = model.noise_dimensions, (*model.measured_in,)
        self.directions_in = () if model.features_in else (*model.uncentered,)
        # A user's limit may rule out the model that most rows are near, so every score heeds it.
        self._is_always_strict = is_users(model, "admits") or traced.has_normals
        self.needs_normals = model.solves_with_normals and len(self.columns) == 1
        self.is_strict = type(model).admits is not Model.admits and not self._is_always_strict
        self.framed = traced if traced.is_framed else None
        self.loosest_focal = model.loosest_focal
        self.is_regression = bool(model.features_in)
        # Noise can be compared with the rows' spread only where they share their units.
        if traced.is_framed and model.may_be_undetermined and self.dof <= _MOST_CONDITIONED:
            self.conditioning = formulas.conditioning

    @property
    def solutions(self) -> int:
        return self.formulas.traced.signature.solutions

    @property
    def has_gradient(self) -> bool:
        traced = self.formulas.traced
        is_one_number = traced.signature.residual_size == traced.noise_dimensions == 1
        return len(self.columns) == 1 and is_one_number and not self.is_regression

    @cached_property
    def simpler(self) -> Estimator | None:
        if (model := self.formulas.traced.model.simpler()) is None:
            return None
        return FormulaEstimator.of(self.backend, TracedModel(model, self.columns))

    @cached_property
    def layout(self) -> Layout:
        return self.formulas.traced.layout

    def bytes_a_sample(self, size: int) -> int:
        _, layout, solutions, shared, *_ = self.formulas.traced.signature
        own_rows = 16 * size * (1 + total_columns(self.columns)) if size > self.sample_size else 0
        common = 8 * (size + (shared.size if shared else 0))
        return common + solutions * (16 * layout.size + 32 + own_rows)

    def solve(self, samples: Array, lanes: Lanes, rows: Rows) -> Solved:
        return self.formulas.solver.run(self.backend, samples, lanes, rows)

    def collect(self, solved: Solved, chosen: Hypotheses, samples: Array, rows: Rows) -> Hypotheses:
        return self.formulas.solver.collect(self.backend, solved, chosen, samples, rows)

    def score(
        self, models: Array, lanes: Lanes, rows: Rows, only: Array = None, strict: bool = False
    ) -> Array:
        strict = self._is_always_strict or (strict and self.is_strict)
        formula = self.formulas.strict_score if strict else self.formulas.score
        arrays = models, rows.table, rows.setting, rows.frame
        return self.backend.reduce(formula, lanes, rows.lanes, *arrays, only=only)

    def classify(self, params: Array, rows: Rows) -> Any:
        arrays = params, rows.table, rows.setting, rows.frame
        return self.backend.map(self.formulas.classify, rows.lanes, *arrays)

    def normals(self, params: Array, rows: Rows) -> Array:
        """The shape's own, at each row, if its residual is one number."""
        arrays = params, rows.table, rows.setting, rows.frame
        return self.backend.map(self.formulas.slope, rows.lanes, *arrays)

    def refine(
        self, models: Array, lanes: Lanes, rows: Rows, passes: int, only: Array = None
    ) -> Array:
        state = self.formulas.refiner.run(self.backend, models, lanes, rows, passes, only)
        return state[:, : PARAMS.start + models.shape[1]]

    def polish(self, models: Array, lanes: Lanes, rows: Rows, passes: int) -> tuple[Array, Array]:
        state = self._polisher.run(self.backend, models, lanes, rows, passes)
        return state[:, PARAMS][:, : models.shape[1]], state

    def rectified(self, table: Array, lanes: Lanes, constants: Array) -> Array:
        if not self.formulas.traced.signature.rectifies:
            return table
        return self.backend.map(self.formulas.rectify, lanes, table, constants, dtype=np.float64)

    def misses(self, params: Array, rows: Rows, frame: Array, constants: Array) -> Array:
        arrays = params, rows.table, frame if self.framed else None, constants
        return self.backend.map(self.formulas.miss, rows.lanes, *arrays)

    def midway(self, first: Array, second: Array, rows: Rows) -> Array:
        return self.backend.once(self.formulas.midway, first, second, rows.setting)[:, :, 0]

    def restore(self, models: Array, lanes: Lanes, rows: Rows) -> Array:
        if rows.frame is None:
            return models
        return self.backend.map(self.formulas.restore, lanes, models, rows.setting, rows.frame)

    def distances(self, params: Array, table: Array, lanes: Lanes, constants: Array) -> Array:
        return self.backend.map(self.formulas.distance, lanes, params, table, constants)
