"""Named, shaped blocks of one vector: the players of z, the parameters of p, the memory of a state."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..engines.base import Array
from ..numerics.arrays import Bools, Floats

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    blocks: tuple[tuple[str, Shape], ...]

    @classmethod
    def of(cls, shapes: Mapping[str, int | Shape]) -> "Layout":
        """A whole number is the length of a vector, and () is a scalar."""
        return cls(tuple((name, shape if isinstance(shape, tuple) else (shape,)) for name, shape in shapes.items()))

    @cached_property
    def _places(self) -> dict[str, slice]:
        places, start = {}, 0
        for name, shape in self.blocks:
            places[name] = slice(start, start + math.prod(shape))
            start = places[name].stop
        return places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self.blocks)

    def __getitem__(self, name: str) -> slice:
        return self._places[name]

    @cached_property
    def size(self) -> int:
        return sum(math.prod(shape) for _, shape in self.blocks)

    def index(self, name: str) -> int:
        """Where a block begins."""
        return self[name].start

    def length(self, name: str) -> int:
        return self[name].stop - self[name].start

    def mask(self, name: str) -> Bools:
        inside = np.zeros(self.size, bool)
        inside[self[name]] = True
        return inside

    def split(self, vector: Array) -> list[Array]:
        """The blocks of one vector, which may be traced."""
        return [vector[place] for place in self._places.values()]

    def take(self, vectors: Floats, name: str) -> Floats:
        """One block in its own shape, behind any leading axes."""
        return vectors[..., self[name]].reshape(vectors.shape[:-1] + dict(self.blocks)[name])

    def pack(self, **blocks: ArrayLike) -> Floats:
        """The vector with these blocks. Their leading axes broadcast."""
        flat = []
        for name, shape in self.blocks:
            block = np.asarray(blocks[name], dtype=float)
            flat.append(block.reshape(*block.shape[: block.ndim - len(shape)], self.length(name)))
        packed = np.empty((*np.broadcast_shapes(*(block.shape[:-1] for block in flat)), self.size))
        for name, block in zip(self, flat, strict=True):
            packed[..., self[name]] = block
        return packed


def two_players(minimiser: int, maximiser: int) -> Layout:
    """x and y by their numbers of variables. A field may have x alone."""
    return Layout.of({"x": minimiser, "y": maximiser} if maximiser else {"x": minimiser})


def players_of(sizes: Sequence[int]) -> Layout:
    """By their numbers of variables. More than two have no x and y, and are numbered."""
    if len(sizes) <= 2:
        return two_players(sizes[0], sum(sizes[1:]))
    return Layout.of({f"player{i + 1}": size for i, size in enumerate(sizes)})
