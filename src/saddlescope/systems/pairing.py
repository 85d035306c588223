"""The systems that a method makes of a game."""

from __future__ import annotations

from ..games.game import Game
from ..methods.contract import Method
from ..reasons import Reason
from .flows import Flow
from .maps import Map, stage
from .parameters import fixed_rates


def primary(game: Game, method: Method) -> Map | Flow:
    """What the method really does."""
    stage(game, method)
    system = Flow(game, method, 0) if method.rule.continuous else Map(game, method)
    fixed_rates(game.players, method)
    if method.ratio != 1:
        system.require("ratio")
    return system


def ode_of(game: Game, method: Method, order: int) -> tuple[Flow | None, Reason | None]:
    """The method's ODE, or why it has none."""
    flow, trial = Flow(game, method, order), Flow(stage(game, method), method, 0)
    if obstacle := trial.resolution.obstacle(trial.p):
        return None, obstacle
    if not flow.algebra.dense and (method.memory or Map(trial.game, method).solves):
        return None, Reason("no-ode-too-large", method=method.name)
    return flow, None
