"""Results as JSON objects, one a line."""

import json
import re
from math import isfinite
from typing import Any

import numpy as np

from gpuransac.models.layout import as_dict
from gpuransac.ransac import Fit
lazy from gpuransac.detection import Detection
lazy from gpuransac.pairs import Pair

FORMAT = 1
UNUSABLE = "unreadable", "unwritable", "out_of_memory", "crashed"
"""The reasons of files that gave no result at all."""
UNREADABLE, UNWRITABLE, OUT_OF_MEMORY, CRASHED = UNUSABLE
PASSING = UNWRITABLE, OUT_OF_MEMORY, CRASHED
"""Those that are no fault of the file, so that a resumed job tries it again."""

_SEARCH = ("converged", "confidence", "iterations", "backend")
_encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode


def fit_fields(fit: Fit) -> dict[str, Any]:
    fields = _outcome(fit, fit.params, fit.n_inliers, len(fit.inliers)) | _evidence(fit)
    fields["candidates"] = [
        {"params": plain(x.params), "n_inliers": x.n_inliers, **_evidence(x)}
        for x in fit.candidates
    ]
    return fields if fit.history is None else fields | {"history": plain(fit.history)}


def pair_fields(pair: Pair) -> dict[str, Any]:
    """Those of its own kind of model, and then both fits in full."""
    fields = fit_fields(pair.fit)
    homography = None if pair.homography is None else fit_fields(pair.homography)
    verdict = {"kind": pair.kind, "message": pair.message}
    return (homography or fields) | verdict | {"fit": fields, "homography": homography}


def detection_fields(found: Detection) -> dict[str, Any]:
    params = [fit.params for fit in found] or None
    fields = _outcome(found, params, int(found.counts.sum()), len(found.labels))
    evidence = [_evidence(fit) for fit in found]
    fields |= {name: [x[name] for x in evidence] for name in ("false_alarms", "standard_errors")}
    extents = [fit.extent and plain(fit.extent.measures()) for fit in found]
    return fields | {
        "counts": found.counts.tolist(),
        "models": [model_name(type(fit.model)) for fit in found],
        "thresholds": [fit.threshold for fit in found],
        "extents": extents,
    }


def model_name(kind: type) -> str:
    """As the command takes it, such as "relative-pose"."""
    return re.sub(r"\B(?=[A-Z])", "-", kind.__name__).lower()


def failure_fields(reason: str, message: str) -> dict[str, Any]:
    return {"ok": False, "reason": reason, "message": message, "params": None, "n_inliers": 0}


def record(file: str, model: str, fields: dict[str, Any], options: dict[str, Any]) -> str:
    """The fields and options must be `plain`."""
    return _encode({"format": FORMAT, "file": file, "model": model, **fields, "options": options})


def plain(value: Any) -> Any:
    """Lists, dictionaries and numbers that strict JSON allows: what is not finite is None."""
    if isinstance(value, np.ndarray | np.generic):
        if isfinite(sum(value.ravel().tolist())):
            return value.tolist()
        value = value.tolist()
    if hasattr(value, "_fields"):
        value = as_dict(value)
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry) for entry in value]
    return None if isinstance(value, float) and not isfinite(value) else value


def _evidence(fit: Fit) -> dict[str, Any]:
    return {"false_alarms": plain(fit.false_alarms), "standard_errors": plain(fit.standard_errors)}


def _outcome(result: Fit | Detection, params: Any, inliers: int, rows: int) -> dict[str, Any]:
    return {
        "ok": result.ok,
        "reason": result.reason,
        "message": result.message,
        "params": plain(params),
        "n_inliers": inliers,
        "rows": rows,
        "threshold": result.threshold if result.threshold > 0 else None,
        **{name: getattr(result, name) for name in _SEARCH},
    }
