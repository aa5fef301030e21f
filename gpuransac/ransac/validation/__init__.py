"""Whether a search's best model is real, and whether the rows single it out."""

from gpuransac.ransac.validation.verdicts import Verdicts, validate

__all__ = ["Verdicts", "validate"]
