"""A system's attractors, discovered by `run`'s rules, each with a trap: a neighbourhood that leads to it."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from ..engines.sieve import ESCAPED, RUNNING, Trap
from ..numerics.arrays import Floats
from ..stability.search import find_points
from ..systems import Flow, Map
from ..systems.orbits import Stepper
from .fate import STEADY, Orbit, Outcome
from .resting import Funnel
from .sorting import UNTRAPPED, Sorter

MAX_ATTRACTORS = 400
_RADII = 0.35 * 0.5 ** np.arange(11)  # of a tube, in units of its attractor's size


def distances(points: Floats, cloud: Floats) -> Floats:
    """From each point to the nearest of a cloud."""
    centre = cloud[0]
    a, b = points - centre, cloud - centre
    with np.errstate(all="ignore"):
        across, squares = -2 * b.T, (b * b).sum(axis=1)
        # Small blocks stay in the cache, and don't wake the BLAS's threads.
        blocks = np.array_split(a, 1 + len(a) * len(b) // 2**15)
        nearest = np.concatenate([(block @ across + squares).argmin(axis=1) for block in blocks])
        return np.linalg.norm(a - b[nearest], axis=1)


class Shape:
    """Samples of a cycle or a chaotic set, in units of its size, and how close counts as on it."""

    def __init__(self, states: Floats, n: int, finite: bool, size: float = 1e-300) -> None:
        states = states[np.random.default_rng(0).choice(len(states), min(len(states), 4096), replace=False)]
        # Each vector of a method's memory has units of its own.
        spans = np.maximum(states.std(axis=0), 0.1 * np.abs(states[0]) * (np.arange(states.shape[1]) >= n))
        self.unit = np.repeat(spans.reshape(-1, n).max(axis=1), n) + size
        self.cloud, others = np.split(states / self.unit, [len(states) if finite else min(2048, len(states) - 128)])
        self.others = others[:128]
        self.gap = max(3 * float(distances(self.others, self.cloud).max(initial=0)), 1e-4)

    def holds(self, states: Floats) -> Any:
        return distances(states / self.unit, self.cloud) <= self.gap


class Atlas:
    def __init__(self, system: Map | Flow, box: Floats, operations: float = 1e9) -> None:
        """`operations` is the work allowed for deciding one orbit in full."""
        self.system, self._operations = system, operations
        self.sorter = Sorter(system, box, [], 256, False)
        self._prober = copy(self.sorter.stepper)
        """It runs the samples that test a trap, with a count of its own."""
        self.attractors: list[Outcome] = []
        self.others: dict[int, Outcome] = {}
        """An example of each end that has no trap."""
        self._shapes: list[Shape] = []
        self._traps: dict[int, Trap] = {}
        points = [] if (not system.algebra.dense) else find_points(system, box, effort=1 / 128).points
        self._stationary = np.reshape([point.z for point in points], (-1, system.n))

    def explore(
        self, starts: Callable[[Any], Floats], open_: Any, sort: Callable[[Any], Any], budget: Callable[[int], int]
    ) -> None:
        """Until no start is `open_`: sort them, and learn from those left over, or else run them for longer.

        `sort` returns those of the given starts that stay open; `budget` is the most ticks that so many may take.
        """
        while (open_ := sort(open_)).size:
            limit = budget(len(open_))
            final = self.sorter.horizon >= limit
            tries = np.random.default_rng(0).choice(open_, min(len(open_), 12 if final else 2), replace=False)
            if not any(self.learn(z) for z in self._strange(starts(tries))):
                if final:
                    return
                self.sorter = self.sorter.until(min(4 * self.sorter.horizon, limit))

    def _strange(self, starts: Floats) -> Floats:
        """Without those that are merely slow to reach a known trap, which would teach nothing."""
        patience = int(np.clip(self._operations / 16 / (self.sorter.horizon * self.sorter.stepper.cost), 4, 32))
        return starts[self.sorter.patient(starts, patience) < 0] if self.sorter.traps else starts

    def pilot(self, starts: Floats, budget: int) -> Any:
        """Find the attractors that these starts reach, and return their labels."""
        labels = np.full(len(starts), RUNNING)

        def sort(rows: Any) -> Any:
            labels[rows] = self.sorter(starts[rows])[0]
            return rows[labels[rows] == RUNNING]

        self.explore(lambda rows: starts[rows], np.arange(len(starts)), sort, lambda _: budget)
        return labels

    def learn(self, z: Floats) -> bool:
        """Decide one orbit in full. Whether that made the sorter any wiser."""
        w = self.system.start(z)
        orbit = Orbit(Stepper(self.system, w, operations=self._operations), w)
        outcome = orbit.decide()
        # No sieve sees a slow drift outward, so that is left to a census.
        if outcome.fate in ("undecided", "diverges") and outcome.reason != STEADY:
            self.others.setdefault(RUNNING if outcome.fate == "undecided" else ESCAPED, outcome)
            self._operations /= 2 if outcome.fate == "undecided" and self._operations > 1e8 else 1
            return False
        if outcome.attracting or outcome.fate == "chaotic":
            if self._known(outcome) or len(self.attractors) >= MAX_ATTRACTORS:
                return False
            ticks = orbit.ticks[-1][-1] * orbit.stepper.tick / self.sorter.stepper.tick
            # A probe of the trap that works far harder than this orbit did has strayed, and is stopped early.
            self._prober.spent, self._prober.pace = 0, orbit.stepper.spent / ticks / 50
            if self._add(outcome, ticks):
                return True
        self.others.setdefault(UNTRAPPED[outcome.fate], outcome)
        wiser, self.sorter = not self.sorter.families, replace(self.sorter, families=True)
        return wiser

    def _known(self, outcome: Outcome) -> bool:
        if outcome.shape is not None:
            samples = outcome.shape[:: max(1, len(outcome.shape) // 64)]
            return any(shape.holds(samples).mean() > 0.9 for shape in self._shapes)
        assert outcome.local is not None
        reach = 8 * outcome.local.point.error + 1e-9 * (1 + np.abs(outcome.local.point.z))
        return any(
            a.point is not None and (np.abs(a.point - outcome.local.point.z) <= reach).all() for a in self.attractors
        )

    def _add(self, outcome: Outcome, ticks: float) -> bool:
        label, n = len(self.attractors), self.system.n
        landmarks = np.vstack([self._stationary, *(self._landmarks(a) for a in self.attractors)])
        if outcome.shape is None and outcome.local and (not self.system.algebra.dense):
            ball = Shape(
                outcome.local.state[None], n, finite=True, size=float(np.ptp(self.sorter.box, axis=0).max()) / 4
            )
            away = np.abs(landmarks - outcome.local.point.z).max(axis=1) > 1e-7
            trap = self._tube(label, ball, landmarks[away], int(ticks))
        elif outcome.shape is None:
            trap = self._funnel(label, outcome, landmarks)
        else:
            shape = Shape(outcome.shape, n, finite=self.system.model == "map" and bool(outcome.period))
            trap = self._tube(label, shape, landmarks, int(min(ticks / 3, 2**16)))
            self._shapes += [shape] if trap or outcome.fate == "cycles" else []
        if trap is None:
            return False
        # An older trap that reaches the newcomer was too generous.
        marks = self._landmarks(outcome)
        self._traps = {key: _clear_of(old, marks) for key, old in self._traps.items()} | {label: trap}
        self.attractors.append(outcome)
        self.sorter = replace(self.sorter, traps=list(self._traps.values()))
        return True

    def _landmarks(self, outcome: Outcome) -> Floats:
        if outcome.shape is None:
            return np.array([outcome.point])
        return outcome.shape[:: max(1, len(outcome.shape) // 64), : self.system.n]

    def _funnel(self, label: int, outcome: Outcome, landmarks: Floats) -> Trap | None:
        assert outcome.local is not None
        funnel, width = Funnel(outcome.local), float(np.ptp(self.sorter.box, axis=0).max())
        for radius in width / 4 * 0.5 ** np.arange(40):
            if funnel.contracts((1.4 * radius) ** 2):
                trap = Trap(label, outcome.local.state[None], funnel.root / radius)
                return _clear_of(trap, landmarks[np.abs(landmarks - outcome.local.point.z).max(axis=1) > 1e-7 * width])
        return None

    def _tube(self, label: int, shape: Shape, landmarks: Floats, ticks: int) -> Trap | None:
        """The widest tube of balls such that samples from well outside it all come to the attractor.

        Where a cycle grazes the edge of its basin no tube fits, and one round the rest of it has to do.
        """
        random, cloud = np.random.default_rng(0), shape.cloud
        offsets = random.normal(size=(16 if (not self.system.algebra.dense) else 256, self.system.size))
        offsets /= np.linalg.norm(offsets, axis=1, keepdims=True)
        for halvings in range(5 if len(shape.others) else 1):
            for radius in _RADII:
                if halvings and self._prober.spent * self._prober.cost > 100 * self._operations:
                    return None
                bases = cloud[random.integers(len(cloud), size=len(offsets))]
                samples = bases + 1.5 * radius * offsets
                # A flow's orbit that strays can take long, so a few are tried first.
                if self.system.model == "ode" and radius > _RADII[-1] and self._strays(shape, samples[:8], ticks).size:
                    continue
                strays = self._strays(shape, samples, ticks)
                if not strays.size:
                    keys = np.floor(cloud / (radius / 2)) @ random.random(self.system.size)
                    centres = cloud[np.unique(keys, return_index=True)[1]]
                    share = float((distances(shape.others, centres) < radius).mean()) if len(shape.others) else 1.0
                    return _clear_of(Trap(label, centres * shape.unit, 1 / (radius * shape.unit), share), landmarks)
            if len(strays) > 0.9 * len(bases):
                break
            cloud = cloud[np.argsort(distances(cloud, bases[strays]))[len(cloud) // 2 :]]
        return None

    def _strays(self, shape: Shape, samples: Floats, ticks: int) -> Any:
        """The rows of samples, in the shape's units, that don't come to it."""
        states, rows, n = samples * shape.unit, np.arange(len(samples)), self.system.n
        states[:, :n] = np.clip(states[:, :n], *self.system.game.constraint.hull)
        # Memory that was pushed out of its range, such as a negative average of squares, is never met.
        states[:, n:] = np.where(shape.cloud[:, n:].min(axis=0) >= 0, np.abs(states[:, n:]), states[:, n:])
        # The samples of a chaotic set leave holes, so a few misses there prove nothing.
        excused = 0 if shape.gap < 0.1 else 5
        for stride in (ticks // 32 + 1, ticks // 8 + 1, ticks):
            states = self._prober(states, 1, stride)[:, 0]
            away = ~shape.holds(states)
            states, rows = states[away], rows[away]
            if len(rows) <= excused:
                return rows[:0]
            if (lost := ~np.isfinite(states).all(axis=1)).any():
                return rows[lost]
        return rows


def _clear_of(trap: Trap, marks: Floats) -> Trap:
    """The trap, shrunk if need be to stay well away from other points of interest."""
    if not len(marks):
        return trap
    n, centres = marks.shape[1], trap.centres[:, : marks.shape[1]]
    if trap.root.ndim == 1:
        nearest = distances(marks * trap.root[:n], centres * trap.root[:n]).min()
    else:  # The trap's shadow on the variables, whatever the memory.
        shadow = np.linalg.inv(trap.root)[:n]
        offsets = marks - centres[0]
        nearest = np.sqrt((offsets @ np.linalg.pinv(shadow @ shadow.T, 1e-30) * offsets).sum(axis=1).clip(0)).min()
    return replace(trap, root=trap.root / np.clip(nearest / 1.25, 1e-3, 1))
