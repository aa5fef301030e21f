"""Results as JSON objects, one a line."""

import json
from typing import Any

import numpy as np

from gpuransac.models.layout import as_dict
from gpuransac.ransac import Fit

FORMAT = 1
UNREADABLE = "unreadable"

_FIELDS = ("n_inliers", "threshold", "converged", "confidence", "iterations", "backend")


def fit_record(file: str, model: str, fit: Fit, columns: list[str]) -> str:
    fields = {name: getattr(fit, name) for name in _FIELDS}
    fields |= {"params": fit.params, "rows": len(fit.inliers), "columns": columns}
    if fit.history is not None:
        fields["history"] = fit.history
    return _record(file, model, fit.reason, fit.message, fields)


def unreadable_record(file: str, model: str, message: str) -> str:
    return _record(file, model, UNREADABLE, message, {"params": None, "n_inliers": 0})


def _record(file: str, model: str, reason: str | None, message: str, fields: dict[str, Any]) -> str:
    head = {"format": FORMAT, "file": file, "model": model, "ok": reason is None}
    record = head | {"reason": reason, "message": message} | fields
    return json.dumps(_plain(record), allow_nan=False)


def _plain(value: Any) -> Any:
    """Lists, dictionaries and numbers that strict JSON allows: what is not finite is None."""
    if hasattr(value, "_fields"):
        value = as_dict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
