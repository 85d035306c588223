"""Branches of stationary points along one parameter, round folds and on through branch points."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from ..dynamics.linear import field_jacobian
from ..engines.base import Floats
from ..games.game import Game
from .continuation import Curve, Solution, correct, follow
from .inputs import Range
from .stationary import Stationarity

LARGEST_STEP = 1 / 40
_MAX_NODES = 2000


class Family(Curve):
    """Stationarity with one parameter free. The unknowns are the scaled point, then the range's coordinate."""

    largest = LARGEST_STEP

    def __init__(self, game: Game, span: Range, index: int | None, box: Floats) -> None:
        """`index` is the parameter's place among the game's, or None if it belongs to the method."""
        self.game, self.span, self._index, self.box = game, span, index, box
        self.scale = (box[1] - box[0]) / 4 * max(1, game.size / 200) ** 0.5
        self._equations = Stationarity(game, game.values, box)

    def values(self, t: float) -> Floats:
        values = self.game.values.copy()
        if self._index is not None:
            values[self._index] = self.span.value(t)
        return values

    def at(self, t: float) -> Stationarity:
        self._equations.values = self.values(t)
        return self._equations

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        equations, point = self.at(u[-1]), u[:-1] * self.scale
        jacobian = np.zeros((len(point), len(u)))
        jacobian[:, :-1] = equations.jacobian(point) * self.scale
        if self._index is not None:
            slopes = field_jacobian(self.game, parameters=True)(equations.project(point), equations.values)
            jacobian[:, -1] = slopes[:, self._index] * self.span.slope(u[-1])
        return equations.f(point), jacobian

    def seed(self, z: Floats, t: float) -> Floats:
        return np.r_[self.at(t).lift(z) / self.scale, t]

    def point(self, u: Floats) -> Floats:
        return self._equations.project(u[..., :-1] * self.scale)

    def branch(self, seed: Floats, confined: bool = True, forward: bool = False) -> "Branch | None":
        """The branch through a solution, until it leaves the range, or the box if it is `confined`."""
        start = correct(self, seed, np.r_[0 * seed[1:], 1])
        if start is None:
            return None
        ahead = list(self._side(start, confined))
        closed = len(ahead) > 2 and ahead[-1] is start
        behind = [] if closed or forward else self._side(Solution(start.u, -start.tangent), confined)
        nodes = [*(Solution(s.u, -s.tangent) for s in reversed(list(behind))), start, *ahead]
        return Branch(self, nodes) if len(nodes) > 1 else None

    def _side(self, start: Solution, confined: bool) -> Iterator[Solution]:
        before = start
        for node in islice(follow(self, start, self.largest, growth=not confined), _MAX_NODES):
            if before is not start and Branch(self, [before, node]).holds(start.u):
                yield start
                return
            yield node
            if not 0 <= node.u[-1] <= 1 or (confined and not self._equations.inside(node.u[:-1] * self.scale)):
                return
            before = node


@dataclass(frozen=True)
class Branch:
    """A place on it is a real number: a node's index, plus the way to the next."""

    family: Family
    nodes: list[Solution]
    _solved: dict[float, Solution] = field(default_factory=dict)

    def at(self, place: float) -> Solution:
        if place not in self._solved:
            self._solved[place] = self._between_nodes(place)
        return self._solved[place]

    def _between_nodes(self, place: float) -> Solution:
        i = int(np.clip(place, 0, len(self.nodes) - 2))
        (a, b), t = self.nodes[i : i + 2], place - i
        if t in (0, 1):
            return b if t else a
        chord = b.u - a.u
        length = np.linalg.norm(chord)
        bulge = (1 - t) * (length * a.tangent - chord) - t * (length * b.tangent - chord)
        guess = a.u + t * chord + t * (1 - t) * bulge
        found = correct(self.family, guess, chord / length) if length > 2e-3 * LARGEST_STEP or self.bent(i) else None
        # At a branch point the corrector is singular, and the interpolant is the better answer.
        if found and np.linalg.norm(found.u - guess) < 0.3 * length:
            return found
        return Solution(guess, chord / length)

    def bent(self, i: int) -> bool:
        return bool(np.linalg.norm(self.nodes[i].tangent - self.nodes[i + 1].tangent) > 3e-3)

    def around(self, place: float) -> "Branch":
        """A piece so short that it can be interpolated to rounding, without the corrector."""
        return Branch(self.family, [self.at(place - 7e-4), self.at(place + 9e-4)])

    def holds(self, u: Floats) -> bool:
        nodes = np.array([node.u for node in self.nodes])
        chords = np.diff(nodes, axis=0)
        lengths = np.linalg.norm(chords, axis=1)
        along = ((u - nodes[:-1]) * chords).sum(axis=1) / lengths**2
        gaps = np.linalg.norm(nodes[:-1] + along.clip(0, 1)[:, None] * chords - u, axis=1)
        for i in np.flatnonzero(gaps < 0.1 * lengths):
            found = correct(self.family, nodes[i] + along[i] * chords[i], chords[i] / lengths[i])
            if gaps[i] < 1e-9 or (found and np.linalg.norm(found.u - u) < 1e-7):
                return True
        return False

    def offshoots(self, u: Floats) -> list[Floats]:
        """Solutions on other branches near the branch point u: Newton's method from along its null vectors."""
        family = self.family
        _, sizes, directions = np.linalg.svd(family.evaluate(u)[1][:, :-1])
        null = directions[sizes <= max(1e-6 * sizes[0], sizes[-1])]
        mixes = np.random.default_rng(0).integers(-1, 2, (min(3 ** len(null), 30), len(null)))
        ways = np.vstack([null, -null, mixes @ null])
        starts = np.vstack([u[:-1] + distance * ways for distance in (0.003, 0.03, 0.3)]) * family.scale
        seeds = []
        for t in (u[-1] - 1e-3, u[-1] + 1e-3):
            ends = family.at(t).newton(starts, 60) / family.scale
            ends = ends[np.isfinite(ends).all(axis=1)]
            seeds += [np.r_[ends[i], t] for i in np.unique(ends.round(6), axis=0, return_index=True)[1]]
        return seeds
