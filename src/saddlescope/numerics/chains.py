"""Solutions in order along a curve, and those between them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from .arrays import Floats
from .continuation import Curve, Solution, correct, correct_all, interpolated, length

SHORT = 5e-5
"""On a straight piece no longer than this, the interpolant is exact to rounding."""
C = TypeVar("C", bound=Curve)


@dataclass(frozen=True)
class Chain(Generic[C]):
    """A place on it is a real number: a node's index, plus the way to the next."""

    curve: C
    nodes: list[Solution]
    _solved: dict[float, Solution] = field(default_factory=dict)

    @cached_property
    def _rows(self) -> tuple[Floats, Floats]:
        return np.array([node.u for node in self.nodes]), np.array([node.tangent for node in self.nodes])

    def at(self, place: float) -> Solution:
        return self.at_all([place])[0]

    def at_all(self, places: list[float]) -> list[Solution]:
        if not self._solved:
            self._solved.update(enumerate(self.nodes))
        if missing := [place for place in places if place not in self._solved]:
            self._solved.update(zip(missing, self._between_nodes(np.array(missing)), strict=True))
        return [self._solved[place] for place in places]

    def _between_nodes(self, places: Floats) -> list[Solution]:
        (u, tangents), i = self._rows, np.minimum(np.maximum(places, 0), len(self.nodes) - 2).astype(int)
        a, b = Solution(u[i], tangents[i]), Solution(u[i + 1], tangents[i + 1])
        guesses, lengths = interpolated(a, b, places - i), length(b.u - a.u)
        normals = (b.u - a.u) / lengths[:, None]
        solutions = list(map(Solution, guesses, normals))
        rough = np.flatnonzero((lengths > SHORT) | (length(b.tangent - a.tangent) > 3e-3))
        corrected = correct_all(self.curve, guesses[rough], normals[rough]) if rough.size else []
        for k, found in zip(rough.tolist(), corrected, strict=True):
            # At a branch point the corrector is singular, and the interpolant is the better answer.
            if found and length(found.u - guesses[k]) < 0.3 * lengths[k]:
                solutions[k] = found
        return solutions

    def holds(self, u: Floats) -> bool:
        nodes = self._rows[0]
        chords = np.diff(nodes, axis=0)
        lengths = length(chords)
        along = np.vecdot(u - nodes[:-1], chords) / lengths**2
        gaps = length(nodes[:-1] + along.clip(0, 1)[:, None] * chords - u)
        for i in np.flatnonzero(gaps < 0.1 * lengths):
            if gaps[i] < 1e-9:
                return True
            found = correct(self.curve, nodes[i] + along[i] * chords[i], chords[i] / lengths[i])
            if found and length(found.u - u) < 1e-7:
                return True
        return False


def passes(curve: Curve, a: Solution, b: Solution, u: Floats) -> bool:
    """Whether the curve goes through u between two neighbours."""
    return bool(length(u - a.u) < 1.2 * length(b.u - a.u)) and Chain(curve, [a, b]).holds(u)
