"""Bifurcations at a bound: corners at which an attracting point appears, vanishes or jumps."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from ..reasons import Reason
from .along import Along
from .branches import CORNER, LEVEL, Branch
from .corners import touching
from .events import Bifurcation, event_at

_SAME_CORNER = 1e-7  # Each piece locates it to rounding; the rest allows for pieces that meet at a shallow angle.
_IN_THE_RANGE = 1e-6  # A corner nearer than this to an end of the range has no other side to compare.


class _Arm(NamedTuple):
    """A piece of a branch, at a corner where it ends."""

    branch: Branch
    place: float
    u: Floats
    side: int
    """Of the corner's value, on which the piece lies: −1 below, 1 above, and 0 for a continuum at the value."""


def _arms(branch: Branch) -> Iterator[_Arm]:
    last = len(branch.nodes) - 1
    for end, i, neighbour in zip(branch.ends, (0, last), (1, last - 1), strict=True):
        u, beside = branch.nodes[i].u, branch.nodes[neighbour].u
        if end is CORNER and _IN_THE_RANGE < u[-1] < 1 - _IN_THE_RANGE:
            moves = abs(beside[-1] - u[-1]) > LEVEL * np.abs(beside - u).max()
            yield _Arm(branch, float(i), u, int(np.sign(beside[-1] - u[-1])) if moves else 0)


def _attracts(along: Along, arm: _Arm) -> bool:
    """Just off the corner, since a rate may vanish at the corner itself."""
    spectrum = along.scan.spectrum
    decided = np.flatnonzero((spectrum.grows | spectrum.decays) & (np.abs(along.scan.places - arm.place) <= 2))
    return bool(decided.size and spectrum.decays[decided[-1 if arm.place else 0]])


def boundary_events(branches: Sequence[Branch], alongs: Sequence[Along]) -> Iterator[Bifurcation]:
    """Those of one system, which `alongs` has on each branch that is not vertical."""
    along_of = {id(along.branch): along for along in alongs}
    waiting = [arm for branch in branches for arm in _arms(branch)]
    while waiting:
        here = [np.abs(arm.u - waiting[0].u).max() < _SAME_CORNER for arm in waiting]
        arms = [arm for arm, is_here in zip(waiting, here, strict=True) if is_here]
        waiting = [arm for arm, is_here in zip(waiting, here, strict=True) if not is_here]
        attracting = [arm for arm in arms if arm.side and _attracts(along_of[id(arm.branch)], arm)]
        gain = sum(arm.side for arm in attracting)
        if not gain:
            continue
        arm = next(arm for arm in attracting if arm.side * gain > 0)
        along = along_of[id(arm.branch)]
        family = arm.branch.family
        variable = family.game.variables[int(touching(family, arm.u).argmax())]
        note = Reason(_what_happens(arms), variable=variable)
        yield event_at(along, arm.place, "boundary", stable_side="above" if gain > 0 else "below", note=note)


def _what_happens(arms: list[_Arm]) -> str:
    sides = {arm.side for arm in arms}
    if 0 in sides:
        return "jumps-at-bound"
    if len(arms) == 1:
        return "ends-at-bound"
    return "folds-at-bound" if len(sides) == 1 else "changes-at-bound"
