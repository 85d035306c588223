"""A cycle followed along a parameter, round its folds, to an end that is named."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ..bifurcations.family import Family
from ..numerics.chains import interpolated
from ..numerics.continuation import Solution
from ..numerics.walks import CLOSED, RANGE, TOO_LONG, Arrival, End, Guide, Leg
from ..reasons import Reason
from .endings import LEVEL, Landmark, Stop, infinite_period, reverses, rising, why_it_stopped
from .events import events_between, stop_between, tip_between
from .filling import filled, gaps
from .junctions import Junction, slipped
from .loops import Cycle, Loop
from .shooting import Shooting

_VANISHED = 1e-3  # Of the scale. Steps would only creep on from there to a degenerate point.
_BEYOND_THE_BOX = 3  # times its width
_LONG = 40  # times the first period: from here on, a cause of its growth is looked for,
_ENDLESS = 1e6  # and here the branch is given up.
_STOPPED = 1e-4  # The parameter's share of the tangent. Towards a saddle it falls exponentially in the period.
_RETRACES = 1e-3  # Of its size: a cycle that repeats so nearly after half a turn is at its flip.
_FILLINGS = 3  # A guess that fails is made up for elsewhere, in the next round.


class CycleGuide(Guide[Stop]):
    def __init__(self, loop: Loop, family: Family, largest: float) -> None:
        super().__init__(loop, largest)
        self.loop = loop
        self.family = family
        self.batch = 12 if loop.batched else 1
        self.finest = largest / 1000

    def examine(self, solutions: Sequence[Solution]) -> list[Stop]:
        return list(map(Stop, solutions, self.loop.describe_all(solutions)))

    def ends_before(self, before: Solution, node: Solution) -> End | None:
        """Between them the cycle may shrink to nothing, and come out on the other side."""
        loop = self.loop
        spreads = loop.spread(before.u), loop.spread(node.u)
        if np.vdot(*spreads) >= 0:
            return None
        first, last = map(np.linalg.norm, spreads)
        (u,) = interpolated(before, node, np.array([first / (first + last)]))
        value = float(self.family.span.value(np.clip(u[-1], 0, 1)))
        return Landmark("birth", value, point=loop.states(u).mean(axis=0)[: loop.system.n])

    def ends_at(self, start: Solution, node: Solution) -> End | None:
        """A long period at a parameter that has stopped moving is an end if it has a cause. A canard has none."""
        longer = self.loop.turn(node.u) / self.loop.turn(start.u)
        slope = abs(node.tangent[-1])
        if not (longer > _LONG or (longer > 2 and slope < LEVEL)):
            return None
        (stop,) = self.examine([node])
        cause = infinite_period(self.loop, self.family, stop) if stop.cycle.sound else None
        # Slow variables make for a long period too, and that cycle may pass close to a saddle and go on.
        if cause and (cause.type != "homoclinic" or slope < _STOPPED or self.loop.system.discrete):
            return cause
        return Landmark("unresolved", stop.value, Reason("period-unbounded")) if longer > _ENDLESS else None

    def arrival(self, stops: Sequence[Stop], stop: Stop) -> Arrival[Stop] | None:
        loop, constraint = self.loop, self.loop.system.constraint
        first, last, cycle = stops[0].cycle, stops[-1], stop.cycle
        if constraint.binds and not cycle.within(constraint):
            touching = stop_between(loop, last, stop, lambda s: loop.describe(s.u).room(constraint))
            return Arrival(Landmark("bound", (touching or last).value, Reason("cycle-reaches-bound")), touching)
        if not cycle.sound:
            return Arrival(why_it_stopped(loop, self.family, stops))
        tip = tip_between(loop, last, stop) if reverses(stop, rising(stops)) and not loop.planar else None
        if tip and loop.misses(tip.solution.u)[0] < _RETRACES:  # Beyond, it would only retrace itself.
            return Arrival(Landmark("flip", tip.value, Reason("meets-half-period")), tip)
        if cycle.size < _VANISHED * min(loop.scale, 100 * first.size):
            return Arrival(Landmark("birth", stop.value, point=cycle.centre), stop)
        if cycle.size > _BEYOND_THE_BOX * (self.family.width + first.size):
            return Arrival(Landmark("unbounded", stop.value, Reason("cycle-outgrows-box")), stop)
        return None

    def closing(self, stops: Sequence[Stop], stop: Stop) -> Stop | None:
        """The nodes have slid round the cycle since the first stop, so it is known again by what was measured."""
        first, before = stops[0], stops[-1]
        low, high = sorted((before.value, stop.value))
        if len(stops) < 3 or not low <= first.value <= high or stop.cycle.attracting != first.cycle.attracting:
            return None
        sizes = before.cycle.size, stop.cycle.size
        alike = abs(first.cycle.size - np.mean(sizes)) <= np.ptp(sizes) + 1e-6 * first.cycle.size
        turns = sum(_turns([*stops, stop]))
        return stop if alike and turns > 1 and turns % 2 == 0 else None

    def doubts(self, stops: Sequence[Stop], stop: Stop) -> bool:
        if isinstance(self.loop, Shooting) and _may_repeat(stop.cycle) and self.disowns(stop):
            return True
        return len(stops) > 1 and slipped(self.loop, stops[-2], stops[-1], stop)

    def disowns(self, stop: Stop) -> bool:
        return not self.loop.winds_once(stop.solution.u)

    def hop(self, last: Solution) -> Solution | None:
        return self.loop.hop(last, self.largest)

    def named(self, leg: Leg[Stop]) -> Landmark:
        """Its end, with a value and a reason."""
        end, last, span = leg.end, leg.stops[-1], self.family.span
        if isinstance(end, Landmark):
            return end
        if end is RANGE:
            return Landmark("range", span.high if last.solution.u[-1] > 0.5 else span.low)
        if end is CLOSED:
            return Landmark("closed", last.value, Reason("branch-closes"))
        if end is TOO_LONG:
            return Landmark("unresolved", last.value, Reason("branch-too-long"))
        return why_it_stopped(self.loop, self.family, leg.stops)


def _may_repeat(cycle: Cycle) -> bool:
    """Just past the flip of a shorter cycle, that one gone round twice has a multiplier near 1."""
    if cycle.multipliers is None or len(cycle.multipliers) < 2:
        return False
    return bool((np.abs(cycle.multipliers - 1) < 1).any())


def _turns(stops: Sequence[Stop]) -> list[bool]:
    """For each step, whether the branch turns back in it."""
    upward = rising(stops[:1])
    turns = []
    for stop in stops[1:]:
        turns.append(reverses(stop, upward))
        upward ^= turns[-1]
    return turns


@dataclass
class Finished:
    """One leg of a branch, filled in and searched for its events."""

    stops: list[Stop]
    events: list[Landmark] = field(default_factory=list)
    junctions: list[Junction] = field(default_factory=list)


def finish(guide: CycleGuide, leg: Leg[Stop], count: int, spacing: float) -> Finished:
    """Fill in cycles, to this count and about this spacing, and add those at which something happens."""
    loop, stops = guide.loop, leg.stops
    spaced = np.ceil(np.minimum(gaps(stops)[1], guide.largest) / spacing - 1e-9)
    count = max(count, 1 + int(spaced.sum()))
    for _ in range(_FILLINGS):
        if 1 < len(stops) < count:
            stops = filled(loop, stops, count - len(stops))

    finished = Finished(stops[:1])
    turns = _turns(stops)
    if leg.end.type == "flip":  # There the turn is the end itself.
        turns[-1] = False
        finished.junctions.append(Junction("flip", stops[-1], side=-1 if rising(stops[:-1]) else 1))
    upward = rising(stops[:1])
    for (before, after), turning in zip(pairwise(stops), turns, strict=True):
        for event in events_between(loop, before, after, upward, turning):
            finished.events.append(event.mark)
            if event.stop:
                finished.stops.append(event.stop)
            if event.stop and event.mark.type in ("flip", "branch-point"):
                side = (1 if upward ^ turning else -1) if event.turns else 0
                finished.junctions.append(Junction(event.mark.type, event.stop, side))
        finished.stops.append(after)
        upward ^= turning
    return finished
