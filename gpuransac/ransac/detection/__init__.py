"""Finding every instance of a model in one problem."""

from gpuransac.ransac.detection.api import detect
from gpuransac.ransac.detection.results import Detection

__all__ = ["Detection", "detect"]
