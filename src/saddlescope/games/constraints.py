"""The set that z is kept in. Analysis knows it only through `Constraint`, and a point's place on it through `Face`."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..engines.base import Array, Engine
from ..numerics.arrays import Bools, Floats, Ints

Number = TypeVar("Number", bound=np.generic)


@dataclass(frozen=True, eq=False)
class Face:
    """The directions in which a point is free to move, which span its tangent space."""

    free: Bools

    @classmethod
    def interior(cls, size: int) -> Face:
        return cls(np.ones(size, bool))

    @property
    def dimension(self) -> int:
        return int(self.free.sum())

    @property
    def whole(self) -> bool:
        return bool(self.free.all())

    def with_memory(self, size: int) -> Face:
        """In a state of this size. Nothing holds a method's memory."""
        return Face(np.r_[self.free, np.ones(size - len(self.free), bool)])

    def coordinates(self, vectors: NDArray[Number]) -> NDArray[Number]:
        """In the tangent basis."""
        return vectors[..., self.free]

    def embed(self, coordinates: NDArray[Number]) -> NDArray[Number]:
        """The vectors that have these coordinates."""
        vectors = np.zeros_like(coordinates, shape=(*coordinates.shape[:-1], len(self.free)))
        vectors[..., self.free] = coordinates
        return vectors

    def confine(self, vectors: NDArray[Number]) -> NDArray[Number]:
        """Without the parts that leave the face."""
        return vectors if self.whole else np.where(self.free, vectors, 0)

    def restrict(self, matrices: Floats) -> Floats:
        """In the tangent basis."""
        if self.whole:
            return matrices
        kept = np.flatnonzero(self.free)
        return matrices[..., kept[:, None], kept]

    def padded(self, matrices: Floats, stand_in: float | Floats) -> Floats:
        """At full size, with the eigenvalue `stand_in` for each direction that leaves the face."""
        if self.whole:
            return matrices
        return np.where(self.free & self.free[:, None], matrices, stand_in * np.eye(len(self.free)))


def by_face(free: Bools) -> list[tuple[Ints, Face]]:
    """The rows of a batch that share each face."""
    if (free == free[:1]).all():
        return [(np.arange(len(free)), Face(free[0]))] if len(free) else []
    faces, owners = np.unique(free, axis=0, return_inverse=True)
    return [(np.flatnonzero(owners.ravel() == i), Face(face)) for i, face in enumerate(faces)]


class Constraint:
    """The whole space. A set overrides what differs; leading axes are a batch."""

    binds = False
    """Whether it rules any point out."""

    def __init__(self, size: int) -> None:
        self.hull: Floats = np.broadcast_to([[-np.inf], [np.inf]], (2, size))
        """The lower and upper corners of the smallest box that holds the set."""

    @property
    def key(self) -> Hashable:
        """Equal for sets that compile to the same code."""
        return None

    def project(self, u: Floats) -> Floats:
        return u

    def free(self, u: Floats) -> Bools:
        """`Face.free` for the projection of u: the directions in which that follows u."""
        return np.ones(u.shape, bool)

    def inner(self, z: Floats) -> Bools:
        """`Face.free` for a point of the set, if all that it touches holds it."""
        return np.ones(z.shape, bool)

    def clearance(self, u: Floats) -> Floats:
        """How far each variable of u is from where its face would change."""
        return np.full(u.shape, np.inf)

    def normal_map_jacobian(self, u: Floats, jacobian: Floats, slope: float) -> Floats:
        """J D + slope·(I − D), for the projection's derivative D at u."""
        return jacobian

    def only_at(self, z: Floats, face: Face) -> Constraint:
        """The set as it is close to z: what doesn't hold z is left out."""
        return self

    def region(self, box: Floats) -> Floats:
        """The corners of the part of a box in which to draw starts. They meet where the box misses the set."""
        return np.clip(box, *self.hull)

    def traced_projection(self, engine: Engine, z: Array) -> Array:
        return z

    def traced_move(self, engine: Engine, z: Array, move: Array) -> Array:
        """As much of the move as keeps z in the set, without the rounding of forming z + move."""
        return move

    def traced_velocity(self, engine: Engine, z: Array, velocity: Array) -> Array:
        """The velocity, without the parts that push out of the set."""
        return velocity


class Bounds(Constraint):
    """Each variable between its own two ends."""

    binds = True

    def __init__(self, corners: Floats) -> None:
        self.hull = corners

    @property
    def key(self) -> Hashable:
        return self.hull.tobytes()

    def project(self, u: Floats) -> Floats:
        return np.clip(u, *self.hull)

    def free(self, u: Floats) -> Bools:
        return self.project(u) == u

    def inner(self, z: Floats) -> Bools:
        return (z != self.hull[0]) & (z != self.hull[1])

    def clearance(self, u: Floats) -> Floats:
        return np.minimum(np.abs(u - self.hull[0]), np.abs(u - self.hull[1]))

    def normal_map_jacobian(self, u: Floats, jacobian: Floats, slope: float) -> Floats:
        return np.where(self.free(u)[..., None, :], jacobian, slope * np.eye(u.shape[-1]))

    def only_at(self, z: Floats, face: Face) -> Constraint:
        if face.whole:
            return Constraint(len(face.free))
        # The rows of a batch share a face, but perhaps not its side.
        holding = (np.atleast_2d(z)[:, None] == self.hull).any(axis=0) & ~face.free
        return Bounds(np.where(holding, self.hull, [[-np.inf], [np.inf]]))

    def traced_projection(self, engine: Engine, z: Array) -> Array:
        return engine.clip(z, *map(engine.constant, self.hull))

    def traced_move(self, engine: Engine, z: Array, move: Array) -> Array:
        low, high = map(engine.constant, self.hull)
        return engine.clip(move, low - z, high - z)

    def traced_velocity(self, engine: Engine, z: Array, velocity: Array) -> Array:
        low, high = map(engine.constant, self.hull)
        return engine.clip(velocity, engine.where(z == low, 0.0, -np.inf), engine.where(z == high, 0.0, np.inf))
