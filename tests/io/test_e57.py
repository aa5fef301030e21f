import struct

import numpy as np
import pytest

from gpuransac.io import ReadError, read

pytest.importorskip("e57")

POINTS = np.random.default_rng(0).uniform(-9, 9, (8, 3))
PAGE = 1020  # bytes, which a checksum follows
HALF = 0.5**0.5
POSE = f"""<pose type="Structure"><rotation type="Structure">
<w type="Float">{HALF}</w><x type="Float">0</x><y type="Float">0</y><z type="Float">{HALF}</z>
</rotation><translation type="Structure">
<x type="Float">500000</x><y type="Float">5000000</y><z type="Float">7</z></translation></pose>"""


def crc32c(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return (crc ^ 0xFFFFFFFF).to_bytes(4)


def e57(scans, count=8):
    """Each scan is its pose and its fields. They must all fit in the first page."""
    content, children = bytearray(48), ""
    for pose, fields in scans:
        streams = [values.tobytes() for values in fields.values()]
        packet = struct.pack(f"<{len(streams) + 1}H", len(streams), *map(len, streams))
        packet += b"".join(streams)
        packet += bytes(-len(packet) % 4)
        prototype = "".join(
            f'<{name} type="Float"/>'
            if values.dtype.kind == "f"
            else f'<{name} type="Integer" minimum="0" maximum="2"/>'
            for name, values in fields.items()
        )
        children += f"""<vectorChild type="Structure"><guid type="String">{len(content)}</guid>
        {pose}<points type="CompressedVector" fileOffset="{len(content)}" recordCount="{count}">
        <prototype type="Structure">{prototype}</prototype>
        <codecs type="Vector" allowHeterogeneousChildren="1"/></points></vectorChild>"""
        content += struct.pack("<4Q", 1, 36 + len(packet), len(content) + 32, 0)
        content += struct.pack("<HH", 1, 3 + len(packet)) + packet
    xml = f"""<?xml version="1.0" encoding="UTF-8"?>
    <e57Root type="Structure" xmlns="http://www.astm.org/COMMIT/E57/2010-e57-v1.0">
    <formatName type="String">ASTM E57 3D Imaging Data File</formatName><guid type="String">0</guid>
    <versionMajor type="Integer">1</versionMajor><versionMinor type="Integer">0</versionMinor>
    <data3D type="Vector" allowHeterogeneousChildren="1">{children}</data3D></e57Root>""".encode()
    pages = -(-(len(content) + len(xml)) // PAGE)
    content[:48] = struct.pack(
        "<8s2I4Q", b"ASTM-E57", 1, 0, 1024 * pages, len(content), len(xml), 1024
    )
    content = (content + xml).ljust(pages * PAGE, b"\0")
    parts = [content[at : at + PAGE] for at in range(0, len(content), PAGE)]
    return b"".join(part + crc32c(part) for part in parts)


CARTESIAN = {f"cartesian{axis}": values for axis, values in zip("XYZ", POINTS.T, strict=True)}
SPHERICAL = {
    "sphericalRange": np.linalg.norm(POINTS, axis=1),
    "sphericalAzimuth": np.arctan2(POINTS[:, 1], POINTS[:, 0]),
    "sphericalElevation": np.arctan2(POINTS[:, 2], np.hypot(*POINTS.T[:2])),
}


def test_scans_are_posed_and_invalid_points_left_out(tmp_path):
    first_is_invalid = {"cartesianInvalidState": np.array([2], "<u2")}  # two bits a point
    scans = [("", CARTESIAN | first_is_invalid), (POSE, SPHERICAL)]
    (tmp_path / "a.E57").write_bytes(e57(scans))
    posed = POINTS[:, [1, 0, 2]] * [-1, 1, 1] + [5e5, 5e6, 7]
    found = read(tmp_path / "a.E57").values
    np.testing.assert_allclose(found, np.vstack([POINTS[1:], posed]), rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "content",
    [
        e57([("", CARTESIAN)])[:-600],
        e57([("", CARTESIAN)]).replace(POINTS[3, 1].tobytes(), bytes(8)),
        e57([("", CARTESIAN)], count=9),
        e57([("", CARTESIAN)], count=10**15),
        b"x,y,z\n1,2,3\n",
    ],
    ids=["cut", "changed", "one-more", "far-more", "a-table"],
)
def test_a_damaged_file_is_refused(tmp_path, content):
    (tmp_path / "a.e57").write_bytes(content)
    with pytest.raises(ReadError):
        read(tmp_path / "a.e57")
