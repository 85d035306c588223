"""`run`: a method's trajectory and its fate."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, whole
from ..fates.noisy import noisy_run
from ..fates.orbit import Orbit
from ..fates.outcome import Outcome
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats
from ..reasons import Reason
from ..records import unlisted
from ..stability.gap import duality_gap
from ..systems import System, ode_of, primary
from ..systems.noise import Minibatches
from ..systems.orbits import Stepper
from .inputs import Box, Methods, box_for, methods_for, start_for
from .result import Problem, Result, Setting, verb

MAX_KEPT = 200_000_000
MAX_BUDGET = 10**11


@dataclass(frozen=True, kw_only=True)
class Trajectory(Outcome):
    final: Floats
    steps: int | None
    """How many steps were taken; None for the flow."""
    time: float
    gap: float | None = None
    """The duality gap at the final point, where the game has one."""
    ode: Trajectory | None = None
    states: Floats = unlisted()
    """Rows of z, from the start on. Late parts of a long run are thinned, unless `steps` was given."""
    ticks: Floats = unlisted()
    """The step number of each row; for the flow, its time."""


@dataclass(frozen=True, repr=False)
class Run(Result):
    problem: Problem
    settings: dict[str, Setting]
    start: Floats
    runs: dict[str, Trajectory]
    notes: list[Reason] = field(default_factory=list)
    game: Game = unlisted()
    box: Floats | None = unlisted()


@verb
def run(
    game: Game,
    methods: Methods = None,
    *,
    start: ArrayLike | None = None,
    steps: int | None = None,
    budget: int | None = None,
    ode: bool = False,
    order: int = 1,
    batch: int | None = None,
    seed: int = 0,
    box: Box = None,
) -> Run:
    """Run each method from `start` for as long as its fate takes to decide.

    `budget` caps the steps spent on deciding; the default is a few seconds' worth. With `steps`, exactly that
    many are taken and all are kept. With `ode`, the resolution ODE of the given order is run as well.
    With a `batch` size, every evaluation draws a fresh minibatch, reproducibly for a `seed`.
    `box` is only the region that the plot shows.
    """
    chosen, z = methods_for(game, methods), start_for(game, start)
    if steps is not None:
        steps = whole(steps, "The number of steps", 1, MAX_KEPT)
    if budget is not None:
        budget = whole(budget, "The budget", 1, MAX_BUDGET)
    corners = None if box is None else box_for(game, box).T
    systems = {label: primary(game, method) for label, method in chosen.items()}
    if steps and steps * sum(system.size + ode * game.size for system in systems.values()) > MAX_KEPT:
        raise InputError(
            f"Runs can keep {MAX_KEPT:,} numbers in all. Use fewer steps, or a budget, which keeps a sample."
        )
    runs, notes = {}, []
    for label, method in chosen.items():
        if batch is None:
            runs[label] = trajectory(systems[label], z, steps, budget)
        else:
            outcome, states, ticks = noisy_run(
                Minibatches(game, method, batch), z, whole(seed, "The seed", 0, 2**31), steps, budget
            )
            runs[label] = _record(outcome, method, states, ticks, 1)
        runs[label] = _with_gap(runs[label], game)
        if ode and not method.rule.continuous:
            flow, obstacle = ode_of(game, method, order)
            runs[label] = replace(
                runs[label], ode=_with_gap(trajectory(flow, z, steps, budget), game) if flow else None
            )
            notes += [obstacle] if obstacle else []
    return Run(
        problem=Problem.of(game), settings=Setting.of(chosen), start=z, runs=runs, notes=notes, game=game, box=corners
    )


def trajectory(system: System, z: Floats, steps: int | None = None, budget: int | None = None) -> Trajectory:
    w = system.start(z)
    orbit = Orbit(Stepper(system, w, budget or (steps if system.discrete else None)), w)
    outcome = orbit.outcome()
    if steps:
        states = Stepper(system, w).path(w, steps)
        ticks = np.arange(float(len(states)))
    else:
        states, ticks = orbit.states, orbit.ticks
    return _record(outcome, system.method, system.constraint.decoded(states[:, : system.n]), ticks, orbit.stepper.tick)


def _with_gap(found: Trajectory, game: Game) -> Trajectory:
    return replace(found, gap=duality_gap(game, found.final))


def _record(outcome: Outcome, method: Method, states: Floats, ticks: Floats, tick: float) -> Trajectory:
    return Trajectory(
        **vars(outcome),
        final=states[-1],
        steps=int(ticks[-1]) if method.step else None,
        time=float(ticks[-1]) * (method.step or tick),
        states=states,
        ticks=ticks if method.step else ticks * tick,
    )
