"""The a contrario test of Moisan and Stival (IJCV 2004): is a model better than chance?

Its number of false alarms is how many models with as much support would be expected in rows that
have no structure. That is the models that samples can give, times the sizes that their support
could have, times the chance that so many of the other rows fall so near to one.
"""

from functools import cache
from math import pi
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.formula import Number, Vector, smallest, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.validation.consensus import Consensus
from gpuransac.ransac.validation.duplicates import distinct_count
from gpuransac.ransac.validation.null_models import null_rows

QUICK_ROWS = 128

_NULL_ROWS, _CAREFUL_NULL_ROWS, _MOST_NULL_NUMBERS = 512, 8192, 1 << 22
_CAREFUL_ROWS = 1024
_MARGIN = 15.0  # in the logarithm of the false alarms
_RADII = 3.0 ** np.arange(-2, 6)  # in thresholds
_THRESHOLD = 2  # its position among those radii
_WIDEST_BAND = 4  # the position of the widest radius within which a model may prove itself
_CORE = 0.65  # thresholds: two sigmas of three, which hold nearly as many inliers
_RELIABLE = 0.03  # with a smaller share of null rows within a radius, it follows from a wider one
_NEIGHBOURHOOD = 0.1  # of the data's extent
_UNEVEN = 1.1  # how much denser than its neighbourhood the middle of a mere blob is
_NEARLY_ALL = 0.75
_LEAST_RANGE = 10  # thresholds, which outliers would have if there were any


class _Kind(NamedTuple):
    """What the formula needs to know of a model."""

    sample_size: int
    solutions: int
    dimensions: int
    has_box: bool
    is_regression: bool

    @property
    def has_neighbourhood(self) -> bool:
        return self.has_box and not self.is_regression


def quick(estimator: Estimator, consensus: Consensus, inliers: Rows, is_stated: Array) -> Array:
    """(problems, 2, 1): the logarithm of the false alarms, and a row's chance of being an inlier.

    This takes some of the inliers, and errs towards chance.
    """
    return _estimate(estimator, consensus, inliers, None, _NULL_ROWS, is_stated)


def worst_case(alarms: Number, inliers: Number) -> Number:
    """For a quick estimate, which may have missed duplicates if it did not see all inliers."""
    return alarms + where(inliers > QUICK_ROWS, _MARGIN, 0.0)


def careful(estimator: Estimator, consensus: Consensus, is_stated: Array) -> Array:
    """The same with many more null rows, and with duplicates counted among the outliers too.

    `is_stated` tells a threshold that the user gave from one that was fitted to these rows.
    """
    backend, rows = estimator.backend, consensus.rows
    outliers = backend.compact(backend.map(_is_outlier, rows.lanes, consensus.squared), rows.lanes)
    distinct = distinct_count(estimator, rows.spread(backend, outliers, _CAREFUL_ROWS), outliers[1])
    inliers = rows.spread(backend, consensus.inliers, _CAREFUL_ROWS)
    count = int(np.clip(_MOST_NULL_NUMBERS // rows.table.shape[1], _NULL_ROWS, _CAREFUL_NULL_ROWS))
    return _estimate(estimator, consensus, inliers, distinct, count, is_stated)


def log_false_alarms(rows: Number, inliers: Number, chance: Number, sample_size: Number) -> Number:
    """For one solution a sample and one threshold. A model fits its own sample for nothing."""
    others = np.fmax(rows - sample_size, 1e-9)
    share = np.fmin(np.fmax((inliers - sample_size) / others, 1e-12), 1 - 1e-12)
    chance = np.fmax(np.fmin(chance, share), 1e-300)
    # Chernoff's bound on the binomial tail, and Stirling's on the number of samples.
    surprise = share * np.log(share / chance) + (1 - share) * np.log((1 - share) / (1 - chance))
    samples = sample_size * np.log(rows / sample_size) + others * np.log(rows / others)
    samples -= 0.5 * np.log(np.fmax(2 * pi * sample_size * others / rows, 1))
    return samples - others * surprise


def _estimate(
    estimator: Estimator,
    consensus: Consensus,
    inliers: Rows,
    distinct_outliers: Array,
    count: int,
    is_stated: Array,
) -> Array:
    backend, rows = estimator.backend, consensus.rows
    distinct = distinct_count(estimator, inliers, consensus.inliers[1])
    null, extent = null_rows(estimator, rows, inliers, count)
    expected = backend.total(
        _within_radii, null.lanes, estimator.classify(consensus.params, null)[1], extent
    )
    seen = backend.total(_within_radii, rows.lanes, consensus.squared, extent)
    dimensions = estimator.noise_dimensions or 1
    kind = _Kind(
        estimator.sample_size,
        estimator.solutions,
        dimensions,
        extent is not None,
        estimator.is_regression,
    )
    return backend.once(
        _tester(kind), seen, expected, extent, distinct, distinct_outliers, is_stated
    )


def _is_outlier(lane: Number, squared: Table) -> Number:
    return squared[lane][0] > 1


def _within_radii(lane: Number, row: Number, squared: Table, extent: Table | None) -> list[Number]:
    """Whether a row is within each radius, the neighbourhood and the core, and there at all."""
    neighbourhood = 0.0 if extent is None else _NEIGHBOURHOOD * extent[lane][0]
    return [
        squared[row][0] <= radius * radius for radius in (*_RADII, neighbourhood, _CORE, np.inf)
    ]


@cache
def _tester(kind: _Kind) -> Formula:
    def false_alarms(
        lane: Number,
        seen: Table,
        expected: Table,
        extent: Any,
        distinct_inliers: Table,
        distinct_outliers: Table | None,
        is_stated: Number,
    ) -> list[Number]:
        counts, chances = seen[lane], _chances(expected[lane], kind.dimensions)
        inliers, rows = counts[_THRESHOLD], np.fmax(counts[-1], 1)
        bands = range(_WIDEST_BAND + 1 if kind.has_neighbourhood else _THRESHOLD + 1)
        for band in bands:
            if kind.has_neighbourhood:
                nearby = _chance_nearby(counts, band, extent[lane][0], kind.dimensions)
                chances[band] = np.fmax(chances[band], nearby / rows)
            if band > _THRESHOLD:  # rough ground is thin against its extent, if not the threshold
                is_thin = _RADII[band + 1] < _NEIGHBOURHOOD * extent[lane][0]
                chances[band] = where(is_thin, chances[band], 1.0)
            elif kind.has_box:  # rows that all fit show nothing of where outliers lie
                bound = np.fmin((_RADII[band] / _LEAST_RANGE) ** kind.dimensions, chances[band])
                chances[band] = where(
                    (is_stated > 0) & (inliers >= _NEARLY_ALL * rows), bound, chances[band]
                )

        repeats = inliers - distinct_inliers[lane][0]
        outliers = rows - inliers if distinct_outliers is None else distinct_outliers[lane][0]
        rows = np.fmax(inliers - repeats + outliers, 1)
        proofs = [(counts[band], chances[band]) for band in bands]
        if kind.is_regression:  # a small table has no evidence to spare
            in_core, total = expected[lane][-2:]
            proofs.append((counts[-2], _upper_share(in_core, np.fmax(total, 1))))
        least = smallest(
            log_false_alarms(rows, count - repeats, chance, kind.sample_size)
            for count, chance in proofs
        )
        # With no row to spare, one model is expected and one was found.
        refits = kind.dimensions**2  # refinement reaches models that no sample gives
        spare = rows - kind.sample_size
        alarms = least + np.log(kind.solutions * refits * np.fmax(spare, 1))
        return [where(spare > 1e-3, alarms, 0.0), chances[_THRESHOLD]]

    return false_alarms


def _chances(counts: Vector, dimensions: int) -> list[Number]:
    """For each radius, an upper bound on the share of null rows within it."""
    total, chances, wider = np.fmax(counts[-1], 1), [], None
    for count in counts[len(_RADII) - 1 :: -1]:
        chance = _upper_share(count, total)
        if wider is not None:
            shrunk = np.fmax(wider * 3.0**-dimensions, count / total)
            chance = where(count >= _RELIABLE * total, chance, np.fmin(shrunk, chance))
        chances.append(wider := chance)
    return chances[::-1]


def _upper_share(count: Number, total: Number) -> Number:
    return (count + 2.5 * np.sqrt(count) + 3) / total


def _chance_nearby(counts: Vector, band: int, extent: Number, dimensions: int) -> Number:
    """The rows that a band would hold if it were only as dense as the shell around it.

    A blob is denser than its box, but holds no thin shape.
    """
    is_wider = _NEIGHBOURHOOD * extent > _RADII[band + 1]
    ratio = _RADII[band] / np.fmax(_NEIGHBOURHOOD * extent, _RADII[band + 1])
    in_shell = where(is_wider, counts[len(_RADII)], counts[band + 1]) - counts[band]
    return _UNEVEN * in_shell * ratio**dimensions / (1 - ratio**dimensions)
