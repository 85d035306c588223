"""Branches that are joined to each other, at branch points and at corners."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.walks import STUCK, TOO_LONG
from ..reasons import Reason
from ..systems.ranges import Range
from .branches import CORNER, LEAVES_THE_BOX, RUNS_OFF, Branch, branch_through
from .corners import beside_corner, touching
from .family import Family

AT_AN_END = 1e-4
"""Of the range: steps that creep up to an obstacle get far closer to it than this."""
_PIECES = 8  # The smooth pieces that are allowed for, on average, in a branch with corners.
_REMOTE = 100  # Widths of the box. Farther out, a branch that sticks has only run out of digits.


def roughly(span: Range, t: float) -> float:
    """The parameter's value where steps gave out. If 0 is as likely, it is 0."""
    return 0.0 if abs(t - span.place(0)) < AT_AN_END else float(span.value(t))


class Network:
    def __init__(self, family: Family, examine: Callable[[Branch], Iterable[Floats]]) -> None:
        """`examine` is called with each new branch, and gives its branch points."""
        self.family = family
        self.branches: list[Branch] = []
        self.most = max(8, 200 // family.system.n)
        """How many are followed, since each is then examined under every system. One with corners counts once."""
        self.count = 0
        self.overflows = False
        """Whether one was left out for that reason."""
        self._examine = examine

    def holds(self, u: Floats) -> bool:
        return any(branch.holds(u) for branch in self.branches)

    def add(self, seed: Floats) -> bool:
        """Follow the branch through a solution and all that are joined to it. False if it can't be followed."""
        reached = self._follow(seed, waiting := deque[tuple[Floats, bool]](), counts=True)
        while waiting:
            u, counts = waiting.popleft()
            self._follow(u, waiting, counts)
        return reached

    def _follow(self, seed: Floats, waiting: deque[tuple[Floats, bool]], counts: bool) -> bool:
        family = self.family
        if self.holds(seed):
            return True
        if (counts and self.count >= self.most) or len(self.branches) >= _PIECES * self.most:
            self.overflows = True
            return False
        branch = None if family.lies_on_an_edge(seed) else branch_through(family, seed)
        if branch is None:
            return False
        self.count += counts
        self.branches.append(branch)
        for end, node in zip(branch.ends, (branch.nodes[0], branch.nodes[-1]), strict=True):
            if end is CORNER:
                waiting.extendleft((u, False) for u in beside_corner(family, node.u))
        switched: list[Floats] = []
        for meeting in self._examine(branch):
            if family.switches and not any(np.allclose(meeting, u) for u in switched):
                switched.append(meeting)
                waiting += [(u, True) for u in family.switch_branches(meeting) if self._is_wanted(u, meeting)]
        return True

    def _is_wanted(self, seed: Floats, meeting: Floats) -> bool:
        """Newton's method can stray from a branch point to any other branch, however far beyond the box."""
        family = self.family
        beside = not family.confined and np.abs(seed - meeting).max() < 1
        return bool(0 <= seed[-1] <= 1 and (beside or family.inside(seed)))

    def notes(self) -> Iterator[Reason]:
        """One for each end of a branch inside the range."""
        family, span = self.family, self.family.span
        for branch in self.branches:
            for end, u in zip(branch.ends, branch.rows.u[[0, -1]], strict=True):
                if not AT_AN_END < u[-1] < 1 - AT_AN_END:
                    continue
                value = roughly(span, u[-1])
                if branch.vertical:
                    yield Reason("continuum-at", name=span.name, value=value)
                elif end is CORNER:
                    variable = family.game.variables[int(touching(family, u).argmax())]
                    yield Reason("meets-bound", variable=variable, name=span.name, value=value)
                elif end is LEAVES_THE_BOX:
                    yield Reason("branch-leaves-box", name=span.name, value=value)
                elif end is RUNS_OFF or (end is STUCK and family.remoteness(u) > _REMOTE):
                    yield Reason("branch-runs-off", name=span.name, value=value)
                elif end in (STUCK, TOO_LONG):
                    yield Reason("branch-stuck", name=span.name, value=value)
        if self.overflows:
            yield Reason("too-many-branches", count=self.most)
