"""Cycles at one parameter value: where runs settle, on the edge of a basin, and close to a point."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..bifurcations.normal_form import Mode, lyapunov
from ..engines.sieve import ESCAPED, RUNNING
from ..fates.attractors import Attractors
from ..fates.averages import Averages
from ..fates.outcome import Outcome
from ..fates.rotation import flow_period
from ..fates.sorting import NEUTRAL_ORBIT, WANDERING
from ..numerics.arrays import Floats
from ..numerics.continuation import Solution, correct
from ..numerics.sampling import spread
from ..stability.local import Local
from ..stability.search import find_points
from ..systems import Flow, Map
from ..systems.orbits import Stepper
from ..systems.ranges import Range
from .arcs import scatter
from .guesses import Guess, small_cycle, solved
from .loops import Cycle, Loop
from .periodic import PeriodicOrbit

_MAX_PERIODIC = 200  # numbers in a periodic orbit that is followed


def _width(path: Floats) -> float:
    return float(np.ptp(path, axis=0).max()) if len(path) else 0.0


class CycleSearch:
    def __init__(self, label: str, system: Map | Flow, span: Range | None, box: Floats, start: Floats | None) -> None:
        self.label, self.system, self.span, self.box = label, system, span, box
        self.notes: list[str] = []
        self.observed: list[Cycle] = []
        """Attracting cycles that are no smooth closed curve, as runs found them."""
        game, random = system.game, np.random.default_rng(0)
        points = find_points(system, box, effort=1 / 32).points
        self._locals = [Local.of(system, point) for point in points[:12] if not (point.degenerate or point.obstacle)]
        width, count = box[1] - box[0], 192 if game.size <= 20 else 48
        starts = [box[0] + width * spread(count // 2, game.size, 1)]
        for centre in [local.point.z for local in self._locals] or [np.clip(0.0, *box)]:
            radii = np.geomspace(1e-3, 0.5, max(8, count // 2 // max(1, len(self._locals))))[:, None]
            starts.append(centre + width * radii * random.normal(size=(len(radii), game.size)) / game.size**0.5)
        self._starts = np.clip(np.vstack([*starts, *([] if start is None else [start])]), *game.constraint.hull)
        self._attractors = Attractors(system, box, 3e8)
        self._labels = self._attractors.pilot(self._starts, 2**16 if system.model == "map" else 2**12)
        if (self._labels == RUNNING).mean() > 0.1:
            self.notes.append("Some of the runs that look for cycles were undecided, so a cycle may be missing.")
        if WANDERING in self._labels or any(
            outcome.fate == "chaotic" for outcome in [attractor.outcome for attractor in self._attractors.found]
        ):
            self.notes.append(f"Some runs of {label} are chaotic; the unstable cycles within chaos are not listed.")
        if NEUTRAL_ORBIT in self._labels:
            self.notes.append(f"{label} has a family of neutral orbits; none of them is a limit cycle.")

    def __iter__(self) -> Iterator[tuple[Loop, Solution]]:
        for outcome in [
            outcome
            for outcome in [attractor.outcome for attractor in self._attractors.found]
            if outcome.fate == "cycles"
        ]:
            guess = self._from_outcome(outcome)
            if found := solved(self.label, self.system, self.span, guess) if guess else self._periodic(outcome):
                yield found
            elif not (outcome.period or outcome.steps_per_turn):
                self.notes.append(f"{self.label} also settles on a set for which no single frequency was found.")
            else:
                self.observed.append(self._as_observed(outcome))
        for guess in (*self._near_points(), *self._unsettled(), *self._edges()):
            if found := solved(self.label, self.system, self.span, guess):
                yield found

    def _touches_a_bound(self, states: Floats) -> bool:
        z, (lower, upper) = states[:, : self.system.n], self.system.game.constraint.hull
        return bool(((z <= lower) | (z >= upper)).any())

    def _periodic(self, outcome: Outcome) -> tuple[Loop, Solution] | None:
        """A map's short periodic orbit, ready to be followed."""
        states, system = outcome.shape, self.system
        assert states is not None
        followable = self.span and isinstance(system, Map) and outcome.period and system.game.smooth
        if not followable or states.size > _MAX_PERIODIC or self._touches_a_bound(states):
            return None
        loop = PeriodicOrbit(self.label, system, self.span, states, float(np.linalg.norm(states.std(axis=0))))
        assert self.span
        u = loop.packed(states, len(states), float(self.span.place(system.p[loop.index])))
        found = correct(loop, u, np.eye(len(u))[-1])
        return (loop, found) if found else None

    def _from_outcome(self, outcome: Outcome) -> Guess | None:
        assert outcome.shape is not None
        if self._touches_a_bound(outcome.shape):
            return None
        if isinstance(self.system, Flow):
            period = outcome.period
            return (
                Guess.from_path(outcome.shape, period / len(outcome.shape), self.system.n, period) if period else None
            )
        if outcome.period or not outcome.steps_per_turn:
            return None
        length = int(np.clip(2 * outcome.steps_per_turn, 8192, 2**20))
        path = Stepper(self.system, outcome.shape[0])(outcome.shape[0], length)
        return Guess.from_path(path, 1, self.system.n, outcome.steps_per_turn)

    def _as_observed(self, outcome: Outcome) -> Cycle:
        assert outcome.shape is not None
        states, system = outcome.shape, self.system
        if isinstance(system, Map) and outcome.period:
            orbit = PeriodicOrbit(self.label, system, None, states, 1.0)
            return replace(orbit.of_states(states, orbit.packed(states, len(states), 0.0)), attracting=True)
        if not outcome.period:
            self.notes.append(
                f"One cycle of {self.label} is not a smooth closed curve, so it is given as a run found it."
            )
        return Cycle(
            self.label, system.model, True, steps_per_turn=outcome.steps_per_turn, period=outcome.period, rate=None,
            multipliers=None, residual=np.nan, **scatter(states[:, : system.n]),
        )  # fmt: skip

    def _near_points(self) -> Iterator[Guess]:
        """Where the cubic term of a rotating mode balances its growth."""
        for local in [] if self.system.method.assumes else self._locals:
            spectrum = local.spectrum
            rotating = np.flatnonzero((spectrum.eigenvalues.imag > 0) & (spectrum.signs != 0))
            for i in sorted(rotating, key=lambda i: abs(spectrum.growth[i] / spectrum.eigenvalues[i].imag))[:3]:
                mode = Mode.nearest(local, spectrum.eigenvalues[i])
                cubic = lyapunov(local, mode)[0] * (1 if spectrum.discrete else mode.eigenvalue.imag)
                amplitude = np.sqrt(-spectrum.growth[i] / cubic) if cubic else np.inf
                if amplitude < np.ptp(self.box, axis=0).max():
                    yield small_cycle(local, mode, amplitude)

    def _unsettled(self) -> Iterator[Guess]:
        """Runs that were too slow to be decided; and a flow run backwards, where a repelling cycle may attract."""
        slow = self._starts[self._labels == RUNNING]
        trials = [(z, 1) for z in slow[np.argsort(np.abs(slow - np.median(self._starts, axis=0)).max(axis=1))[:2]]]
        if isinstance(self.system, Flow) and self.system.n == 2:
            trials += [(local.point.z + 1e-3 * np.ptp(self.box, axis=0), -1) for local in self._locals[:4]]
        for z, sense in trials:
            if guess := self._after_a_while(z, sense):
                yield guess

    def _after_a_while(self, z: Floats, sense: int) -> Guess | None:
        system = self.system.reversed() if isinstance(self.system, Flow) and sense < 0 else self.system
        w, guess = system.start(z), None
        stepper = Stepper(system, w, operations=1e9)
        for stride in (1, 8, 64, 512, 4096):
            path = stepper(w, 4096, stride)[1024:]
            if len(path) < 3072 or not np.isfinite(path[-1]).all() or self._at_rest(path):
                break
            w, rough = path[-1], Guess.from_path(path, sense * stride * stepper.tick, system.n)
            guess = rough or guess
            if rough and isinstance(system, Map):
                break
            # Once a flow's orbit has closed, one turn of it is a far better guess than the average of many.
            if rough and (period := flow_period(stepper, path[2048:], Averages.of(path))[0]):
                turn = stepper(w, 8192, period / 8192 / stepper.tick)
                return Guess.from_path(turn, sense * period / 8192, system.n, sense * period)
        return guess

    def _at_rest(self, path: Floats) -> bool:
        """Whether only rounding moves its second half."""
        return not _width(path[len(path) // 2 :]) > 1e-9 * _width(path) + 1e-12 * _width(self.box)

    def _edges(self) -> Iterator[Guess]:
        """An orbit between two basins shadows whatever parts them, and that may be a repelling cycle."""
        ends = [label for label in np.unique(self._labels) if label >= 0 or label == ESCAPED][-8:]
        for first, second in combinations(ends, 2):
            a, b = self._starts[self._labels == first], self._starts[self._labels == second]
            gaps = np.linalg.norm(a[:, None] - b, axis=2)
            i, j = np.unravel_index(gaps.argmin(), gaps.shape)
            inside, outside = self._tear(a[i], b[j])
            yield from self._shadow(inside, outside)
            # A strongly repelling cycle is shadowed for less than a turn, but in the plane it attracts backwards.
            if isinstance(self.system, Flow) and self.system.n == 2 and (guess := self._after_a_while(inside, -1)):
                yield guess

    def _tear(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Two starts, as close as rounding allows, on either side of the first change of fate from a to b."""
        gap = 1.0
        while gap > 1e-16:
            # Once thin basins have been looked for, a flow is cheaper in few orbits at a time.
            count = 8 if isinstance(self.system, Flow) and gap < 2e-3 else 32
            line = a + np.linspace(0, 1, count)[:, None] * (b - a)
            labels = self._attractors.sorter.patient(line)
            # An orbit too close to the edge to be decided counts as beyond it.
            change = int(np.argmax(labels != labels[0]))
            if not change:
                break
            a, b, gap = line[change - 1], line[change], gap / (count - 1)
            if labels[change] == RUNNING:
                break
        return a, b

    def _shadow(self, a: Floats, b: Floats) -> Iterator[Guess]:
        system, n = self.system, self.system.n
        stepper = Stepper(system, a, 2**22)
        stepper.tick /= 4 if isinstance(system, Flow) else 1
        for length in (2**10, 2**13, 2**16):
            paths = stepper(system.start(np.array([a, b])), length)
            apart = ~(
                np.abs(paths[0] - paths[1])[:, :n].max(axis=1)
                < 3e-3 * np.ptp(paths[0, : length // 8, :n], axis=0).max().clip(max=np.abs(self.box).max())
            )
            if apart.any() or self._at_rest(paths[0]):
                break
        together = int(apart.argmax()) if apart.any() else paths.shape[1]
        for begin in (together // 2, together // 8):
            if guess := Guess.from_path(paths[0, begin:together], stepper.tick, n):
                yield guess
                return
