"""Branch switching for cycles: at a flip, whose side branch has twice the period, or at a branch point."""

from typing import NamedTuple

import numpy as np

from ..numerics.continuation import Solution, axis, correct
from .endings import Stop
from .loops import Cycle, Loop

_PAST = 2e-3  # Of the range: far enough past a junction for Newton's method to be regular.
_OFF = (2e-3, 2e-2, 2e-4)  # Of the cycle's size: how far along the null vector a side branch is looked for, in turn.
_NEAR = 0.01  # Of the range: a cycle found farther from the junction than this is on some other branch.


class Junction(NamedTuple):
    kind: str
    """`flip` or `branch-point`."""
    stop: Stop
    side: int = 0
    """If it was reached along the side branch, the sign of the parameter's change along that, away from it."""


def is_fold(loop: Loop, a: Cycle, b: Cycle) -> bool:
    """For a branch that turns back between them. At a fold a multiplier crosses 1; on a side branch it only touches."""
    if loop.planar:
        return True
    if a.multipliers is None or b.multipliers is None:
        return not (a.attracting and b.attracting)
    beyond_one = (a.multipliers.real > 1).sum() + (b.multipliers.real > 1).sum()
    return bool(beyond_one % 2 or None in (a.rate, b.rate))


def slipped(loop: Loop, a: Stop, b: Stop, c: Stop) -> bool:
    """Whether the step from b to c may have run off the tip of a side branch, onto the main one.

    A multiplier that was heading for 1 then draws back, though the branch neither turns nor changes stability.
    """
    if loop.planar or b.solution.tangent[-1] * c.solution.tangent[-1] < 0:
        return False
    known = [x.multipliers for x in (a.cycle, b.cycle, c.cycle) if x.multipliers is not None and x.rate is not None]
    if len(known) < 3 or is_fold(loop, b.cycle, c.cycle):
        return False
    earlier, gap = (float(np.abs(multipliers - 1).min()) for multipliers in known[:2])
    last_step = abs(b.solution.u[-1] - a.solution.u[-1])
    this_step = abs(c.solution.u[-1] - b.solution.u[-1])
    # At the pace of the last step, this one would have closed most of the gap.
    return bool(gap < 0.5 and (earlier - gap) * this_step > 0.8 * gap * last_step)


def main_branch(loop: Loop, junction: Junction) -> list[Solution]:
    """A cycle on it just past the junction, where the side branch is not there to be found instead."""
    u = junction.stop.solution.u
    if junction.kind == "flip":
        u = loop.halved(u)
    room = u[-1] if junction.side > 0 else 1 - u[-1]
    found = loop.settled(correct(loop, u - junction.side * min(_PAST, room / 2) * axis(u), axis(u)))
    return [found] if found else []


def side_branches(loop: Loop, junction: Junction) -> list[Solution]:
    """The first cycle on each arm, facing away from the junction. A flip's two arms are one."""
    u = junction.stop.solution.u
    if junction.kind == "flip":
        u = loop.doubled(u)
    loop.anchor(u)
    null = np.append(np.linalg.svd(loop.evaluate(u)[1][:, :-1]).Vh[-1], 0)
    ways = [null] if junction.kind == "flip" else [null, -null]
    firsts = []
    for way in ways:
        for share in _OFF:
            first = loop.settled(correct(loop, u + share * junction.stop.cycle.size / loop.scale * way, way))
            if first and 0 < first.u[-1] < 1 and abs(first.u[-1] - u[-1]) < _NEAR and loop.winds_once(first.u):
                firsts.append(first._replace(coarse=None))
                break
    return firsts
