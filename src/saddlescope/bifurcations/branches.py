"""A branch of stationary points, followed round folds and on through branch points, as far as it is smooth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..engines.terms import Unprovable
from ..numerics.arrays import Floats
from ..numerics.chains import SHORT, Chain
from ..numerics.continuation import Solution, correct, length
from ..numerics.walks import RANGE, STUCK, End, Guide, Leg, both_ways, in_order, one_way
from ..proofs.features import narrow_features
from .corners import corner_ahead
from .family import Family

LEAVES_THE_BOX = End("box")
RUNS_OFF = End("infinity")
CORNER = End("corner")

LEVEL = 1e-10
"""The parameter's share of a tangent below which it stands still."""
_FAR = 100  # Times as remote as the start: a branch that gets this far is taken to run off to infinity,
_SETTLED = 1e-3  # if the parameter moves by under this share of its range while the distance grows e times;
_FARTHEST = 1e10  # and at this distance in any case.
_AROUND = (-7e-4, 9e-4)  # Of a step. They are uneven, so that what lies between is not at the very middle.
_REWALKS = 3  # A narrow feature that moves the branch can bring it to another.
_BY_A_STEP = 0.2  # Of a step: a feature this close to its chord lies on it.


@dataclass(frozen=True)
class Branch(Chain[Family]):
    ends: tuple[End, End] = (RANGE, RANGE)
    """At its first node and at its last."""

    @property
    def family(self) -> Family:
        return self.curve

    @property
    def vertical(self) -> bool:
        """Whether it is a continuum of points at one value of the parameter."""
        return bool(np.abs(self.rows.tangent[:, -1]).max() < LEVEL)

    def gives_out_at(self, place: float) -> bool:
        """Whether this is among the last steps before it sticks, which are too close to a singular point to trust."""
        u = self.at(place).u
        ends = zip(self.ends, (self.nodes[0], self.nodes[-1]), strict=True)
        return any(end is STUCK and length(node.u - u) < SHORT for end, node in ends)

    def around(self, place: float) -> "Branch":
        """A piece so short that it can be interpolated to rounding, without the corrector."""
        return Branch(self.family, self.at_all([place + offset for offset in _AROUND]))

    def turns_at(self, place: float) -> bool:
        before, after = self.around(place).nodes
        return bool(before.tangent[-1] * after.tangent[-1] < 0)


class _Oriented(NamedTuple):
    solution: Solution
    orientation: float


class _PointGuide(Guide[_Oriented]):
    batch = 48
    overshoots = True  # An event on the very edge of the range then shows as a change of sign.

    def __init__(self, family: Family) -> None:
        super().__init__(family, family.largest)
        self.family = family
        self._features = np.empty((0, family.system.n + 1))
        self._sizes = np.empty(0)

    def examine(self, solutions: Sequence[Solution]) -> list[_Oriented]:
        return list(map(_Oriented, solutions, self.family.orientations(solutions).tolist()))

    def ends_at(self, start: Solution, node: Solution) -> End | None:
        family = self.family
        if family.inside(node.u):
            return None
        if family.confined:
            return LEAVES_THE_BOX
        remote = family.remoteness(node.u) / (1 + family.remoteness(start.u))
        settled = abs(node.tangent[-1]) * length(node.u) < _SETTLED
        return RUNS_OFF if remote > (_FAR if settled else _FARTHEST) else None

    def doubts(self, stops: Sequence[_Oriented], stop: _Oriented) -> bool:
        """It has passed a branch point, jumped to a branch close by, or stepped over a narrow feature of the game.

        Beside a branch point the corrector strays, so the step over one has to be short enough to interpolate.
        """
        last = stops[-1]
        return last.orientation * stop.orientation < 0 or self._skips_a_feature(last.solution.u, stop.solution.u)

    def _skips_a_feature(self, a: Floats, b: Floats) -> bool:
        if not self._sizes.size:
            return False
        step = length(b - a)
        along = np.clip((self._features - a) @ (b - a) / step**2, 0, 1)
        distances = length(a + along[:, None] * (b - a) - self._features)
        return bool(((distances < _BY_A_STEP * step + self._sizes / 2) & (self._sizes < 2 * step)).any())

    def finds_features(self, branch: Branch) -> bool:
        """Whether the branch steps over any that were not known. From now on they are."""
        family = self.family
        if family.index is None or not family.batched:
            return False

        def path(places: Floats) -> Floats:
            u = branch.interpolated(places)
            return np.column_stack([family.point(u), family.system_at(u[:, -1]).values])

        scale = np.r_[family.scale, family.span.high - family.span.low]
        try:
            starts, lengths = narrow_features(family.game, family.index, path, len(branch.nodes) - 1, scale)
        except Unprovable:
            return False
        steps = length(np.diff(branch.rows.u, axis=0))[starts.astype(int)]
        new = steps > SHORT
        self._features = np.vstack([self._features, branch.interpolated(starts + lengths / 2)[new]])
        self._sizes = np.r_[self._sizes, (steps * lengths)[new]]
        return bool(new.any())


def branch_through(family: Family, seed: Floats, forward: bool = False) -> Branch | None:
    """The branch through a solution; if `forward`, only from there on as the parameter grows."""
    start = correct(family, seed, family.heading(seed))
    if start is None:
        return None
    guide = _PointGuide(family)
    for attempt in range(1 + _REWALKS):
        legs = [one_way(guide, start)] if forward else both_ways(guide, start)
        legs = [_up_to_its_corner(family, leg) for leg in legs]
        nodes = in_order(legs)
        if len(nodes) < 2:
            return None
        branch = Branch(family, nodes, ends=(RANGE if forward else legs[0].end, legs[-1].end))
        if forward or attempt == _REWALKS or not guide.finds_features(branch):
            break
    return branch


def _up_to_its_corner(family: Family, leg: Leg[_Oriented]) -> Leg[_Oriented]:
    """A leg that has crept up to a corner ends exactly there, without the crowd of its last steps."""
    last = leg.stops[-1]
    corner = corner_ahead(family, last.solution) if leg.end is STUCK and family.system.constraint.binds else None
    if corner is None:
        return leg
    stops = list(leg.stops)
    while len(stops) > 1 and length(stops[-1].solution.u - corner.u) < SHORT:
        stops.pop()
    if (stops[-1].solution.u != corner.u).any():
        stops.append(last._replace(solution=corner))
    return Leg(stops, CORNER)
