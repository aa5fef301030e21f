"""``threshold="auto"``: the size of the noise, and whether there is a model to speak of."""

from gpuransac.ransac.threshold.trials import RUNGS, estimate_thresholds, fit_at_any_threshold

__all__ = ["RUNGS", "estimate_thresholds", "fit_at_any_threshold"]
