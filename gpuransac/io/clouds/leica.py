"""Leica's text formats. A file of either kind may hold several scans, one after another."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from gpuransac.backends import Array
from gpuransac.io.clouds.text import filled_lines, promised_rows, rows
from gpuransac.io.clouds.xyz import read_xyz
from gpuransac.io.columns import Column, ReadError

_NAMES = {4: "x y z intensity", 6: "x y z red green blue", 7: "x y z intensity red green blue"}


def read_pts(path: Path) -> list[Column]:
    """Each scan is a count, and then its points. Other programs' ``.pts`` have just the points."""
    with path.open("rb") as file, filled_lines(file) as lines:
        if not (first := next(lines, "")).strip().isdecimal():
            return read_xyz(path)
        scans = [promised_rows(lines, _count(line)) for line in chain([first], lines)]
    return _joined(scans)


def read_ptx(path: Path) -> list[Column]:
    """The points in the frame that the scans are registered in, with NaN for a missing return."""
    with path.open("rb") as file, filled_lines(file) as lines:
        scans = [_registered(_count(line) * _count(next(lines, "")), lines) for line in lines]
    if not scans:
        raise ReadError("it is empty")
    return _joined(scans)


def _registered(count: int, lines: Iterator[str]) -> Array:
    # The scanner's position and axes, and then the pose, which multiplies rows from the right.
    try:
        pose = rows([next(lines) for _ in range(8)], least_width=3)[4:]
    except ReadError, StopIteration:
        raise ReadError("its PTX header is not valid: a scan has no pose") from None
    if pose.shape != (4, 4) or not np.isfinite(pose).all() or abs(pose[:3, 3]).max() > 1e-9:
        raise ReadError("its PTX header is not valid: a pose's last column must be 0, 0, 0, 1")

    scan = promised_rows(lines, count, least_width=3)  # a missing return may have no colour
    is_missing = ~scan[:, :3].any(axis=1)
    if count and not is_missing[-1] and np.isnan(scan[-1, -1]):
        raise ReadError("it is cut short in the last point of a scan")
    scan[:, :3] = scan[:, :3] @ pose[:3, :3] + pose[3, :3]
    scan[is_missing] = np.nan
    return scan


def _count(line: str) -> int:
    if not line.strip().isdecimal():
        raise ReadError(
            f"{line.strip()[:80]!r} stands where the size of a scan should: it holds other points "
            "than its header promises"
        )
    return int(line)


def _joined(scans: list[Array]) -> list[Column]:
    """The columns that all scans have."""
    scans = [scan for scan in scans if len(scan)] or [np.empty((0, 3))]
    if min(scan.shape[1] for scan in scans) < 3:
        raise ReadError("its points have fewer than 3 coordinates")
    named = [
        dict(zip(_NAMES.get(scan.shape[1], "x y z").split(), scan.T, strict=False))
        for scan in scans
    ]
    shared = [name for name in named[0] if all(name in scan for scan in named)]
    return [Column(name, np.concatenate([scan[name] for scan in named])) for name in shared]
