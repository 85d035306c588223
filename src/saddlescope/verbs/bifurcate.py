"""`bifurcate`: every stationary point followed along a parameter, and where its stability changes."""

from dataclasses import dataclass, field
from typing import Any

from ..bifurcations.events import Bifurcation
from ..bifurcations.survey import Survey, Track, having, systems_for
from ..games.game import Game
from ..numerics.arrays import Floats
from ..systems.ranges import Range
from .inputs import Box, Methods, Vary, box_echo, box_for, methods_for, ranges_for, step_from
from .result import Problem, Result, Setting, verb


@dataclass(frozen=True, repr=False)
class Bifurcations(Result):
    problem: Problem
    settings: dict[str, Setting]
    vary: Range
    box: Floats
    order: int
    bifurcations: list[Bifurcation]
    branches: list[Track]
    notes: list[str] = field(default_factory=list)


@verb
def bifurcate(
    game: Game,
    methods: Methods = None,
    *,
    vary: Vary | None = None,
    box: Box = None,
    start: Any = None,
    order: int = 1,
) -> Bifurcations:
    """Follow every stationary point in the box, or the one near `start`, as one parameter varies."""
    (span,) = ranges_for(vary, 1)
    chosen, corners = methods_for(game, methods, step_from([span])), box_for(game, box)
    systems, notes = systems_for(game, chosen, order)
    survey = Survey(game, having(systems, [span], notes), span, corners, None if start is None else game.point(start))
    notes = list(dict.fromkeys(notes + survey.notes))
    return Bifurcations(
        Problem.of(game),
        Setting.of(chosen),
        span,
        box_echo(game, corners),
        int(order),
        survey.events,
        survey.tracks,
        notes,
    )
