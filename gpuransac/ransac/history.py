"""The record of how each problem's best model improved."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, Lanes, State
from gpuransac.ransac.data.rows import EVERYONE, Rows
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE, Estimator, Hypotheses
from gpuransac.ransac.state import of_host


class Improvement(NamedTuple):
    """A model that scored higher than all before it."""

    iteration: int
    params: Any
    n_inliers: int
    score: float
    """The sum of ``max(0, 1 - (distance / threshold)**2)`` over the rows."""


class History:
    """Collects the models that set a record on the subsample, to measure them later on all rows."""

    def __init__(self, estimator: Estimator, problems: int) -> None:
        self._estimator = estimator
        self._records = np.zeros(problems)
        self._models: list[dict[int, Array]] = [{} for _ in range(problems)]
        """For each problem, the best model at each iteration that improved on it."""

    def note_round(
        self, state: State, determined: Array, hypotheses: Hypotheses, scores: Array, usable: Lanes
    ) -> None:
        """Before the round is counted, but after its best models were refined."""
        models, origins, lanes = hypotheses
        done = of_host(state.statistics[:, :, 0]).samples
        counted = self._estimator.backend.xp.minimum(usable.counts, state.quota[:, 0, 0])
        arrays = (
            done,
            counted,
            determined.cumsum(axis=2),
            origins,
            models,
            scores,
            lanes.counts,
            state.best,
        )
        members = np.arange(len(self._records))[
            EVERYONE if state.members is None else state.members
        ]
        for problem, before, more, numbers, origin, own, score, count, best in zip(
            members, *map(self._estimator.backend.to_host, arrays), strict=True
        ):
            when = before + numbers[0, origin[0, :count].astype(int) % numbers.shape[1]]
            order = np.argsort(when, kind="stable")
            leads = score[0, order] >= np.maximum.accumulate(score[0, order])
            for lane in order[leads & (score[0, order] > self._records[problem])]:
                self._note(problem, when[lane], own[:, lane], score[0, lane])
            self._note(problem, before + more, best[PARAMS, 0], best[SCORE, 0])

    def improvements(self, all_rows: Rows) -> list[list[Improvement]]:
        """Each problem's records, in the data's frame and with their support among all rows."""
        estimator, backend = self._estimator, self._estimator.backend
        counts = np.array([len(models) for models in self._models])
        if not counts.any():
            return [[] for _ in counts]
        table = np.zeros((len(counts), estimator.layout.size, counts.max()))
        for own, models in zip(table, self._models, strict=True):
            for lane, params in enumerate(models.values()):
                own[:, lane] = params
        lanes, table = backend.lanes(counts), backend.xp.asarray(table)
        measured = backend.to_host(estimator.refine(table, lanes, all_rows, passes=1))
        restored = backend.to_host(estimator.restore(table, lanes, all_rows))
        return [
            [
                Improvement(
                    when, estimator.layout.unflatten(params), int(sums[INLIERS]), float(sums[SCORE])
                )
                for when, params, sums in zip(models, own_params.T, own_sums.T, strict=False)
            ]
            for models, own_params, own_sums in zip(self._models, restored, measured, strict=True)
        ]

    def _note(self, problem: int, iteration: float, params: Array, score: float) -> None:
        if score > self._records[problem]:
            self._records[problem] = score
            self._models[problem][int(iteration)] = params.copy()


def ending_with(final: Improvement, earlier: list[Improvement]) -> list[Improvement]:
    """The improvements that hold on all rows, as opposed to on the subsample alone."""
    history: list[Improvement] = []
    for entry in earlier:
        to_beat = history[-1].score if history else 0
        if entry.iteration < final.iteration and to_beat < entry.score < final.score:
            history.append(entry)
    return [*history, final]
