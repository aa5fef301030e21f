"""LAS and LAZ scans."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gpuransac.backends import Array
from gpuransac.io.columns import Column, ReadError, import_extra

_POINTS_AT_ONCE = 1_000_000  # so that memory follows what a file holds, not what it promises
_FINEST_STEP = 1e-6


def read_las(path: Path) -> list[Column]:
    scan = _load(path)
    others = [name for name in scan.point_format.dimension_names if name not in ("X", "Y", "Z")]
    fields = {name: np.asarray(scan[name]) for name in ("x", "y", "z", *others)}
    return [Column(name, values) for name, values in fields.items() if values.ndim == 1]


def write_las(
    file: BinaryIO, source: Path | None, points: Array, labels: Array, compress: bool
) -> None:
    """A copy of the source with a ``label`` for each point; or else a scan of the finite points."""
    laspy = import_las()
    if source is None:
        is_finite = np.isfinite(points).all(axis=1)
        scan, labels = _new_scan(laspy, points[is_finite]), labels[is_finite]
    else:
        scan = _load(source)
        for records in filter(None, (scan.vlrs, scan.evlrs)):  # their offsets would be stale
            records[:] = [record for record in records if record.user_id != "copc"]
    if "label" in scan.point_format.extra_dimension_names:
        scan.remove_extra_dim("label")
    scan.add_extra_dim(laspy.ExtraBytesParams("label", "i4", "instance, or -1"))
    scan.label = labels
    scan.write(file, do_compress=compress)


def import_las() -> Any:
    import_extra("lazrs", "LAS and LAZ files")
    return import_extra("laspy", "LAS and LAZ files")


def _load(path: Path) -> Any:
    laspy = import_las()
    with path.open("rb") as file:
        try:
            reader = laspy.open(file, closefd=False)
            header = reader.header
            needed = header.offset_to_point_data + header.point_count * header.point_format.size
            room = header.start_of_first_evlr if header.number_of_evlrs else path.stat().st_size
            if not header.are_points_compressed and needed > min(room, path.stat().st_size):
                raise ReadError(
                    f"it is cut short: its header promises {header.point_count:,} points"
                )
            chunks = [chunk.array for chunk in reader.chunk_iterator(_POINTS_AT_ONCE)]
        except (ReadError, MemoryError):
            raise
        except Exception as error:  # of laspy, struct, NumPy or the decompressor
            raise ReadError(f"it is no LAS file, or is damaged or cut short ({error})") from None
    records = np.concatenate(chunks or [np.empty(0, header.point_format.dtype())])
    return laspy.LasData(header, laspy.PackedPointRecord(records, header.point_format))


def _new_scan(laspy: Any, points: Array) -> Any:
    header = laspy.LasHeader(point_format=6, version="1.4")
    if len(points):
        header.offsets = np.round(np.median(points, axis=0))
        reach = max(abs(points - header.offsets).max() / 2**30, _FINEST_STEP)
        header.scales = np.full(3, 10 ** np.ceil(np.log10(reach)))
    scan = laspy.LasData(header)
    scan.xyz = points
    return scan
