"""Where a point lies on its set: the directions in which it is free to move, which span its tangent space."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.tolerances import EPS

Number = TypeVar("Number", bound=np.generic)
_BENDS = 0.1  # Of a vector: a chord of a curved face leaves its tangent space, but a short one by less than this.


@dataclass(frozen=True, eq=False)
class Face:
    """Along the axes of the free variables."""

    free: Bools
    """The variables that nothing holds."""

    @staticmethod
    def interior(size: int) -> Face:
        return Face(np.ones(size, bool))

    @property
    def dimension(self) -> int:
        return int(self.free.sum())

    @property
    def whole(self) -> bool:
        return bool(self.free.all())

    def with_memory(self, size: int) -> Face:
        """In a state of this size. Nothing holds a method's memory."""
        return Face(np.r_[self.free, np.ones(size - len(self.free), bool)])

    def per_coordinate(self, values: NDArray[Number]) -> NDArray[Number]:
        """What is alike for all of a player's variables, such as its step, for each tangent direction."""
        return values[..., self.free]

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

    def holds(self, vectors: Floats) -> bool:
        """Whether none of these leaves the face."""
        return not vectors[..., ~self.free].any()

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

    def cancelled(self, matrices: Floats) -> Floats | float:
        """The size of the entries that `restrict` adds up, and whose rounding it keeps."""
        return 0.0


@dataclass(frozen=True, eq=False)
class ObliqueFace(Face):
    """Along an orthonormal basis, as on a simplex or a sphere. A batch of points on a sphere has a basis for each."""

    basis: Floats
    """In columns, each within one player's variables."""
    owners: Ints
    """For each column, one of those variables."""

    @staticmethod
    def across(free: Bools, along: Bools, normals: list[tuple[Ints, Floats]]) -> Face:
        """The directions among the variables `along` that are orthogonal to unit normals, each on its own variables."""
        size, kept = len(free), along.copy()
        batch = np.broadcast_shapes(*(normal.shape[:-1] for _, normal in normals))
        frame = np.tile(np.eye(size), (*batch, 1, 1))
        for variables, normal in normals:
            # Householder's reflection takes the first axis to the normal, and so the others across it.
            axis = normal + np.copysign(np.eye(len(variables))[0], normal[..., :1])
            reflection = np.eye(len(variables)) - axis[..., None] * axis[..., None, :] / np.abs(axis[..., :1, None])
            frame[..., variables[:, None], variables] = reflection
            kept[variables[0]] = False
        return ObliqueFace(free=free, basis=frame[..., kept], owners=np.flatnonzero(kept))

    @property
    def dimension(self) -> int:
        return len(self.owners)

    @property
    def whole(self) -> bool:
        return False

    def with_memory(self, size: int) -> Face:
        n, extra = len(self.free), size - len(self.free)
        basis = np.zeros((*self.basis.shape[:-2], size, self.dimension + extra))
        basis[..., :n, : self.dimension] = self.basis
        basis[..., n:, self.dimension :] = np.eye(extra)
        return ObliqueFace(free=super().with_memory(size).free, basis=basis, owners=np.r_[self.owners, n:size])

    def per_coordinate(self, values: NDArray[Number]) -> NDArray[Number]:
        return values[..., self.owners]

    def coordinates(self, vectors: NDArray[Number]) -> NDArray[Number]:
        return np.matmul(vectors[..., None, :], self.basis, dtype=None)[..., 0, :]

    def embed(self, coordinates: NDArray[Number]) -> NDArray[Number]:
        return np.matmul(self.basis, coordinates[..., None], dtype=None)[..., 0]

    def confine(self, vectors: NDArray[Number]) -> NDArray[Number]:
        return self.embed(self.coordinates(vectors))

    def holds(self, vectors: Floats) -> bool:
        across = np.abs(vectors - self.confine(vectors)).max(axis=-1)
        close = across <= _BENDS * np.abs(vectors).max(axis=-1) + 64 * EPS
        return bool(close.all()) and not vectors[..., ~self.free & ~self.basis.any(axis=-1)].any()

    def restrict(self, matrices: Floats) -> Floats:
        return self.basis.mT @ matrices @ self.basis

    def padded(self, matrices: Floats, stand_in: float | Floats) -> Floats:
        onto = self.basis @ self.basis.mT
        return onto @ matrices @ onto + stand_in * (np.eye(len(self.free)) - onto)

    def cancelled(self, matrices: Floats) -> Floats:
        sizes = np.abs(self.basis)
        return (sizes.mT @ np.abs(matrices) @ sizes).max(axis=(-1, -2), initial=0)
