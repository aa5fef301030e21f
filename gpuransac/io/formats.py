"""Which reader a file's extension asks for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuransac.io.arff import read_arff
from gpuransac.io.arrays import read_npy, read_npz
from gpuransac.io.clouds.e57 import read_e57
from gpuransac.io.clouds.floats import read_floats
from gpuransac.io.clouds.las import read_las
from gpuransac.io.clouds.leica import read_pts, read_ptx
from gpuransac.io.clouds.meshes import read_obj, read_off
from gpuransac.io.clouds.pcd import read_pcd
from gpuransac.io.clouds.ply import read_ply
from gpuransac.io.clouds.xyz import read_xyz
from gpuransac.io.columns import Column, ReadError
from gpuransac.io.tables import read_table

READERS: dict[str, Callable[[Path], list[Column]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), read_table),
    **dict.fromkeys((".xyz", ".xyzn", ".xyzrgb", ".asc", ".neu"), read_xyz),
    ".arff": read_arff,
    ".npy": read_npy,
    ".npz": read_npz,
    ".ply": read_ply,
    ".pcd": read_pcd,
    ".las": read_las,
    ".laz": read_las,
    ".e57": read_e57,
    ".pts": read_pts,
    ".ptx": read_ptx,
    ".obj": read_obj,
    ".off": read_off,
    ".bin": read_floats,
}

NEEDS_CLOUDS = "this format needs pip install 'gpuransac[clouds]'"
_OF_CLOUDS = ("e57", "imagecodecs", "laspy", "lazrs", "pyproj")


def read_columns(path: Path, floats_per_point: int | None = None) -> list[Column]:
    """A file with any other extension is taken for a table."""
    reader = READERS.get(path.suffix.lower(), read_table)
    with reading():
        return read_floats(path, floats_per_point) if reader is read_floats else reader(path)


@contextmanager
def reading() -> Iterator[None]:
    """Makes a `ReadError` of whatever a file does to the library that decodes it."""
    try:
        yield
    except ReadError, MemoryError, KeyboardInterrupt, SystemExit:
        raise
    except OSError as error:
        raise ReadError(error.strerror or str(error)) from error
    except ImportError as error:
        raise ReadError(NEEDS_CLOUDS if error.name in _OF_CLOUDS else str(error)) from error
    except BaseException as error:  # the panic of a library in Rust is not an Exception
        raise ReadError(f"it is damaged or cut short: {error!r}") from error
