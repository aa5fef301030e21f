"""Writing labels into a LAS or LAZ scan, with all else that it holds kept as it is."""

import io
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
lazy import laspy

from gpuransac.backends import Array
from gpuransac.io.clouds.las import descriptors, load

_FINEST_STEP = 1e-6
_DESCRIPTION = "gpuransac instance, or -1"
_EXTENDED_RECORD = struct.Struct("<2x16sHQ32x")  # its user, number and length
_WAVEFORMS = b"LASF_Spec", 65535
_WAVEFORM_POINTER = 227  # in the header


def write_labelled_copy(
    file: BinaryIO, source: Path, labels: Array, compress: bool, las_class: int | None = None
) -> None:
    scan = load(source)
    for records in filter(None, (scan.vlrs, scan.evlrs)):  # their offsets would be stale
        records[:] = [record for record in records if record.user_id != "copc"]
    least = laspy.LasHeader(point_format=scan.point_format.id).version  # 1.0 cannot be written
    scan.header.version = max(scan.header.version, least, key=str)
    waveforms = scan.header.start_of_waveform_data_packet_record
    _add_labels(scan, labels, las_class)
    content = _encoded(scan, compress)
    if waveforms:
        _restore_waveforms(content, source, waveforms, scan.header.start_of_first_evlr)
    file.write(content.getbuffer())


def write_new_scan(
    file: BinaryIO, points: Array, labels: Array, compress: bool, las_class: int | None = None
) -> None:
    """A scan of the finite points."""
    is_finite = np.isfinite(points).all(axis=1)
    points, labels = points[is_finite], labels[is_finite]
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.global_encoding.wkt = True  # which the standard requires of this format
    header.global_encoding.synthetic_return_numbers = True
    if len(points):
        header.offsets = np.round(np.median(points, axis=0))
        reach = max(abs(points - header.offsets).max() / 2**30, _FINEST_STEP)
        header.scales = np.full(3, 10 ** np.ceil(np.log10(reach)))
    scan = laspy.LasData(header)
    scan.xyz = points
    scan.return_number[:] = scan.number_of_returns[:] = 1
    _add_labels(scan, labels, las_class)
    file.write(_encoded(scan, compress).getbuffer())


def _add_labels(scan: Any, labels: Array, las_class: int | None) -> None:
    if las_class is not None:
        scan.classification = np.where(labels >= 0, las_class, scan.classification)
    before = descriptors(scan)
    theirs = [x.name for x in scan.point_format.extra_dimensions if x.description != _DESCRIPTION]
    name = "instance" if "label" in theirs else "label"
    if name in theirs or name not in scan.point_format.extra_dimension_names:
        scan.add_extra_dim(laspy.ExtraBytesParams(name, "i4", _DESCRIPTION))
    scan[name] = labels

    # laspy would describe the dimensions anew, without no_data and with wrong ranges.
    after = descriptors(scan)
    for key, described in after.items():
        if key in before and key != name:
            after[key] = before[key]
        elif described.data_type:
            described.options &= ~(described.MIN_BIT_MASK | described.MAX_BIT_MASK)
    [old] = scan.vlrs.extract("ExtraBytesVlr")
    content = b"".join(map(bytes, after.values()))
    scan.vlrs.append(laspy.VLR(old.user_id, old.record_id, old.description, content))


def _encoded(scan: Any, compress: bool) -> io.BytesIO:
    content = io.BytesIO()  # the compressor would hide why a write to a file failed
    with laspy.LasWriter(
        content, scan.header, compress, closefd=False, encoding_errors="ignore"
    ) as writer:
        writer.write_points(scan.points)
        if scan.evlrs:
            writer.write_evlrs(scan.evlrs)
    return content


def _restore_waveforms(content: io.BytesIO, source: Path, start: int, following: int) -> None:
    """laspy loses the header's pointer to them, and leaves those of LAS 1.3 out."""
    place = _find_waveforms(content)
    if place is None:
        with source.open("rb") as file:
            file.seek(min(start, source.stat().st_size))
            record = file.read(following - start if following > start else -1)
        place = content.seek(0, io.SEEK_END) if record else 0
        content.write(record)
    content.seek(_WAVEFORM_POINTER)
    content.write(place.to_bytes(8, "little"))


def _find_waveforms(content: io.BytesIO) -> int | None:
    """Among the extended records that were written."""
    content.seek(0)
    header = laspy.LasHeader.read_from(content)
    place: int = header.start_of_first_evlr
    for _ in range(header.number_of_evlrs):
        content.seek(place)
        user, number, length = _EXTENDED_RECORD.unpack(content.read(_EXTENDED_RECORD.size))
        if (user.rstrip(b"\0"), number) == _WAVEFORMS:
            return place
        place += _EXTENDED_RECORD.size + length
    return None
