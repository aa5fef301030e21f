"""What ``gpuransac wires`` does with each file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
lazy import pyproj

from gpuransac.arguments import check_positive
from gpuransac.backends import Array
from gpuransac.batch.reports import Report, failure_from, printable, write_outputs
from gpuransac.batch.tasks import Task
from gpuransac.io import records
from gpuransac.io.clouds.reference import Reference, reference_of
from gpuransac.io.columns import ReadError
from gpuransac.io.formats import reading
from gpuransac.io.labels import write_labels
from gpuransac.io.problems import Problem
from gpuransac.io.selecting import read
lazy from gpuransac.io.surveys import survey_fields, write_geojson
lazy from gpuransac.plot.figures import save, survey_figure
lazy from gpuransac.powerline import Encroachment, Survey, survey

_CONDUCTOR = 14  # as a LAS class
_MOST_LISTED = 20


@dataclass(frozen=True, kw_only=True)
class SurveyTask(Task):
    """Its `keywords` are those of `survey`. The classes of its `selection` are the candidates."""

    model: str = "wires"
    detects: bool = True
    geojson: Path | None = None
    clearance: float | None = None
    crs: str | None = None
    units: str | None = None

    @property
    def outputs(self) -> dict[str, Path]:
        return super().outputs | ({"geojson": self.geojson} if self.geojson else {})

    def decisive_options(self) -> dict[str, Any]:
        own = {name: x for name in ("clearance", "crs", "units") if (x := getattr(self, name))}
        return super().decisive_options() | own | {"command": "wires"}

    def check(self) -> None:
        if self.clearance is not None:
            check_positive("clearance", self.clearance)
        with reading():
            if self.crs and not _is_a_system(self.crs):
                raise ReadError(
                    f"crs must name a reference system, such as EPSG:28992, not {self.crs!r}"
                )
        quietly: dict[str, Any] = self.keywords | {"progress": False, "backend": "numpy"}
        survey([], **quietly)

    def report_on(self, file: str) -> Report:
        try:
            problem, reference, candidates = self._read(self.folder / file)
            found = survey(
                problem.data[0] * reference.metres, candidates=candidates, **self.keywords
            )
            groups = found.encroachments(self.clearance) if self.clearance else None
        except (ValueError, MemoryError) as error:
            return failure_from(self, file, error)

        def labels(output: BinaryIO, suffix: str) -> None:
            write_labels(output, suffix, found.labels, problem, self.folder / file, _CONDUCTOR)

        def plot(output: BinaryIO, suffix: str) -> None:
            points, title = problem.data[0] * reference.metres, printable(Path(file).name)
            save(survey_figure(found, points, groups or [], title), output, suffix)

        def geojson(output: BinaryIO, _: str) -> None:
            write_geojson(output, found, groups or [], reference)

        writers = {"labels": labels, "plot": plot, "geojson": geojson}
        if unwritten := write_outputs(self, file, writers):
            return unwritten
        line = records.record(
            file, self.model, survey_fields(found, groups, reference), self.options
        )
        summary = self._summary(file, found, groups, reference) if self.summarizes else None
        return Report(file, found.reason, found.message, line, summary)

    def _read(self, path: Path) -> tuple[Problem, Reference, Array]:
        columns, _, _, classes, floats_per_point, _ = self.selection
        found = read(
            path, columns, 3, "classification" if classes else None, None, floats_per_point
        )
        with reading():
            reference = reference_of(path, self.crs, self.units)
        if self.geojson and not reference.crs:
            raise ReadError(
                "it names no reference system, so GeoJSON cannot place it; give one, such as "
                "--crs EPSG:28992"
            )
        candidates = np.isin(found.quality, classes) if classes else None
        return Problem((found.values,), found.names, None, None, {}), reference, candidates

    def _summary(
        self, file: str, found: Survey, groups: list[Encroachment] | None, reference: Reference
    ) -> str:
        units = "" if reference.is_stated else " It names no unit, so metres are assumed."
        lines = [f"{printable(file)}: {found.message}{units}"]
        if found.ok:
            lines += ["Lengths are in metres, with their standard errors.", found.table()]
        if found.ok and groups is not None:
            lines.append(f"Encroachments within {self.clearance:g} m: {len(groups):,}")
        for group in (groups or [])[:_MOST_LISTED]:
            place = ", ".join(f"{x:.1f}" for x in group.nearest_point / reference.metres)
            lines.append(
                f"  {group.distance:.2f} m from wire {group.wire}, at {place}: "
                f"{len(group.rows):,} point{'s' * (len(group.rows) > 1)}"
            )
        if len(groups or []) > _MOST_LISTED:
            lines.append("  and more, which --json lists")
        return "\n".join(lines)


def _is_a_system(name: str) -> bool:
    try:
        return bool(pyproj.CRS(name))
    except pyproj.exceptions.CRSError:
        return False
