"""What a job does with each file."""

import inspect
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gpuransac import backends, models
from gpuransac.batch.files import size_of
from gpuransac.batch.journal import Journal
from gpuransac.detection import detect
from gpuransac.io.columns import ReadError
from gpuransac.io.problems import Problem, Selection
from gpuransac.io.records import model_name, plain
from gpuransac.models.matches import checked_camera
from gpuransac.ransac import fit

MODELS: dict[str, type[models.Model]] = {
    model_name(kind): kind
    for kind in (
        *(models.Line, models.Plane, models.Circle, models.Ellipse, models.Sphere),
        *(models.Cylinder, models.Cone, models.Torus, models.Catenary, models.Linear),
        *(models.Rigid, models.Similarity, models.Affine, models.Homography),
        *(models.Fundamental, models.RelativePose, models.AbsolutePose),
    )
}

_BYTES_A_ROW = 20  # in a file, roughly
_NOT_OF_THE_RESULTS = ("backend", "memory_budget", "progress")


@dataclass(frozen=True, kw_only=True)
class Task:
    """A command and its options. It can be pickled, and so sent to another machine."""

    model: str
    """One of `MODELS`; or for a detection several, with commas between them."""
    keywords: dict[str, Any]
    """Those of `fit` or `detect`, with the threshold."""
    detects: bool = False
    model_options: dict[str, Any] = field(default_factory=dict)
    """Such as ``radius``. The cameras are ``K1`` and ``K2``, and by default each file's own."""
    selection: Selection = field(default_factory=Selection)
    labels: Path | None = None
    plot: Path | None = None
    shapes: Path | None = None
    root: str | None = None
    """For several files: the folder below which their paths name their labels and pictures."""
    overwrite: bool = False
    """Whether labels and pictures may replace files that the job did not write."""
    results: Path | None = None
    """Where the records go, if the job can be resumed."""
    summarizes: bool = False
    folder: Path = field(default_factory=Path.cwd)
    """What paths are relative to, since a worker runs elsewhere."""

    @property
    def kinds(self) -> list[type[models.Model]]:
        return [MODELS[name] for name in self.model.split(",")]

    @property
    def outputs(self) -> dict[str, Path]:
        """What is written for each file, by its option's name."""
        paths = {"labels": self.labels, "plot": self.plot, "shapes": self.shapes}
        return {name: path for name, path in paths.items() if path}

    @cached_property
    def options(self) -> dict[str, Any]:
        """All that decides a file's results and is not at its default, as in each record."""
        return self.decisive_options()

    def decisive_options(self) -> dict[str, Any]:
        defaults = {**(fit.__kwdefaults__ or {}), **(detect.__kwdefaults__ or {})}
        given = {
            name: value
            for name, value in self.keywords.items()
            if name not in _NOT_OF_THE_RESULTS and value != defaults.get(name)
        }
        others = self.selection._asdict() | {name: str(x) for name, x in self.outputs.items()}
        if self.root and self.outputs:  # under another, two files could get one name
            others["root"] = os.path.relpath(self.root, self.folder)
        given |= self.model_options | {name: value for name, value in others.items() if value}
        return {"command": "detect" if self.detects else "fit", **plain(given)}

    def journal(self, output: Path) -> Journal:
        """For one of the `outputs`."""
        results = self.results and self.folder / self.results
        return Journal((self.folder / output).parent, results, self.overwrite)

    def check(self) -> None:
        """Fit nothing, so that a bad option is reported before a file is read or replaced."""
        for name in self.model_options.keys() - {x for kind in self.kinds for x in _takes(kind)}:
            raise ValueError(f"{name} does not apply to {self.model}")
        if self.selection.targets and models.Linear not in self.kinds:
            raise ValueError(f"target does not apply to {self.model}")
        if self.selection.normals and not all(kind.columns in ((3,), None) for kind in self.kinds):
            raise ValueError(f"normals do not apply to {self.model}")
        for name in self.model_options.keys() & {"K1", "K2"}:
            checked_camera(name, self.model_options[name])
        quietly = self.keywords | {"progress": False, "backend": "numpy"}
        call: Any = detect if self.detects else fit
        call(self.instance([[np.eye(3)] * 2]), [], **quietly)

    def instance(self, cameras: Sequence[Sequence[Any]]) -> Any:
        """The model for problems with these `cameras`; or a list, if the task has several."""
        kinds: list[Any] = self.kinds
        found = [
            kind(*[*zip(*cameras, strict=True)][: len(kind.per_problem)])
            if kind.per_problem
            else kind(**{name: x for name, x in self.model_options.items() if name in _takes(kind)})
            for kind in kinds
        ]
        return found if len(found) > 1 else found[0]

    def cameras(self, problem: Problem) -> list[Any]:
        """From the options, or else from the file. The second is the first unless it is given."""
        if not (count := max(len(kind.per_problem) for kind in self.kinds)):
            return []
        given = (
            self.model_options
            if "K1" in self.model_options
            else problem.cameras | self.model_options
        )
        first = given.get("K1", given.get("K"))
        if first is None:
            raise ReadError("it has no camera K1, so give one with --camera")
        both = {"K1": first, "K2": given.get("K2", first)}
        cameras = [checked_camera(*entry) for entry in both.items()][:count]
        if any(camera.ndim != 2 for camera in cameras):
            raise ReadError("a camera must be one 3 x 3 matrix")
        return cameras

    def settled(self, files: Sequence[str]) -> Task:
        """With the one backend that all of these files will use, which is checked to work."""
        rows = 0
        for file in files:
            rows += size_of(str(self.folder / file)) // _BYTES_A_ROW
            if rows >= backends.ROWS_WORTH_A_DEVICE:
                break
        asked = self.keywords.get("backend")
        with backends.device_for(asked, None) as device:
            name = backends.choose(asked, rows=rows, on_device=False).name
        return self.with_keywords(backend=name if device is None else f"{name}:{device.id}")

    def with_keywords(self, **keywords: Any) -> Task:
        return replace(self, keywords=self.keywords | keywords)


def _takes(kind: Any) -> Collection[str]:
    return ("K1", "K2")[: len(kind.per_problem)] or inspect.signature(kind).parameters
