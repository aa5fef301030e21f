import struct

import numpy as np
import pytest

from gpuransac.io import ReadError, read

POINTS = np.random.default_rng(0).integers(-999, 999, (40, 3)) / 8
HEADER = """ply
format {} 1.0
obj_info made up
element camera 2
property list uchar float lens
element vertex 40
property half x
property list uint int views
property double y
property list uchar uchar more views
property float z
property uchar scalar field
element face 3
property list uchar int vertex_indices
end_header
"""
every_encoding = pytest.mark.parametrize(
    "encoding", ["ascii", "binary_little_endian", "binary_big_endian"]
)


def content(encoding, lengths=(0, 3, 1), line_end="\n"):
    records = [("B2f", [2, 0.5, 0.5]), ("Bf", [1, 0.5])]
    for at, (x, y, z) in enumerate(POINTS):
        length = lengths[at % len(lengths)]
        records.append((f"eI{length}idBBfB", [x, length, *range(length), y, 1, 9, z, at]))
    records += [(f"B{3 + length}i", [3 + length, *range(1, 4 + length)]) for length in lengths]
    header = HEADER.format(encoding).replace("\n", line_end).encode()
    if encoding == "ascii":
        return header + "".join(" ".join(map(str, x)) + line_end for _, x in records).encode()
    order = ">" if "big" in encoding else "<"
    return header + b"".join(struct.pack(order + codes, *values) for codes, values in records)


@every_encoding
@pytest.mark.parametrize("lengths", [(0, 3, 1), (2, 2, 2), (2, 2, 0)])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lists_in_and_before_the_vertices_are_passed_over(tmp_path, encoding, lengths, line_end):
    (path := tmp_path / "a.ply").write_bytes(content(encoding, lengths, line_end))
    np.testing.assert_array_equal(read(path).values, POINTS)
    assert read(path, ["scalar field"]).values.ravel().tolist() == list(range(40))


@every_encoding
@pytest.mark.parametrize(
    "damage",
    [
        lambda x: x[:-10],
        lambda x: x[:600],
        lambda x: x + x[-40:],
        lambda x: x.replace(b"vertex 40", b"vertex 39"),
        lambda x: x.replace(b"vertex 40", b"vertex 99999999999"),
    ],
)
def test_a_mesh_that_holds_more_or_less_than_it_says_is_refused(tmp_path, encoding, damage):
    (path := tmp_path / "a.ply").write_bytes(damage(content(encoding)))
    with pytest.raises(ReadError, match=r"promises|cannot be read"):
        read(path)


def test_decimal_commas(tmp_path):
    header, end, body = content("ascii").partition(b"end_header")
    (path := tmp_path / "a.ply").write_bytes(header + end + body.replace(b".", b","))
    np.testing.assert_array_equal(read(path).values, POINTS)
