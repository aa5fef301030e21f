"""What the LAS standard says beyond coordinates, in reading and in labelling."""

import struct

import numpy as np
import pytest

from gpuransac.io import read
from gpuransac.io.clouds.las_writing import write_labelled_copy, write_new_scan

laspy = pytest.importorskip("laspy")

POINTS = np.random.default_rng(0).integers(0, 999, (20, 3)) / 100
LABELS = np.arange(20, dtype=np.int32) % 3 - 1
WAVES = bytes(range(200))
WAVE_RECORD = struct.pack("<2x16sHQ32x", b"LASF_Spec", 65535, len(WAVES)) + WAVES


def scan_of(point_format=6, version="1.4"):
    scan = laspy.LasData(laspy.LasHeader(point_format=point_format, version=version))
    scan.xyz = POINTS
    return scan


def labelled(source, suffix=".las"):
    path = source.with_name(f"labelled-{source.stem}{suffix}")
    with path.open("wb") as file:
        write_labelled_copy(file, source, LABELS, compress=suffix == ".laz")
    return path


@pytest.mark.parametrize("point_format", [1, 6])
def test_withheld_points_keep_their_rows_but_have_no_values(tmp_path, point_format):
    scan = scan_of(point_format)
    scan.withheld, scan.classification = np.arange(20) < 5, np.full(20, 2)
    scan.write(path := tmp_path / "a.las")
    assert np.isnan(read(path).values[:5]).all()
    np.testing.assert_allclose(read(path).values[5:], POINTS[5:])
    assert read(path, classes=[2]).chosen.tolist() == [False] * 5 + [True] * 15


def test_no_data_is_not_data_and_survives_labelling(tmp_path):
    scan = scan_of()
    scaled = {"scales": np.array([0.5]), "offsets": np.array([100.0]), "no_data": [-9999]}
    scan.add_extra_dim(laspy.ExtraBytesParams("height", "i2", **scaled))
    scan.add_extra_dim(laspy.ExtraBytesParams("normal", "3f4", no_data=[-1, -2, -3]))
    scan.points.array["height"] = [-9999, *range(19)]
    scan.normal = np.tile([[-2, -2, 0], [-2, -2, 0], [0, 0, 0], [0, 0, 0]], (5, 1))
    scan.write(path := tmp_path / "a.las")
    for own in (path, labelled(path), labelled(labelled(path, ".laz"))):
        found = read(own, ["height", "normal_1", "normal_2"]).values
        np.testing.assert_array_equal(found[:2], [[np.nan, -2, np.nan], [100, -2, np.nan]])
    before, after = (laspy.read(own).vlrs[0].record_data_bytes() for own in (path, own))
    assert after.startswith(before)
    assert len(after) == 3 * len(before) // 2


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(("point_format", "version"), [(4, "1.3"), (9, "1.4")])
def test_internal_waveforms_survive_labelling(tmp_path, point_format, version, suffix):
    scan = scan_of(point_format, version)
    scan.header.global_encoding.waveform_data_packets_internal = True
    scan.wavepacket_index, scan.wavepacket_size = np.ones(20, int), np.full(20, 10)
    scan.wavepacket_offset = 60 + 10 * np.arange(20)
    scan.write(path := tmp_path / "a.las")
    content = bytearray(path.read_bytes())
    struct.pack_into("<Q", content, 227, len(content))
    if version == "1.4":
        struct.pack_into("<QL", content, 235, len(content), 1)
    path.write_bytes(content + WAVE_RECORD)

    copy = labelled(path, suffix)
    found = laspy.read(copy)
    assert copy.read_bytes()[found.header.start_of_waveform_data_packet_record :] == WAVE_RECORD
    assert found.wavepacket_offset.tolist() == scan.wavepacket_offset.tolist()
    assert read(copy, ["label"]).values.ravel().tolist() == LABELS.tolist()


def test_a_new_scan_meets_the_standard(tmp_path):
    with (tmp_path / "a.las").open("wb") as file:
        write_new_scan(file, POINTS, LABELS, compress=False)
    scan = laspy.read(tmp_path / "a.las")
    assert scan.header.global_encoding.wkt
    assert {*scan.return_number, *scan.number_of_returns} == {1}
    assert scan.header.number_of_points_by_return[0] == 20
