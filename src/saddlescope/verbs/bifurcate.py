"""`bifurcate`: every stationary point followed along a parameter, and where its stability changes."""

from dataclasses import dataclass
from typing import Any, Self

from ..bifurcations.events import Bifurcation
from ..bifurcations.survey import Attraction, Survey, Track, having, systems_for
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats
from ..proofs.paving import WORK, Gap
from ..reasons import Reason
from ..systems.ranges import Range
from .inputs import Box, Methods, Vary, at_zeros_of_f, box_echo, box_for, methods_for, ranges_for, step_from
from .result import Problem, Result, Setting, verb


@dataclass(frozen=True, repr=False, kw_only=True)
class Bifurcations(Result):
    problem: Problem
    settings: dict[str, Setting]
    vary: Range
    box: Floats
    order: int
    bifurcations: list[Bifurcation]
    branches: list[Track]
    attracting: list[Attraction]
    complete: bool
    """Whether it is proved that the box and the range hold no other branch. It says nothing of what lies beyond."""
    not_excluded: list[Gap]
    """Where a proof was tried, any other branch lies within these boxes, whose last side is the parameter."""
    reason: Reason | None
    """Why the list is not complete."""
    notes: list[Reason]

    @classmethod
    def of(cls, survey: Survey, methods: dict[str, Method], order: int, notes: list[Reason]) -> Self:
        family = survey.family
        return cls(
            problem=Problem.of(family.game),
            settings=Setting.of(methods),
            vary=family.span,
            box=box_echo(family.game, family.box),
            order=int(order),
            bifurcations=survey.events,
            branches=survey.tracks,
            attracting=survey.attractions,
            complete=survey.coverage.complete,
            not_excluded=survey.coverage.gaps,
            reason=survey.coverage.caveat,
            notes=list(dict.fromkeys(notes + survey.notes)),
        )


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
    """Follow every stationary point in the box, or the one near `start`, as one parameter varies.

    The list of branches is proved `complete` where that can be done. Without a `box`, branches are followed beyond the
    default one, and looked for there too.
    """
    (span,) = ranges_for(vary, 1)
    chosen = methods_for(game, methods, step_from([span]))
    at_zeros_of_f(game, chosen, "bifurcate")
    corners = box_for(game, box)
    systems, notes = systems_for(game, chosen, order)
    guess = None if start is None else game.point(start)
    survey = Survey(having(systems, [span], notes), span, corners, guess, beyond=box is None, work=WORK)
    return Bifurcations.of(survey, chosen, order, notes)
