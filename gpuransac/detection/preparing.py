"""The rows that a detection works on."""

import numpy as np

from gpuransac.ransac.data.rows import Batch, Rows
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.stages.normalization import measure
from gpuransac.ransac.stages.preparation import count_lost, needs_float64, subsample_of
from gpuransac.ransac.validation import many_to_one


def ranked(estimator: Estimator, batch: Batch) -> Batch:
    """From the best quality down, with rows of unknown quality last."""
    xp = estimator.backend.xp
    ranks = xp.where(xp.isnan(batch.quality), np.inf, -batch.quality)
    order = xp.argsort(ranks, kind="stable").astype(np.int32)
    return batch._replace(quality=None).take(estimator.backend, order, batch.lanes)


def normalized(estimator: Estimator, batch: Batch) -> tuple[Rows, Rows]:
    """All rows of one problem twice: as the search wants them, and in the data's own frame."""
    backend, lanes = estimator.backend, batch.lanes
    epsilon = backend.filled((1,), float(np.finfo(batch.raw.dtype).eps), np.float64)
    frame, single, double = measure(
        estimator, batch.table, lanes, backend.xp.asarray(batch.constants), epsilon
    )
    for setting in [single.astype(np.float32), double] if estimator.framed else [double]:
        table = subsample_of(estimator, batch.table, lanes, frame, setting)
        if not needs_float64(count_lost(backend, table, lanes).item(), lanes.width):
            break
    rows = Rows(table, lanes, setting[:, :, 0])
    if estimator.policy.rows_are_matches:
        sharers = many_to_one.count_sharers(estimator, rows)
        if many_to_one.count_hubs(backend, sharers).item():
            rows = rows._replace(table=many_to_one.without_hubs(estimator, rows, sharers))
    return rows, Rows(
        batch.table, lanes, double[:, :, 0], frame[:, :, 0] if estimator.framed else None
    )
