"""Finding every instance of a model in one problem."""

from gpuransac.detection.api import detect
from gpuransac.detection.results import Detection

__all__ = ["Detection", "detect"]
