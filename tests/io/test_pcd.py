import struct

import numpy as np
import pytest

from gpuransac.io import ReadError, read

imagecodecs = pytest.importorskip("imagecodecs")

POINTS = np.tile([[1.5, 2, 3], [np.nan, np.nan, np.nan], [-4, 5, 6.25]], (20, 1)).astype("<f4")
HISTOGRAMS = np.arange(180, dtype="<u2").reshape(60, 3)
FIELDS = [
    ("bins", HISTOGRAMS),
    ("x", POINTS[:, :1]),
    ("_", np.zeros((60, 2), "u1")),
    ("y", POINTS[:, 1:2].astype("<f8")),
    ("z", POINTS[:, 2:]),
    ("_", np.zeros((60, 4), "u1")),
]
PLAIN = [(axis, POINTS[:, [at]]) for at, axis in enumerate("xyz")]
every_encoding = pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])


def body(encoding, arrays):
    if encoding == "ascii":
        return "".join(" ".join(map(str, row)) + "\n" for row in np.hstack(arrays)).encode()
    if encoding == "binary":
        return np.hstack([array.view("u1") for array in arrays]).tobytes()
    content = b"".join(array.tobytes() for array in arrays)
    packed = bytes(imagecodecs.lzf_encode(content)) if content else b""
    return struct.pack("<II", len(packed), len(content)) + packed


def saved(folder, encoding, fields=FIELDS, rows=60, stores_padding=True):
    entries = {
        "VERSION": ["0.7"],
        "FIELDS": [name for name, _ in fields],
        "SIZE": [array.itemsize for _, array in fields],
        "TYPE": [array.dtype.kind.upper() for _, array in fields],
        "COUNT": [array.shape[1] for _, array in fields],
        "WIDTH": [rows],
        "HEIGHT": [1],
        "VIEWPOINT": [7, 8, 9, 0, 1, 0, 0],
        "POINTS": [rows],
        "DATA": [encoding],
    }
    header = "".join(f"{key} {' '.join(map(str, words))}\n" for key, words in entries.items())
    arrays = [x[:rows].copy() for name, x in fields if stores_padding or name != "_"]
    path = folder / "cloud.PCD"
    path.write_bytes(b"# .PCD v0.7\n" + header.encode() + body(encoding, arrays))
    return path


@every_encoding
@pytest.mark.parametrize("rows", [0, 1, 60])
def test_each_encoding_gives_fields_of_any_count(tmp_path, encoding, rows):
    path = saved(tmp_path, encoding, rows=rows)
    np.testing.assert_array_equal(read(path).values, POINTS[:rows])
    np.testing.assert_array_equal(read(path, ["bins_3", "bins_1"]).values, HISTOGRAMS[:rows, ::-2])


@pytest.mark.parametrize("encoding", ["ascii", "binary_compressed"])
def test_padding_may_be_left_out_of_the_data(tmp_path, encoding):
    path = saved(tmp_path, encoding, stores_padding=False)
    np.testing.assert_array_equal(read(path).values, POINTS)


@every_encoding
@pytest.mark.parametrize(
    "changes",
    [
        {b"COUNT 1 1 1\n": b""},
        {b"VERSION 0.7": b"VERSION .5", b"VIEWPOINT": b"#"},
        {b"VERSION": b"#", b"FIELDS": b"COLUMNS", b"SIZE": b"#", b"TYPE": b"#", b"WIDTH": b"#"},
        {b"POINTS": b"#", b"WIDTH 60": b"WIDTH 6", b"HEIGHT 1": b"\nHEIGHT\t10\r"},
    ],
)
def test_older_headers_leave_entries_out(tmp_path, encoding, changes):
    path = saved(tmp_path, encoding, PLAIN)
    for old, new in changes.items():
        path.write_bytes(path.read_bytes().replace(old, new))
    np.testing.assert_array_equal(read(path).values, POINTS)


def test_text_keeps_the_digits_of_map_coordinates(tmp_path):
    path = saved(tmp_path, "ascii", PLAIN, rows=2)
    header = path.read_text().partition("DATA ascii\n")[0]
    rows = "512700.87\t5403547.53  3 \n1.#QNAN -nan(ind) -1.#IND00\n"
    path.write_text(f"{header}DATA ascii\n{rows}", newline="\r\n")
    np.testing.assert_array_equal(read(path).values, [[512700.87, 5403547.53, 3], [np.nan] * 3])


@every_encoding
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda x: x[:-20], "promises 60 points|cannot be read"),
        (lambda x: x.replace(b"POINTS 60", b"POINTS 99999999999"), "promises 99,999,999,999"),
        (lambda x: x.replace(b"POINTS 60", b"POINTS 58"), "58 points"),
        (lambda x: x.replace(b"SIZE 2", b"SIZE 3"), "header is not valid"),
        (lambda x: x.replace(b"COUNT 3 ", b"COUNT "), "differ in length"),
        (lambda x: x[:50], "no DATA line"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, encoding, damage, cause):
    path = saved(tmp_path, encoding)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ReadError, match=cause):
        read(path)


def test_zeros_after_the_points_are_padding(tmp_path):
    path = saved(tmp_path, "binary")
    path.write_bytes(path.read_bytes() + bytes(4000))
    assert len(read(path).values) == 60
