"""LAS and LAZ scans."""

import io
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from gpuransac.backends import Array
from gpuransac.io.columns import Column, ReadError, import_extra
from gpuransac.io.las_checks import check_chunks, check_points, check_records

_POINTS_AT_ONCE = 1_000_000  # so that memory follows what a file holds, not what it promises
_FINEST_STEP = 1e-6
_DESCRIPTION = "gpuransac instance, or -1"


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
        least = laspy.LasHeader(point_format=scan.point_format.id).version  # 1.0 cannot be written
        scan.header.version = max(scan.header.version, least, key=str)
    theirs = [x.name for x in scan.point_format.extra_dimensions if x.description != _DESCRIPTION]
    name = "instance" if "label" in theirs else "label"
    if name in theirs or name not in scan.point_format.extra_dimension_names:
        scan.add_extra_dim(laspy.ExtraBytesParams(name, "i4", _DESCRIPTION))
    scan[name] = labels
    content = io.BytesIO()  # the compressor would hide why a write failed
    with laspy.LasWriter(
        content, scan.header, compress, closefd=False, encoding_errors="ignore"
    ) as writer:
        writer.write_points(scan.points)
        if scan.evlrs:
            writer.write_evlrs(scan.evlrs)
    file.write(content.getbuffer())


def import_las() -> Any:
    import_extra("lazrs", "LAS and LAZ files")
    return import_extra("laspy", "LAS and LAZ files")


def _load(path: Path) -> Any:
    laspy = import_las()
    with path.open("rb") as file:
        try:
            check_records(file, size := path.stat().st_size)
            reader = laspy.open(file, closefd=False)
            if (header := reader.header).are_points_compressed:
                check_chunks(file, header, size, import_extra("lazrs", "LAZ files"))
            else:
                check_points(header, size)
            chunks = [chunk.array for chunk in reader.chunk_iterator(_POINTS_AT_ONCE)]
        except ReadError:
            raise
        except Exception as error:  # of laspy, struct, NumPy or the decompressor
            raise ReadError(f"it is damaged or cut short: {error!r}") from None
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
