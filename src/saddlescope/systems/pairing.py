"""The systems that a method makes of a game."""

from __future__ import annotations

from ..games.game import Game
from ..methods.contract import Method
from .flows import Flow
from .maps import Map, stage


def primary(game: Game, method: Method) -> Map | Flow:
    """What the method really does."""
    stage(game, method)
    return Flow(game, method, 0) if method.rule.continuous else Map(game, method)


def ode_of(game: Game, method: Method, order: int) -> tuple[Flow | None, str | None]:
    """The method's ODE, or a sentence on why it has none."""
    flow, trial = Flow(game, method, order), Flow(stage(game, method), method, 0)
    obstacle = trial.resolution.obstacle(trial.p)
    if game.large and not obstacle and (method.slots or Map(trial.game, method).solves):
        return None, f"The ODE of {method.name} is left out: with memory or an inner solve, it needs a smaller game."
    return (None, f"{method.name} has no ODE: {obstacle}.") if obstacle else (flow, None)
