"""Cycles at one parameter value: where runs settle, on the edge of a basin, and close to a point."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..dynamics.orbits import Stepper
from ..dynamics.systems import Flow, Map
from ..engines.base import Floats
from ..engines.sieve import ESCAPED, RUNNING
from .atlas import Atlas, distances
from .circles import Circle
from .continuation import Solution, correct
from .fate import Outcome
from .inputs import Range
from .local import Local
from .loops import Cycle, Loop, geometry
from .normal_form import Mode, lyapunov
from .recurrence import flow_period, principal_plane
from .roots import spread
from .rules import Signature
from .shooting import Shooting
from .sorting import NEUTRAL_ORBIT, WANDERING
from .stationary import find_points


@dataclass(frozen=True)
class Guess:
    """States at angles round a curve, and the time of one turn (in steps, for a map)."""

    angles: Floats
    states: Floats
    turn: float

    def nodes(self, count: int) -> Floats:
        even = 2 * np.pi * np.arange(count) / count
        return np.transpose([np.interp(even, self.angles, column, period=2 * np.pi) for column in self.states.T])

    @classmethod
    def from_path(cls, states: Floats, tick: float, n: int, turn: float | None = None) -> "Guess | None":
        """From consecutive states that go round a few times."""
        if turn is None:
            plane = principal_plane(states[:, :n]) if len(states) > 8 and np.abs(states).max() < 1e50 else None
            if plane is None:
                return None
            angles = np.unwrap(np.angle((states[:, :n] - states[:, :n].mean(axis=0)) @ plane))
            wound = np.maximum.accumulate((angles - angles[0]) * np.sign(angles[-1] - angles[0]))
            turns = int(wound[-1] / (2 * np.pi))
            if turns < 1:
                return None
            turn = tick * float(np.interp(2 * np.pi * turns, wound, np.arange(len(wound)))) / turns
        return cls(2 * np.pi * tick / turn * np.arange(len(states), dtype=float), states, turn)


def loop_for(label: str, system: Map | Flow, span: Range | None, centre: Floats, scale: float) -> Loop:
    return (
        Shooting(label, system, span, centre, scale)
        if isinstance(system, Flow)
        else Circle(label, system, span, centre, scale)
    )


def solved(label: str, system: Map | Flow, span: Range | None, guess: Guess) -> tuple[Loop, Solution] | None:
    """The cycle that Newton's method reaches from a guess, at the system's own parameter value."""
    fine = guess.nodes(2048)
    centre, scale = fine.mean(axis=0), float(np.linalg.norm(fine.std(axis=0)))
    loop = loop_for(label, system, span, centre, scale)
    t = float(span.place(system.p[loop.index])) if span else 0.0
    harmonics = np.abs(np.fft.rfft(fine - centre, axis=0)).max(axis=1)
    needed = int(np.flatnonzero(harmonics[:400] > 2e-4 * harmonics.max()).max(initial=1))
    counts = (5, 20, 80) if isinstance(loop, Shooting) else (2 * needed + 7, 6 * needed + 7, 17, 20 * needed + 1)
    for count in counts if scale > 0 else ():
        count = min(count, loop.most) if isinstance(loop, Circle) else count
        u = loop.packed(guess.nodes(count), guess.turn, t)
        found = correct(loop, u, np.eye(len(u))[-1], iterations=14)
        # Newton's method also likes the stationary point, which is a closed curve of sorts.
        if (
            found
            and 1e-4 < np.linalg.norm(loop.nodes(found.u).std(axis=0)) / scale < 1e3
            and loop.turn(found.u) > 2 * (system.model == "map")
        ):
            accepted = loop.accept(found.u, found.tangent)
            if accepted and _winds_once(cycle := loop.describe(accepted[0])) and cycle.within(system.game.limits):
                return loop, Solution(*accepted)
    return None


def _width(path: Floats) -> float:
    return float(np.ptp(path, axis=0).max()) if len(path) else 0.0


def _winds_once(cycle: Cycle) -> bool:
    """A curve gone round k times has only every k-th harmonic."""
    power = (np.abs(np.fft.rfft(cycle.shape - cycle.centre, axis=0)) ** 2).sum(axis=1)
    return all(power[1:].sum() - power[k::k].sum() > 1e-12 * power.sum() for k in (2, 3, 5, 7))


def same_cycle(a: Cycle, b: Cycle) -> bool:
    if not abs(a.size - b.size) <= 1e-4 * a.size:
        return False
    gap = np.linalg.norm(np.diff(b.shape, axis=0), axis=1).max() if len(b.shape) > 100 else 0
    return bool(distances(a.shape[:: max(1, len(a.shape) // 32)], b.shape).max() <= gap + 1e-6 * a.size)


class Search:
    def __init__(self, label: str, system: Map | Flow, span: Range | None, box: Floats, start: Floats | None) -> None:
        self.label, self.system, self.span, self.box = label, system, span, box
        self.notes: list[str] = []
        self.observed: list[Cycle] = []
        """Attracting cycles that are no smooth closed curve, as runs found them."""
        game, random = system.game, np.random.default_rng(0)
        points = find_points(game, system.values, box, effort=1 / 32).points
        self._locals = [Local(system, point) for point in points[:12] if not (point.degenerate or point.obstacle)]
        width, count = box[1] - box[0], 192 if game.size <= 20 else 48
        starts = [box[0] + width * spread(count // 2, game.size, 1)]
        for centre in [local.point.z for local in self._locals] or [np.clip(0.0, *box)]:
            radii = np.geomspace(1e-3, 0.5, max(8, count // 2 // max(1, len(self._locals))))[:, None]
            starts.append(centre + width * radii * random.normal(size=(len(radii), game.size)) / game.size**0.5)
        self._starts = np.clip(np.vstack([*starts, *([] if start is None else [start])]), *game.limits)
        self._atlas = Atlas(system, box, 3e8)
        self._labels = self._atlas.pilot(self._starts, 2**16 if system.model == "map" else 2**12)
        if (self._labels == RUNNING).mean() > 0.1:
            self.notes.append("Some of the runs that look for cycles were undecided, so a cycle may be missing.")
        if WANDERING in self._labels or any(outcome.fate == "chaotic" for outcome in self._atlas.attractors):
            self.notes.append(f"Some runs of {label} are chaotic; the unstable cycles within chaos are not listed.")
        if NEUTRAL_ORBIT in self._labels:
            self.notes.append(f"{label} has a family of neutral orbits; none of them is a limit cycle.")

    def __iter__(self) -> Iterator[tuple[Loop, Solution]]:
        for outcome in [outcome for outcome in self._atlas.attractors if outcome.fate == "cycles"]:
            guess = self._from_outcome(outcome)
            if found := guess and solved(self.label, self.system, self.span, guess):
                yield found
            elif not (outcome.period or outcome.steps_per_turn):
                self.notes.append(f"{self.label} also settles on a set with several frequencies, which is no cycle.")
            else:
                self.observed.append(self._as_observed(outcome))
        for guess in (*self._near_points(), *self._unsettled(), *self._edges()):
            if found := solved(self.label, self.system, self.span, guess):
                yield found

    def _from_outcome(self, outcome: Outcome) -> Guess | None:
        assert outcome.shape is not None
        if self.system.game.bounds:
            lower, upper = self.system.game.limits
            if ((outcome.shape[:, : self.system.n] <= lower) | (outcome.shape[:, : self.system.n] >= upper)).any():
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
        states, multipliers, rate, residual = outcome.shape, None, None, np.nan
        if isinstance(self.system, Map) and outcome.period:
            product = np.eye(self.system.size)
            for slope in self.system.jacobian(states):
                product = product + slope @ product
            multipliers = np.linalg.eigvals(product).astype(complex)
            rate = float(np.log(np.abs(multipliers).max() + 1e-300) / len(states))
            motion = self.system.motion(states)
            residual = float(np.abs(states[-1] + motion[-1] - states[0]).max() / np.abs(motion).max())
        elif not outcome.period:
            self.notes.append(
                f"One cycle of {self.label} is not a smooth closed curve, so it is given as a run found it."
            )
        measures = geometry(states[:, : self.system.n], smooth=False)
        return Cycle(
            self.label, self.system.model, True, steps_per_turn=outcome.steps_per_turn, period=outcome.period,
            rate=rate, multipliers=multipliers, residual=residual, **measures,  # type: ignore[arg-type]
        )  # fmt: skip

    def _near_points(self) -> Iterator[Guess]:
        """Where the cubic term of a rotating mode balances its growth."""
        for local in self._locals:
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
            if len(path) < 3072 or not np.isfinite(path[-1]).all() or not _width(path[2048:]) > 1e-9 * _width(path):
                break
            w, rough = path[-1], Guess.from_path(path[::sense], stride * stepper.tick, system.n)
            guess = rough or guess
            if rough and isinstance(system, Map):
                break
            # Once a flow's orbit has closed, one turn of it is a far better guess than the average of many.
            if rough and (period := flow_period(stepper, path[2048:], Signature.of(path))):
                return Guess.from_path(
                    stepper(w, 8192, period / 8192 / stepper.tick)[::sense], period / 8192, system.n, period
                )
        return guess

    def _edges(self) -> Iterator[Guess]:
        """An orbit between two basins shadows whatever parts them, and that may be a repelling cycle."""
        ends = [label for label in np.unique(self._labels) if label >= 0 or label == ESCAPED][-8:]
        for first, second in combinations(ends, 2):
            a, b = self._starts[self._labels == first], self._starts[self._labels == second]
            gaps = np.linalg.norm(a[:, None] - b, axis=2)
            i, j = np.unravel_index(gaps.argmin(), gaps.shape)
            yield from self._shadow(*self._tear(a[i], b[j]))

    def _tear(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Two starts, as close as rounding allows, on either side of the first change of fate from a to b."""
        for _ in range(11):
            line = a + np.linspace(0, 1, 32)[:, None] * (b - a)
            labels = self._atlas.sorter.patient(line)
            # An orbit too close to the edge to be decided counts as beyond it.
            change = int(np.argmax(labels != labels[0]))
            if not change:
                break
            a, b = line[change - 1], line[change]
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
            if apart.any() or _width(paths[0, length // 2 :]) <= 1e-9 * _width(paths[0]):
                break
        together = int(apart.argmax()) if apart.any() else paths.shape[1]
        for begin in (together // 2, together // 8):
            if guess := Guess.from_path(paths[0, begin:together], stepper.tick, n):
                yield guess
                return


def small_cycle(local: Local, mode: Mode, amplitude: float) -> Guess:
    """The ellipse of a rotating mode."""
    angles, q = np.linspace(0, 2 * np.pi, 2040, endpoint=False), np.zeros(local.system.size, complex)
    q[local.free] = mode.q
    frequency = abs(np.angle(1 + mode.eigenvalue)) if local.system.model == "map" else mode.eigenvalue.imag
    return Guess(angles, local.state + 2 * amplitude * np.outer(np.exp(1j * angles), q).real, 2 * np.pi / frequency)
