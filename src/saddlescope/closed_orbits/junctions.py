"""Where two branches of cycles meet: at a flip, whose side branch has twice the period, or at a branch point."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..numerics.brackets import bracket
from ..numerics.continuation import Solution, correct, interpolated, length
from .circles import Circle
from .endings import Stop
from .loops import Cycle, Loop
from .shooting import Shooting


def _planar(loop: Loop) -> bool:
    """Closed curves in the plane have no junctions, since they can't cross."""
    return loop.system.size == 2 and isinstance(loop, Circle | Shooting)


def is_fold(loop: Loop, a: Cycle, b: Cycle) -> bool:
    """For a branch that turns back between them. At a fold a multiplier crosses 1; on a side branch it only touches."""
    if _planar(loop):
        return True
    if a.multipliers is None or b.multipliers is None:
        return not (a.attracting and b.attracting)
    return bool(((a.multipliers.real > 1).sum() + (b.multipliers.real > 1).sum()) % 2 or None in (a.rate, b.rate))


def slipped(loop: Loop, a: Stop, b: Stop, c: Stop) -> bool:
    """Whether the step from b to c may have run off the tip of a side branch, onto the main one.

    A multiplier that was heading for 1 then draws back, though the branch neither turns nor changes stability.
    """
    cycles = a.cycle, b.cycle, c.cycle
    if _planar(loop) or b.solution.tangent[-1] * c.solution.tangent[-1] < 0:
        return False
    gaps = [float(np.abs(x.multipliers - 1).min()) for x in cycles if x.multipliers is not None and x.rate is not None]
    if len(gaps) < 3 or is_fold(loop, b.cycle, c.cycle):
        return False
    before, after = (abs(y.solution.u[-1] - x.solution.u[-1]) for x, y in ((a, b), (b, c)))
    return bool(gaps[1] < 0.5 and (gaps[0] - gaps[1]) * after > 0.8 * gaps[1] * before)


def _astride(loop: Loop, a: Solution, b: Solution, fraction: float) -> tuple[Solution, Solution]:
    """Newton's method is singular at a junction, so that is interpolated from two solutions close on either side."""
    guesses = interpolated(a, b, fraction + np.array([-0.03, 0.03]))
    near, far = (correct(loop, guess, guesses[1] - guesses[0]) for guess in guesses)
    return (near, far) if near and far else (a, b)


def _at(a: Solution, b: Solution, fraction: float) -> Solution:
    return Solution(interpolated(a, b, np.array([fraction]))[0], (b.u - a.u) / length(b.u - a.u))


def crossing(loop: Loop, a: Solution, b: Solution, near: float, test: Callable[[Solution], float]) -> Solution | None:
    """The junction at which `test` changes sign, `near` this fraction of the way from a to b."""
    a, b = _astride(loop, a, b, near)
    if not (ends := (test(a), test(b)))[0] * ends[1] < 0:
        return None
    return _at(a, b, bracket(lambda fraction: test(_at(a, b, fraction)), 0.0, 1.0, *ends)[0])


def tip(loop: Loop, a: Solution, b: Solution) -> Solution:
    """The junction at which a side branch turns back."""

    def extreme(a: Solution, b: Solution) -> float:
        fractions = np.linspace(0, 1, 4)
        cubic = np.polynomial.Polynomial.fit(fractions, interpolated(a, b, fractions)[:, -1], 3)
        roots = cubic.deriv().roots().real
        return float(roots[np.abs(roots - 0.5).argmin()]) if roots.size else 0.5

    a, b = _astride(loop, a, b, extreme(a, b))
    return _at(a, b, extreme(a, b))


class Junction(NamedTuple):
    kind: str
    """`flip` or `branch-point`."""
    stop: Stop
    side: int = 0
    """If it was reached along the side branch, the sign of the parameter's change along that, away from it."""


def trunk(loop: Loop, junction: Junction) -> list[Solution]:
    """A cycle on the main branch, just past the junction, where the side branch is not there to be found instead."""
    u = junction.stop.solution.u
    u = loop.halved(u) if junction.kind == "flip" else u
    way = np.eye(len(u))[-1]
    room = u[-1] if junction.side > 0 else 1 - u[-1]
    found = loop.settled(correct(loop, u - junction.side * min(2e-3, room / 2) * way, way))
    return [found] if found else []


def offshoots(loop: Loop, junction: Junction) -> list[Solution]:
    """The first cycle on each arm of the side branch, facing away from the junction. A flip's two arms are one."""
    u, size, firsts = junction.stop.solution.u, junction.stop.cycle.size, []
    u = loop.doubled(u) if junction.kind == "flip" else u
    loop.anchor(u)
    null = np.append(np.linalg.svd(loop.evaluate(u)[1][:, :-1]).Vh[-1], 0)
    for way in (null,) if junction.kind == "flip" else (null, -null):
        for distance in np.array([2e-3, 2e-2, 2e-4]) * size / loop.scale:
            first = loop.settled(correct(loop, u + distance * way, way))
            if first and 0 < first.u[-1] < 1 and abs(first.u[-1] - u[-1]) < 0.01 and loop.winds_once(first.u):
                firsts.append(first._replace(coarse=None))
                break
    return firsts
