"""Keeping a model among matches from taking part of the next motion or plane."""

import numpy as np

from gpuransac.backends import Array, on_host
from gpuransac.detection.coherence import Coherence
from gpuransac.detection.growing import Candidate

_CORE = 1.6  # times the median distance, within which rows are an instance's best
_ALWAYS_CORE = 0.2  # thresholds, within which they are so in any case
_CORE_STEPS = 3
_SIGNIFICANT = 3.0  # as an F statistic
_TIGHTER = 0.85  # of the squared distances


def trimmed(found: Candidate, coherence: Coherence, least: int) -> Candidate:
    """Its one structure's best rows. The rest stay free, and get their labels in the end."""
    kind, (model, own) = found.kind, _one_structure(found, coherence, least)
    for _ in range(_CORE_STEPS):
        squares = kind.squares(model, own)
        rows = own[squares <= max(_CORE**2 * np.median(on_host(squares)), _ALWAYS_CORE**2)]
        model = kind.refitted(model, rows)
    return found._replace(model=model, rows=rows, agreeing=rows)


def _one_structure(found: Candidate, coherence: Coherence, least: int) -> tuple[Array, Array]:
    """The largest group of neighbours, if a model for each group is clearly better than one.

    Two small objects that move apart often fit one epipolar geometry within the threshold.
    """
    kind, numbers = found.kind, coherence.groups(found.rows)
    sizes = np.bincount(on_host(numbers))
    large = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= least)]
    groups = [found.rows[numbers == number] for number in large.tolist()]
    if not groups:
        return found.model, found.rows
    models = [kind.refitted(found.model, rows) for rows in groups]
    if len(groups) == 1:
        return models[0], groups[0]
    together = sum(float(kind.squares(found.model, x).clip(0, 1).sum()) for x in groups)
    apart = sum(float(kind.squares(*x).clip(0, 1).sum()) for x in zip(models, groups, strict=True))
    dof, measured = kind.estimator.dof, kind.estimator.noise_dimensions * sizes[large].sum()
    gain = (together - apart) * (measured - len(groups) * dof) / ((len(groups) - 1) * dof)
    if gain > _SIGNIFICANT * max(apart, 1e-4 * measured) and apart < _TIGHTER * together:
        return models[0], groups[0]
    return found.model, found.rows
