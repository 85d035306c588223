"""`cycles`: limit cycles of a flow and invariant circles of a method, attracting or repelling."""

from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ..dynamics.systems import Flow, Map
from ..engines.base import Floats
from ..errors import InputError, whole
from ..games.game import Game
from .bifurcate import Bifurcations, Survey, having, systems_for
from .continuation import Solution, correct
from .cycle_branches import Landmark, Walk
from .cycle_search import Search, loop_for, same_cycle, small_cycle
from .events import Along, Bifurcation
from .inputs import Box, Methods, Range, Vary, box_for, methods_for, ranges_for, step_from
from .loops import Cycle, Loop
from .result import Problem, Result, Setting, unlisted, verb

_SLICES = (0.047, 0.513, 0.961)
_FINEST = 24  # Steps across the range that are enough to find a branch's landmarks; more cycles are filled in.


@dataclass(frozen=True)
class CycleBranch:
    method: str
    model: Literal["map", "ode"]
    branch: int
    start: Landmark
    end: Landmark
    events: list[Landmark]


@dataclass(frozen=True, repr=False)
class Cycles(Result):
    problem: Problem
    settings: dict[str, Setting]
    box: Floats
    order: int
    vary: Range | None
    cycles: list[Cycle]
    branches: list[CycleBranch]
    notes: list[str]
    diagram: Bifurcations | None = unlisted()
    """The stationary points' branches and bifurcations over the same range."""
    game: Game = unlisted()


@verb
def cycles(
    game: Game,
    methods: Methods = None,
    *,
    vary: Vary | None = None,
    box: Box = None,
    start: Any = None,
    order: int = 1,
    model: Literal["map", "ode"] | None = None,
    resolution: int = 24,
) -> Cycles:
    """The cycles of each method and of its ODE, or of one `model` only.

    With `vary` they are followed, at least `resolution` of them on each branch; a `start` then picks one
    stationary point, and only the cycles born from it are followed.
    """
    spans = ranges_for(vary, 1) if vary else []
    chosen, corners = methods_for(game, methods, step_from(spans)), box_for(game, box)
    if game.large or model not in (None, "map", "ode"):
        raise InputError("Cycles are solved for in games of up to 200 variables, for the model map or ode.")
    systems, notes = systems_for(game, chosen, order)
    systems = [(label, system) for label, system in systems if model in (None, system.model)]
    if not systems:
        raise InputError(" ".join(notes) or "The flow has no map. Choose a method that takes steps.")
    guess = None if start is None else game.point(start)
    head = Problem.of(game), Setting.of(chosen)
    if not spans:
        found = [cycle for label, system in systems for cycle in _at_one_value(label, system, corners, guess, notes)]
        return Cycles(*head, corners.T, int(order), None, found, [], list(dict.fromkeys(notes)), None, game)
    systems = having(systems, spans, notes)
    survey = Survey(game, systems, spans[0], corners, guess)
    tracer = _Tracer(survey, whole(resolution, "The resolution", 4, 1000))
    for label, system in systems:
        tracer.from_bifurcations(label, system)
        if guess is None:
            tracer.from_search(label, system)
    diagram = Bifurcations(*head, spans[0], corners.T, int(order), survey.events, survey.tracks, survey.notes)
    notes = list(dict.fromkeys(notes + tracer.notes))
    return Cycles(*head, corners.T, int(order), spans[0], tracer.cycles, tracer.branches, notes, diagram, game)


def _at_one_value(label: str, system: Map | Flow, box: Floats, start: Floats | None, notes: list[str]) -> list[Cycle]:
    if system.size < 2 and system.model == "ode":
        return []
    search, found = Search(label, system, None, box, start), list[Cycle]()
    for loop, solution in search:
        cycle = loop.describe(solution.u)
        if cycle.attracting is not None and not any(same_cycle(cycle, other) for other in found):
            found.append(cycle)
    notes += search.notes
    return sorted(found + search.observed, key=lambda cycle: cycle.size)


class _Tracer:
    def __init__(self, survey: Survey, resolution: int) -> None:
        self.survey, self.span, self.resolution = survey, survey.family.span, resolution
        self.cycles: list[Cycle] = []
        self.branches: list[CycleBranch] = []
        self.notes: list[str] = []

    def _walk(self, loop: Loop, start: Solution, births: list[Bifurcation]) -> tuple[Walk, Landmark]:
        walk = Walk(loop, self.span, self.survey.family, 1 / min(self.resolution, _FINEST))
        end = walk.go(start)
        if end.type == "birth":  # It shrank into a point, whose own branch need not be followed again.
            assert end.point is not None
            place = self.span.place(end.value)
            near = [
                b for b in births if np.linalg.norm(b.point - end.point) < 2 * walk.cycles[-1].size + 0.1 * loop.scale
            ]
            twin = min(near, key=lambda b: abs(b.u[-1] - place), default=None)
            if twin and abs(twin.u[-1] - place) < 0.1:
                births[:] = [b for b in births if b is not twin]
                return walk, Landmark(twin.type, twin.value, point=twin.point)
            end = replace(
                end, type="hopf" if loop.system.model == "ode" else "neimark-sacker", reason="it shrinks into a point"
            )
        return walk, end

    def _keep(self, loop: Loop, found: list[Cycle], start: Landmark, end: Landmark, events: list[Landmark]) -> None:
        number = len(self.branches)
        self.cycles += [replace(cycle, branch=number) for cycle in found]
        self.branches.append(CycleBranch(loop.label, loop.system.model, number, start, end, events))

    def from_bifurcations(self, label: str, system: Map | Flow) -> None:
        own = [e for e in self.survey.events if (e.method, e.model) == (label, system.model)]
        births = [e for e in own if e.type in ("hopf", "neimark-sacker")]
        while births:
            event = births.pop(0)
            if born := event.criticality in ("supercritical", "subcritical") and self._born(label, system, event):
                walk, end = self._walk(*born, births)
                walk.fill(self.resolution)
                self._keep(born[0], walk.cycles, Landmark(event.type, event.value, point=event.point), end, walk.events)
            else:
                why = "too close to a resonance" if event.lyapunov else event.criticality
                self.notes.append(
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
        width = float(np.ptp(self.survey.family.box, axis=0).max())
        scale = float(np.clip(np.nan_to_num((2 * slope / cubic) ** 0.5), 1e-6 * width, width / 4))
        loop = loop_for(label, system, self.span, local.state, scale)
        for fraction in (0.02, 0.002, 0.1):
            guess = small_cycle(local, event.mode, fraction * scale)
            u = loop.packed(guess.nodes(loop.first_count(guess.turn)), guess.turn, event.u[-1])
            found = correct(loop, u, np.r_[u[:-2], 0, 0] / np.linalg.norm(u[:-2]))
            accepted = found and loop.accept(found.u, found.tangent)
            if accepted and 0 <= accepted[0][-1] <= 1 and abs(accepted[0][-1] - event.u[-1]) < 0.05:
                return loop, Solution(*accepted)
        return None

    def from_search(self, label: str, system: Map | Flow) -> None:
        for t in _SLICES if system.size > 1 or system.model == "map" else ():
            value = float(self.span.value(t))
            search = Search(
                label, system.changed(self.span.index(system), value), self.span, self.survey.family.box, None
            )
            for loop, solution in search:
                # Refining a curve may move it along its branch.
                cycle = loop.describe(solution.u, value=float(self.span.value(solution.u[-1])))
                if cycle.attracting is not None and 0 < solution.u[-1] < 1 and not self._followed(cycle):
                    self._both_ways(loop, solution)
            self.cycles += [
                replace(cycle, value=value)
                for cycle in search.observed
                if not self._followed(replace(cycle, value=value))
            ]
            self.notes += search.notes

    def _both_ways(self, loop: Loop, start: Solution) -> None:
        other = copy(loop)  # Each direction refines its own nodes.
        ahead, end = self._walk(loop, start, [])
        if end.type == "closed":
            ahead.fill(self.resolution)
            return self._keep(loop, ahead.cycles, end, end, ahead.events)
        behind, begin = self._walk(other, Solution(start.u, -start.tangent), [])
        factor = (self.resolution + 1) / (len(ahead.cycles) + len(behind.cycles))  # They share their first cycle.
        for walk in (ahead, behind):
            walk.fill(int(np.ceil(factor * len(walk.cycles))))
        return self._keep(loop, behind.cycles[:0:-1] + ahead.cycles, begin, end, behind.events[::-1] + ahead.events)

    def _followed(self, cycle: Cycle) -> bool:
        """Whether it lies between two neighbours on a branch."""
        for a, b in pairwise(
            c for c in self.cycles if (c.method, c.model) == (cycle.method, cycle.model) and c.branch is not None
        ):
            low, high = sorted((a.value or 0, b.value or 0))
            if (
                a.branch == b.branch
                and low <= (cycle.value or 0) <= high
                and cycle.attracting in (a.attracting, b.attracting)
            ):
                ends = np.array([np.r_[c.low, c.high] for c in (a, b, cycle)])
                if np.abs(ends[2] - ends[:2].mean(axis=0)).max() <= np.abs(ends[1] - ends[0]).max() + 0.02 * cycle.size:
                    return True
        return False
