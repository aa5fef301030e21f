"""Reading LAS and LAZ scans."""

from pathlib import Path
from typing import Any

import numpy as np
lazy import laspy

from gpuransac.backends import Array
from gpuransac.io.clouds.las_checks import check_chunks, check_points, check_records
from gpuransac.io.columns import Column, numbered

_POINTS_AT_ONCE = 1_000_000  # so that memory follows what a file holds, not what it promises


def read_las(path: Path) -> list[Column]:
    """A withheld point counts as deleted, but keeps its row so that labels line up."""
    scan = load(path)
    is_withheld = np.asarray(scan.withheld, bool)
    absent = {
        name: _equal(scan.points.array[name], described.no_data)
        for name, described in descriptors(scan).items()
        if described.data_type and described.no_data is not None
    }
    others = [name for name in scan.point_format.dimension_names if name not in ("X", "Y", "Z")]
    found = []
    for name in ("x", "y", "z", *others):
        is_absent = is_withheld[:, None] | absent[name] if name in absent else is_withheld[:, None]
        found += numbered(name, np.asarray(scan[name]), is_absent)
    return found


def load(path: Path) -> Any:
    with path.open("rb") as file:
        check_records(file, size := path.stat().st_size)
        reader = laspy.open(file, closefd=False)
        if (header := reader.header).are_points_compressed:
            check_chunks(file, header, size)
        else:
            check_points(header, size)
        chunks = [chunk.array for chunk in reader.chunk_iterator(_POINTS_AT_ONCE)]
    records = np.concatenate(chunks or [np.empty(0, header.point_format.dtype())])
    return laspy.LasData(header, laspy.PackedPointRecord(records, header.point_format))


def descriptors(scan: Any) -> dict[str, Any]:
    """The file's own description of each extra dimension."""
    records = scan.vlrs.get("ExtraBytesVlr")[:1]
    return {x.format_name(): x for record in records for x in record.extra_bytes_structs}


def _equal(stored: Array, no_data: Array) -> Array:
    """``no_data`` is a stored value, before any scale and offset."""
    return (stored[:, None] if stored.ndim == 1 else stored) == np.asarray(no_data, stored.dtype)
