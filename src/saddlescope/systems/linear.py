"""The game's Jacobian J, and the linear game that has it.

At a solution, a smooth method sees the game only through J. So a game that is costly to differentiate is swapped
there for the linear game with the same J.
"""

from functools import cache

import numpy as np

from ..engines.base import Array, Compiled
from ..engines.graph import GRAPH
from ..engines.matrices import MATRICES
from ..games.game import Game
from ..games.layout import Layout, two_players
from ..numerics.arrays import Floats
from .base import System, shared
from .maps import stage

_MAX_SCALAR = 8  # variables, beyond which a graph of whole matrices is quicker to build than one of their entries
_AGREEMENT = {
    "rtol": 1e-6,
    "atol": 1e-9,
}  # Far above rounding, and far below what a look around the point would change.


def field_jacobian(game: Game, parameters: bool = False) -> Compiled:
    """J(z, values), or the derivatives of F with respect to the parameters."""

    def jacobian(z: Array, p: Array) -> Array:
        if parameters:
            return game.engine.jacobian(lambda q: game.raw_field.trace(z, q), p)
        return game.engine.jacobian(lambda t: game.raw_field.trace(t, p), z)

    sizes = game.size, len(game.params)
    return shared(game, ("J", parameters), lambda: game.engine.compile(jacobian, *sizes, matrix=True))


def field_product(game: Game) -> Compiled:
    """(z, values, v) → J v."""

    def product(z: Array, p: Array, v: Array) -> Array:
        return game.engine.jvp(lambda t: game.raw_field.trace(t, p), z, v)

    return shared(game, "Jv", lambda: game.engine.compile(product, game.size, len(game.params), game.size))


@cache
def _linear_game(players: Layout) -> tuple[Game, Layout]:
    """F = J(z − z*), and how its parameters hold z* and J."""
    size = players.size
    engine = GRAPH if size <= _MAX_SCALAR else MATRICES
    parameters = Layout.of({"point": size, "jacobian": (size, size)})

    def field(z: Array, p: Array) -> Array:
        point, rows = parameters.split(p)
        return rows.reshape((size, size)).T @ (z - point)  # CasADi reshapes by columns.

    game = Game(
        text="J z",
        structure="field",
        variables=[f"z{i}" for i in range(size)],
        players=players,
        params=dict.fromkeys(map(str, range(parameters.size)), 0.0),
        engine=engine,
        raw_field=engine.compile(field, size, parameters.size),
    )
    return game, parameters


def on_linear_game(system: System, z: Floats, jacobian: Floats, players: Layout) -> System:
    """The system's method on the game with this J at z. Any of them may be a batch."""
    game, parameters = _linear_game(players)
    return system.on(game, parameters.pack(point=z, jacobian=jacobian))


def sees_only_the_jacobian(system: System) -> bool:
    """False for a method that also looks at F far from the point, as one that smooths over a fixed radius does."""

    def test() -> bool:
        z = np.array([0.3, -0.2])
        game = Game.from_formula("exp(x - 0.3) - x + sin(x - 0.3) sinh(y + 0.2) - exp(y + 0.2) + y")
        real = system.select(0).on(game).with_step(0.1)
        model = on_linear_game(real, z, field_jacobian(game)(z, game.values), two_players(1, 1))
        return np.allclose(real.jacobian_at_solution(z), model.jacobian_at_solution(z), equal_nan=True, **_AGREEMENT)

    return stage(system.game, system.method) is not system.game and system.cached("linear", test)


def keeps_linear(system: System) -> bool:
    """Whether the method's motion on a linear game is known to be affine."""
    if len(system.players) != 2 or not sees_only_the_jacobian(system):
        return False
    return on_linear_game(system, np.zeros(2), np.eye(2), two_players(1, 1)).compiled.affine
