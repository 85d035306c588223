"""What happens between two neighbours on a branch of cycles: a fold, a junction, or another change of stability."""

from dataclasses import replace
from typing import NamedTuple

from ..numerics.chains import Test, singular_zero, zero_between
from ..numerics.continuation import Solution
from ..reasons import Reason
from .endings import LEVEL, Landmark, Stop
from .filling import joined
from .junctions import is_fold
from .loops import Loop

_TEST_ERROR = 5e-9  # Of a tangent or a multiplier, which come from the integrator's derivatives.
_COMPLEX = 1e-6  # A multiplier's imaginary part below this is rounding.


class Event(NamedTuple):
    mark: Landmark
    stop: Stop | None
    """The cycle there, if it can be located."""
    turns: bool
    """Whether the branch turns back at it."""


def _slope(solution: Solution) -> float:
    return float(solution.tangent[-1])


def _stop_at(loop: Loop, solution: Solution | None) -> Stop | None:
    if not (solution and 0 <= solution.u[-1] <= 1):
        return None
    cycle = loop.describe(solution.u)
    return Stop(solution, cycle) if cycle.sound else None


def _critical(stop: Stop) -> Stop:
    return Stop(stop.solution, replace(stop.cycle, attracting=None))


def stop_between(loop: Loop, a: Stop, b: Stop, test: Test) -> Stop | None:
    """The cycle between two neighbours at which `test` changes sign."""
    pair = joined(a.solution, b.solution)
    return _stop_at(loop, zero_between(loop, *pair, test, error=_TEST_ERROR)) if pair else None


def meeting(loop: Loop, a: Stop, b: Stop) -> Stop | None:
    """Where the branch turns back between two neighbours, if that is on meeting another and not at a fold."""
    pair = None if is_fold(loop, a.cycle, b.cycle) else joined(a.solution, b.solution)
    tip = _stop_at(loop, singular_zero(loop, *pair, _slope)) if pair else None
    return _critical(tip) if tip else None


def event_between(loop: Loop, before: Stop, after: Stop, turns: bool) -> Event | None:
    def growth(solution: Solution) -> float:
        return (loop.describe(solution.u).rate or 0) * loop.turn(solution.u)

    changes = {before.cycle.attracting, after.cycle.attracting} == {True, False}
    if turns and after.cycle.attracting is not None and (tip := meeting(loop, before, after)):
        return Event(Landmark("branch-point", tip.value), tip, turns=True)
    if (turns or changes) and (turn := stop_between(loop, before, after, _slope)):
        kind = "fold" if is_fold(loop, before.cycle, after.cycle) else "branch-point"
        return Event(Landmark(kind, turn.value), _critical(turn), turns=True)
    if not changes:
        return None
    if change := stop_between(loop, before, after, growth):
        return Event(Landmark(_kind_of_change(change), change.value), _critical(change), turns=False)
    low, high = sorted((before.value, after.value))
    mark = Landmark("stability-change", (low + high) / 2, Reason("somewhere-between", low=low, high=high))
    return Event(mark, None, turns=False)


def _kind_of_change(stop: Stop) -> str:
    if stop.cycle.multipliers is None:
        return "stability-change"
    leading = stop.cycle.multipliers[0]
    if abs(leading.imag) > _COMPLEX:
        return "torus"
    if leading.real < 0:
        return "flip"
    # Among canards the parameter turns back by less than rounding.
    return "fold" if abs(_slope(stop.solution)) < LEVEL else "branch-point"
