"""Files of bare floats, whose width must be told from their values."""

import numpy as np
import pytest

from gpuransac.io import ReadError, read

ROWS = 840  # so that the size of a file suits every width


def sweep(width, rows=ROWS):
    rng = np.random.default_rng(width)
    points = rng.normal([0, 0, -1.5], [20, 10, 0.5], (rows, 3))
    others = (
        [rng.random(rows), np.arange(rows) % 32] if width == 5 else rng.random((width - 3, rows))
    )
    return np.column_stack([points, *others]).astype("<f4")


@pytest.mark.parametrize(("name", "width"), [("0.bin", 4), ("0.pcd.bin", 5), ("0.pcd.bin", 4)])
@pytest.mark.parametrize("rows", [0, 60, ROWS, 50_000])
def test_kitti_and_nuscenes_need_no_option(tmp_path, name, width, rows):
    sweep(width, rows).tofile(tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path / name).values, sweep(width, rows)[:, :3])


@pytest.mark.parametrize("width", [3, 5, 6, 7, 8, 12])
def test_another_width_must_be_given(tmp_path, width):
    sweep(width).tofile(path := tmp_path / "0.bin")
    with pytest.raises(ReadError, match=f"KITTI .* every {width}.* --floats-per-point"):
        read(path)
    np.testing.assert_array_equal(read(path, floats_per_point=width).values, sweep(width)[:, :3])


def test_values_without_a_pattern_are_read_only_if_one_width_fits(tmp_path):
    values = np.random.default_rng(0).random((ROWS, 4), np.float32)
    values[:101].tofile(path := tmp_path / "0.bin")
    np.testing.assert_array_equal(read(path).values, values[:101, :3])
    values.tofile(path)
    with pytest.raises(ReadError, match="do not tell"):
        read(path)


@pytest.mark.parametrize(
    ("values", "width", "cause"),
    [
        (sweep(4).ravel()[:-1], None, "cut short"),
        (sweep(4).ravel()[:-1], 4, "cut short"),
        (sweep(4).astype("<f8") * np.pi, None, "KITTI|float32"),
        (sweep(4).astype("<f8") * np.pi, 4, "float32"),
    ],
)
def test_other_content_is_refused(tmp_path, values, width, cause):
    values.tofile(path := tmp_path / "0.bin")
    with pytest.raises(ReadError, match=cause):
        read(path, floats_per_point=width)
