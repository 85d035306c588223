"""The one continuation driver: along any curve to its ends, with what differs between curves left to a `Guide`."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from .chains import SHORT, interpolated, passes
from .continuation import Curve, Solution, axis, correct, length, refined, steps

_MOST_STOPS = 1500  # Far more than any curve needs that doesn't wind on for ever.
_SHORTEST_LANDING = 1 / 20  # Of the largest step: if one this short can't be landed on an edge, none can.
_ON_THE_EDGE = 1e-12  # Of a parameter's range.
_log = logging.getLogger(__name__)


class Stop(Protocol):
    """A solution, with what its guide has measured there."""

    @property
    def solution(self) -> Solution: ...


S = TypeVar("S", bound=Stop)


@dataclass(frozen=True)
class End:
    type: str


RANGE = End("range")
CLOSED = End("closed")
STUCK = End("stuck")
TOO_LONG = End("too-long")


class Arrival(NamedTuple, Generic[S]):
    end: End
    last: S | None = None
    """The stop at the end, if there is a further one."""


class Leg(NamedTuple, Generic[S]):
    """One direction along a curve."""

    stops: list[S]
    end: End


class Guide(ABC, Generic[S]):
    """What is particular to a kind of curve. It keeps nothing about a walk, so that any step can be taken back."""

    parameters = 1
    """The last so many unknowns each run over a range from 0 to 1."""
    overshoots = False
    """Whether the step over the edge of a range is kept as it is, and not landed on the edge."""
    batch = 1
    """How many solutions are best examined at once."""
    finest = SHORT
    """A doubtful step this short is not taken again."""

    def __init__(self, curve: Curve, largest: float) -> None:
        self.curve = curve
        self.largest = largest

    @abstractmethod
    def examine(self, solutions: Sequence[Solution]) -> list[S]: ...

    def ends_before(self, before: Solution, node: Solution) -> End | None:
        """An end that this step has passed, so that its solution is not one to examine."""
        return None

    def ends_at(self, start: Solution, node: Solution) -> End | None:
        """An end that shows in the solution alone, so that no steps are wasted beyond it."""
        return None

    def arrival(self, stops: Sequence[S], stop: S) -> Arrival[S] | None:
        """An end that shows only in what was measured."""
        return None

    def closing(self, stops: Sequence[S], stop: S) -> S | None:
        """The last stop of a closed curve, if the step to `stop` has come round to the first again."""
        closes = len(stops) > 1 and passes(self.curve, stops[-1].solution, stop.solution, stops[0].solution.u)
        return stops[0] if closes else None

    def doubts(self, stops: Sequence[S], stop: S) -> bool:
        """Whether the step to `stop` may have slipped onto another curve."""
        return False

    def disowns(self, stop: S) -> bool:
        """Whether a doubtful stop is surely on another curve."""
        return False

    def hop(self, last: Solution) -> Solution | None:
        """A solution beyond a place where no step succeeds."""
        return None


class _Walk(Generic[S]):
    def __init__(self, guide: Guide[S], start: Solution) -> None:
        self.guide = guide
        self.start = start
        self.stops: list[S] = []

    def advance(self, largest: float, distance: float = np.inf) -> End | None:
        """Step on until an end, until this distance is covered, or until a doubtful step has been dealt with."""
        careful = distance < np.inf
        if self.stops:
            coming = self._coming(self.stops[-1].solution, largest, careful)
        else:
            coming = chain([self.start], self._coming(self.start, largest, careful))
        for stop in self._examined(coming, 1 if careful else self.guide.batch):
            if isinstance(stop, End):
                return stop
            if not self.stops:
                self.stops.append(stop)
                continue
            if self.guide.doubts(self.stops, stop):
                return self._retake(stop)
            if careful:
                distance -= self._step_to(stop)
            if (end := self._keep(stop)) or distance < 0:
                return end
        raise AssertionError("The solutions end with an End.")

    def _step_to(self, stop: S) -> float:
        return float(length(stop.solution.arrival.u - self.stops[-1].solution.u))

    def _retake(self, doubtful: S) -> End | None:
        """Shorter steps get round a sharp bend, or find the end that was passed.

        If they only creep up to a crossing and stick there, the long step was right after all.
        """
        step = self._step_to(doubtful)
        if step > self.guide.finest:
            kept = len(self.stops)
            end = self.advance(step / 4, distance=1.5 * step)
            if end is not STUCK or self.guide.disowns(doubtful):
                return end
            del self.stops[kept:]
        return self._keep(doubtful)

    def _keep(self, stop: S) -> End | None:
        if arrival := self.guide.arrival(self.stops, stop):
            if arrival.last:
                self.stops.append(arrival.last)
            return arrival.end
        if closing := self.guide.closing(self.stops, stop):
            self.stops.append(closing)
            return CLOSED
        self.stops.append(stop)
        return TOO_LONG if len(self.stops) > _MOST_STOPS else None

    def _examined(self, coming: Iterator[Solution | End], batch: int) -> Iterator[S | End]:
        while items := list(islice(coming, batch)):
            if solutions := [item for item in items if isinstance(item, Solution)]:
                yield from self.guide.examine(solutions)
            if isinstance(items[-1], End):
                yield items[-1]

    def _coming(self, before: Solution, largest: float, careful: bool) -> Iterator[Solution | End]:
        """The solutions ahead, and then the end that shows without examining them."""
        guide = self.guide
        for node in self._steps(before, largest, careful):
            if end := guide.ends_before(before, node.arrival):
                break
            if not all(0 <= t <= 1 for t in node.u[-guide.parameters :].tolist()):
                yield from self._over_the_edge(before, node, largest)
                return
            yield node
            if end := guide.ends_at(self.start, node):
                break
            before = node
        else:
            end = STUCK
        yield end

    def _steps(self, start: Solution, largest: float, careful: bool) -> Iterator[Solution]:
        while True:
            last = start
            for last in steps(self.guide.curve, start, largest, careful):
                yield last
            if not (beyond := self.guide.hop(last)):
                return
            yield beyond
            start = beyond

    def _over_the_edge(self, inside: Solution, outside: Solution, largest: float) -> Iterator[Solution | End]:
        guide = self.guide
        last = outside if guide.overshoots else _landing(guide, inside, outside.arrival)
        if last is None and largest >= _SHORTEST_LANDING * guide.largest:  # The step was too long to interpolate.
            yield from self._coming(inside, largest / 5, careful=True)
            return
        if last and np.abs(last.u[-guide.parameters :] - inside.u[-guide.parameters :]).max() > _ON_THE_EDGE:
            yield last
        yield RANGE


def _landing(guide: Guide[S], inside: Solution, outside: Solution) -> Solution | None:
    """The solution at which the step between them first leaves a range."""
    rows = interpolated(inside, outside, np.linspace(0, 1, 513))
    beyond = np.abs(rows[:, -guide.parameters :] - 0.5) > 0.5
    beyond[-1] |= not beyond.any()  # Rounding can bring the last row back inside.
    guess = rows[beyond.any(axis=1).argmax()]
    index = int(np.abs(guess[-guide.parameters :] - 0.5).argmax()) - guide.parameters
    guess[index] = guess[index] > 0.5
    outward = axis(guess, index) * (2 * guess[index] - 1)
    if not (found := correct(guide.curve, guess, outward)):
        return None
    # With the normal for its tangent, a change of discretisation keeps it on the edge.
    held = found._replace(tangent=outward)
    accepted = guide.curve.accept(held)
    if accepted is held:
        return found
    return refined(found, accepted) if accepted else None


def one_way(guide: Guide[S], start: Solution) -> Leg[S]:
    """From `start` in the direction of its tangent."""
    walk = _Walk(guide, start)
    end = None
    while end is None:
        end = walk.advance(guide.largest)
    _log.debug("a walk ends after %d stops: %s", len(walk.stops), end.type)
    return Leg(walk.stops, end)


def both_ways(guide: Guide[S], start: Solution) -> list[Leg[S]]:
    """The leg behind `start` and the one ahead of it, each from `start` on. A closed curve has only the second."""
    ahead = one_way(guide, start)
    return [ahead] if ahead.end is CLOSED else [one_way(guide, start.reversed()), ahead]


def in_order(legs: Sequence[Leg[S]]) -> list[Solution]:
    """The solutions of one or both legs from end to end, all facing one way."""
    behind = [stop.solution.reversed() for leg in legs[:-1] for stop in leg.stops[:0:-1]]
    return behind + [stop.solution for stop in legs[-1].stops]
