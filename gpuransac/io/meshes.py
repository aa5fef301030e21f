"""Writing a detection's shapes as a mesh."""

from typing import BinaryIO

import numpy as np

from gpuransac.backends import Array
from gpuransac.detection import Detection
from gpuransac.extents import Mesh
from gpuransac.formula import tangents
from gpuransac.io.clouds.ply import write_ply
lazy from gpuransac.plot.style import instance_color

_AROUND = np.linspace(0, 2 * np.pi, 7)


def write_shapes(file: BinaryIO, found: Detection) -> None:
    """A binary PLY file. Each vertex has its instance's label, and its colour in plots.

    A curve becomes a thin tube, since viewers show only triangles. Other models are left out.
    """
    vertices, faces, labels = [np.empty((0, 3))], [np.empty((0, 3), int)], list[int]()
    for label, fit in enumerate(found):
        if (extent := fit.extent) is None:
            continue
        tubes = (_tube(line, fit.threshold) for line in extent.lines)
        for mesh in [extent.mesh] if extent.mesh else tubes:
            vertices.append(mesh.vertices)
            faces.append(mesh.faces + len(labels))
            labels += [label] * len(mesh.vertices)
    palette = np.reshape([instance_color(at)[:3] for at in range(len(found))], (-1, 3))
    red, green, blue = np.round(255 * palette).astype(np.uint8)[labels].T
    properties = {"red": red, "green": green, "blue": blue, "label": np.intc(labels)}
    write_ply(file, np.concatenate(vertices), np.concatenate(faces), **properties)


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
