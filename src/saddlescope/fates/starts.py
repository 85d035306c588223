"""The starts of a basin map, made on demand so that millions of them take no memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, suggest, whole
from ..expressions.tokens import canonical
from ..games.constraints import Constraint
from ..games.game import Game
from ..numerics.arrays import Floats, Ints
from ..stability.portrait import plane_of
from ..systems import System

MAX_RESOLUTION = 8192


def default_resolution(system: System) -> int:
    """One that takes a few seconds at most."""
    if not system.algebra.dense:
        return 16
    if system.n > 20 or not system.game.symbolic:
        return 64
    return 256 if system.discrete else 128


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
    simplices: Sequence[slice] = ()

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
        if any(
            own == slice(min(axes), max(axes) + 1) and abs(axes[0] - axes[-1]) == 1 for own in game.constraint.simplices
        ):
            axes = axes[:1]  # Two weights that sum to 1 span only a line.
        centre = game.constraint.admit(beside(box.mean(axis=0), box) if through is None else game.point(through))
        resolution = whole(resolution, "The resolution", 1, MAX_RESOLUTION)
        return cls(box=box, axes=axes, resolution=resolution, through=centre, simplices=game.constraint.simplices)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.resolution,) * len(self.axes)

    @property
    def folded(self) -> bool:
        """Whether its plane is a triangle: that of two weights of one simplex."""
        return any(sum(own.start <= axis < own.stop for axis in self.axes) == 2 for own in self.simplices)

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
        for own in self.simplices:
            self._onto_simplex(starts, own)
        return starts

    def _onto_simplex(self, starts: Floats, own: slice) -> None:
        """The weights off the plane share what is left, in the proportions that they have at `through`."""
        given = [axis for axis in self.axes if own.start <= axis < own.stop]
        others = [i for i in range(own.start, own.stop) if i not in given]
        if len(given) == 2:
            # The square is folded onto the triangle, so that each of its small triangles has one start at its centre.
            pair = starts[:, given] - 1 / (6 * self.resolution)
            starts[:, given] = np.where(pair.sum(axis=1, keepdims=True) > 1, 1 - pair, pair)
        shares = self.through[others] if self.through[others].any() else np.ones(len(others))
        starts[:, others] = np.outer(1 - starts[:, given].sum(axis=1), shares / shares.sum())


@dataclass(frozen=True)
class Sample:
    """Uniform in the box, or on a player's set. Each start depends only on the seed and its own number."""

    box: Floats
    count: int
    seed: int
    constraint: Constraint

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.count,)

    def __call__(self, rows: Ints) -> Floats:
        size = self.box.shape[1]
        block = max(1, 8192 // size)
        starts = np.empty((len(rows), size))
        for number in np.unique(rows // block):
            chosen = rows // block == number
            drawn = self.constraint.draw(np.random.default_rng([self.seed, number]), block, self.box)
            starts[chosen] = drawn[rows[chosen] % block]
        return starts


Starts = Grid | Sample
