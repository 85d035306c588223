"""A simplex in the geometry of entropy, where a move is added to the logarithms of the weights.

A run can take a weight far below the smallest double and bring it back. So below `_FLOOR` a state doesn't hold the
weight itself but _FLOOR/(1 + d), for the weight _FLOOR·exp(−d). To F that is zero all the same, and d keeps its digits.
"""

import math
from functools import reduce

import numpy as np

from ..engines.base import Array, Engine
from ..numerics.arrays import Floats
from .shapes import Simplex, total

_FLOOR = 1e-250
_LOG_FLOOR = math.log(_FLOOR)
_LARGEST_EXPONENT = 700.0  # exp overflows just above this


def _logarithm(engine: Engine, z: Array) -> Array:
    return engine.where(z > _FLOOR, engine.apply("log", z), _LOG_FLOOR + 1 - _FLOOR / z)


def _stored(engine: Engine, logarithm: Array, weight: Array) -> Array:
    return engine.where(logarithm > _LOG_FLOOR, weight, _FLOOR / (1 + _LOG_FLOOR - logarithm))


def _reweighted(z: Array, gains: Array) -> Array:
    """The increment when each weight is multiplied by 1 + its gain, and their sum is brought back to 1."""
    mean = z.T @ gains
    return z * (gains - mean) / (1 + mean)


class EntropicSimplex(Simplex):
    mirror = True

    @np.errstate(all="ignore")
    def depth(self, z: Floats) -> Floats:
        return np.where(z > _FLOOR, -np.log(z), _FLOOR / z - 1 - _LOG_FLOOR)

    def decoded(self, z: Floats) -> Floats:
        return np.where(z > _FLOOR, z, np.exp(-self.depth(z)))

    @np.errstate(all="ignore")
    def encoded(self, z: Floats) -> Floats:
        return np.where(z > _FLOOR, z, _FLOOR / (1 + _LOG_FLOOR - np.log(z)))

    @np.errstate(all="ignore")
    def moved(self, z: Floats, move: Floats) -> Floats:
        weights = z * np.exp(move)
        return np.where(z > _FLOOR, weights / weights.sum(axis=-1, keepdims=True), z / (1 - move * z / _FLOOR))

    @np.errstate(all="ignore")
    def offset(self, z: Floats, other: Floats) -> Floats:
        """Weights below the floor are left out: their logarithms are so large that rounding would swamp the rest."""
        return np.where(z > _FLOOR, self.depth(z) - self.depth(other), 0.0)

    def traced_projection(self, engine: Engine, z: Array) -> Array:
        """A mirror step never leaves the simplex."""
        return z

    def traced_velocity(self, engine: Engine, z: Array, velocity: Array) -> Array:
        return velocity

    def traced_series(self, engine: Engine, z: Array, move: Array) -> Array:
        return _reweighted(z, engine.apply("expm1", move))

    def traced_move(self, engine: Engine, z: Array, move: Array) -> Array:
        centred = move - z.T @ move
        gains = engine.apply("expm1", engine.clip(centred, -np.inf, _LARGEST_EXPONENT))
        if self.pinned is not None:
            # At rest these exponents are zero. A long step would magnify their rounding until exp saturated.
            gains = engine.where(engine.constant(self.pinned * 1.0) > 0, centred, gains)
        return _reweighted(z, gains)

    def traced_landing(self, engine: Engine, z: Array, move: Array) -> Array:
        logarithms = _logarithm(engine, z) + move
        entries = [logarithms[i] for i in range(z.shape[0])]
        logarithms = logarithms - reduce(lambda a, b: engine.where(a > b, a, b), entries)
        weights = engine.apply("exp", logarithms)
        mass = total(engine, weights)
        return _stored(engine, logarithms - engine.apply("log", mass), weights / mass)

    def traced_chart(self, engine: Engine, z: Array) -> Array:
        return engine.where(z > 0, _logarithm(engine, z), 0.0)

    def traced_point(self, engine: Engine, u: Array, start: Array) -> Array:
        weights = engine.where(start > 0, engine.apply("exp", u), 0.0)
        return engine.where(start > 0, _stored(engine, u, weights / total(engine, weights)), 0.0)

    def traced_rate(self, engine: Engine, z: Array, velocity: Array) -> Array:
        return engine.where(z > 0, velocity / z, 0.0)
