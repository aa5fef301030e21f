"""Saved forests, in scikit-learn's own formats."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile

lazy import joblib
lazy import skops.io

from gpuransac.io.columns import ReadError

SAVERS: dict[str, Callable[[Any, BinaryIO], object]] = {
    ".skops": lambda model, file: file.write(skops.io.dumps(model)),
    ".joblib": lambda model, file: joblib.dump(model, file),
    ".pkl": pickle.dump,
    ".pickle": pickle.dump,
}
_TRUSTED = "numpy.dtype", "sklearn.tree._tree.Tree"


def load_model(path: Path) -> Any:
    """From a skops file. A pickle could run any code, so it is never read."""
    try:
        if unknown := set(skops.io.get_untrusted_types(file=path)) - set(_TRUSTED):
            raise ReadError(
                f"it holds {min(unknown)}, which is not known to be safe; load it in Python, and "
                "call gpuransac.forest.prune"
            )
        return skops.io.load(path, trusted=list(_TRUSTED))
    except BadZipFile, KeyError:
        raise ReadError("it must be a file that skops.io.dump wrote") from None
    except OSError as error:
        raise ReadError(error.strerror) from None
