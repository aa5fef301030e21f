"""`survey`."""

from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.powerline import measuring
from gpuransac.powerline.airborne import airborne, on_the_lowest_surface
from gpuransac.powerline.clearance import Obstacles
from gpuransac.powerline.finding import hanging_curves
from gpuransac.powerline.layout import Layout, laid_out
from gpuransac.powerline.results import Attachment, Survey, Wire
from gpuransac.powerline.voxels import Voxels
from gpuransac.ransac.data.problems import FIRST, on_grid, one_cloud
from gpuransac.ransac.progress import progress_bar

_STEPS = 5


def survey(
    points: Any,
    *,
    candidates: Any = None,
    seed: int | None = 0,
    backend: str | None = None,
    progress: bool = False,
    memory_budget: int | None = None,
) -> Survey:
    """Find the wires in a raw scan, and measure their spans, sags and clearances.

    Args:
        points: An (N, 3) array-like in metres, with z up. Rows that are not finite are skipped.
        candidates: A mask of the rows among which to seek wires, such as those of a class. By
            default, they are all that hang in the air. Clearances are to all rows either way.
        seed: As for `fit`, and so are the other keywords.

    >>> import numpy as np
    >>> import gpuransac as gr
    >>> x = np.linspace(-100, 100, 400)
    >>> found = gr.powerline.survey(np.column_stack([x, 0 * x, 1000 * np.cosh(x / 1000)]))
    >>> round(found.wires[0].sag, 2)
    5.0
    """
    problems = one_cloud(points)
    count = problems.counts.item()
    rows = np.array(problems.stack(FIRST, np)).reshape(count, 3)  # which encroachments will need
    if candidates is not None:
        candidates = np.asarray(backends.on_host(candidates)).ravel()
        if candidates.dtype != bool or len(candidates) != count:
            raise ValueError(f"candidates must be a mask of the {count:,} rows")

    with progress_bar(_STEPS, progress, "steps") as bar:
        done = bar.after_batch if bar else lambda _: None
        voxels = Voxels(rows)
        done(1)
        is_low = on_the_lowest_surface(voxels)
        if candidates is None:
            hanging = airborne(voxels, is_low)
        else:
            hanging = np.flatnonzero(candidates & np.isfinite(rows).all(axis=1))
        with backends.device_for(backend, None):
            name = backends.choose(backend, rows=len(hanging), on_device=False).name
            done(1)
            keywords = {"seed": seed, "backend": name, "memory_budget": memory_budget}
            pieces = hanging_curves(voxels, hanging, **keywords)
            done(1)
            layout = laid_out(voxels, is_low, pieces, name)
        done(1)
        found = _surveyed(layout, voxels, name)
        done(1)
    found.labels = on_grid(found.labels, problems.grids.get(0))
    return found


def _surveyed(layout: Layout, voxels: Voxels, backend: str) -> Survey:
    if not layout.curves:
        message = "No wire hangs in the air here. The points must be in metres, with z up."
        return Survey([], [], layout.labels, "no_wires", message, backend)
    obstacles = Obstacles(voxels, layout.curves, (layout.labels >= 0) | layout.is_pylon)
    counts = np.bincount(layout.labels[layout.labels >= 0], minlength=len(layout.curves))
    wires = [_wire(layout, at, count, obstacles) for at, count in enumerate(counts.tolist())]
    attachments = [
        Attachment(
            np.mean([wires[end // 2].ends[end % 2] for end in ends], axis=0),
            (min(ends) // 2, max(ends) // 2),
        )
        for ends in layout.joined
    ]
    attachments.sort(key=lambda x: x.wires)
    spans, partial = wires[-1].span + 1, sum(x.is_partial for x in wires)
    message = (
        f"{len(wires):,} wire{'s hang' if len(wires) > 1 else ' hangs'} in {spans:,} "
        f"span{'s' * (spans > 1)}"
        + f", and the scan cuts {partial:,} of them" * (partial > 0)
        + "."
    )
    return Survey(wires, attachments, layout.labels, None, message, backend, obstacles)


def _wire(layout: Layout, at: int, count: int, obstacles: Obstacles) -> Wire:
    curve, fit, is_partial = layout.curves[at], layout.fits[at], not layout.is_supported[at].all()
    figures: dict[str, Any] = dict.fromkeys(
        ("a", "a_error", "length", "length_error", "sag", "sag_error")
    )
    if layout.has_constant[at]:
        figures |= {"a": float(fit.params.a), "a_error": float(fit.standard_errors.a)}
    if not is_partial:
        # A wire's ends are known to about the spacing of its points, and its sag grows as a square.
        unsure = curve.run / len(fit.residuals) * np.sqrt(2)
        error = measuring.standard_error(fit, curve, lambda x: x.length)
        figures |= {"length": curve.length, "length_error": float(np.hypot(error, unsure))}
    if not is_partial and layout.has_constant[at]:
        sag, error = measuring.sag_of(curve), measuring.standard_error(fit, curve, measuring.sag_of)
        figures |= {"sag": sag, "sag_error": float(np.hypot(error, 2 * sag * unsure / curve.run))}
    row, clearance = obstacles.nearest(curve) or (None, None)
    return Wire(
        params=curve.params,
        span=int(layout.spans[at]),
        ends=curve.ends,
        is_partial=is_partial,
        count=count,
        clearance=clearance,
        nearest_point=None if row is None else obstacles.voxels.points[row].astype(float),
        **figures,
    )
