"""The average of a run's iterates. A long run keeps only a sample of them, which could be in step with a rhythm."""

from collections.abc import Callable

import numpy as np

from ..numerics.arrays import Floats

_CHUNK = 2**16  # numbers, which stay in the processor's cache


def mean_iterate(states: Floats, ticks: Floats, w: Floats, advance: Callable[[Floats, int], Floats]) -> Floats:
    """Of those after the start. Unless all were kept, they are made again: `advance` gives so many from a state."""
    steps, n = int(ticks[-1]), states.shape[1]
    if steps == len(states) - 1:
        return _total(states[1:]) / steps if steps else states[0]
    total, chunk = np.zeros(n), max(_CHUNK // len(w), 8)
    for done in range(0, steps, chunk):
        path = advance(w, chunk)[: steps - done]
        total += _total(path[:, :n])
        w = path[-1]
    return total / steps


def _total(rows: Floats) -> Floats:
    """By products with one short row of ones, since a sum along the long axis is slow in NumPy."""
    ones = np.ones(min(len(rows), _CHUNK))
    parts = (rows[first : first + _CHUNK] for first in range(0, len(rows), _CHUNK))
    return np.sum([ones[: len(part)] @ part for part in parts], axis=0)


def mean_in_time(states: Floats, ticks: Floats) -> Floats:
    """Of a flow, by the trapezoid rule on its samples."""
    return np.asarray(np.trapezoid(states, ticks, axis=0) / ticks[-1]) if ticks[-1] else states[0]
