"""A survey as JSON and as GeoJSON."""

import json
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, BinaryIO

from gpuransac.io.clouds.reference import Reference
from gpuransac.io.records import plain
from gpuransac.powerline import Encroachment, Survey, Wire

_POSITIONS = ("ends", "nearest_point")


def survey_fields(
    found: Survey, encroachments: Sequence[Encroachment] | None, reference: Reference
) -> dict[str, Any]:
    """Lengths are in metres, and positions in the file's own coordinates."""

    def placed(points: Any) -> Any:
        return None if points is None else points / reference.metres

    wires = [
        _figures(wire)
        | {name: placed(getattr(wire, name)) for name in _POSITIONS}
        | {"params": wire.params if wire.a else None}
        for wire in found.wires
    ]
    groups = [
        _of_group(x) | {"nearest_point": placed(x.nearest_point)} for x in encroachments or ()
    ]
    record = {
        **{name: getattr(found, name) for name in ("ok", "reason", "message", "backend")},
        "rows": found.labels.size,
        "n_inliers": sum(wire.count for wire in found.wires),
        "crs": reference.crs and reference.crs.name,
        "metres_per_unit": reference.metres,
        "wires": wires,
        "attachments": [{"point": placed(x.point), "wires": x.wires} for x in found.attachments],
        "encroachments": None if encroachments is None else groups,
    }
    return dict(plain(record))


def write_geojson(
    file: BinaryIO, found: Survey, encroachments: Sequence[Encroachment], reference: Reference
) -> None:
    """A line for each wire, and a point for each encroachment, in longitude and latitude."""
    lines = [wire.points(11) for wire in found.wires]
    spots = [x.nearest_point[None] for x in encroachments]
    places = iter(reference.longitudes_and_latitudes([*lines, *spots]))
    features = [
        _feature("LineString", next(places), kind="wire", wire=at, **_figures(wire))
        for at, wire in enumerate(found.wires)
    ]
    features += [
        _feature("Point", next(places)[0], kind="encroachment", rank=at, **_of_group(group))
        for at, group in enumerate(encroachments, 1)
    ]
    file.write(json.dumps(plain({"type": "FeatureCollection", "features": features})).encode())


def _feature(shape: str, coordinates: Any, **properties: Any) -> dict[str, Any]:
    geometry = {"type": shape, "coordinates": coordinates.round(9)}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def _figures(wire: Wire) -> dict[str, Any]:
    names = [x.name for x in fields(wire) if x.name not in (*_POSITIONS, "params")]
    return {name: getattr(wire, name) for name in names}


def _of_group(group: Encroachment) -> dict[str, Any]:
    return {"distance": group.distance, "wire": group.wire, "count": len(group.rows)}
