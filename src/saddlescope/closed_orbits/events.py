"""What happens between two neighbours on a branch of cycles: a fold, a junction, or another change of stability."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..numerics.brackets import bracket
from ..numerics.continuation import Solution, correct, interpolated
from .endings import Landmark, Stop
from .filling import joined
from .junctions import crossing, is_fold, tip
from .loops import Loop


def between(loop: Loop, a: Solution, b: Solution, test: Callable[[Solution], float]) -> Stop | None:
    """The cycle between two neighbours at which `test` changes sign."""
    if not (pair := joined(a, b)):
        return None
    found: dict[float, Solution | None] = {}

    def value(t: float) -> float:
        solution = found[t] = correct(loop, interpolated(*pair, np.array([t]))[0], pair[1].u - pair[0].u)
        result = test(solution) if solution else 0.0
        return 0.0 if abs(result) < 1e-10 else result

    here, there = value(0.0), value(1.0)  # Solved again, since a tangent lags one iteration behind its point.
    if not here * there < 0:
        return None
    zero = found[t := bracket(value, 0.0, 1.0, here, there)[0]] or crossing(loop, *pair, t, test)
    stop = Stop(zero, loop.describe(zero.u)) if zero and 0 <= zero.u[-1] <= 1 else None
    return stop if stop and stop.cycle.sound else None


def meeting(loop: Loop, a: Stop, b: Stop) -> Stop | None:
    """Where the branch turns back between two neighbours, if that is on meeting another and not at a fold."""
    if is_fold(loop, a.cycle, b.cycle) or not (pair := joined(a.solution, b.solution)):
        return None
    cycle = loop.describe((there := tip(loop, *pair)).u)
    return Stop(there, replace(cycle, attracting=None)) if cycle.sound and 0 <= there.u[-1] <= 1 else None


def event(loop: Loop, before: Stop, after: Stop, turns: bool) -> tuple[Landmark | None, Stop | None, bool]:
    """The event, the cycle there if it can be located, and whether the branch turns back at it."""

    def growth(solution: Solution) -> float:
        return (loop.describe(solution.u).rate or 0) * loop.turn(solution.u)

    a, b = before.solution, after.solution
    changes = {before.cycle.attracting, after.cycle.attracting} == {True, False}
    if turns and after.cycle.attracting is not None and (there := meeting(loop, before, after)):
        return Landmark("branch-point", there.cycle.value or 0.0), there, True
    turn = between(loop, a, b, lambda s: s.tangent[-1]) if turns or changes else None
    if there := turn or (between(loop, a, b, growth) if changes else None):
        turning = "fold" if is_fold(loop, before.cycle, after.cycle) else "branch-point"
        mark = Landmark(turning if turn else _kind_of_change(there), there.cycle.value or 0.0)
        return mark, Stop(there.solution, replace(there.cycle, attracting=None)), bool(turn)
    if not changes:
        return None, None, False
    low, high = sorted(loop.value(s.u) or 0.0 for s in (a, b))
    return Landmark("stability-change", (low + high) / 2, f"between {low:.8g} and {high:.8g}"), None, False


def _kind_of_change(stop: Stop) -> str:
    if stop.cycle.multipliers is None:
        return "stability-change"
    leading = stop.cycle.multipliers[0]
    if abs(leading.imag) > 1e-6 or leading.real < 0:
        return "torus" if abs(leading.imag) > 1e-6 else "flip"
    # Among canards the parameter turns back by less than rounding.
    return "fold" if abs(stop.solution.tangent[-1]) < 1e-7 else "branch-point"
