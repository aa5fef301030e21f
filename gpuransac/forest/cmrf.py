"""The removal rule of CM-RF, which drops trees that are both like another and weak.

From "Research on Algorithm of Image Classification Model Selection for UAV Patrol".
"""

from typing import Any

import numpy as np

from gpuransac.arguments import checked_number
from gpuransac.backends import Array, on_host

_DECIMALS = 9  # distances that agree this far are tied


def cmrf_select(
    distances: Any, accuracy: Any, t: float | None = None, beta: float | None = None
) -> Array:
    """The trees that CM-RF keeps, as rising indices.

    The pairs i < j whose distance is above 0 and below `t` are visited in rising order of
    (distance, i, j). If neither tree is gone and tree i's accuracy is below `beta`, it is removed.

    Args:
        distances: From `pairwise_distances`.
        accuracy: Each tree's, as from `tree_accuracy`.
        t: By default, just above the lower quartile of the distances that are not zero.
        beta: By default, the median accuracy.
    """
    distances, accuracy = (np.asarray(on_host(x), np.float64) for x in (distances, accuracy))
    trees = accuracy.size
    if accuracy.ndim != 1 or distances.shape != (trees, trees) or not trees:
        raise ValueError(
            "distances must be (trees, trees) and accuracy (trees,), not "
            f"{distances.shape} and {accuracy.shape}"
        )
    to_later = [row[tree + 1 :].round(_DECIMALS) for tree, row in enumerate(distances)]
    t = _default_t(to_later) if t is None else np.round(checked_number("t", t), _DECIMALS)
    beta = np.median(accuracy) if beta is None else checked_number("beta", beta)

    # A tree's fate depends only on later trees. So going backwards finds the distance at which
    # each goes, without sorting the pairs. At an equal distance, the earlier tree's pair is first.
    removed_at = np.full(trees, np.inf)
    for tree in np.flatnonzero(accuracy < beta)[::-1]:
        own = to_later[tree]
        is_visited = (own > 0) & (own < t) & (own <= removed_at[tree + 1 :])
        removed_at[tree] = own.min(where=is_visited, initial=np.inf)
    return np.flatnonzero(removed_at == np.inf)


def _default_t(to_later: list[Array]) -> Any:
    positive = np.concatenate([own[own > 0] for own in to_later])
    if not len(positive):
        return 0.0
    quartile = np.quantile(positive, 0.25, overwrite_input=True)
    return np.round(quartile + 10.0**-_DECIMALS, _DECIMALS)
