"""The `quality` keyword, in the form of the problems that it belongs to."""

from typing import Any

from gpuransac.backends import Array, module_of
from gpuransac.ransac.data.conversion import as_numbers
from gpuransac.ransac.data.problems import Listed, Problems, Stacked


def qualities(quality: Any, problems: Problems) -> Problems:
    """From one score for each row, which all problems share, or such an array for each problem."""
    count = len(problems.counts)
    if isinstance(quality, list | tuple) and any(hasattr(x, "__len__") for x in quality[:1]):
        arrays = [as_numbers(each, "quality") for each in quality]
        arrays = [_flat(each, problems.grids.get(at)) for at, each in enumerate(arrays)]
    else:
        arrays = _flat(as_numbers(quality, "quality"), problems.grids.get(0))
        if arrays.ndim == 1:
            arrays = module_of(arrays).broadcast_to(arrays, (count, len(arrays)))
    is_stacked = isinstance(problems, Stacked) and not isinstance(arrays, list)
    if not isinstance(arrays, list) and (arrays.ndim != 2 or count == 1 < len(arrays)):
        raise ValueError(f"quality must have one score for each row, not the shape {arrays.shape}")
    if len(arrays) != count:
        raise ValueError(f"quality must have one array per problem ({count}), not {len(arrays)}")
    for at, array in enumerate(arrays[:1] if is_stacked else arrays):
        if array.shape != ((rows := problems.counts[at]),):
            which = f"quality[{at}]" if count > 1 and not is_stacked else "quality"
            raise ValueError(
                f"{which} must have a score for each of {rows:,} rows, not shape {array.shape}"
            )
    return Stacked([arrays]) if is_stacked else Listed([[array] for array in arrays], {})


def _flat(scores: Array, grid: tuple[int, int] | None) -> Array:
    return scores.reshape(*scores.shape[:-2], -1) if scores.shape[-2:] == grid else scores
