"""A cycle followed along a parameter, round its folds, to an end that is named."""

from collections.abc import Iterator
from itertools import chain, islice, pairwise

import numpy as np

from ..bifurcations.branches import Family
from ..numerics.continuation import Solution, correct, follow, interpolated, length, refined
from .circles import Circle
from .endings import AT_A_BOUND, HALVING, Landmark, Stop, slowing, why_it_stopped
from .events import between, event, meeting
from .filling import filled, gaps
from .junctions import Junction, slipped
from .loops import Cycle, Loop

_MAX_CYCLES = 1500


class Walk:
    """One direction along a branch: followed in long steps, then filled in, and then searched for its events."""

    def __init__(self, loop: Loop, family: Family, start: Solution, largest: float) -> None:
        self.loop, self.family, self.span, self.largest = loop, family, family.span, largest
        self.events: list[Landmark] = []
        self.junctions: list[Junction] = []
        self._stops: list[Stop] = []
        self._first, self._rising, self._reversals = start, bool(start.tangent[-1] > 0), 0
        self._met: Landmark | None = None
        self._doubted: Solution | None = None
        self.end = self._go()

    @property
    def cycles(self) -> list[Cycle]:
        return [stop.cycle for stop in self._stops]

    def _go(self) -> Landmark:
        start = self._first
        while not (end := self._walk(start)):
            # Short steps found no tip, but crept up to a crossing and stuck there. So the long step was right.
            over, self._doubted = self._doubted, None
            if not (over and self._ahead(over) and self.loop.winds_once(over.u)):
                return why_it_stopped(self.loop, self.family, self._stops, self._rising)
            start = over
        return end

    def _ahead(self, node: Solution) -> bool:
        return bool((node.u[-1] > self._stops[-1].solution.u[-1]) == self._rising)

    def _walk(self, start: Solution) -> Landmark | None:
        """A step that may have slipped onto another branch is taken again in shorter ones."""
        largest, stops = self.largest, self._stops
        nodes: Iterator[Solution] = chain([start], self._nodes(start, largest))
        while batch := list(islice(nodes, 12 if self.loop.batched else 1)):
            following = self.largest
            for stop in map(Stop, batch, self.loop.describe_all(batch)):
                doubtful = len(stops) > 1 and stop.solution is not start and largest > self.largest / 1000
                if doubtful and slipped(self.loop, stops[-2], stops[-1], stop):
                    following = largest / 6
                    self._doubted = self._doubted if self._doubted and self._ahead(self._doubted) else stop.solution
                    break
                if end := self._visit(stop):
                    return end
            if following < largest or (following > largest and not self._met):
                self._met, nodes = None, self._nodes(stops[-1].solution, largest := following)
        return self._met

    def _nodes(self, before: Solution, largest: float) -> Iterator[Solution]:
        """Up to the ends that show without describing a cycle. One that has a name is left in `_met`."""
        loop = self.loop
        steps = self._steps(before, largest)
        while node := next(steps, None):
            arrival = node.coarse or node
            if np.vdot(loop.spread(before.u), loop.spread(arrival.u)) < 0:
                self._met = self._birth(before, arrival)
            elif 0 < node.u[-1] < 1:
                yield (before := node)
                self._met = self._stalled(node)
            elif (last := self._at_the_edge(before, arrival)) or largest < self.largest / 20:
                yield from [last] if last and abs(before.u[-1] - last.u[-1]) > 1e-12 else []
                self._met = Landmark("range", self.span.high if node.u[-1] >= 1 else self.span.low)
            else:  # The step over the edge was too long to interpolate.
                steps = self._steps(before, largest := largest / 5)
            if self._met:
                return

    def _steps(self, node: Solution, largest: float) -> Iterator[Solution]:
        while True:
            for node in follow(self.loop, node, largest, growth=True):  # noqa: B020
                yield node
            if not (isinstance(self.loop, Circle) and not self.loop.exhausted and (beyond := self._hop(node))):
                return
            yield (node := beyond)

    def _birth(self, a: Solution, b: Solution) -> Landmark:
        """Between them the cycle shrinks to nothing, and comes out on the other side."""
        sizes = [np.linalg.norm(self.loop.spread(s.u)) for s in (a, b)]
        (u,) = interpolated(a, b, np.array([sizes[0] / sum(sizes)]))
        return Landmark("birth", self.loop.value(u) or 0.0, point=self.loop.nodes(u).mean(axis=0)[: self.loop.system.n])

    def _at_the_edge(self, inside: Solution, outside: Solution) -> Solution | None:
        edge = int(outside.u[-1] >= 1)
        rows = interpolated(inside, outside, np.linspace(0, 1, 513))
        normal = np.eye(len(inside.u))[-1] * (2 * edge - 1)
        guess = np.r_[rows[np.argmax((rows[:, -1] - edge) * normal[-1] >= 0), :-1], edge]
        if not (found := correct(self.loop, guess, normal)):
            return None
        # With the normal for its tangent, a change of discretisation keeps it on the edge.
        held = found._replace(tangent=normal)
        accepted = self.loop.accept(held)
        return found if accepted is held else accepted and refined(found, accepted)

    def _stalled(self, node: Solution) -> Landmark | None:
        """A long period at a parameter that has stopped moving is an end if it has a cause. A canard has none."""
        longer = self.loop.turn(node.u) / self.loop.turn(self._first.u)
        if not (longer > 40 or (longer > 2 and abs(node.tangent[-1]) < 1e-7)):
            return None
        cycle = self.loop.describe(node.u)
        endless = Landmark("unresolved", cycle.value or 0.0, "its period grows without bound")
        return (slowing(self.loop, self.family, node.u, cycle) if cycle.sound else None) or (
            endless if longer > 40 else None
        )

    def _visit(self, stop: Stop) -> Landmark | None:
        (node, cycle), stops, limits = stop, self._stops, self.loop.system.game.constraint.hull
        if stops and self.loop.system.game.bounds and not cycle.within(limits):
            touching = between(self.loop, stops[-1].solution, node, lambda s: self.loop.describe(s.u).room(limits))
            stops += [touching] if touching else []
            return Landmark("bound", stops[-1].cycle.value or 0.0, AT_A_BOUND)
        if stops and not cycle.sound:
            return why_it_stopped(self.loop, self.family, self._stops, self._rising)
        if _reverses(node, self._rising):
            tip = meeting(self.loop, stops[-1], stop) if stops else None
            if tip and self.loop.misses(tip.solution.u)[0] < 1e-3:  # Beyond, it would only retrace itself.
                stops.append(tip)
                self.junctions.append(Junction("flip", tip, -1 if self._rising else 1))
                return Landmark("flip", tip.cycle.value or 0.0, HALVING)
            self._rising, self._reversals = not self._rising, self._reversals + 1
        stops.append(stop)
        value, first = cycle.value or 0.0, stops[0].cycle
        # Steps would only creep up to a degenerate point.
        if cycle.size < 1e-3 * min(self.loop.scale, 100 * first.size):
            return Landmark("birth", value, point=cycle.centre)
        if cycle.size > 3 * self.family.width + 3 * first.size:
            return Landmark("unbounded", value, "the cycle grows far beyond the box")
        if self._reversals > 1 and self._reversals % 2 == 0 and _returned(first, cycle, stops[-2].cycle):
            return Landmark("closed", value, "the branch is a closed loop")
        return Landmark("unresolved", value, "the branch is too long") if len(stops) > _MAX_CYCLES else None

    def finish(self, count: int, spacing: float) -> None:
        """Fill in cycles, to this count and about this spacing, and add those at which something happens."""
        found = self._stops
        count = max(count, 1 + int(np.ceil(np.minimum(gaps(found)[1], self.largest) / spacing - 1e-9).sum()))
        for _ in range(3):  # A guess that fails is made up for elsewhere.
            if 1 < len(found) < count:
                found = filled(self.loop, found, count - len(found))
        self._stops, rising = found[:1], bool(self._first.tangent[-1] > 0)
        for a, b in pairwise(found):
            # At a flip, the turn is the end itself.
            turns = _reverses(b.solution, rising) and not (b is found[-1] and self.end.reason == HALVING)
            rising ^= turns
            mark, there, turned = event(self.loop, a, b, turns)
            self.events += [mark] if mark else []
            self._stops += [there, b] if there else [b]
            if mark and there and mark.type in ("flip", "branch-point"):
                self.junctions.append(Junction(mark.type, there, turned * (1 if rising else -1)))

    def _hop(self, last: Solution) -> Solution | None:
        """Step over a narrow resonance. Its neighbourhood bends the tangent, so only the parameter is moved."""
        forward = np.eye(len(last.u))[-1] * (1 if self._rising else -1)
        for distance in self.largest * np.array([0.05, 0.15, 0.4, 1.0]):
            found = correct(self.loop, last.u + distance * forward, forward)
            if found and length(found.u - last.u) < 6 * distance and (beyond := self.loop.settled(found)):
                return beyond
        return None


def _reverses(node: Solution, rising: bool) -> bool:
    return bool((node.tangent[-1] > 0) != rising and abs(node.tangent[-1]) > 1e-7)


def _returned(first: Cycle, now: Cycle, before: Cycle) -> bool:
    """Whether the branch has just passed its first cycle again."""
    low, high = sorted((now.value or 0, before.value or 0))
    alike = abs(first.size - (now.size + before.size) / 2) <= abs(now.size - before.size) + 1e-6 * first.size
    return low <= (first.value or 0) <= high and alike and now.attracting == first.attracting
