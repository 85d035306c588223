"""Gaussian numbers that are a pure function of a seed and two counters, in arithmetic that every engine has.

The counters are the halves of a Feistel network. All its numbers are whole and below 2⁵³, so doubles hold them exactly.
"""

from functools import partial

import numpy as np

from ..engines.base import Array, Engine

_HALF = 2.0**26
_DROPPED = 2.0**13  # A round keeps the middle digits of a product, which depend on all those of its factors.
_KEYS = (27_798_137, 49_127_051, 15_838_245, 58_447_893, 34_061_739, 41_475_559)  # Arbitrary, one for each round.


def gaussian(engine: Engine, seed: Array, count: Array, places: Array) -> Array:
    """A standard normal number for each of the whole numbers `places`."""
    floor = partial(engine.apply, "floor")

    def wrapped(number: Array) -> Array:
        return number - _HALF * floor(number / _HALF)

    def scrambled(left: Array, right: Array, salts: tuple[Array, Array]) -> tuple[Array, Array]:
        for turn, key in enumerate(_KEYS):
            mixed = wrapped(right + key + salts[turn % 2])
            left, right = right, wrapped(left + floor(mixed * wrapped(mixed + _KEYS[turn - 1]) / _DROPPED))
        return left, right

    # The seed is scrambled first, or its neighbour would give the same numbers in other places.
    salts = scrambled(wrapped(seed), floor(seed / _HALF) + 64 * floor(count / _HALF), (0, 0))
    left, right = scrambled(wrapped(count), wrapped(places), salts)
    radius = engine.apply("sqrt", -2 * engine.apply("log", (left + 0.5) / _HALF))
    return radius * engine.apply("cos", 2 * np.pi / _HALF * right)
