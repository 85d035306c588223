"""Points that cover a box evenly, and the error of a share that is estimated from a sample."""

from functools import cache

import numpy as np

from .arrays import Floats

_95_PERCENT = 1.96  # standard deviations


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


def margin_of_error(hits: int, trials: int) -> float:
    """How far a probability may be from hits/trials, at 95% confidence: the further end of Wilson's interval."""
    share, pull = hits / trials, _95_PERCENT**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    return abs(centre - share) + (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
