"""Proposing models from neighbourhoods, and from all free rows.

A structure that is a thousandth of a cloud may fill one cell of it. So the free rows are cut into
cells of several sizes, which the engine fits as one batch of small problems.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array, module_of, on_host
from gpuransac.detection.kinds import Kind
from gpuransac.detection.scene import FREE, some_of
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.engine import explore
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE
from gpuransac.ransac.options import rows_for
from gpuransac.ransac.plans import subsample_size
from gpuransac.ransac.stages.termination import iterations_for
from gpuransac.ransac.state import Statistics
from gpuransac.slices import pieces

SHELL = 3.0
"""A model's *contrast* is its score against that under a threshold so many times as wide. It is
near 1 for a true structure, 0.55 for a tangent, and a third for a slice through anything."""

_ROWS_OF_A_CELL = 128  # that are looked at
_SAMPLES_IN_A_CELL = 4  # at least
_LEAST_SHARE = 0.1  # of a cell
_FEW_CELLS = 32  # from there on, every second size is enough
_CELLS_AT_ONCE = 4096
_SEEDS = 24
_QUICK_ITERATIONS = 2048
_SMALLEST_SUBSAMPLE = 1024
_SUBSAMPLED_INLIERS = 64  # of the smallest instance that is sought
_MOST_REFINED = 1 << 20  # proposals times rows
_GROWING_PASSES = 8
_HOPEFUL = 0.6  # of `min_inliers`
_CLEAR_CONTRAST = 0.85  # beyond it, only size decides between proposals
_DOUBLINGS_A_CONTRAST = 40  # so 0.025 more contrast is worth twice the rows


class Proposals(NamedTuple):
    models: Array
    """(proposals, parameters)."""
    seeds: Array
    """For each, some of its inliers."""
    contrasts: Array
    merits: Array
    """Sharp ones go first, and among those large ones. Both are on the host."""

    def among(self, kept: Array) -> Proposals:
        there = module_of(self.seeds).asarray(kept)
        return Proposals(
            self.models[there], self.seeds[there], self.contrasts[kept], self.merits[kept]
        )


class Coverage(NamedTuple):
    """What the samples from all free rows have ruled out."""

    iterations: int
    converged: bool
    confidence: float
    has_samples: bool
    has_models: bool


def cut_into_cells(
    free: Array, smallest: int, sample_size: int, most: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """(cells, rows) of indices, with the rows that each stands for; at `most` so many of a size."""
    xp, fewest = module_of(free), _SAMPLES_IN_A_CELL * sample_size
    by_width: dict[int, list[tuple[int, int]]] = {}
    size = max(int(0.7 * smallest), fewest)
    while (count := len(free) // size) > 1:
        # The cuts move, so that a structure on one may lie whole in a cell the next time.
        starts = np.arange(count + 1) * size - rng.integers(size)
        starts = rng.permutation(starts.clip(0, len(free) - size))[:most]
        own = by_width.setdefault(min(size, max(_ROWS_OF_A_CELL, fewest)), [])
        own += [(start, size) for start in starts.tolist()]
        size *= 4 if count > 2 * _FEW_CELLS else 2
    for width, cells in by_width.items():
        for piece in pieces(len(cells), _CELLS_AT_ONCE):
            starts, sizes = np.array(cells[piece]).T
            edges = np.arange(width + 1) * sizes[:, None] // width
            places = starts[:, None] + rng.integers(edges[:, :-1], edges[:, 1:])
            yield free[xp.asarray(places)], sizes


def from_cells(
    kind: Kind, free: Array, smallest: int, most: int, rng: np.random.Generator
) -> Iterator[Proposals]:
    solver = kind.solver_for(free)
    for cells, sizes in cut_into_cells(free, smallest, solver.sample_size, most, rng):
        rows = kind.normalised(cells)
        best, now = kind.search_quickly(rows, solver, int(rng.integers(2**63)))
        if now.score.any():
            least = solver.sample_size + _LEAST_SHARE * cells.shape[1]
            yield _rated(kind, best, rows, cells, sizes, least)


def from_all(
    kind: Kind, free: Array, smallest: int, is_thorough: bool, rng: np.random.Generator
) -> tuple[list[Proposals], Coverage]:
    """Only samples of all free rows can find an instance that is scattered."""
    options, count, xp = kind.options, len(free), kind.scene.xp
    is_minimal = options.sample_size == kind.estimator.sample_size and options.sample_size > 1
    solver = kind.solver_for(free) if is_minimal else kind.checking
    size = rows_for(
        solver.sample_size if is_minimal else options.sample_size, count, solver.sample_size
    )
    size = min(int(size), count)
    needed = iterations_for(max(smallest, size), count, size, options.confidence)
    most = options.max_iterations if is_thorough else _QUICK_ITERATIONS
    cap = int(min(max(needed, options.min_iterations, 1), most, options.max_iterations))
    options = options._replace(
        max_iterations=cap,
        min_iterations=min(options.min_iterations, cap),
        sample_size=size,
        sought_share=smallest / count,
        seed=int(rng.integers(2**63)),
    )
    enough = max(_SUBSAMPLED_INLIERS * count // smallest, _SMALLEST_SUBSAMPLE)
    enough = min(enough, subsample_size(kind.options, solver.sample_size))
    picked = some_of(free, max(enough, 2 * size), rng)
    if (quality := kind.scene.quality) is not None:
        ranks = xp.where(xp.isnan(quality[picked]), np.inf, -quality[picked])
        picked = picked[xp.argsort(ranks, kind="stable")]
    rows = kind.normalised(picked[None])
    optima, columns = explore(solver, rows, options, quality is not None)

    now = Statistics(*np.ravel(columns).tolist())
    of_smallest = 1 - (1 - options.confidence) ** (now.iterations / max(needed, 1))
    coverage = Coverage(
        int(now.iterations),
        bool(now.converged or now.iterations >= needed),
        float(max(-np.expm1(now.log_risk), of_smallest)),
        bool(now.samples),
        bool(now.models),
    )
    if not now.score:
        return [], coverage
    best = xp.ascontiguousarray(optima[0].T[optima[0, SCORE] > 0])
    lanes = kind.backend.full_lanes(len(best), len(picked))
    rows = Rows(rows.table, lanes, rows.setting.repeat(len(best), axis=0))
    cells = xp.broadcast_to(picked, (len(best), len(picked)))
    least = 0.2 * smallest * len(picked) / count
    return [_rated(kind, best, rows, cells, np.full(len(best), count), least)], coverage


def hopeful(
    kind: Kind, proposals: Proposals, free: Array, least: int, rng: np.random.Generator
) -> Proposals:
    """Those that may come to so many inliers, if it is cheap to refine them all and see."""
    is_open = (kind.scene.owners[proposals.seeds] <= FREE).mean(axis=1) > 0.5
    proposals = proposals.among(np.flatnonzero(on_host(is_open)))
    count = len(proposals.merits)
    looked_at = min(_SUBSAMPLED_INLIERS * len(free) // least, len(free))
    if not 0 < count * looked_at <= _MOST_REFINED:
        return proposals
    rows = kind.normalised(some_of(free, looked_at, rng)[None], with_normals=False)
    models = proposals.models.T[None].astype(rows.table.dtype, "C")
    refined = kind.estimator.refine(
        models, kind.backend.full_lanes(1, count), rows, _GROWING_PASSES
    )
    inliers = on_host(refined[0, INLIERS]) * len(free) / looked_at
    return proposals.among(np.flatnonzero(inliers >= _HOPEFUL * least))


def _rated(
    kind: Kind, best: Array, rows: Rows, cells: Array, sizes: Array, least: float
) -> Proposals:
    """From each cell's refined model, if it has over so many inliers."""
    backend, xp, (count, width) = kind.backend, kind.scene.xp, cells.shape
    models = xp.ascontiguousarray(best[:, PARAMS])
    if len(rows.table) < count:
        rows = rows._replace(table=rows.table.repeat(count, axis=0))
    places, inliers = backend.compact(kind.checking.classify(models, rows)[0], rows.lanes)
    each = xp.arange(count)[:, None]
    seeds = cells[each, places[each, 0, xp.arange(_SEEDS) * inliers.counts[:, None] // _SEEDS]]

    shell = rows._replace(table=rows.table[:, : kind.estimator.width]).widened(backend, SHELL)
    loose = kind.estimator.score(models[:, :, None], backend.full_lanes(count, 1), shell)
    scores, counts = on_host(best[:, [SCORE, INLIERS]]).T.astype(float)
    free_fits = kind.estimator.sample_size / 2
    contrasts = np.fmax(scores - free_fits, 0) / np.fmax(on_host(loose)[:, 0, 0], 1)
    merits = np.log2(np.fmax(scores, 1) * sizes / width)
    merits += _DOUBLINGS_A_CONTRAST * np.minimum(contrasts, _CLEAR_CONTRAST)
    found = Proposals(models.astype(np.float64), seeds, contrasts, merits)
    return found.among(np.flatnonzero(counts > least))
