import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pytest

from gpuransac.io import ReadError, read
from gpuransac.io.clouds.ply import write_ply

laspy = pytest.importorskip("laspy")

POINTS = np.round(np.random.default_rng(0).uniform(0, 9, (50, 3)) + np.array([5e5, 5e6, 0]), 3)
CLASSES = np.arange(50) % 3


def ply(path, encoding):
    header = (
        f"ply\nformat {encoding} 1.0\ncomment made up\nelement vertex 50\nproperty uchar red\n"
        + "".join(f"property {'float' if encoding == 'ascii' else 'double'} {x}\n" for x in "xyz")
        + "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    )
    order = ">" if "big" in encoding else "<"
    body = np.rec.fromarrays([CLASSES, *POINTS.T], formats="u1" + f",{order}f8" * 3).tobytes()
    if encoding == "ascii":
        body = "".join(f"7 {x} {y} {z}\r\n" for x, y, z in POINTS).encode() + b"3 0 1 2\n"
    path.write_bytes(header.encode() + body + bytes(13) * (encoding != "ascii"))


def las(path):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.offsets, header.scales = [5e5, 5e6, 0], [0.001] * 3
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('LOCAL_CS["made up"]'))
    scan = laspy.LasData(header)
    scan.xyz, scan.classification, scan.intensity = POINTS, CLASSES, np.arange(50)
    scan.write(path)


def into(save):
    def write(path):
        with path.open("wb") as file:
            save(file)

    return write


def zipped(method):
    def write(path):
        with zipfile.ZipFile(path, "w", method) as archive, archive.open("xyz.npy", "w") as file:
            np.save(file, POINTS)

    return write


def of_python_2(path):
    WRITERS["a.NPY"](path)
    path.write_bytes(path.read_bytes().replace(b"(50, 3), }  ", b"(50L, 3L), }"))


GRID = POINTS.reshape(5, 10, 3)
RECORDS = np.rec.fromarrays([*GRID.transpose(2, 0, 1), GRID[..., 0]], names="x,y,z,\u5f37\u5ea6")
WRITERS = {
    "organised.npy": into(lambda file: np.save(file, GRID)),
    "version-3.npy": into(lambda file: np.lib.format.write_array(file, RECORDS, (3, 0))),
    "python-2.npy": of_python_2,
    "organised.npz": into(lambda file: np.savez(file, cloud=GRID, image=GRID.astype(int))),
    "images.npz": into(lambda file: np.savez(file, **{axis: RECORDS[axis] for axis in "xyz"})),
    "bzip2.npz": zipped(zipfile.ZIP_BZIP2),
    "lzma.npz": zipped(zipfile.ZIP_LZMA),
    "a.NPY": into(lambda file: np.save(file, POINTS)),
    "fortran.npy": into(lambda file: np.save(file, np.asfortranarray(POINTS, ">f8"))),
    "records.npy": into(
        lambda file: np.save(file, np.rec.fromarrays([CLASSES, *POINTS.T], names="i,x,y,z"))
    ),
    "points.npz": into(
        lambda file: np.savez(file, labels=CLASSES, points=POINTS, note=np.array({}))
    ),
    "axes.npz": into(
        lambda file: np.savez_compressed(file, **dict(zip("zyx", POINTS.T[::-1], strict=True)))
    ),
    "large.npz": into(lambda file: np.savez(file, points=POINTS, other=np.zeros(200_000))),
    "text.ply": lambda path: ply(path, "ascii"),
    "little.PLY": lambda path: ply(path, "binary_little_endian"),
    "big.ply": lambda path: ply(path, "binary_big_endian"),
    "a.las": las,
    "a.LAZ": las,
}


def saved(folder, name):
    WRITERS[name](folder / name)
    return folder / name


@pytest.mark.parametrize("name", WRITERS)
def test_map_coordinates_keep_their_digits(tmp_path, name):
    np.testing.assert_allclose(read(saved(tmp_path, name)).values, POINTS, rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0, 0.01, 0.4, 0.9])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, share):
    path = saved(tmp_path, name)
    content = path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ReadError):
        read(path)


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.endswith("npz")])
def test_a_header_that_promises_too_much_is_refused(tmp_path, name):
    path = saved(tmp_path, name)
    content = path.read_bytes().replace(b"vertex 50", b"vertex 99999999999")
    content = content.replace(b"'shape': (", b"'shape': (999999999").replace(
        b" " * 9 + b"\n", b"\n", 1
    )
    if content.startswith(b"LASF"):
        content = content[:247] + (10**11).to_bytes(8, "little") + content[255:]
    path.write_bytes(content)
    with pytest.raises(ReadError, match=r"promises|cut short|cannot be read"):
        read(path)


def test_a_flipped_bit_in_an_archive_is_noticed(tmp_path):
    path = saved(tmp_path, "points.npz")
    path.write_bytes(path.read_bytes().replace(POINTS[9].tobytes(), bytes(24)))
    with pytest.raises(ReadError, match="checksum"):
        read(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a file was unpickled",)


def test_nothing_is_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Trap()]))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "points.npy")
    for name in ("a.npy", "a.npz"):
        with pytest.raises(ReadError, match="pickled"):
            read(tmp_path / name)


def test_arrays_and_their_columns_can_be_chosen(tmp_path):
    found = read(saved(tmp_path, "points.npz"), ["points_3", "points"], quality="labels")
    np.testing.assert_array_equal(found.values, POINTS[:, [2, 0, 1, 2]])
    np.testing.assert_array_equal(found.quality, CLASSES)
    with pytest.raises(ReadError, match="differ in length"):
        read(saved(tmp_path, "large.npz"), ["points", "other"])


def test_points_can_be_chosen_by_class(tmp_path):
    path = saved(tmp_path, "a.LAZ")
    found = read(path, ["intensity"], classes=[0, 2])
    assert found.values[:, 0].tolist() == np.flatnonzero(CLASSES != 1).tolist()
    with pytest.raises(ReadError, match="its classes are 0, 1, 2"):
        read(path, classes=[14])


@pytest.mark.parametrize(("module", "name"), [("laspy", "a.las"), ("lazrs", "a.LAZ")])
def test_a_missing_extra_is_named(tmp_path, module, name):
    program = f"import sys; sys.modules[{module!r}] = None; import gpuransac.io as io; "
    arguments = [sys.executable, "-c", program + "io.read(sys.argv[1])", saved(tmp_path, name)]
    error = subprocess.run(arguments, capture_output=True, text=True, check=False).stderr
    assert error.endswith("ReadError: this format needs pip install 'gpuransac[clouds]'\n")


def test_a_panic_in_a_reader_is_a_read_error(tmp_path, monkeypatch):
    class Panic(BaseException):
        pass

    def panic(*_, **__):
        raise Panic("index out of bounds")

    path = saved(tmp_path, "a.LAZ")
    monkeypatch.setattr(laspy, "open", panic)
    with pytest.raises(ReadError, match="index out of bounds"):
        read(path)


@pytest.mark.parametrize("name", ["a.NPY", "cloud.ply", "a.las"])
def test_a_file_that_holds_more_than_its_header_says_is_refused(tmp_path, name):
    WRITERS.get(name, into(lambda file: write_ply(file, POINTS)))(path := tmp_path / name)
    path.write_bytes(path.read_bytes() + bytes(60))
    with pytest.raises(ReadError, match="promises"):
        read(path)


@pytest.mark.parametrize("name", ["a.las", "a.LAZ", "little.PLY", "a.NPY", "axes.npz"])
def test_a_damaged_byte_never_brings_more_than_a_read_error(tmp_path, name):
    path = saved(tmp_path, name)
    content, refused = path.read_bytes(), 0
    for at in [
        *range(400),
        *range(len(content) - 20, len(content)),
    ]:
        path.write_bytes(content[:at] + b"\x7f" + content[at + 1 :])
        try:
            with warnings.catch_warnings(action="ignore"):
                read(path)
        except ReadError:
            refused += 1
    assert refused > 10
