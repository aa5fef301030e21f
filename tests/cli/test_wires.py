import json
from pathlib import Path

import numpy as np
import pyproj
import pytest
lazy import laspy

from tests import corridors
from tests.cli.running import records, run

SCENE = corridors.corridor(1, run=120, trees=1, touching=1, density=1)
SAG = max(x.params.sag(x.ends) for x in SCENE.wires)
US_FOOT = 1200 / 3937
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Due to ._pack_:DeprecationWarning"),  # in laspy
]


def save(name, crs=None, metres=1.0, point_format=6, keys=()):
    header = laspy.LasHeader(point_format=point_format)
    header.offsets, header.scales = corridors.ORIGIN / metres, [0.001] * 3
    if crs:
        header.add_crs(pyproj.CRS(crs))
    for key, value in keys:
        [directory] = header.vlrs.get("GeoKeyDirectoryVlr")
        directory.geo_keys.append(laspy.vlrs.known.GeoKeyEntryStruct(key, 0, 1, value))
        directory.geo_keys_header.number_of_keys += 1
    scan = laspy.LasData(header)
    scan.xyz = SCENE.points / metres
    scan.classification, scan.intensity = np.full(len(SCENE.points), 2), SCENE.labels + 9
    scan.write(name)


def test_a_raw_scan_gives_a_table_labels_a_map_and_a_picture():
    save("a.laz", "EPSG:28992")
    result = run(
        "wires a.laz --clearance 3 --labels b.laz --geojson a.geojson --plot a.png --out a.jsonl"
    )
    assert result.exit_code == 0
    assert "5 wires hang in 1 span" in result.stdout
    [record] = records(Path("a.jsonl").read_text())
    assert f"{record['wires'][0]['sag']:.2f} ±" in result.stdout
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")

    before, after = laspy.read("a.laz"), laspy.read("b.laz")
    np.testing.assert_array_equal(after.classification, np.where(after.label >= 0, 14, 2))
    assert np.bincount(after.label + 1)[1:].tolist() == [x["count"] for x in record["wires"]]
    assert (after.xyz.tobytes(), *after.intensity) == (before.xyz.tobytes(), *before.intensity)

    features = json.loads(Path("a.geojson").read_text())["features"]
    kinds = [x["properties"]["kind"] for x in features]
    assert kinds == ["wire"] * 5 + ["encroachment"] * len(record["encroachments"]) != ["wire"] * 5
    # The Dutch grid's (155,000, 463,000) is a tower in Amersfoort.
    np.testing.assert_allclose(
        features[0]["geometry"]["coordinates"][5], [5.387, 52.155], atol=2e-3
    )


@pytest.mark.parametrize(
    ("option", "scan"),
    [
        ("", {"crs": "EPSG:2263", "metres": US_FOOT}),
        ("", {"crs": "EPSG:2263", "metres": US_FOOT, "point_format": 1}),
        ("", {"crs": "EPSG:26918+6360", "metres": np.array([1, 1, US_FOOT])}),
        (
            "",
            {
                "crs": "EPSG:26918",
                "metres": np.array([1, 1, 0.3048]),
                "point_format": 1,
                "keys": [(4099, 9002)],
            },
        ),
        ("--units ft", {"metres": 0.3048}),
        ("--crs EPSG:2263", {"metres": US_FOOT}),
    ],
)
def test_feet_are_converted(option, scan):
    save("a.las", **scan)
    [record] = records(run(f"wires a.las --json {option}").stdout)
    assert max(x["sag"] for x in record["wires"]) == pytest.approx(SAG, abs=0.05)
    ends = np.array([x["ends"] for x in record["wires"]]) * scan["metres"]
    assert abs(ends - SCENE.wires[-1].ends[0]).sum(axis=2).min() < 1.5


@pytest.mark.parametrize(
    ("crs", "options", "cause"),
    [
        (None, "--geojson a.geojson", "no reference system"),
        ("EPSG:4326", "", "degrees"),
        (None, "--crs nonsense", "EPSG:28992"),
        (None, "--clearance 0", "clearance"),
        (None, "--labels a.las", "input file"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_cause(crs, options, cause):
    save("a.las", crs)
    result = run(f"wires a.las {options}")
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert not Path("a.geojson").exists()


def test_classes_count_only_if_asked():
    save("a.las")
    assert [run(f"wires a.las {x}").exit_code for x in ("", "--classes 14")] == [0, 1]


@pytest.mark.parametrize("cluster", ["", "--workers 1"])
def test_a_folder_can_be_resumed(cluster):
    Path("scans").mkdir()
    save("scans/a.las")
    assert run("wires scans --out r.jsonl").exit_code == 0
    first = Path("r.jsonl").read_text()
    Path("scans/b.las").write_text("no scan")
    np.save("scans/c.npy", SCENE.points)
    assert run(f"wires scans --out r.jsonl --resume {cluster}").exit_code == 2
    assert Path("r.jsonl").read_text().startswith(first)
    assert sorted(x["reason"] or "" for x in records(Path("r.jsonl").read_text())) == [
        "",
        "",
        "unreadable",
    ]
