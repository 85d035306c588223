"""Points that cover a box evenly, and the same ones every time."""

from functools import cache

import numpy as np

from .arrays import Floats


@cache
def _increments(size: int) -> Floats:
    if size >= 6:  # The golden increments of many variables are nearly equal, so that early points line up.
        return np.random.default_rng(0).random(size)
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (size + 1))
    return ratio ** -np.arange(1.0, size + 1)


def spread(count: int, size: int, skip: int = 0) -> Floats:
    """Evenly spread points of the unit cube (the additive recurrence of the generalised golden ratio)."""
    return (0.5 + np.arange(skip, skip + count)[:, None] * _increments(size)) % 1
