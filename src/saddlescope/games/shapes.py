"""The sets that one player can have: a simplex, a ball, and bounds with a non-smooth term.

Each can be `pinned` to a face. Its traced step then takes that face for granted, and so is smooth.
"""

from __future__ import annotations

from collections.abc import Hashable
from copy import copy
from typing import Self

import numpy as np

from ..engines.base import Array, Engine
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.tolerances import EPS, TINY
from .constraints import Bounds, Constraint

_CRUMB = 8 * EPS  # A weight below this is what rounding leaves of a zero, when a sum is brought back to 1.
_PUSHED = 64 * EPS  # A weight this far below zero was moved there, and not only rounded.
_ON_SPHERE = 64 * EPS  # Of the radius: as near as scaling a vector puts it.


def total(engine: Engine, v: Array) -> Array:
    return engine.constant(np.ones(v.shape[0])).T @ v


class Shape(Constraint):
    binds = True
    pinned: Bools | None = None
    """The free variables of that face."""

    def _pin(self, free: Bools) -> Self:
        other = copy(self)
        other.pinned = free
        return other

    def only_at(self, z: Floats, free: Bools) -> Constraint:
        return self._pin(free)

    @property
    def key(self) -> Hashable:
        return type(self).__name__, self.hull.tobytes(), None if self.pinned is None else self.pinned.tobytes()

    def blur(self, u: Floats, error: Floats) -> Floats:
        """Each variable of the projection depends on all of u."""
        worst = 2 * error.max(axis=-1, keepdims=True) + 2 * EPS * np.abs(u).max(axis=-1, keepdims=True)
        return np.broadcast_to(worst, u.shape)

    def traced_landing(self, engine: Engine, z: Array, move: Array) -> Array:
        return self.traced_projection(engine, z + move)


class Simplex(Shape):
    """Weights that are not negative, and sum to 1."""

    def __init__(self, size: int) -> None:
        self.hull = np.outer([0.0, 1.0], np.ones(size))

    def _level(self, u: Floats) -> Floats:
        """What the projection takes off each weight that it keeps."""
        falling = -np.sort(-u, axis=-1)
        return ((falling.cumsum(axis=-1) - 1) / np.arange(1, u.shape[-1] + 1)).max(axis=-1, keepdims=True)

    def project(self, u: Floats) -> Floats:
        above = u - self._level(u)
        above = np.where(above <= _CRUMB, 0.0, above)
        return above / np.maximum(above.sum(axis=-1, keepdims=True), TINY)

    def admit(self, z: Floats) -> Floats:
        """Scaled to sum to 1, so that the smallest weights keep their digits."""
        return z / z.sum() if z.min() >= 0 and z.any() else self.project(z)

    def free(self, u: Floats) -> Bools:
        return self.project(u) > 0

    def inner(self, z: Floats) -> Bools:
        return z > 0

    def clearance(self, u: Floats) -> Floats:
        return np.abs(u - self._level(u))

    def derivative(self, u: Floats) -> Floats:
        kept = self.free(u) * 1.0
        count = np.maximum(kept.sum(axis=-1), 1)[..., None, None]
        return kept[..., None] * (np.eye(u.shape[-1]) - kept[..., None, :] / count)

    def normal(self, z: Floats, free: Bools) -> tuple[Ints, Floats]:
        return np.flatnonzero(free), np.full(free.sum(), free.sum() ** -0.5)

    def draw(self, random: np.random.Generator, count: int, box: Floats) -> Floats:
        return random.dirichlet(np.ones(box.shape[1]), count)

    def least(self, f: Floats) -> Floats:
        return f.min(axis=-1)

    def _support(self, engine: Engine, u: Array) -> Array:
        """1 for each weight that the projection of u keeps. Each round drops some more, until none is negative."""
        kept = engine.constant(np.ones(u.shape[0]))
        if self.pinned is not None:
            # A weight that nothing pushes out, as in a mean of points on the face, is not landed on zero.
            face = engine.constant(self.pinned * 1.0)
            return engine.where(u - (face.T @ u - 1) / total(engine, face) < -_PUSHED, face, kept)
        for _ in range(u.shape[0] - 1):
            kept = engine.where(u - (kept.T @ u - 1) / total(engine, kept) <= 0, 0.0, kept)
        return kept

    def traced_projection(self, engine: Engine, z: Array) -> Array:
        kept = self._support(engine, z)
        above = kept * (z - (kept.T @ z - 1) / total(engine, kept))
        return above if self.pinned is not None else engine.where(above <= _CRUMB, 0.0, above)

    def traced_move(self, engine: Engine, z: Array, move: Array) -> Array:
        kept = self._support(engine, z + move)
        level = (kept.T @ move - (1 - kept).T @ z) / total(engine, kept)
        return kept * (move - level) - (1 - kept) * z

    def traced_velocity(self, engine: Engine, z: Array, velocity: Array) -> Array:
        kept = engine.constant(np.ones(z.shape[0]))
        for _ in range(z.shape[0] - 1 if self.pinned is None else 0):
            outward = velocity < kept.T @ velocity / total(engine, kept)
            kept = engine.where(z == 0, engine.where(outward, 0.0, kept), kept)
        return kept * (velocity - kept.T @ velocity / total(engine, kept))


class Ball(Shape):
    """About the origin. On its sphere no variable counts as free, though the point can slide."""

    smooth_faces = False

    def __init__(self, size: int, radius: float) -> None:
        self.radius = radius
        self.hull = np.outer([-radius, radius], np.ones(size))

    def _length(self, u: Floats) -> Floats:
        return np.linalg.norm(u, axis=-1, keepdims=True)

    def project(self, u: Floats) -> Floats:
        return u * (self.radius / np.maximum(self._length(u), self.radius))

    def free(self, u: Floats) -> Bools:
        return np.broadcast_to(self._length(u) <= self.radius, u.shape)

    def inner(self, z: Floats) -> Bools:
        return np.broadcast_to(self._length(z) < self.radius * (1 - _ON_SPHERE), z.shape)

    def clearance(self, u: Floats) -> Floats:
        return np.broadcast_to(np.abs(self._length(u) - self.radius), u.shape)

    def derivative(self, u: Floats) -> Floats:
        length = np.maximum(self._length(u), self.radius)
        outward = np.where(self.free(u), 0.0, u / length)
        return (self.radius / length)[..., None] * (np.eye(u.shape[-1]) - outward[..., None] * outward[..., None, :])

    def normal(self, z: Floats, free: Bools) -> tuple[Ints, Floats] | None:
        return None if free.all() else (np.arange(len(free)), z / self._length(z))

    def curvature(self, z: Floats, f: Floats) -> Floats:
        """The Lagrange multiplier."""
        return np.where(self.inner(z), 0.0, -np.vecdot(z, f)[..., None] / self.radius**2)

    def draw(self, random: np.random.Generator, count: int, box: Floats) -> Floats:
        size = box.shape[1]
        directions = random.normal(size=(count, size))
        return directions * self.radius * random.random((count, 1)) ** (1 / size) / self._length(directions)

    def least(self, f: Floats) -> Floats:
        return -self.radius * self._length(f)[..., 0]

    def _if_held(self, engine: Engine, beyond: Array, held: Array, free: Array) -> Array:
        if self.pinned is None:
            return engine.where(beyond, held, free)
        return free if self.pinned.all() else held

    def _reach(self, engine: Engine, u: Array) -> Array:
        """‖u‖, kept away from zero, where it has no derivative and isn't needed."""
        square, least = u.T @ u, (self.radius / 2) ** 2
        return engine.where(square < least, least, square) ** 0.5

    def traced_projection(self, engine: Engine, z: Array) -> Array:
        reach = self._reach(engine, z)
        return self._if_held(engine, reach > self.radius, z * (self.radius / reach), z)

    def traced_move(self, engine: Engine, z: Array, move: Array) -> Array:
        reach = self._reach(engine, z + move)
        beyond = ((z.T @ z - self.radius**2) + move.T @ (2 * z + move)) / (reach + self.radius)
        return self._if_held(engine, beyond > 0, (move * self.radius - z * beyond) / reach, move)

    def traced_velocity(self, engine: Engine, z: Array, velocity: Array) -> Array:
        reach, push = self._reach(engine, z), z.T @ velocity
        pressed = engine.where(push > 0, reach, 0.0) >= self.radius * (1 - _ON_SPHERE)
        return self._if_held(engine, pressed, velocity - z * (push / reach**2), velocity)


class Shrinkage(Bounds):
    """Bounds, with the term Σ weight·|z − centre| + quadratic·z²/2. A kink holds a variable as a bound does."""

    proximal = True
    smooth_faces = False
    _step = 0.0
    _stuck: Bools | None = None
    """If it is pinned to a face, the variables that a kink holds."""

    def __init__(self, corners: Floats, weight: Floats, centre: Floats, quadratic: Floats) -> None:
        super().__init__(corners)
        self.weight, self.centre, self.quadratic = weight, centre, quadratic

    @property
    def key(self) -> Hashable:
        term = np.r_[self.weight, self.centre, self.quadratic].tobytes()
        return super().key, term, None if self._stuck is None else self._stuck.tobytes()

    def resolvent(self, step: float) -> Constraint:
        other = copy(self)
        other._step = step
        return other

    def _shrunk(self, u: Floats) -> tuple[Floats, Floats]:
        """The prox without the bounds, and how far u is beyond the stretch that lands on the kink."""
        stiffness = 1 + self._step * self.quadratic
        offset = u / stiffness - self.centre
        beyond = np.abs(offset) - self._step * self.weight / stiffness
        shrunk = np.where(self.weight > 0, self.centre + np.sign(offset) * np.maximum(beyond, 0), u / stiffness)
        return shrunk, np.where(self.weight > 0, beyond, np.inf)

    def project(self, u: Floats) -> Floats:
        return super().project(self._shrunk(u)[0] if self._step else u)

    def free(self, u: Floats) -> Bools:
        shrunk, beyond = self._shrunk(u)
        return (beyond > 0) & (np.clip(shrunk, *self.hull) == shrunk)

    def inner(self, z: Floats) -> Bools:
        return super().inner(z) & ((z != self.centre) | (self.weight == 0))

    def clearance(self, u: Floats) -> Floats:
        shrunk, beyond = self._shrunk(u)
        return np.minimum(np.abs(beyond), np.where(beyond > 0, super().clearance(shrunk), np.inf))

    def derivative(self, u: Floats) -> Floats:
        return super().derivative(u) / (1 + self._step * self.quadratic)

    def curvature(self, z: Floats, f: Floats) -> Floats:
        return np.broadcast_to(self.quadratic, z.shape)

    def blur(self, u: Floats, error: Floats) -> Floats:
        return error + 4 * EPS * np.abs(u)

    def least(self, f: Floats) -> Floats:
        return np.full(f.shape[:-1], np.nan)

    def only_at(self, z: Floats, free: Bools) -> Constraint:
        other = copy(self)
        other.hull = super().only_at(z, free).hull
        other._stuck = ~free & (self.weight > 0) & (np.atleast_2d(z) == self.centre).all(axis=0)
        return other

    def traced_prox(self, engine: Engine, z: Array, move: Array, step: Array) -> Array:
        weight, centre, quadratic = map(engine.constant, (self.weight, self.centre, self.quadratic))
        stiffness = 1 + step * quadratic
        move = (move - step * quadratic * z) / stiffness
        pull = step * weight / stiffness
        if self._stuck is None:
            return engine.clip(centre - z, move - pull, move + pull)
        sliding = move - engine.where(z > centre, pull, -pull)
        return engine.where(engine.constant(self._stuck * 1.0) > 0, centre - z, sliding)

    def traced_velocity(self, engine: Engine, z: Array, velocity: Array) -> Array:
        weight, centre, quadratic = map(engine.constant, (self.weight, self.centre, self.quadratic))
        velocity = velocity - quadratic * z
        low, high = engine.where(z > centre, weight, -weight), engine.where(z < centre, -weight, weight)
        return super().traced_velocity(engine, z, velocity - engine.clip(velocity, low, high))
