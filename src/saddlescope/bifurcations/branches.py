"""Branches of stationary points along one parameter, round folds and on through branch points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Bools, Floats
from ..numerics.chains import Chain
from ..numerics.continuation import Curve, Solution, axis, correct, length
from ..numerics.walks import End, Guide, both_ways, in_order, one_way
from ..systems import System
from ..systems.linear import field_jacobian
from ..systems.ranges import Range
from ..systems.stationarity import Stationarity

LEAVES_THE_BOX = End("box")
_AROUND = (-7e-4, 9e-4)  # Of a step. They are uneven, so that what lies between is not at the very middle.
_BESIDE = 1e-3  # Of the range: far enough from a branch point for Newton's method to tell the branches apart.
_DISTANCES = (0.003, 0.03, 0.3)  # From a branch point, at which a side branch may be that far along.
_NULL = 1e-6  # Of the largest singular value: one below this is zero, within the error of a branch point.
_MOST_MIXES = 30


class Family(Curve):
    """Stationarity with one parameter free. The unknowns are the scaled point, then the range's coordinate."""

    largest = 1 / 40
    batched = True
    leaps = True
    switches = True
    """Whether side branches can be looked for."""

    def __init__(self, system: System, span: Range, box: Floats, confined: bool = True) -> None:
        """If it is `confined`, branches are followed only inside the box."""
        self.system = system
        self.game = system.game
        self.span = span
        self.box = box
        self.confined = confined
        index = span.index(system)
        self.index = index if index < system.parameters.length("game") else None
        """The parameter's place among the game's; None if it belongs to the method, so that the points stay put."""
        self.scale = (box[1] - box[0]) / 4
        self.width = float((box[1] - box[0]).max())
        self._equations = Stationarity(system, box)
        self.constraint = self._equations.constraint

    def system_at(self, t: float | Floats) -> System:
        return self.system if self.index is None else self.system.changed(self.index, self.span.value(t))

    def at(self, t: float | Floats) -> Stationarity:
        return self._equations.at(self.system_at(t))

    def seed(self, z: Floats, t: float) -> Floats:
        return np.r_[self.at(t).lift(z) / self.scale, t]

    def lifted(self, u: Floats) -> Floats:
        """The unknowns of `Stationarity`, which lie beyond a constraint that holds the point."""
        return u[..., :-1] * self.scale

    def point(self, u: Floats) -> Floats:
        return self._equations.project(self.lifted(u))

    def free(self, u: Floats) -> Bools:
        return self.constraint.free(self.lifted(u))

    def inside(self, u: Floats) -> bool:
        return self._equations.inside(self.lifted(u))

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        equations, lifted = self.at(u[..., -1]), self.lifted(u)
        jacobian = np.zeros((*lifted.shape, u.shape[-1]))
        jacobian[..., :-1] = equations.jacobian(lifted) * self.scale
        if self.index is not None:
            slopes = field_jacobian(self.game, parameters=True)(equations.project(lifted), equations.system.values)
            jacobian[..., -1] = slopes[..., self.index] * self.span.slope(u[..., -1:])
        return equations.f(lifted), jacobian

    def corner_between(self, u: Floats, v: Floats) -> Bools | bool:
        return self.system.constraint.binds and (self.free(u) != self.free(v)).any(axis=-1)

    def stride(self, start: Solution, node: Solution) -> float:
        """Far from its start the point may take longer steps, but the parameter may not."""
        if self.confined:
            return 1.0
        away = float(length(node.u[:-1] - start.u[:-1]))
        return max(1.0, min(away, 1 / (abs(node.tangent[-1]) + 1e-300)))

    def orientations(self, solutions: Sequence[Solution]) -> Floats:
        """Signs that stay the same along a branch, except across a branch point."""
        jacobians = self.evaluate(np.array([solution.u for solution in solutions]))[1]
        tangents = np.array([solution.tangent for solution in solutions])
        return np.linalg.slogdet(np.concatenate([jacobians, tangents[:, None]], axis=1))[0]

    def branch(self, seed: Floats, forward: bool = False) -> "Branch | None":
        """The branch through a solution; if `forward`, only from there on as the parameter grows."""
        start = correct(self, seed, axis(seed))
        if start is None:
            return None
        guide = _PointGuide(self)
        legs = [one_way(guide, start)] if forward else both_ways(guide, start)
        nodes = in_order(legs)
        return Branch(self, nodes) if len(nodes) > 1 else None

    def switch_branches(self, u: Floats) -> list[Floats]:
        """Solutions on the branches near the branch point u, by Newton's method from along its null vectors."""
        _, sizes, directions = np.linalg.svd(self.evaluate(u)[1][:, :-1])
        null = directions[sizes <= max(_NULL * sizes[0], sizes[-1])]
        mixes = np.random.default_rng(0).integers(-1, 2, (min(3 ** len(null), _MOST_MIXES), len(null)))
        ways = np.vstack([null, -null, mixes @ null])
        starts = np.vstack([u[:-1] + distance * ways for distance in _DISTANCES]) * self.scale
        seeds = []
        for t in (u[-1] - _BESIDE, u[-1] + _BESIDE):
            ends = self.at(t).newton(starts, 60) / self.scale
            ends = ends[np.isfinite(ends).all(axis=1)]
            distinct = np.unique(ends.round(6), axis=0, return_index=True)[1]
            seeds += [np.r_[end, t] for end in ends[distinct]]
        return seeds


class _Oriented(NamedTuple):
    solution: Solution
    orientation: float


class _PointGuide(Guide[_Oriented]):
    batch = 48
    overshoots = True  # An event on the very edge of the range then shows as a change of sign.

    def __init__(self, family: Family) -> None:
        super().__init__(family, family.largest)
        self.family = family

    def examine(self, solutions: Sequence[Solution]) -> list[_Oriented]:
        return list(map(_Oriented, solutions, self.family.orientations(solutions).tolist()))

    def ends_at(self, start: Solution, node: Solution) -> End | None:
        return LEAVES_THE_BOX if self.family.confined and not self.family.inside(node.u) else None

    def doubts(self, stops: Sequence[_Oriented], stop: _Oriented) -> bool:
        """It has passed a branch point, or jumped to a branch close by.

        Beside a branch point the corrector strays, so the step over one has to be short enough to interpolate.
        """
        return stops[-1].orientation * stop.orientation < 0


class Branch(Chain[Family]):
    @property
    def family(self) -> Family:
        return self.curve

    @property
    def closed(self) -> bool:
        return self.nodes[0] is self.nodes[-1]

    def around(self, place: float) -> "Branch":
        """A piece so short that it can be interpolated to rounding, without the corrector."""
        return Branch(self.family, self.at_all([place + offset for offset in _AROUND]))

    def turns_at(self, place: float) -> bool:
        before, after = self.around(place).nodes
        return bool(before.tangent[-1] * after.tangent[-1] < 0)
