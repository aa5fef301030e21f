"""Splitting a model's residuals into Gaussian noise and outliers, by the likeliest cut."""

from math import lgamma, log, pi
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array, module_of, on_host

_FEWEST_FOLDS = 1.5  # factors of e in distance, over which outliers may be spread
_PRIOR_INLIERS = 4  # or in a small table, a few rows that happen to line up would win
_PRIOR_A_PARAMETER = 2.5  # against a model of a minority, since each bends it towards more of them
_MAJORITY = 0.8
_BLURRED = 1 / 20  # noise, against the thinnest side of the box
_DECISIVE = 5.0  # a difference of likelihoods
_THINNER = 1 / 5
_DOUBTFUL_ROWS = 40  # with so few, that Gaussian is taken to be twice as wide
_TAIL = 0.9  # of the threshold
_FEWEST_SPARE_ROWS = 2  # beyond a sample, or the noise has no measure


class Split(NamedTuple):
    """On the host, with an entry for each problem."""

    likelihood: Array
    """Its logarithm, which is comparable between models of one problem."""
    noise: Array
    """The inliers' standard deviation along each dimension, if it were the same in all."""
    inliers: Array


def best_splits(
    residuals: Array, counts: Array, sides: Array, grain: Array, dimensions: int, sample_size: int
) -> tuple[Array, Split]:
    """Each problem's likeliest model, from (problems, models, rows) residuals; and its split."""
    problems, models, _ = residuals.shape
    rising = module_of(residuals).sort(residuals.reshape(problems * models, -1), axis=1)

    def likeliest(sides: Array) -> tuple[Array, Split]:
        rows, box, least = (x.repeat(models, axis=0) for x in (counts, sides, grain))
        splits = _split(rising, rows, box, least, dimensions, sample_size)
        splits = splits.reshape(-1, problems, models)
        best = splits[0].argmax(axis=1)
        return best, Split(*splits[:, np.arange(problems), best])

    best, wide = likeliest(sides)
    is_blur = wide.noise > _BLURRED * sides[:, 0]
    if not is_blur.any():
        return best, wide
    # Clutter is seldom even, and a wide Gaussian may then explain it better than the box does. So a
    # far thinner model wins if it stands out from clutter as dense as that Gaussian.
    width = np.sqrt(2 * pi * np.e) * np.fmax(wide.noise, grain) * (1 + _DOUBTFUL_ROWS / counts)
    dense = np.minimum(sides, width[:, None])
    other, thin = likeliest(dense)
    of_clutter = -(counts - sample_size) * np.log(dense[:, :dimensions]).sum(axis=1)
    stands_out = thin.likelihood > of_clutter + _DECISIVE
    wins = is_blur & stands_out & (thin.noise < _THINNER * wide.noise)
    thin = thin._replace(likelihood=np.maximum(thin.likelihood, wide.likelihood))
    return np.where(wins, other, best), Split(*np.where(wins, thin, wide))


@np.errstate(all="ignore")
def _split(
    rising: Array, counts: Array, sides: Array, grain: Array, dimensions: int, sample_size: int
) -> Array:
    """The fields of `Split`, from (models, rows) rising residuals, with NaN beyond the counts.

    Outliers are taken to fill a box of these `sides`, or else to be spread over many scales, so
    that gross ones cannot hide those that are merely far. Noise is credited down to the `grain`
    alone, since a few rows of whole numbers often fit a model exactly.
    """
    xp = module_of(rising)
    rising = xp.minimum(rising, 1e150)
    rows, grain = xp.asarray(counts)[:, None], xp.asarray(grain)[:, None]
    inliers = xp.arange(1.0, rising.shape[1] + 1)
    outliers, squares = rows - inliers, xp.cumsum(rising * rising, axis=1)
    logs = xp.where(outliers >= 0, xp.log(xp.maximum(rising, grain)), 0)
    logs_within = xp.cumsum(logs, axis=1)

    # A model can pass through a sample's worth of rows whatever they are, so those prove nothing.
    spare, logs_spare = inliers - sample_size, logs_within - logs_within[:, sample_size - 1, None]
    of_inliers, widths = -np.inf, dimensions
    for count in _fewer(dimensions):  # the noise may lie mostly in one target, or one direction
        variance = xp.maximum(squares / (count * spare), grain * grain)
        own = -0.5 * (count * spare * xp.log(2 * pi * variance) + squares / variance)
        own += spare * (_sphere(count) - _sphere(dimensions)) - (dimensions - count) * logs_spare
        widths = xp.where(own > of_inliers, sigmas(count) ** 2 / count, widths)
        of_inliers = xp.fmax(own, of_inliers)
    reach = xp.sqrt(widths * squares / spare)

    in_box = -outliers * xp.asarray(np.log(sides[:, :dimensions]).sum(axis=1))[:, None]
    folds = xp.maximum(xp.take_along_axis(logs, rows - 1, axis=1) - logs, _FEWEST_FOLDS)
    by_scale = -outliers * (_sphere(dimensions) + xp.log(folds))
    by_scale -= dimensions * (logs_within[:, -1:] - logs_within)
    # Cut in its middle, Gaussian noise itself would pass for such outliers.
    is_in_tail = xp.roll(rising, -1, axis=1) > _TAIL * xp.maximum(reach, sigmas(dimensions) * grain)
    of_outliers = xp.where(is_in_tail, xp.maximum(in_box, by_scale), in_box)

    of_labels = -xp.cumsum(xp.log((outliers + 1) / inliers), axis=1)  # rows choose inliers
    share = inliers / rows
    is_minority = xp.clip((_MAJORITY - share) / (_MAJORITY - 0.5), 0, 1)
    prior = _PRIOR_INLIERS * xp.log(share) - _PRIOR_A_PARAMETER * sample_size * is_minority
    likelihood = of_inliers + of_outliers + of_labels + prior
    is_valid = (spare >= xp.minimum(_FEWEST_SPARE_ROWS, rows - sample_size)) & (outliers >= 0)
    likelihood = xp.where(is_valid & xp.isfinite(likelihood), likelihood, -np.inf)

    models, cut = xp.arange(len(rising)), likelihood.argmax(axis=1)
    noise = reach[models, cut] / sigmas(dimensions)
    return on_host(xp.stack([likelihood[models, cut], noise, inliers[cut]]))


def _fewer(dimensions: int) -> list[int]:
    return sorted({dimensions, *[1 << power for power in range(dimensions.bit_length())]})


def _sphere(dimensions: int) -> float:
    """The logarithm of the unit sphere's area."""
    return log(2) + dimensions / 2 * log(pi) - lgamma(dimensions / 2)


def sigmas(dimensions: int) -> float:
    """The radius that holds 99.73% of Gaussian noise, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * dimensions)
    return float(np.sqrt(dimensions * (1 - variance + 2.78 * np.sqrt(variance)) ** 3))
