"""Point clouds in the Point Cloud Library's PCD format."""

import io
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

from gpuransac.io.columns import Column, ReadError, import_extra, text_fields

_HEADER_LINES = 100


def read_pcd(path: Path) -> list[Column]:
    pypcd4 = import_extra("pypcd4", "PCD files")
    with path.open("rb") as file:
        try:
            lines, start = _header_lines(file), file.tell()
            header = pypcd4.MetaData.parse_header(lines)
            record = header.build_dtype()
        except (ValueError, LookupError) as error:
            raise ReadError(f"its PCD header is not valid: {_first_fault(error)}") from None
        if header.data == "ascii":
            fields = text_fields(file, header.points, len(record))
        else:
            _check_size(file, header, record.itemsize, path.stat().st_size - file.tell())
            file.seek(start)
            try:
                whole = io.BytesIO("\n".join([*lines, ""]).encode() + file.read())
                points = pypcd4.PointCloud.from_fileobj(whole).pc_data
            except ValueError, TypeError, RuntimeError:
                raise ReadError("its points cannot be decoded: the file is damaged") from None
            fields = [points[name] for name in points.dtype.names]
    return [Column(name, values) for name, values in zip(record.names, fields, strict=True)]


def _header_lines(file: BinaryIO) -> list[str]:
    lines = []
    for _ in range(_HEADER_LINES):
        lines.append(file.readline(1 << 16).decode("utf-8-sig", errors="replace").strip())
        if lines[-1].startswith("DATA"):
            entries = {words[0]: words[1:] for words in map(str.split, lines) if words}
            if "COUNT" not in entries:  # the format lets it be left out, but the parser does not
                lines.insert(-1, "COUNT" + " 1" * len(entries.get("FIELDS", ())))
            return lines
    raise ValueError("it has no DATA line")


def _first_fault(error: Exception) -> str:
    # pydantic's message is a count, and then each field's name and fault on lines of their own.
    lines = str(error).splitlines()
    return " ".join(line.partition("[")[0].strip() for line in lines[1:3] or lines)


def _check_size(file: BinaryIO, header: Any, point_bytes: int, left: int) -> None:
    """Refuse a file that is cut short, before memory is set aside for what it promises."""
    needed = promised = header.points * point_bytes
    if header.data != "binary" and promised and left >= 8:
        packed, unpacked = struct.unpack("<II", file.read(8))
        needed = 8 + packed
        if unpacked != promised:
            raise ReadError(
                f"its header promises {header.points:,} points, but it holds "
                f"{unpacked // point_bytes:,}"
            )
    if left < max(needed, 8 * (header.data != "binary" and promised > 0)):
        raise ReadError(f"it is cut short: its header promises {header.points:,} points")
    if header.data == "binary" and left >= needed + point_bytes:
        file.seek(needed, os.SEEK_CUR)
        if any(file.read(1 << 16)):  # the Point Cloud Library pads its files with zeros
            raise ReadError(f"it holds more than the {header.points:,} points of its header")
