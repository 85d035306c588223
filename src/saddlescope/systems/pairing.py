"""The systems that a method makes of a game."""

from __future__ import annotations

from ..errors import Unsuited
from ..games.game import Game
from ..methods.contract import Method
from ..reasons import Reason
from .flows import Flow
from .maps import Map, stage
from .parameters import fixed_rates


def _check_suited(game: Game, method: Method) -> None:
    if method.rule.mirror and not game.constraint.simplices:
        raise Unsuited(f"{method.name} needs a game with a player on a simplex: --on simplex, or game.with_sets.")
    if method.rule.continuous and game.constraint.proximal:
        raise Unsuited(f"A prox term needs a method that takes steps, not {method.name}: --method pdhg --step 0.1.")


def primary(game: Game, method: Method) -> Map | Flow:
    """What the method really does."""
    _check_suited(game, method)
    stage(game, method)
    system = Flow(game, method, 0) if method.rule.continuous else Map(game, method)
    fixed_rates(game.players, method)
    if method.ratio != 1:
        system.require("ratio")
    return system


def ode_of(game: Game, method: Method, order: int) -> tuple[Flow | None, Reason | None]:
    """The method's ODE, or why it has none."""
    _check_suited(game, method)
    if game.constraint.proximal:
        return None, Reason("no-ode-prox", method=method.name)
    if order and not (game.constraint.smooth_faces or method.rule.continuous):
        return None, Reason("no-ode-curved", method=method.name)
    if method.schedule or (not method.rule.continuous and Map(game, method).clock):
        return None, Reason("no-ode-changing", method=method.name)
    flow, trial = Flow(game, method, order), Flow(stage(game, method), method, 0)
    if obstacle := trial.resolution.obstacle(trial.p):
        return None, obstacle
    if not flow.algebra.dense and (method.memory or Map(trial.game, method).solves):
        return None, Reason("no-ode-too-large", method=method.name)
    return flow, None
