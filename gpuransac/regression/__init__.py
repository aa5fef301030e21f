"""The scikit-learn estimator. Importing this loads scikit-learn."""

from gpuransac.regression.regressor import RANSACRegressor

__all__ = ["RANSACRegressor"]
