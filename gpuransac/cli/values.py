"""Options' values, from their text. A ``ValueError`` becomes a usage error."""

import json
import re
from pathlib import Path
from typing import Any

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


def count_or_share(text: str) -> int | float:
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a count (50) or a share (0.4 or 40%)") from None


def seed(text: str) -> int | None:
    return None if text == "random" else int(text)


def number_or_none(text: str) -> float | None:
    return None if str(text).lower() == "none" else float(text)


def threshold(text: str) -> float | str:
    return text if text == "auto" else float(text)


def numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


def radius(text: str) -> float | list[float]:
    return numbers(text) if "," in text else float(text)


def camera(text: str) -> list[list[float]]:
    match numbers(text):
        case [fx, fy, cx, cy]:
            return [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
        case entries if len(entries) == 9:
            return [entries[:3], entries[3:6], entries[6:]]
    raise ValueError("a camera is fx,fy,cx,cy, or the nine entries of its matrix by rows")


def params(file: str) -> Any:
    """Those of the last result in the file that has any."""
    try:
        records = [json.loads(x) for x in Path(file).read_bytes().splitlines() if x.strip()]
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read results from {file}: {error}") from None
    if not (found := [x["params"] for x in records if isinstance(x, dict) and x.get("params")]):
        raise ValueError(f"{file} has no result with params")
    return found[-1]


def names(text: str) -> list[str]:
    return text.split(",")


def normals(text: str) -> str | list[str] | None:
    if text not in ("auto", "none", "file") and len(names(text)) != 3:
        raise ValueError(f"{text!r} is not auto, none, file or three columns such as nx,ny,nz")
    return {"auto": text, "none": None}.get(text, names(text))


def classes(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def workers(text: str) -> int | str:
    if text != "gpus" and not (text.isdecimal() and int(text)):
        raise ValueError(f"{text!r} is not 'gpus' or a count")
    return text if text == "gpus" else int(text)


def size(text: str) -> int:
    found = re.fullmatch(r"(\d+\.?\d*(?:e\d)?) ?([kmg]?)i?b?", text.lower())
    if not found or not (count := int(float(found[1]) * _UNITS[found[2]])):
        raise ValueError(f"{text!r} is not a number of bytes, such as 500M or 2G")
    return count
