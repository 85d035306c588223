"""Branches of stationary points along one parameter, round folds and on through branch points."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..numerics.arrays import Floats
from ..numerics.chains import SHORT, Chain, passes
from ..numerics.continuation import Curve, Solution, correct, follow, length
from ..systems import System
from ..systems.linear import field_jacobian
from ..systems.ranges import Range
from ..systems.stationarity import Stationarity

_MAX_NODES = 2000


class Family(Curve):
    """Stationarity with one parameter free. The unknowns are the scaled point, then the range's coordinate."""

    largest = 1 / 40

    def __init__(self, system: System, span: Range, index: int | None, box: Floats) -> None:
        """`index` is the parameter's place among the game's, or None if it belongs to the method."""
        self.system, self.span, self._index, self.box = system, span, index, box
        self.game = game = system.game
        self.scale = (box[1] - box[0]) / 4 * max(1, game.size / 200) ** 0.5
        self.width = float((box[1] - box[0]).max())
        self.batched = system.algebra.dense
        self._equations = Stationarity(system, box)

    def system_at(self, t: float | Floats) -> System:
        return self.system if self._index is None else self.system.changed(self._index, self.span.value(t))

    def values(self, t: float | Floats) -> Floats:
        return self.system_at(t).values

    def at(self, t: float | Floats) -> Stationarity:
        return self._equations.at(self.system_at(t))

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        equations, point = self.at(u[..., -1]), u[..., :-1] * self.scale
        jacobian = np.zeros((*point.shape, u.shape[-1]))
        jacobian[..., :-1] = equations.jacobian(point) * self.scale
        if self._index is not None:
            slopes = field_jacobian(self.game, parameters=True)(equations.project(point), equations.system.values)
            jacobian[..., -1] = slopes[..., self._index] * self.span.slope(u[..., -1:])
        return equations.f(point), jacobian

    def corner_between(self, u: Floats, v: Floats) -> Any:
        if not self.system.constraint.binds:
            return False
        here, there = (self.point(w) == w[..., :-1] * self.scale for w in (u, v))
        return (here != there).any(axis=-1)

    def seed(self, z: Floats, t: float) -> Floats:
        return np.r_[self.at(t).lift(z) / self.scale, t]

    def point(self, u: Floats) -> Floats:
        return self._equations.project(u[..., :-1] * self.scale)

    def branch(self, seed: Floats, confined: bool = True, forward: bool = False) -> "Branch | None":
        """The branch through a solution, until it leaves the range, or the box if it is `confined`."""
        start = correct(self, seed, np.r_[0 * seed[1:], 1])
        if start is None:
            return None
        ahead = self._side(start, confined)
        closed = len(ahead) > 2 and ahead[-1] is start
        behind = [] if closed or forward else self._side(Solution(start.u, -start.tangent), confined)
        nodes = [*(Solution(s.u, -s.tangent) for s in reversed(behind)), start, *ahead]
        return Branch(self, nodes) if len(nodes) > 1 else None

    def _side(self, start: Solution, confined: bool) -> list[Solution]:
        nodes, checked = [start], 0
        while True:
            nodes += islice(self._onward(nodes[-1], start, confined), max(0, _MAX_NODES - len(nodes)))
            for i in self._reversals(nodes[checked:]) + checked:
                if closer := self._closely(nodes[i], nodes[i + 1]):
                    nodes, checked = nodes[: i + 1] + closer, i + len(closer)
                    break
            else:
                return nodes[1:]

    def _onward(self, before: Solution, start: Solution, confined: bool) -> Iterator[Solution]:
        for node in follow(self, before, self.largest, growth=not confined, leaps=self.batched):
            if before is not start and passes(self, before, node, start.u):
                yield start
                return
            yield node
            if not 0 <= node.u[-1] <= 1 or (confined and not self._equations.inside(node.u[:-1] * self.scale)):
                return
            before = node

    def _reversals(self, nodes: list[Solution]) -> NDArray[np.intp]:
        """The steps over which the orientation changes: they pass a branch point, or jump to a branch close by."""
        if not self.batched or len(nodes) < 2:
            return np.empty(0, int)
        jacobians, tangents = self.evaluate(np.array([s.u for s in nodes]))[1], np.array([s.tangent for s in nodes])
        signs = np.linalg.slogdet(np.concatenate([jacobians, tangents[:, None]], axis=1))[0]
        return np.flatnonzero(signs[1:] * signs[:-1] < 0)

    def _closely(self, a: Solution, b: Solution) -> list[Solution]:
        """Ever shorter steps from a towards b: round a sharp bend, or just past a branch point, if any succeed.

        Beside a branch point the corrector strays, so the step over it has to be short enough to interpolate.
        """
        gap, nodes = length(b.u - a.u), [a]
        for node in islice(follow(self, a, gap / 4), 200) if gap > SHORT else ():
            if self._reversals([nodes[-1], node]).size:
                return nodes[1:] + (self._closely(nodes[-1], node) or [node])
            nodes.append(node)
            if length(node.u - a.u) > 1.5 * gap:
                return nodes[1:]
        return []


class Branch(Chain[Family]):
    @property
    def family(self) -> Family:
        return self.curve

    def around(self, place: float) -> "Branch":
        """A piece so short that it can be interpolated to rounding, without the corrector."""
        return Branch(self.family, self.at_all([place - 7e-4, place + 9e-4]))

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
