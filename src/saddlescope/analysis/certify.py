"""`certify`: proofs of where the stationary points are, and of starts and steps from which a method converges."""

from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np

from ..dynamics.systems import ode_of, primary
from ..engines.base import Floats
from ..engines.intervals import Interval, up
from ..engines.terms import Unprovable
from ..errors import InputError, positive
from ..games.game import Game
from ..methods.contract import Method
from .basins import Basins, basins
from .inputs import Box, Methods, box_for, methods_for, start_for
from .proofs.field import ExactField
from .proofs.models import Model
from .proofs.points import Census, Gap, Zero
from .proofs.regions import Attraction, Region
from .proofs.steps import stable_steps
from .result import Problem, Result, Setting, unlisted, verb
from .stationary import find_points

SECONDS = 6.0
_GRACE = 2.0  # The first, small region is worth this many seconds beyond any budget.
_READING = (
    "The proofs are about the method in exact arithmetic, with every decimal of the formula, the parameters and the "
    "step read exactly. Rounding in the proofs is accounted for; rounding in your own runs is not."
)


@dataclass(frozen=True)
class Point:
    """Exactly one stationary point lies in `alone_in`, and it is within `error` of `point` in each variable."""

    point: Floats
    error: float
    alone_in: Floats


@dataclass(frozen=True)
class Steps:
    """The point attracts at every step from `low` to `high`, except at 0."""

    method: str
    point: Floats
    low: float
    high: float


@dataclass(frozen=True)
class Unproved:
    """Why a point has no region. This is no proof that it doesn't attract."""

    method: str
    model: str
    point: Floats
    reason: str


@dataclass(frozen=True, repr=False)
class Certificate(Result):
    problem: Problem
    settings: dict[str, Setting]
    box: Floats
    order: int
    seconds: float
    all_points_found: bool | None
    """None where a start picked out one point, and the box was not searched."""
    points: list[Point]
    not_excluded: list[Gap]
    regions: list[Region]
    ode_regions: list[Region]
    steps: list[Steps]
    unproved: list[Unproved]
    notes: list[str]
    game: Game = unlisted()
    methods: dict[str, Method] = unlisted()

    def basins(self, label: str, box: Box, through: Floats | None) -> Basins:
        """A sampled basin map to draw the regions over. It is no part of any proof."""
        return basins(self.game, self.methods[label], box=box, start=through)


@verb
def certify(
    game: Game, methods: Methods = None, *, start: Any = None, box: Box = None, order: int = 1, seconds: float = SECONDS
) -> Certificate:
    """Prove the stationary points in the box, or the one nearest `start`, and where each method converges to them.

    After about `seconds` it returns what it has proved so far.
    """
    chosen, corners = methods_for(game, methods), box_for(game, box)
    seconds, guess = positive(seconds, "The time allowed"), None if start is None else start_for(game, start)
    if game.symbolic is None:
        raise InputError("A proof needs the game's formula. Use Game.from_formula or Game.from_function.")
    deadline = monotonic() + seconds
    for method in chosen.values():
        primary(game, method)  # refuses a method that is broken or impure
    missing = {label: ode_of(game, method, order)[1] for label, method in chosen.items()}
    try:
        field = ExactField(game)
        zeros, gaps = _points(field, corners, guess, seconds / 3)
    except Unprovable as error:
        raise InputError(f"This game is beyond the proofs: {error}.") from None

    models = {label: Model(field, method, int(order)) for label, method in chosen.items()}
    cores, unproved = _cores(models, missing, zeros, game, corners, max(deadline, monotonic()) + _GRACE)
    steps = _steps(models, [zero for zero in zeros if _interior(zero, game)], _share(deadline, 1 / 4))
    own, odes = list[Region](), list[Region]()
    # The ODEs go first, so that the methods inherit whatever time they leave.
    weights = [3.0 if core.discrete or chosen[core.label].rule.continuous else 1.0 for core in cores]
    queue = sorted(zip(weights, cores, strict=True), key=lambda job: job[0])
    for i, (weight, core) in enumerate(queue):
        region = core.region(_share(deadline, weight / sum(job[0] for job in queue[i:])))
        (own if weight > 1 else odes).append(region)

    points = [
        Point(z.point, float(up((z.enclosure - z.point).largest.max() + np.spacing(np.abs(z.point)).max())), _sides(z))
        for z in zeros
    ]
    notes = [*filter(None, missing.values()), _READING]
    found = not gaps if guess is None else None
    return Certificate(Problem.of(game), Setting.of(chosen), corners.T, int(order), seconds, found, points, gaps, own,
                       odes, steps, unproved, notes, game, chosen)  # fmt: skip


def _share(deadline: float, fraction: float) -> float:
    now = monotonic()
    return now + fraction * (deadline - now)


def _sides(zero: Zero) -> Floats:
    return np.column_stack([np.nextafter(zero.alone.low, np.inf), np.nextafter(zero.alone.high, -np.inf)])


def _interior(zero: Zero, game: Game) -> bool:
    return bool(Interval.around(zero.enclosure.middle, zero.enclosure.radius).inside(Interval(*game.limits)))


def _points(field: ExactField, box: Floats, guess: Floats | None, seconds: float) -> tuple[list[Zero], list[Gap]]:
    game, census = field.game, Census(field, box)
    likely = np.reshape([p.z for p in find_points(game, game.values, box, guess, effort=0.25).points], (-1, game.size))
    deadline = monotonic() + seconds
    census.isolate(likely, deadline)
    if guess is None:
        gaps = census.exclude(deadline)
        return census.within, gaps
    reason = "the point found here is degenerate or not smooth, so it could not be isolated"
    return census.zeros, [] if census.zeros else [Gap(np.column_stack([z, z]), reason) for z in likely]


def _cores(
    models: dict[str, Model], no_ode: dict[str, str | None], zeros: list[Zero], game: Game, box: Floats, deadline: float
) -> tuple[list[Attraction], list[Unproved]]:
    cores, unproved = list[Attraction](), list[Unproved]()
    jobs = [(label, True) for label, model in models.items() if not model.method.rule.continuous]
    for label, discrete in jobs + [(label, False) for label in models if not no_ode[label]]:
        for zero in zeros:
            try:
                if not _interior(zero, game):
                    raise Unprovable("the point is on a bound, and the proofs cover only points within the bounds")
                if monotonic() > deadline:
                    raise Unprovable("the time ran out")
                cores.append(Attraction(label, models[label], zero, discrete, box))
            except Unprovable as error:
                unproved.append(Unproved(label, "map" if discrete else "ode", zero.point, str(error)))
    return cores, unproved


def _steps(models: dict[str, Model], zeros: list[Zero], deadline: float) -> list[Steps]:
    jobs = [(label, zero) for label, model in models.items() if not model.method.rule.continuous for zero in zeros]
    found = []
    for i, (label, zero) in enumerate(jobs):
        if monotonic() > deadline + _GRACE:
            break
        try:
            ends = stable_steps(models[label], zero.enclosure, _share(deadline, 1 / min(len(jobs) - i, 3)))
        except Unprovable:  # The same obstacle is reported for the region.
            continue
        found += [Steps(label, zero.point, *ends)] if ends else []
    return found
