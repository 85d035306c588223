"""A cycle followed along a parameter, round its folds, to an end that is named."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import groupby, pairwise

import numpy as np

from ..dynamics.orbits import Stepper
from ..dynamics.systems import Map
from ..engines.base import Floats
from .branches import Family
from .circles import Circle
from .continuation import Solution, correct, follow, interpolated
from .crossings import bracket
from .fate import Orbit
from .inputs import Range
from .loops import Cycle, Loop

_AT_A_BOUND = "the cycle reaches a bound, and goes on with corners"
_MAX_CYCLES = 1500
_BATCH = 2**20  # numbers in the matrices and shapes of the cycles that are solved for together


@dataclass(frozen=True)
class Landmark:
    """Where a branch of cycles begins, ends, folds or changes stability."""

    type: str
    value: float
    reason: str | None = None
    point: Floats | None = None


@dataclass
class Walk:
    """One direction along a branch."""

    loop: Loop
    span: Range
    family: Family
    largest: float
    cycles: list[Cycle] = field(default_factory=list)
    events: list[Landmark] = field(default_factory=list)
    _solutions: list[Solution] = field(default_factory=list)
    """One for each cycle."""

    def _value(self, u: Floats) -> float:
        low, high, t = self.span.low, self.span.high, u[-1]
        return low if t < 1e-12 else high if t > 1 - 1e-12 else min(max(float(self.span.value(t)), low), high)

    def _keep(self, solution: Solution, cycle: Cycle | None = None, **known: object) -> Cycle:
        self._solutions.append(solution)
        self.cycles.append(cycle or self.loop.describe(solution.u, value=self._value(solution.u), **known))
        return self.cycles[-1]

    def fill(self, count: int) -> None:
        """Add cycles between those that were followed, up to `count`. That costs far less than shorter steps."""
        for _ in range(3):  # A guess that fails is made up for elsewhere.
            if 1 < len(self.cycles) < count:
                self._insert(count - len(self.cycles))

    def _insert(self, missing: int) -> None:
        pairs, known = list(pairwise(self._solutions)), list(zip(self._solutions, self.cycles, strict=True))
        # Solutions with different numbers of nodes can't be interpolated.
        lengths = np.array([np.linalg.norm(b.u - a.u) if len(a.u) == len(b.u) else 0 for a, b in pairs])
        if not lengths.any():
            return
        shares = np.diff(np.round(missing * np.cumsum(lengths) / lengths.sum()), prepend=0).astype(int)
        guesses = [
            (i + t, guess, (b.u - a.u) / lengths[i])
            for i, (a, b) in enumerate(pairs)
            if (fractions := np.arange(1, shares[i] + 1) / (shares[i] + 1)).size
            for t, guess in zip(fractions, interpolated(a, b, fractions), strict=True)
        ]
        entries = dict(zip(np.arange(float(len(known))), known, strict=True))
        for (size, points), group in groupby(guesses, lambda g: (len(g[1]), self.cycles[int(g[0])].shape.size)):
            alike, most = list(group), max(1, _BATCH // (size**2 + points))
            for first in range(0, len(alike), most):
                places, rows, normals = map(np.array, zip(*alike[first : first + most], strict=True))
                results = self.loop.near(rows, normals, self.cycles[int(places[0])])
                for place, guess, found in zip(places, rows, results, strict=True):
                    # A long correction suggests a jump onto another branch.
                    if found and np.linalg.norm(found[0].u[-2:] - guess[-2:]) < 0.3 * lengths[int(place)]:
                        entries[place] = found[0], replace(found[1], value=self._value(found[0].u))
        known = [entries[place] for place in sorted(entries)]
        self._solutions, self.cycles = [solution for solution, _ in known], [cycle for _, cycle in known]

    def go(self, start: Solution) -> Landmark:
        loop, before = self.loop, start
        self._last, self._turn, self._rising = start, loop.turn(start.u), start.tangent[-1] > 0
        first, harmonic = self._keep(start), loop.spread(start.u)
        while True:
            for node in follow(loop, self._last, self.largest, growth=True):
                reach = (
                    1.5 * self.largest * max(1.0, float(np.abs(node.u).max()))
                    if len(node.u) != len(before.u)
                    else float(np.linalg.norm(node.u - before.u))
                )
                if np.vdot(harmonic, harmonic := loop.spread(node.u)).real < 0:
                    return Landmark("birth", self.cycles[-1].value or 0.0, point=self.cycles[-1].centre)
                if end := self._visit(node, reach, first):
                    return end
                before = self._last = node
            if not (isinstance(loop, Circle) and not loop.exhausted and self._hop()):
                return self._why_it_stopped()

    def _back(self, node: Solution, reach: float, test: Callable[[Solution], float]) -> Solution | None:
        """The solution within `reach` behind a node at which `test` changes sign."""
        found: dict[float, Solution | None] = {0.0: node}

        def value(distance: float) -> float:
            solution = found[distance] = correct(self.loop, node.u - distance * node.tangent, node.tangent)
            result = test(solution) if solution else 0.0
            return 0.0 if abs(result) < 1e-10 else result

        here, there = test(node), value(reach)
        return found[bracket(value, 0.0, reach, here, there)[0]] if here * there < 0 else None

    def _visit(self, node: Solution, reach: float, first: Cycle) -> Landmark | None:
        if (node.tangent[-1] > 0) != self._rising and abs(node.tangent[-1]) > 1e-7:
            self._rising = not self._rising
            fold = self._back(node, reach, lambda s: s.tangent[-1])
            if fold and 0 <= fold.u[-1] <= 1:
                self._keep(fold, attracting=None)
                self.events.append(Landmark("fold", float(self.span.value(fold.u[-1]))))
        if not 0 <= node.u[-1] <= 1:
            edge = float(node.u[-1] > 1)
            guess = node.u - (node.u[-1] - edge) / node.tangent[-1] * node.tangent
            guess[-1] = edge
            last = correct(self.loop, guess, np.eye(len(guess))[-1])
            inside = last and self.loop.describe(last.u).within(self.loop.system.game.limits)
            if last and inside and self.cycles[-1].value != self._value(last.u):
                self._keep(last)
            return Landmark("range", (self.span.low, self.span.high)[int(edge)])
        cycle, previous = self.loop.describe(node.u, value=self._value(node.u)), self.cycles[-1]
        if not cycle.within(self.loop.system.game.limits):
            return Landmark("bound", float(previous.value or 0), _AT_A_BOUND)
        if None not in (cycle.attracting, previous.attracting) and cycle.attracting != previous.attracting:
            self._change_of_stability(node, reach)
        self._keep(node, cycle)
        value = float(cycle.value or 0)
        if cycle.size > 3 * np.ptp(self.family.box, axis=0).max() + 3 * first.size:
            return Landmark("unbounded", value, "the cycle grows far beyond the box")
        if self.loop.turn(node.u) > 40 * self._turn or (
            self.loop.turn(node.u) > 2 * self._turn and abs(node.tangent[-1]) < 1e-7
        ):
            return self._slowing() or Landmark("unresolved", value, "its period grows without bound")
        if len(self.cycles) > 8 and self.events and _returned(first, cycle, previous):
            return Landmark("closed", value, "the branch is a closed loop")
        return Landmark("unresolved", value, "the branch is too long") if len(self.cycles) > _MAX_CYCLES else None

    def _change_of_stability(self, node: Solution, reach: float) -> None:
        there = self._back(node, reach, lambda s: (self.loop.describe(s.u).rate or 0) * self.loop.turn(s.u))
        if there:
            cycle = self._keep(there, attracting=None)
            leading = None if cycle.multipliers is None else cycle.multipliers[0]
            kind = (
                "torus"
                if leading and abs(leading.imag) > 1e-6
                else "branch-point"
                if leading and leading.real > 0
                else "flip"
            )
            self.events.append(Landmark("stability-change" if leading is None else kind, float(cycle.value or 0)))

    def _hop(self) -> bool:
        """Step over a narrow resonance. Its neighbourhood bends the tangent, so only the parameter is moved."""
        u, loop = self._last.u, self.loop
        forward = np.eye(len(u))[-1] * (1 if self._rising else -1)
        for distance in self.largest * np.array([0.05, 0.15, 0.4, 1.0]):
            found = correct(loop, u + distance * forward, forward)
            near = found and np.linalg.norm(found.u - u) < 6 * distance
            if found and near and (accepted := loop.accept(found.u, found.tangent)):
                self._last = Solution(*accepted)
                return True
        return False

    def _why_it_stopped(self) -> Landmark:
        loop, u, cycle = self.loop, self._last.u, self.cycles[-1]
        value = float(cycle.value or 0)
        if not cycle.within(loop.system.game.limits, 0.05):
            return Landmark("bound", value, _AT_A_BOUND)
        if cycle.size < 0.02 * loop.scale:
            return Landmark("birth", value, point=cycle.centre)
        if loop.turn(u) > 1.5 * self._turn and (slowing := self._slowing()):
            return slowing
        if not isinstance(loop.system, Map):
            return Landmark("unresolved", value, "no cycle can be solved for beyond it")
        for offset in (3e-3, 1e-2, 3e-2) if cycle.attracting else ():
            beyond = loop.system.changed(loop.index or 0, self.span.value(u[-1] + offset * (1 if self._rising else -1)))
            w = loop.nodes(u)[0]
            outcome = Orbit(Stepper(beyond, w, operations=3e8), w).decide()
            if outcome.period and outcome.steps_per_turn:
                turns = round(outcome.period / outcome.steps_per_turn)
                return Landmark("locking", value, f"beyond it the frequency locks at {turns}:{outcome.period:.0f}")
            if outcome.fate != "cycles":
                return Landmark(
                    "breakdown", value, f"the circle loses its smoothness; beyond it the run {_AFTER[outcome.fate]}"
                )
        ratio = Fraction(1 / loop.turn(u)).limit_denominator(12)
        if abs(ratio - 1 / loop.turn(u)) < 0.05 / ratio.denominator**2 and ratio:
            return Landmark("locking", value, f"it is close to the resonance {ratio.numerator}:{ratio.denominator}")
        return Landmark("breakdown", value, f"the circle is no longer smooth enough for {loop.count // 2} harmonics")

    def _slowing(self) -> Landmark | None:
        """A period grows without bound where the cycle runs into a saddle, or where a fold appears on it."""
        family, cycle, t = self.family, self.cycles[-1], float(self._last.u[-1])
        speeds = np.linalg.norm(family.game.raw_field(cycle.shape, family.values(t)), axis=1)
        slowest = cycle.shape[speeds.argmin()]
        point = family.at(t).near(slowest)
        if (
            point
            and np.linalg.norm(point.z - slowest) < (0.02 if self.loop.system.model == "ode" else 0.1) * cycle.size
        ):
            return Landmark(
                "homoclinic",
                float(cycle.value or 0),
                "the cycle runs into a saddle, and its period grows without bound",
                point.z,
            )
        seed = family.seed(slowest, t)
        way = np.r_[np.linalg.svd(family.evaluate(seed)[1][:, :-1]).Vh[-1], 0]

        def slope(distance: float) -> float:
            found = correct(family, seed + distance * way, way)
            found = found and correct(family, found.u, way)  # The tangent lags one iteration behind the point.
            return float(found.tangent[-1]) if found else 0.0

        reach = 0.1 * cycle.size / family.scale.max()
        if not (ends := (slope(-reach), slope(reach)))[0] * ends[1] < 0:
            return None
        fold = correct(family, seed + bracket(slope, -reach, reach, *ends)[0] * way, way)
        if fold is None or abs(fold.u[-1] - t) > 0.1:
            return None
        reason = "a fold of stationary points appears on the cycle, and its period grows without bound"
        return Landmark("saddle-node-on-cycle", float(self.span.value(fold.u[-1])), reason, family.point(fold.u))


_AFTER = {"chaotic": "is chaotic", "undecided": "is undecided"} | {f: f for f in ("converges", "diverges", "stalls")}


def _returned(first: Cycle, now: Cycle, before: Cycle) -> bool:
    """Whether the branch has just passed its first cycle again."""
    low, high = sorted((now.value or 0, before.value or 0))
    alike = abs(first.size - (now.size + before.size) / 2) <= abs(now.size - before.size) + 1e-6 * first.size
    return low <= (first.value or 0) <= high and alike and now.attracting == first.attracting
