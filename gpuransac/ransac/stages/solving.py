"""From samples to a formula model's hypotheses."""

from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector, all_finite, largest, some
from gpuransac.formula.program import Table
from gpuransac.models.base import flatten
from gpuransac.models.traced import TracedModel
from gpuransac.ransac.data.rows import Rows, Setting
from gpuransac.ransac.estimators.base import PARAMS, Hypotheses, Solved
from gpuransac.ransac.stages.refining import Refiner, least_squares

_LARGE_SAMPLE_PASSES = 20


class Solver:
    def __init__(self, traced: TracedModel) -> None:
        self._traced = traced
        self._plain = Refiner(traced, least_squares)

    def run(self, backend: Backend, samples: Array, lanes: Lanes, rows: Rows) -> Solved:
        formula = self.prepare if self._traced.signature.shared else self.solve
        inputs = self._inputs(backend, samples, rows)
        for _ in range(self._traced.signature.checkpoints * backend.splits_solvers):
            inputs += (backend.map(self.advance, lanes, *inputs),)
        found, *masks = backend.map(formula, lanes, *inputs)
        if not self._traced.signature.shared:
            found = found.reshape(len(samples), self._traced.layout.size, -1)
        return Solved(found, *masks)

    def collect(
        self, backend: Backend, solved: Solved, chosen: Hypotheses, samples: Array, rows: Rows
    ) -> Hypotheses:
        _, origins, lanes = chosen
        dtype, width = rows.table.dtype, solved.determined.shape[2]
        if self._traced.signature.shared:
            arrays = origins, backend.filled((1,), width, np.int32), solved.models
            inputs = self._inputs(backend, samples, rows)
            models, passed = backend.map(self.finish, lanes, *arrays, *inputs, dtype=dtype)
            kept, lanes = backend.compact(passed, lanes)
            chosen = Hypotheses(models, origins, lanes).subset(backend, kept, lanes)
        else:
            chosen = chosen._replace(models=backend.take(solved.models, origins, lanes, dtype))
        if samples.shape[1] > self._traced.model.sample_size:
            # Not a kernel, which would have to be compiled for each size of sample.
            own = backend.xp.take_along_axis(
                samples, chosen.origins.astype(np.int32) % width, axis=2
            )
            chosen = chosen._replace(models=self._fit_whole_samples(backend, chosen, own, rows))
        return chosen

    def solve(self, lane: Number, samples: Table, table: Table, numbers: Vector) -> Any:
        model, sample, is_clear = self._sample(lane, samples, table, numbers)
        models = np.array([flatten(solution) for solution in model.solve(*sample)])
        if is_clear is None:
            is_clear = some(map(all_finite, models))
        return models.T, is_clear, [self._passes(model, x, sample) & is_clear for x in models]

    def advance(self, lane: Number, *inputs: Any) -> Vector:
        """As far as the first checkpoint whose numbers are not yet stored."""
        return self._prepared(lane, *inputs)[-1][len(inputs) - 3]

    def prepare(self, lane: Number, *inputs: Any) -> Any:
        shared, exists, is_clear, _ = self._prepared(lane, *inputs)
        is_clear = some(exists) if is_clear is None else is_clear
        return flatten(shared), is_clear, [each & is_clear for each in exists]

    def finish(
        self, lane: Number, origins: Table, width: Number, prepared: Table, *inputs: Any
    ) -> tuple[Vector, Number]:
        index = np.floor((origins[lane][0] + 0.5) / width)
        origin = origins[lane][0] - index * width
        model, sample, _ = self._sample(origin, *inputs)
        layout: Any = self._traced.signature.shared
        params = flatten(model.solution(layout.unflatten(prepared[origin]), index, *sample))
        return params, self._passes(model, params, sample)

    def _prepared(
        self, lane: Number, samples: Table, table: Table, numbers: Vector, *stored: Table
    ) -> Any:
        model, sample, is_clear = self._sample(lane, samples, table, numbers)
        reached: list[Vector] = []

        def at_checkpoint(found: Vector) -> Vector:
            reached.append(found)
            is_stored = len(reached) <= len(stored)
            return stored[len(reached) - 1][lane].reshape(found.shape) if is_stored else found

        lane.tape.at_checkpoint = at_checkpoint
        return *model.prepare(*sample), is_clear, reached

    def _inputs(self, backend: Backend, samples: Array, rows: Rows) -> tuple[Array, ...]:
        model = self._traced.model
        # A kernel's arithmetic is as wide as its widest input.
        setting = rows.setting
        if model.policy.solves_in_float64:
            setting = backend.cast(setting[:, :, None], np.float64)[:, :, 0]
        return samples[:, : model.sample_size], rows.table, setting

    def _sample(self, lane: Number, samples: Table, table: Table, numbers: Vector) -> Any:
        """The model, the sample's rows, and whether they are clear of degeneracy, if it says."""
        setting = Setting.read(numbers)
        model, fields = self._traced.bind(setting.options), [table[at] for at in samples[lane]]
        sample = [self._traced.sampled(row) for row in fields]
        if (clearance := model.clearance(*sample)) is np.inf:
            return model, sample, None
        numbers = np.concatenate(fields)
        blur = setting.relative_blur * largest(abs(numbers)) + setting.absolute_blur
        return model, sample, (clearance > blur) & np.isfinite(sum(numbers))

    def _passes(self, model: Any, numbers: Vector, sample: list[Any]) -> Number:
        params = self._traced.layout.unflatten(numbers)
        return np.isfinite(sum(numbers)) & model.accepts(params, *sample) & model.allows(params)

    def _fit_whole_samples(
        self, backend: Backend, hypotheses: Hypotheses, samples: Array, rows: Rows
    ) -> Array:
        """Least squares on each model's sample, with every model as a small problem of its own."""
        xp, (problems, size, width) = backend.xp, samples.shape
        count = problems * width
        indices = samples.transpose(0, 2, 1).reshape(problems, 1, -1)
        table = backend.take(rows.table, indices.copy(), backend.full_lanes(problems, width * size))
        table = table.reshape(problems, -1, width, size).transpose(0, 2, 1, 3)
        own_rows = Rows(
            xp.ascontiguousarray(table).reshape(count, -1, size),
            backend.full_lanes(count, size),
            rows.setting.repeat(width, axis=0),
        )
        starts = xp.ascontiguousarray(hypotheses.models.transpose(0, 2, 1)).reshape(count, -1, 1)
        exists = xp.arange(width) < hypotheses.lanes.counts[:, None]
        lanes = Lanes(exists.ravel().astype(np.int32), 1)
        fitted = self._plain.run(backend, starts, lanes, own_rows, _LARGE_SAMPLE_PASSES)
        fitted = fitted[:, PARAMS][:, : starts.shape[1]]
        return xp.ascontiguousarray(fitted.reshape(problems, width, -1).transpose(0, 2, 1))
