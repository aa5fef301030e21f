"""Cutting long work into pieces of a bounded size."""


def pieces(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size`, which cover so many items."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
