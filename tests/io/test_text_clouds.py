"""Leica's formats, CloudCompare's, OBJ and OFF."""

import numpy as np
import pytest

from gpuransac.io import ReadError, read

POINTS = np.random.default_rng(0).integers(-9999, 9999, (30, 3)) / 16 + [5e5, 5e6, 0]
TURN, SHIFT = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]), np.array([5e5, 5e6, 10])
FACE = "3 0 1 2\n"


def lines(form="{} {} {}", points=POINTS):
    return "".join(form.format(*point) + "\n" for point in points)


def ptx(points, form="{} {} {} 0.5 9 8 7", missing=""):
    size = f"{len(points) + missing.count('\n')}\n1\n"
    frame = lines(points=[SHIFT, *TURN]) + lines("{} {} {} 0", TURN) + lines("{} {} {} 1", [SHIFT])
    return size + frame + missing + lines(form, (points - SHIFT) @ TURN.T)


SAVED_AS = {
    "one.pts": "30\n" + lines("{} {} {} -300 90 80 70"),
    "two.PTS": f"9\n{lines('{} {} {} 1', POINTS[:9])}0\n21\n{lines(points=POINTS[9:])}",
    "commas.pts": "30\n" + lines("{},{},{},-300"),
    "uncounted.pts": lines(),
    "two.ptx": ptx(POINTS[:9]) + ptx(POINTS[9:], "{} {} {} 0.5"),
    "titled.txt": "//X Y Z R G B\n30\n" + lines("{} {} {} 1 2 3"),
    "titled.csv": "//X,Y,Z,Scalar field\n30\n" + lines("{},{},{},1"),
    "resaved.csv": '"//X","Y","Z","R"\n30,,,\n' + lines("{},{},{},1"),
    "spaced.asc": "//X Y Z Scalar field Return Number\n" + lines("{} {} {} nan 1"),
    "counted.xyz": "30\n" + lines("{};{};{};7"),
    "normals.xyzn": lines("{} {} {} 0 0 1"),
    "mesh.obj": "# v 1 2 3\nmtllib a.mtl\n" + lines("v {} {} {}\nvn 0 0 1\nvt 0 0") + "f 1 2 3",
    "mixed.obj": lines("v\t{} {} \\\n{} 1 # w", POINTS[:9]) + lines("v {} {} {} 1 0 0", POINTS[9:]),
    "plain.off": "OFF\n# a note\n30 1 0\n" + lines() + FACE,
    "modelnet.off": "OFF30 1 0\n" + lines() + FACE,
    "bare.off": "30 0\n" + lines(),
    "coloured.off": "CNOFF\n30 1 3\n" + lines("{} {} {} 0 0 1 9 9 9 255") + FACE,
    "homogeneous.off": "4nOFF\n3\n30 0 0\n" + lines("{} {} {} 2", 2 * POINTS),
}


def read_text(folder, name, text, *arguments, **keywords):
    (folder / name).write_text(text, **keywords)
    return read(folder / name, *arguments).values


@pytest.mark.parametrize("name", SAVED_AS)
@pytest.mark.parametrize("saving", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
def test_each_gives_its_points(tmp_path, name, saving):
    np.testing.assert_array_equal(read_text(tmp_path, name, SAVED_AS[name], **saving), POINTS)


@pytest.mark.parametrize(
    "name", ["one.pts", "two.PTS", "two.ptx", "titled.txt", "counted.xyz", "plain.off", "bare.off"]
)
@pytest.mark.parametrize("change", [-1, 1])
def test_a_count_must_be_right(tmp_path, name, change):
    rows = SAVED_AS[name].splitlines(keepends=True)
    with pytest.raises(ReadError, match="promises"):
        read_text(tmp_path, name, "".join(rows[:-4] + rows[-4 - change :]))


def test_a_missing_return_is_not_a_point_at_the_scanner(tmp_path):
    text = ptx(POINTS, missing="0 0 0 0.5\n0.000 0.000 0.000 0.5 0 0 0\n")
    found = read_text(tmp_path, "a.ptx", text, ["x", "y", "z", "blue"])
    assert np.isnan(found[:2]).all()
    np.testing.assert_array_equal(found[2:], np.c_[POINTS, np.full(30, 7)])


def test_binary_off(tmp_path):
    content = np.array([30, 0, 0], ">i4").tobytes() + POINTS.astype(">f4").tobytes()
    (tmp_path / "a.off").write_bytes(b"OFF BINARY\n" + content)
    np.testing.assert_array_equal(read(tmp_path / "a.off").values, POINTS.astype("f4"))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.ptx", ptx(POINTS).replace("0 1 0 0\n", "0 1 0 5\n"), "last column"),
        ("a.ptx", ptx(POINTS)[:-16], "cut short|cannot be read"),
        ("a.ptx", "3\n1\n0 0 0\n", "no pose"),
        ("a.pts", "2\n1 2 3\n4 5 six\n", "point 2 cannot be read: '4 5 six'"),
        ("a.obj", "v 1 2 3\nv 4 5", "point 2 cannot be read: it has 2 numbers"),
        ("a.obj", "\0\1compiled code", "not an OBJ file"),
        ("a.off", "solid cube\n", "header is not valid"),
        ("a.asc", "ncols 2\nnrows 2\ncellsize 1\n1 2\n3 4\n", "ESRI grid"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, name, text, cause):
    with pytest.raises(ReadError, match=cause):
        read_text(tmp_path, name, text)
