"""Machine code on disk, so that only the first process to use a model waits for the compiler."""

import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

_DIGEST_BYTES = sha256().digest_size


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` gave for this key. An unusable or damaged cache costs only time."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "gpuransac")
    folder = os.path.expanduser(os.environ.get("GPURANSAC_CACHE", usual))  # noqa: PTH111
    if not folder or folder.startswith("~"):  # it is turned off, or there is no home folder
        return make()
    path = Path(folder, sha256(key.encode()).hexdigest())
    with suppress(OSError):
        stored = path.read_bytes()
        if sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return stored[_DIGEST_BYTES:]
    code = make()
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.write_bytes(sha256(code).digest() + code)
    return code
