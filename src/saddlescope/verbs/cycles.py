"""`cycles`: limit cycles of a flow and invariant circles of a method, attracting or repelling."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..bifurcations.survey import Survey, having, systems_for
from ..closed_orbits.loops import Cycle
from ..closed_orbits.search import CycleSearch
from ..closed_orbits.tracer import CycleBranch, Tracer
from ..errors import InputError, whole
from ..fates.traps import distances
from ..games.game import Game
from ..numerics.arrays import Floats
from ..records import unlisted
from ..systems import Flow, Map
from ..systems.ranges import Range
from .bifurcate import Bifurcations
from .inputs import Box, Methods, Vary, box_for, methods_for, ranges_for, step_from
from .result import Problem, Result, Setting, verb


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
    systems, notes = systems_for(game, chosen, order)
    if not systems[0][1].algebra.dense or model not in (None, "map", "ode"):
        raise InputError("Cycles are solved for in games of up to 200 variables, for the model map or ode.")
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
    tracer = Tracer(survey, whole(resolution, "The resolution", 4, 1000))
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
    search, found = CycleSearch(label, system, None, box, start), list[Cycle]()
    for loop, solution in search:
        cycle = loop.describe(solution.u)
        if cycle.attracting is not None and not any(_same_cycle(cycle, other) for other in found):
            found.append(cycle)
    notes += search.notes
    return sorted(found + search.observed, key=lambda cycle: cycle.size)


def _same_cycle(a: Cycle, b: Cycle) -> bool:
    if not abs(a.size - b.size) <= 1e-4 * a.size:
        return False
    gap = np.linalg.norm(b.shape - np.roll(b.shape, 1, axis=0), axis=1).max()
    return bool(distances(a.shape[:: max(1, len(a.shape) // 32)], b.shape).max() <= gap + 1e-6 * a.size)
