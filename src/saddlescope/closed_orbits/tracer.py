"""Every branch of cycles over a range: those born at bifurcations, and those that a search finds."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Literal

import numpy as np

from ..bifurcations.events import Along, Bifurcation
from ..bifurcations.survey import Survey
from ..numerics.continuation import Solution, correct
from ..systems import Flow, Map
from .branches import Walk
from .circles import Circle
from .endings import HALVING, Landmark
from .guesses import loop_for, small_cycle
from .junctions import offshoots, trunk
from .loops import Cycle, Loop
from .periodic import PeriodicOrbit
from .search import CycleSearch
from .shooting import Shooting

_SLICES = (0.047, 0.513, 0.961)
_FINEST = 24  # Cycles across the range that are enough to find a branch's events, however long it is.
_GENERATIONS = 3  # Side branches of side branches: a cascade of doublings never ends.
_BIRTHS = {Shooting: "hopf", Circle: "neimark-sacker", PeriodicOrbit: "flip"}


@dataclass(frozen=True)
class CycleBranch:
    method: str
    model: Literal["map", "ode"]
    branch: int
    start: Landmark
    end: Landmark
    events: list[Landmark]


class Tracer:
    def __init__(self, survey: Survey, resolution: int) -> None:
        self.survey, self.span, self.resolution = survey, survey.family.span, resolution
        self.cycles: list[Cycle] = []
        self.branches: list[CycleBranch] = []
        self._notes: list[str] = []
        self._passed: list[tuple[Cycle, int]] = []
        """Junctions at which no other branch was taken, each with its own branch."""

    @property
    def notes(self) -> list[str]:
        return self._notes + [
            f"The cycles that meet branch {own} at {cycle.value:.8g} are not followed."
            for cycle, own in self._passed
            if not self._reached(cycle, own)
        ]

    def _walk(self, loop: Loop, start: Solution, births: list[Bifurcation]) -> tuple[Walk, Landmark]:
        walk = Walk(loop, self.survey.family, start, max(loop.largest, 1 / self.resolution))
        end = walk.end
        if end.type == "birth":  # It shrank into a point, whose own branch need not be followed again.
            assert end.point is not None
            place = self.span.place(end.value)
            reach, kind = 2 * walk.cycles[-1].size + 0.1 * loop.scale, _BIRTHS[type(loop)]
            near = [b for b in births if b.type == kind and np.linalg.norm(b.point - end.point) < reach]
            twin = min(near, key=lambda b: abs(b.u[-1] - place), default=None)
            if twin and abs(twin.u[-1] - place) < 0.1:
                births[:] = [b for b in births if b is not twin]
                return walk, Landmark(twin.type, twin.value, point=twin.point)
            end = replace(end, type=kind, reason="it shrinks into a point")
        return walk, end

    def _finish(self, *walks: Walk) -> None:
        """The directions of one branch, which share their first cycle."""
        wanted = (self.resolution + len(walks) - 1) / sum(len(walk.cycles) for walk in walks)
        for walk in walks:
            walk.finish(ceil(len(walk.cycles) * wanted - 1e-9), 1 / min(self.resolution, _FINEST))

    def _keep(self, loop: Loop, found: list[Cycle], start: Landmark, end: Landmark, events: list[Landmark]) -> None:
        number = len(self.branches)
        self.cycles += [replace(cycle, branch=number) for cycle in found]
        self.branches.append(CycleBranch(loop.label, loop.system.model, number, start, end, events))
        if isinstance(loop, Circle) and {start.type, end.type} & {"locking", "breakdown", "unresolved"}:
            self._notes.append("Circles can return beyond a resonance. To look for them, vary over that part alone.")

    def _switch(self, loop: Loop, walks: list[Walk], generation: int) -> None:
        """Follow the branches that meet the one that was kept last."""
        own = len(self.branches) - 1
        for junction in [junction for walk in walks for junction in walk.junctions]:
            cycle = junction.stop.cycle
            if self._reached(cycle, own):
                continue
            firsts = [] if generation >= _GENERATIONS else (trunk if junction.side else offshoots)(loop, junction)
            if not firsts:
                self._passed.append((cycle, own))
            start = Landmark(junction.kind, cycle.value or 0.0, HALVING if junction.kind == "flip" else None)
            for first in firsts:
                if junction.side and not self._followed(loop.describe(first.u)):
                    self._both_ways(loop, first, generation + 1)
                elif not junction.side and not self._reached(cycle, own):  # One arm may come back as the other.
                    self._one_way(loop, first, start, [], generation + 1)

    def _reached(self, junction: Cycle, own: int) -> bool:
        """Whether a branch other than its own has already come to it."""
        return any(
            (other.method, other.model, other.attracting) == (junction.method, junction.model, None)
            and other.branch != own
            and abs(self.span.place(other.value) - self.span.place(junction.value)) < 1e-5
            and np.abs(np.r_[other.low - junction.low, other.high - junction.high]).max() < 1e-3 * junction.size
            for other in self.cycles
        )

    def _one_way(
        self, loop: Loop, first: Solution, start: Landmark, births: list[Bifurcation], generation: int
    ) -> None:
        walk, end = self._walk(loop, first, births)
        self._finish(walk)
        self._keep(loop, walk.cycles, start, end, walk.events)
        self._switch(loop, [walk], generation)

    def from_bifurcations(self, label: str, system: Map | Flow) -> None:
        own = [e for e in self.survey.events if (e.method, e.model) == (label, system.model)]
        births = [e for e in own if e.type in _BIRTHS.values()]
        while births:
            event = births.pop(0)
            if born := event.criticality in ("supercritical", "subcritical") and self._born(label, system, event):
                self._one_way(*born, Landmark(event.type, event.value, point=event.point), births, 0)
            else:
                why = "too close to a resonance" if event.lyapunov else event.criticality
                self._notes.append(
                    f"No cycle is followed from {label}'s {event.type} point at {event.value:.6g}: it is {why}."
                )

    def _born(self, label: str, system: Map | Flow, event: Bifurcation) -> tuple[Loop, Solution] | None:
        """The first cycle beside a bifurcation. The normal form says how large cycles get over the range."""
        assert event.mode and event.lyapunov
        index, local = self.span.index(system), event.local
        along = Along(label, system, index, event.branch.around(event.place))
        rates = along.spectra(np.array([0.0, 1.0]))
        mode = np.abs(rates.eigenvalues - event.mode.eigenvalue).argmin(axis=1)
        slope = abs(np.diff(rates.growth[[0, 1], mode])[0] / np.diff([node.u[-1] for node in along.branch.nodes])[0])
        cubic = abs(event.lyapunov) * (event.mode.eigenvalue.imag if system.model == "ode" else 1)
        width = self.survey.family.width
        scale = float(np.clip(np.nan_to_num((2 * slope / cubic) ** 0.5), 1e-6 * width, width / 4))
        for fraction in (0.02, 0.002, 0.1):
            guess = small_cycle(local, event.mode, fraction * scale)
            outline = local.state + (guess.states - local.state) / fraction
            loop = (PeriodicOrbit if event.type == "flip" else loop_for)(label, system, self.span, outline, scale)
            nodes = guess.nodes(loop.counts(5)[0])
            u, point = (loop.packed(z, guess.turn, event.u[-1]) for z in (nodes, 0 * nodes + local.state))
            first = loop.settled(correct(loop, u, (u - point) / np.linalg.norm(u - point)))
            if first and 0 <= first.u[-1] <= 1 and abs(first.u[-1] - event.u[-1]) < 0.05:
                return loop, first._replace(coarse=None)
        return None

    def from_search(self, label: str, system: Map | Flow) -> None:
        if system.size < 2 and system.model == "ode":
            return
        places = self.span.covering(_SLICES, 0.12, (0.283, 0.741) if system.n <= 10 else ())
        values = np.sort(self.span.value(np.array(places))).tolist()
        listed = ", ".join(f"{value:.3g}" for value in values)
        self._notes.append(f"Cycles that no bifurcation leads to were looked for only at {self.span.name} = {listed}.")
        for value in values:
            search = CycleSearch(
                label, system.changed(self.span.index(system), value), self.span, self.survey.family.box, None
            )
            for loop, solution in search:
                cycle = loop.describe(solution.u)
                if cycle.attracting is not None and 0 < solution.u[-1] < 1 and not self._followed(cycle):
                    self._both_ways(loop, solution)
            self.cycles += [
                replace(cycle, value=value)
                for cycle in search.observed
                if not self._followed(replace(cycle, value=value))
            ]
            self._notes += search.notes

    def _both_ways(self, loop: Loop, start: Solution, generation: int = 0) -> None:
        ahead, end = self._walk(loop, start, [])
        if end.type == "closed":
            self._finish(ahead)
            self._keep(loop, ahead.cycles, end, end, ahead.events)
            return self._switch(loop, [ahead], generation)
        behind, begin = self._walk(loop, Solution(start.u, -start.tangent), [])
        self._finish(ahead, behind)
        self._keep(loop, behind.cycles[:0:-1] + ahead.cycles, begin, end, behind.events[::-1] + ahead.events)
        return self._switch(loop, [behind, ahead], generation)

    def _followed(self, cycle: Cycle) -> bool:
        """Whether it lies between two neighbours on a branch."""
        for a, b in pairwise(
            c for c in self.cycles if (c.method, c.model) == (cycle.method, cycle.model) and c.branch is not None
        ):
            low, high = sorted((a.value or 0, b.value or 0))
            if (
                a.branch == b.branch
                and _similar_periods(a, b, cycle)
                and low <= (cycle.value or 0) <= high
                and cycle.attracting in (a.attracting, b.attracting)
            ):
                ends = np.array([np.r_[c.low, c.high] for c in (a, b, cycle)])
                if np.abs(ends[2] - ends[:2].mean(axis=0)).max() <= np.abs(ends[1] - ends[0]).max() + 0.02 * cycle.size:
                    return True
        return False


def _similar_periods(a: Cycle, b: Cycle, cycle: Cycle) -> bool:
    if cycle.model == "map":
        return cycle.period == a.period
    shorter, longer = sorted((a.period or 0, b.period or 0))
    return not cycle.period or shorter / 1.3 < cycle.period < 1.3 * longer
