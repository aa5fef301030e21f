"""Each file's cameras, from the options or else from the file."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpuransac.io.columns import ReadError
from gpuransac.io.problems import Problem
from gpuransac.models import Camera, Model, RelativePose
from gpuransac.models.cameras import checked_matrix


def camera_options(kind: type[Model]) -> list[str]:
    second = ["K2", "distortion2"] if issubclass(kind, RelativePose) else []
    return ["K1", "distortion1", "fisheye", "principal_point", *second]


def posed(kind: Any, options: Mapping[str, Any], problems: Sequence[Problem]) -> Any:
    """The model of a pose, with cameras for each problem."""
    if "principal_point" in options:
        if options.keys() & set(camera_options(kind)) != {"principal_point"}:
            raise ValueError("a principal point goes with neither a camera nor a distortion")
        return kind(principal_point=options["principal_point"])
    return kind(*cameras_of(options, problems)[: 1 + issubclass(kind, RelativePose)])


def cameras_of(options: Mapping[str, Any], problems: Sequence[Problem]) -> list[Sequence[Camera]]:
    """The problems' first cameras, and their second ones."""
    return [*zip(*[_cameras(options, x.cameras) for x in problems], strict=True)]


def _cameras(options: Mapping[str, Any], in_file: Mapping[str, Any]) -> tuple[Camera, Camera]:
    """The second is the first unless it is given."""
    given = options if "K1" in options else {**in_file, **options}
    if (first := given.get("K1", given.get("K"))) is None:
        raise ReadError("it has no camera K1, so give one with --camera")
    lens = given.get("distortion1", given.get("distortion"))
    both = ("K1", first, lens), ("K2", given.get("K2", first), given.get("distortion2", lens))
    is_fisheye = bool(given.get("fisheye"))
    cameras = [Camera(checked_matrix(name, K), own, fisheye=is_fisheye) for name, K, own in both]
    if any(x.K.ndim != 2 or x.distortion.ndim != 1 for x in cameras):
        raise ReadError("a camera must be one 3 x 3 matrix, with one row of distortion")
    return cameras[0], cameras[1]
