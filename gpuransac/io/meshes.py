"""Writing a detection's shapes as a mesh, and triangulated points as a cloud."""

from typing import BinaryIO

import numpy as np

from gpuransac.backends import Array
from gpuransac.detection import Detection
from gpuransac.extents import Mesh
from gpuransac.formula import tangents
lazy from gpuransac.plot.style import instance_color

_AROUND = np.linspace(0, 2 * np.pi, 7)
_VERTEX = [(x, "<f8") for x in "xyz"] + [(x, "u1") for x in ("red", "green", "blue")]
_NAMES = {"<f8": "double", "u1": "uchar", "<i4": "int"}


def write_shapes(file: BinaryIO, found: Detection) -> None:
    """A binary PLY file. Each vertex has its instance's label, and its colour in plots.

    A curve becomes a thin tube, since viewers show only triangles. Other models are left out.
    """
    fields = [*_VERTEX, ("label", "<i4")]
    vertices, faces, count = [np.empty(0, fields)], [np.empty((0, 3), int)], 0
    for label, fit in enumerate(found):
        if (extent := fit.extent) is None:
            continue
        color = np.round(255 * np.array(instance_color(label)[:3]))
        tubes = (_tube(line, fit.threshold) for line in extent.lines)
        for mesh in [extent.mesh] if extent.mesh else tubes:
            columns = np.broadcast_arrays(*mesh.vertices.T, *color, label)
            vertices.append(np.rec.fromarrays(columns, dtype=fields))
            faces.append(mesh.faces + count)
            count += len(mesh.vertices)
    triangles = np.empty(sum(map(len, faces)), [("count", "u1"), ("corners", "<i4", 3)])
    triangles["count"], triangles["corners"] = 3, np.concatenate(faces)
    _write(file, np.concatenate(vertices), fields, triangles)


def write_points(file: BinaryIO, points: Array, rows: Array) -> None:
    """A binary PLY file, in which each point has the number of its row."""
    fields = [*_VERTEX[:3], ("row", "<i4")]
    _write(file, np.rec.fromarrays([*points.T, rows], dtype=fields), fields)


def _write(
    file: BinaryIO, vertices: Array, fields: list[tuple[str, str]], triangles: Array = None
) -> None:
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property {_NAMES[kind]} {name}" for name, kind in fields]
    if triangles is not None:
        header += [f"element face {len(triangles)}", "property list uchar int vertex_indices"]
    file.write("\n".join([*header, "end_header\n"]).encode())
    file.writelines([x.tobytes() for x in (vertices, triangles) if x is not None])


def _tube(line: Array, radius: float) -> Mesh:
    line = np.pad(line[:, :3], [(0, 0), (0, max(3 - line.shape[1], 0))])
    # The curves are flat, so one side of the tube can follow the normal of their plane.
    ways = np.gradient(line, axis=0)
    ways /= np.linalg.norm(ways, axis=1, keepdims=True).clip(1e-300)
    across = np.linalg.svd(ways)[2][-1] if len(line) > 2 else tangents(ways[0])[0]
    rings = (
        np.cos(_AROUND)[:, None] * across
        + np.sin(_AROUND)[:, None] * np.cross(ways, across)[:, None]
    )
    return Mesh.of_grid(line[:, None] + radius * rings)
