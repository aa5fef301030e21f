"""The coordinate reference system of a LAS or LAZ scan, and the units that it gives."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import laspy
lazy import pyproj

from gpuransac.backends import Array
from gpuransac.io.columns import ReadError

UNITS = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937}
"""In metres."""

_UNIT_CODES = {9001: "m", 9002: "ft", 9003: "us-ft"}
_MODEL_KEY, _HORIZONTAL_KEY, _VERTICAL_CRS_KEY, _VERTICAL_KEY = 1024, 3076, 4096, 4099
_GEOGRAPHIC, _USER_DEFINED = 2, 32767


class Reference(NamedTuple):
    crs: Any
    """pyproj's, or None."""
    metres: Array
    """In one unit of x, y and z."""
    is_stated: bool
    """Whether those units are more than assumed."""

    def longitudes_and_latitudes(self, parts: list[Array]) -> list[Array]:
        """Of sets of points in metres. Few scans say what their heights are above, so those go."""
        transformer = pyproj.Transformer.from_crs(self.crs.to_2d(), "OGC:CRS84", always_xy=True)
        plans = ((points / self.metres).T for points in parts)
        return [np.column_stack(transformer.transform(x, y, errcheck=True)) for x, y, _ in plans]


def reference_of(path: Path, crs: str | None = None, units: str | None = None) -> Reference:
    """What the file says, unless the arguments say otherwise. Other formats say nothing."""
    found, keys = None, dict[int, int]()
    if path.suffix.lower() in (".las", ".laz") and not crs:
        with laspy.open(path) as reader:
            found, records = reader.header.parse_crs(), reader.header.vlrs
        if not (found and found.is_compound):
            keys = {
                k.id: k.value_offset for x in records.get("GeoKeyDirectoryVlr") for k in x.geo_keys
            }
    found = pyproj.CRS(crs) if crs else found
    if _HORIZONTAL_KEY in keys and found and found.is_geographic:
        found = None  # that is only the base of a projection which the keys spell out
    if keys.get(_MODEL_KEY) == _GEOGRAPHIC or (
        found and (found.is_geographic or found.is_geocentric)
    ):
        raise ReadError(
            "its coordinates are degrees or geocentric; project it to a map in metres or feet first"
        )
    if units:
        return Reference(found, np.full(3, UNITS[units]), True)
    axes = [axis.unit_conversion_factor for axis in found.axis_info] if found else []
    horizontal = _unit(keys, _HORIZONTAL_KEY) or (axes[0] if axes else None)
    vertical = axes[2] if len(axes) > 2 else _unit(keys, _VERTICAL_KEY)
    if not vertical and 0 < keys.get(_VERTICAL_CRS_KEY, 0) < _USER_DEFINED:
        vertical = pyproj.CRS.from_epsg(keys[_VERTICAL_CRS_KEY]).axis_info[0].unit_conversion_factor
    if horizontal and axes and not np.isclose(horizontal, axes[0], rtol=1e-3):
        found = None  # the keys override its unit, so it would misplace the scan
    metres = [horizontal or vertical or 1.0] * 2 + [vertical or horizontal or 1.0]
    return Reference(found, np.array(metres), bool(horizontal or vertical))


def _unit(keys: dict[int, int], key: int) -> float | None:
    if not keys.get(key):
        return None
    if keys[key] not in _UNIT_CODES:
        raise ReadError(f"its unit has the unknown code {keys[key]}; say what it is with --units")
    return UNITS[_UNIT_CODES[keys[key]]]
