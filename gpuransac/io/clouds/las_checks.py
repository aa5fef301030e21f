"""Whether a LAS file's counts suit its size. Its readers trust them, and can hang or abort."""

import struct
from typing import Any, BinaryIO

lazy import lazrs

from gpuransac.io.columns import ReadError

_RECORD, _EXTENDED_RECORD = 54, 60  # the bytes of their headers
_LARGEST_CHUNK = 50_000_000  # points; the usual is 50,000
_DAMAGED = "it is damaged or cut short: {}"


def check_records(file: BinaryIO, size: int) -> None:
    head = file.read(375)
    file.seek(0)
    if not head.startswith(b"LASF"):
        raise ReadError("this is not a LAS or LAZ file")
    start, records = struct.unpack_from("<LL", head, 96)
    extended = struct.unpack_from("<L", head, 243)[0] if head[25] >= 4 else 0
    if not records * _RECORD <= start <= size or extended * _EXTENDED_RECORD > size:
        raise ReadError(_DAMAGED.format("its header promises more records than it can hold"))


def check_points(header: Any, size: int) -> None:
    """Of a file that is not compressed."""
    others = header.start_of_waveform_data_packet_record, header.start_of_first_evlr
    end = min([size, *[at for at in others if at >= header.offset_to_point_data]])
    held = (end - header.offset_to_point_data) // header.point_format.size
    if held != header.point_count:
        raise ReadError(f"its header promises {header.point_count:,} points, but it holds {held:,}")


def check_chunks(file: BinaryIO, header: Any, size: int) -> None:
    """Of a LAZ file, whose points begin with the place of its table of chunks."""
    before, start = file.tell(), header.offset_to_point_data
    record = header.vlrs.get("LasZipVlr")[0].record_data
    if record[0] < 2 or not header.point_count:  # the oldest compressor has no chunks
        return
    file.seek(start)
    if (table := int.from_bytes(file.read(8), "little", signed=True)) == -1:  # it was streamed
        file.seek(size - 8)
        table = int.from_bytes(file.read(8), "little")
    file.seek(min(max(table, 0), size))
    version, count = struct.unpack("<LL", file.read(8).ljust(8, b"\xff"))
    if table <= start or version or count > size:
        raise ReadError(_DAMAGED.format("its table of chunks is missing"))
    file.seek(start)
    settings = lazrs.LazVlr(record)
    points, lengths = zip(*lazrs.read_chunk_table(file, settings), strict=True)
    file.seek(before)
    if sum(lengths) > size or max(points) > _LARGEST_CHUNK:
        raise ReadError(_DAMAGED.format("its table of chunks is not valid"))
    if not sum(points[:-1]) <= header.point_count <= sum(points):
        raise ReadError(f"its header promises {header.point_count:,} points, but its chunks do not")
