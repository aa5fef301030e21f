"""What ``gpuransac verify`` does with each file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpuransac.batch.cameras import cameras_of
from gpuransac.batch.tasks import Task
from gpuransac.io.problems import Problem
from gpuransac.models import Model, RelativePose
lazy from gpuransac.pairs import verify_pairs


@dataclass(frozen=True, kw_only=True)
class VerifyTask(Task):
    """Its `keywords` are those of `verify_pairs`. A pair gets a pose if it has a camera."""

    model: str = "pair"
    uncalibrated: bool = False
    """Whether to ignore the cameras in the files."""

    @property
    def kinds(self) -> list[type[Model]]:
        return [RelativePose]

    def decisive_options(self) -> dict[str, Any]:
        own = {"uncalibrated": True} if self.uncalibrated else {}
        return super().decisive_options() | own | {"command": "verify"}

    def check(self) -> None:
        if self.uncalibrated and (self.model_options or self.points):
            raise ValueError("a camera, and points, do not go with --uncalibrated")
        super().check()

    def instance(self, problems: Sequence[Problem]) -> Any:
        """Their cameras, as `verify_pairs` takes them."""
        if self.uncalibrated or not (self.model_options or self.points or problems[0].cameras):
            return None
        return tuple(cameras_of(self.model_options, problems))

    def _call(self, model: Any, data: list[Any], keywords: dict[str, Any]) -> Sequence[Any]:
        return verify_pairs(data or [[]], cameras=model, **keywords)
