"""Bare float32 records, as KITTI and nuScenes store their sweeps.

Such a file does not say how many floats a point has, and the wrong number scrambles the
coordinates. So the usual number is taken only if the values bear it out.
"""

from pathlib import Path

import numpy as np

from gpuransac.backends import Array
from gpuransac.io.columns import Column, ReadError, named

_KITTI = ("x", "y", "z", "intensity")
_NUSCENES = (*_KITTI, "ring")
_WIDEST = 16
_FLOATS_TO_JUDGE_BY = 100_000
_BINS = 8
_NEARLY_BEST = 0.8  # a multiple of the width gains a little where the beams take turns


def read_floats(path: Path, floats_per_point: int | None = None) -> list[Column]:
    content = path.read_bytes()
    values = np.frombuffer(content, "<f4", len(content) // 4)
    usual = [_NUSCENES, _KITTI] if path.name.lower().endswith(".pcd.bin") else [_KITTI]
    width = floats_per_point or _confirmed_width(values, [len(names) for names in usual])
    if len(content) % (4 * width):
        raise ReadError(f"it is cut short, or does not have {width} floats a point")

    table = values.reshape(-1, width)
    sizes = abs(table[:_FLOATS_TO_JUDGE_BY, :3])
    is_wild = (sizes > 1e15) & (sizes < np.inf) | (sizes > 0) & (sizes < 1e-25)
    if is_wild.sum() > 0.02 * is_wild.size:
        raise ReadError("it does not hold coordinates as float32; save the points as NPY")
    return named(next((names for names in usual if len(names) == width), "xyz"), table)


def _confirmed_width(values: Array, usual: list[int]) -> int:
    evidence = _evidence(values[:_FLOATS_TO_JUDGE_BY])
    likeliest = max(evidence, key=evidence.__getitem__)
    for width in [width for width in usual if len(values) % width == 0]:
        if likeliest == 1:  # the values tell nothing, so the file's size must
            is_alone = all(len(values) % other for other in {3, 4, 5, 6, 7} - {width})
            if not len(values) or (is_alone and not (values[3::width] < 0).any()):
                return width
        elif evidence[width] >= _NEARLY_BEST * evidence[likeliest] and all(
            evidence[width] > evidence[part] for part in range(1, width) if width % part == 0
        ):
            return width
    guess = f"its values repeat every {likeliest}" if likeliest > 1 else "its values do not tell"
    if likeliest in usual:
        raise ReadError(f"it is cut short: a KITTI or nuScenes scan has whole points, and {guess}")
    raise ReadError(
        f"it may not have the 4 floats a point of a KITTI scan ({guess}); give their number with "
        "--floats-per-point"
    )


def _evidence(values: Array) -> dict[int, float]:
    """For each width, how much better its columns explain the values than one column does.

    This is the gain in log-likelihood of a histogram for each column, less a penalty of three
    times what chance would gain.
    """
    bins = np.searchsorted(np.sort(values), values) * _BINS // max(len(values), 1)
    evidence = {1: 0.0}
    for width in range(2, min(_WIDEST, len(values) // 2) + 1):
        cells = np.arange(len(values)) % width * _BINS + bins
        seen = np.bincount(cells, minlength=width * _BINS).reshape(width, _BINS)
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0))[seen > 0] / len(values)
        gain = (seen[seen > 0] * np.log(seen[seen > 0] / expected)).sum()
        evidence[width] = gain - 1.5 * (width - 1) * (_BINS - 1)
    return dict.fromkeys(range(1, _WIDEST + 1), -np.inf) | evidence
