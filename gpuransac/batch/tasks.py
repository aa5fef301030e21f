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
from gpuransac.batch.cameras import camera_options, posed
from gpuransac.batch.files import size_of
from gpuransac.batch.journal import Journal
from gpuransac.io.problems import Problem, Selection
from gpuransac.io.records import model_name, plain
from gpuransac.ransac import fit, fit_many
lazy from gpuransac.detection import detect

MODELS: dict[str, type[models.Model]] = {
    model_name(kind): kind
    for kind in (
        *(models.Line, models.Plane, models.Circle, models.Ellipse, models.Sphere),
        *(models.Cylinder, models.Cone, models.Torus, models.Catenary, models.Linear),
        *(models.Rigid, models.Similarity, models.Affine, models.Homography, models.Translation),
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
    points: Path | None = None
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
        paths = {
            "labels": self.labels,
            "plot": self.plot,
            "shapes": self.shapes,
            "points": self.points,
        }
        return {name: path for name, path in paths.items() if path}

    @cached_property
    def options(self) -> dict[str, Any]:
        """All that decides a file's results and is not at its default, as in each record."""
        return self.decisive_options()

    def decisive_options(self) -> dict[str, Any]:
        defaults = fit.__kwdefaults__ or {}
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
        if self.points and self.kinds != [models.RelativePose]:
            raise ValueError(f"points does not apply to {self.model}")
        if self.selection.targets and models.Linear not in self.kinds:
            raise ValueError(f"target does not apply to {self.model}")
        if self.selection.normals and not all(kind.columns in ((3,), None) for kind in self.kinds):
            raise ValueError(f"normals do not apply to {self.model}")
        quietly = self.keywords | {"progress": False, "backend": "numpy"}
        blank = Problem((), [], None, None, {"K": np.eye(3)})
        self._call(self.instance([blank]), [], quietly)

    def fitted(self, problems: Sequence[Problem]) -> Sequence[Any]:
        """For a detection, there is just one."""
        model, keywords = self.instance(problems), dict(self.keywords)
        for name in ("quality", "normals"):
            if getattr(self.selection, name):
                each = [getattr(problem, name) for problem in problems]
                keywords[name] = each[0] if self.detects else each
        return self._call(model, [problem.data for problem in problems], keywords)

    def instance(self, problems: Sequence[Problem]) -> Any:
        """The model for these problems; or a list, if the task has several."""
        kinds: list[Any] = self.kinds
        found = [
            posed(kind, self.model_options, problems)
            if kind.per_problem
            else kind(**{name: x for name, x in self.model_options.items() if name in _takes(kind)})
            for kind in kinds
        ]
        return found if len(found) > 1 else found[0]

    def _call(self, model: Any, data: list[Any], keywords: dict[str, Any]) -> Sequence[Any]:
        if self.detects:
            return [detect(model, data[0] if data else [], **keywords)]
        return fit_many(model, data or [[]], **keywords)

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
    return camera_options(kind) if kind.per_problem else inspect.signature(kind).parameters
