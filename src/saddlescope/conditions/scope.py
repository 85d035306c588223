"""The games and methods that have formulas. Anything else is refused, and never taken for something simpler."""

from ..errors import InputError
from ..games.game import Game
from ..reasons import Reason
from ..systems import System

MAX_VARIABLES = 6


def check_game(game: Game) -> None:
    if game.size > MAX_VARIABLES:
        raise InputError(f"Formulas are derived for up to {MAX_VARIABLES} variables, and this game has {game.size}.")
    if game.symbolic is None:
        raise InputError("Formulas are derived only for a game that is a formula itself, or can be traced to one.")
    if game.constraint.binds:
        raise InputError(
            "Formulas are derived only for games without bounds, sets or prox terms. "
            "Without its bounds, a game has the same condition at each point that lies inside them."
        )


def obstacle(system: System) -> Reason | None:
    """Why the method has no one Jacobian to derive a condition from."""
    if system.clock or system.method.schedule:
        return Reason("formula-step-changes")
    if system.method.assumes or not system.differentiable:
        return Reason("formula-not-smooth")
    return None
