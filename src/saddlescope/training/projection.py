"""The game projected on a small subspace, where any order of play, momentum and rate can be tried for free.

Weights are measured in units of √rate, so the Jacobian is Ĵ = √rate·J·√rate and the rates are all 1. Coordinates that
are updated alike form a block, and each block has a basis of its own: the optimisers then act on the subspace exactly,
and the only error is the part of Ĵv that leaves it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.krylov import Arnoldi, orthogonalise
from .checkpoint import Checkpoint

_CHUNK = 1 << 14


class Block(NamedTuple):
    """What a set of coordinates has in common. With simultaneous play, `player` is that of any of them."""

    player: int
    momentum: float
    lag: float
    shrink: float


class Projection:
    def __init__(self, at: Checkpoint, room: int) -> None:
        """`room` is the most products to take, and so the largest dimension."""
        self.at, self.scale = at, np.sqrt(at.rate[at.free])
        self.length, self.room = len(at.free), min(room, len(at.free))
        kinds: dict[Block, int] = {}
        together = len(at.stages) == 1
        labels = at.spread(
            lambda x: kinds.setdefault(
                Block(0 if together else x.player, x.rule.momentum, x.rule.lag, x.rule.shrink), len(kinds)
            )
        )[at.free]
        self.blocks = [block for block, label in kinds.items() if (labels == label).any()]
        self._places = [_compact(np.flatnonzero(labels == kinds[block])) for block in self.blocks]
        self._bases = [np.empty((self.room, len(self.scale[place])), self.scale.dtype) for place in self._places]
        self._images = np.empty((self.room, self.length), self.scale.dtype)
        self.members: list[list[int]] = [[] for _ in self.blocks]
        """For each block, which coordinates of the subspace are its own."""
        self.size = 0

    @property
    def complete(self) -> bool:
        return self.size == self.length

    def _parts(self) -> Any:
        for place, basis, members in zip(self._places, self._bases, self.members, strict=True):
            yield place, basis[: len(members)], members

    def flow(self, block: Block) -> tuple[float, float]:
        """At small rates, one step moves a block by −(gain·Ĵ + shrink)z. These are the gain and the shrink."""
        count = sum(block.player in stage for stage in self.at.stages)
        return count * (1 + block.lag / (1 - block.momentum)), count * block.shrink

    def include(self, v: Floats) -> Floats:
        """Widen the subspace to hold v, as far as there is room, and give v's coordinates in it."""
        coordinates = np.zeros(self.room)
        for index, (place, basis, members) in enumerate(self._parts()):
            part = np.array(v[place], dtype=self.scale.dtype)
            before = np.linalg.norm(part)
            coordinates[members], length = orthogonalise(part, basis)
            if length > 100 * np.finfo(part.dtype).eps * before and self.size < self.room and len(basis) < len(part):
                unit = np.zeros_like(self.scale)
                unit[place] = self._bases[index][len(members)] = part / length
                self._images[self.size] = self.scale * self.at.product(self.scale * unit)
                coordinates[self.size] = length
                members.append(self.size)
                self.size += 1
        return coordinates[: self.size]

    def fill(self) -> None:
        """The whole space, on its own axes, so that layers of very different scales aren't mixed."""
        for axis in np.eye(self.length):
            self.include(axis)

    def explore(self, start: Floats, size: int) -> None:
        """Grow to about this size along a Krylov sequence of the flow, which finds every edge of its spectrum."""
        if len(self.blocks) == 1:  # The basis is then Arnoldi's own, and a second copy would be waste.
            random, v = np.random.default_rng(0), start
            while (before := self.size) < min(size, self.room):
                self.include(v)
                v = self._images[before] if self.size > before else random.normal(size=self.length)
            return

        def product(v: Floats) -> Floats:
            image = self.image(self.include(v))
            for block, place in zip(self.blocks, self._places, strict=True):
                gain, shrink = self.flow(block)
                image[place] = gain * image[place] + shrink * v[place]
            return image

        arnoldi = Arnoldi(product, start.astype(self.scale.dtype), size)
        while self.size < size and arnoldi.size < arnoldi.room:
            arnoldi.extend(1)

    def correct(self, reads: dict[int, Any]) -> None:
        """Take in what leaves the subspace when each block takes its gradient at these weights (Davidson's step)."""
        for part in (np.real, np.imag):
            v = np.zeros_like(self.scale)
            for block, coordinates in reads.items():
                v[self._places[block]] = self.image(part(coordinates))[self._places[block]]
            self.include(v)

    def image(self, coordinates: Floats) -> Floats:
        return coordinates.astype(self.scale.dtype) @ self._images[: len(coordinates)]

    def lift(self, coordinates: Any) -> Any:
        if np.iscomplexobj(coordinates):
            return self.lift(coordinates.real) + 1j * self.lift(coordinates.imag)
        v = np.zeros_like(self.scale)
        for place, basis, members in self._parts():
            v[place] = coordinates[members].astype(v.dtype) @ basis
        return v

    def matrix(self) -> Floats:
        """Ĵ on the subspace."""
        matrix = np.zeros((self.size, self.size))
        for place, basis, members in self._parts():
            matrix[members] = basis @ self._images[: self.size, place].T
        return matrix

    def leaks(self, matrix: Floats) -> list[Floats]:
        """For each block a matrix L, such that ‖Lq‖ is the length of that block's part of Ĵq outside the subspace."""
        found = []
        for place, basis, members in self._parts():
            gram, images = np.zeros_like(matrix), self._images[: self.size, place]
            for first in range(0, basis.shape[1] if len(basis) < basis.shape[1] else 0, _CHUNK):
                chunk = slice(first, first + _CHUNK)
                outside = images[:, chunk] - matrix[members].T @ basis[:, chunk]
                gram += outside @ outside.T
            values, vectors = np.linalg.eigh(gram)
            found.append((vectors * np.sqrt(np.abs(values))).T)
        return found


def _compact(indices: Any) -> Any:
    """A slice where there is one, since it takes no copy."""
    return slice(indices[0], indices[-1] + 1) if indices[-1] - indices[0] < len(indices) else indices
