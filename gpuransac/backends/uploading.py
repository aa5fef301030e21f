"""Copying large data to a device, which can take longer than fitting it there."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
lazy import cupy
lazy import cupyx

from gpuransac.backends import threads
from gpuransac.backends.base import Array
from gpuransac.slices import pieces

CHUNK_BYTES = 8 << 20
"""The device reads one chunk from page-locked memory while the host fills the next."""


def uploaded(arrays: Sequence[Array], dtype: Any) -> Array:
    """Arrays of the host, concatenated on the current device."""
    whole = cupy.empty((sum(map(len, arrays)), *arrays[0].shape[1:]), dtype)
    stream = cupy.cuda.get_current_stream()

    def send(chunk: tuple[int, Sequence[Array]]) -> None:
        start, own = chunk
        whole.device.use()  # for good: to go back to device 0 would take memory there
        with stream:
            target = whole[start : start + sum(map(len, own))]
            staged = np.concatenate(own, out=cupyx.empty_pinned(target.shape, dtype))
            target[...] = cupy.asarray(staged)

    def chunks_of(items: Sequence[Array]) -> list[Sequence[Array]]:
        size = max(len(items) * CHUNK_BYTES // max(whole.nbytes, 1), 1)
        return [items[some] for some in pieces(len(items), size)]

    is_one = len(arrays) == 1
    chunks = [[x] for x in chunks_of(arrays[0])] if is_one else chunks_of(arrays)
    starts = accumulate((sum(map(len, chunk)) for chunk in chunks), initial=0)
    placed = list(zip(starts, chunks, strict=False))
    if is_one:
        threads.share(send, placed)
    else:  # among many short copies, threads would only wait for the interpreter lock
        for chunk in placed:
            send(chunk)
    return whole
