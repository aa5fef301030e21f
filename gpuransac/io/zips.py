"""The members of an NPZ file's ZIP container."""

import struct
import zlib
from collections.abc import Callable
from functools import partial
from io import FileIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

Members = dict[str, Callable[[], bytes]]

FAULTS = (BadZipFile, EOFError, ValueError, RuntimeError, struct.error, zlib.error)

_SMALL = 1 << 20
_SEE_ZIP64 = 0xFFFFFFFF
_END, _ENTRY = struct.Struct("<4s6xH4xL2x"), struct.Struct("<10xH4xLLLHHH8xL")
_HEADER = struct.Struct("<26xHH")


def members(path: Path) -> Members:
    """For each name, what reads its bytes.

    `zipfile` takes twice as long over a small problem as the fit does, so the directory of a small
    file is read here.
    """
    with FileIO(path) as file:
        content = file.read(_SMALL)
    if len(content) < _SMALL and (found := _plain_members(content)) is not None:
        return found
    with ZipFile(path) as archive:
        return {name: partial(_extract, path, name) for name in archive.namelist()}


def _plain_members(content: bytes) -> Members | None:
    """None if the archive has a comment, 64-bit sizes, or another compression than deflate."""
    if content[-_END.size :][:4] != b"PK\5\6":
        return None
    _, count, at = _END.unpack(content[-_END.size :])
    found: Members = {}
    for _ in range(count):
        if not content.startswith(b"PK\1\2", at):
            return None
        method, check, packed, size, *lengths, start = _ENTRY.unpack_from(content, at)
        if method not in (ZIP_STORED, ZIP_DEFLATED) or _SEE_ZIP64 in (packed, size, start):
            return None
        name = content[at + _ENTRY.size : at + _ENTRY.size + lengths[0]].decode(errors="replace")
        found[name] = partial(_unpack, content, start, packed, size, method, check)
        at += _ENTRY.size + sum(lengths)
    return found


def _extract(path: Path, name: str) -> bytes:
    with ZipFile(path) as archive:
        return archive.read(name)


def _unpack(content: bytes, start: int, packed: int, size: int, method: int, check: int) -> bytes:
    start += _HEADER.size + sum(_HEADER.unpack_from(content, start))
    own = content[start : start + packed]
    if method:
        own = zlib.decompressobj(-zlib.MAX_WBITS).decompress(own, size + 1)
    if zlib.crc32(own) != check:
        raise BadZipFile("it is damaged: its checksum is wrong")
    return own
