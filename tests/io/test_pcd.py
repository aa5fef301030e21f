import sys

import numpy as np
import pytest

from gpuransac.io import ReadError, read

pypcd4 = pytest.importorskip("pypcd4")

POINTS = np.tile([[1.5, 2, 3, 9], [np.nan, np.nan, np.nan, 0], [-4, 5, 6.25, 7]], (20, 1))
every_encoding = pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])


def saved(folder, encoding, points=POINTS):
    path = folder / "cloud.PCD"
    pypcd4.PointCloud.from_xyzi_points(points).save(path, pypcd4.Encoding(encoding))
    return path


@every_encoding
@pytest.mark.parametrize("rows", [0, 1, 60])
def test_each_encoding_gives_the_coordinates(tmp_path, encoding, rows):
    path = saved(tmp_path, encoding if rows > 1 else encoding.partition("_")[0], POINTS[:rows])
    np.testing.assert_array_equal(read(path).values, POINTS[:rows, :3])
    np.testing.assert_array_equal(read(path, ["intensity", "x"]).values, POINTS[:rows, [3, 0]])


def test_text_keeps_the_digits_of_map_coordinates(tmp_path):
    path = saved(tmp_path, "ascii", POINTS[:1])
    header = path.read_text().partition("DATA ascii\n")[0]
    path.write_text(f"{header}DATA ascii\n512700.87\t5403547.53  3 0 \n", newline="\r\n")
    assert read(path).values.tolist() == [[512700.87, 5403547.53, 3]]


@every_encoding
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda x: x[:-20], "promises 60 points|cannot be read"),
        (lambda x: x.replace(b"POINTS 60", b"POINTS 99999999999"), "promises 99,999,999,999"),
        (lambda x: x.replace(b"SIZE 4", b"SIZE 3"), "header is not valid"),
        (lambda x: x[:50], "no DATA line"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, encoding, damage, cause):
    path = saved(tmp_path, encoding)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ReadError, match=cause):
        read(path)


def test_padding_is_ignored_but_surplus_points_are_refused(tmp_path):
    path = saved(tmp_path, "binary")
    content = path.read_bytes()
    path.write_bytes(content + bytes(4000))
    assert len(read(path).values) == 60
    path.write_bytes(content + content[-64:])
    with pytest.raises(ReadError, match="more than the 60 points"):
        read(path)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    path = saved(tmp_path, "ascii")
    monkeypatch.setitem(sys.modules, "pypcd4", None)
    with pytest.raises(ReadError, match=r"pip install 'gpuransac\[clouds\]'"):
        read(path)


@every_encoding
def test_a_header_may_leave_out_the_counts(tmp_path, encoding):
    path = saved(tmp_path, encoding)
    path.write_bytes(path.read_bytes().replace(b"COUNT 1 1 1 1\n", b""))
    np.testing.assert_array_equal(read(path).values, POINTS[:, :3])
