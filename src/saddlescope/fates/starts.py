"""The starts of a basin map, made on demand so that millions of them take no memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, suggest, whole
from ..expressions.tokens import canonical
from ..games.game import Game
from ..numerics.arrays import Floats, Ints
from ..stability.portrait import plane_of

MAX_RESOLUTION = 8192


def beside(z: Floats, box: Floats) -> Floats:
    """A little way off z. In a symmetric game, a slice right through it can hold untypical orbits of its own."""
    if len(z) <= 2:
        return z
    return z + (box[1] - box[0]) * np.resize([1, -2, 3, 2, -1, -3, 4], len(z)) / 2000


@dataclass(frozen=True)
class Grid:
    """The centres of the cells of a plane through a point. Rows are the second variable."""

    box: Floats
    axes: tuple[int, ...]
    resolution: int
    through: Floats

    @classmethod
    def of(
        cls, game: Game, box: Floats, resolution: int, plane: Sequence[str] | str | None, through: ArrayLike | None
    ) -> "Grid":
        names = [canonical(n) for n in (plane.split(",") if isinstance(plane, str) else plane or ())]
        for name in names:
            if name not in game.variables:
                raise InputError(f"The game has no variable {name} to span a plane. {suggest(name, game.variables)}")
        if names and len(set(names)) != 2:
            raise InputError("A plane is two different variables, as in --plane x1,y1.")
        axes = tuple(dict.fromkeys(map(game.variables.index, names) if names else plane_of(game)))
        centre = game.constraint.project(beside(box.mean(axis=0), box) if through is None else game.point(through))
        resolution = whole(resolution, "The resolution", 1, MAX_RESOLUTION)
        return cls(box=box, axes=axes, resolution=resolution, through=centre)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.resolution,) * len(self.axes)

    def ticks(self, axis: int) -> Floats:
        low, high = self.box[:, axis]
        # Written about the middle, so that a symmetric box has symmetric starts.
        return (low + high) / 2 + (high - low) * (2 * np.arange(self.resolution) + 1 - self.resolution) / (
            2 * self.resolution
        )

    def __call__(self, rows: Ints) -> Floats:
        starts, line = np.empty((len(rows), len(self.through))), rows // self.resolution
        if len(self.axes) < len(self.through):
            starts[:] = self.through
        for axis, place in zip(self.axes, (rows - line * self.resolution, line), strict=False):
            starts[:, axis] = self.ticks(axis)[place]
        return starts


@dataclass(frozen=True)
class Sample:
    """Uniform in the box. Each start depends only on the seed and its own number."""

    box: Floats
    count: int
    seed: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.count,)

    def __call__(self, rows: Ints) -> Floats:
        size = self.box.shape[1]
        block = max(1, 8192 // size)
        unit = np.empty((len(rows), size))
        for number in np.unique(rows // block):
            chosen = rows // block == number
            unit[chosen] = np.random.default_rng([self.seed, number]).random((block, size))[rows[chosen] % block]
        return self.box[0] + unit * (self.box[1] - self.box[0])


Starts = Grid | Sample
