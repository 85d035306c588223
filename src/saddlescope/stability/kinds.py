"""What kind of solution a stationary point is, from the signs of the players' Hessians."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.tolerances import EPS
from ..systems import System
from ..systems.linearisation import tangent_jacobian
from ..systems.stationarity import Stationary

KindName = Literal["nash", "minimax", "other", "degenerate"]
Sign = int | None
"""Of a matrix's lowest eigenvalue: 0 within its error, and None if it couldn't be found."""


class Kind(NamedTuple):
    name: KindName | None
    not_minimax: bool = False
    """It is certainly not a local minimax of the objective."""


def kind_from(system: System, own: Callable[[str], Sign], leader: Callable[[], Sign]) -> Kind:
    """`own` is the sign of a player's own Hessian; `leader` that of x's when y responds."""
    structure = system.game.structure
    if structure == "field":
        return Kind(None)
    signs = {player: own(player) for player in system.players}
    if all(sign == 1 for sign in signs.values()):
        return Kind("nash")
    if structure == "losses":
        return Kind("other" if {0, -1} & set(signs.values()) else None)
    deciding = leader() if signs["y"] == 1 else signs["y"]
    if deciding is None:
        return Kind(None)
    return Kind("minimax") if deciding == 1 else Kind("other", not_minimax=deciding == -1)


def _sign(block: Floats, error: float) -> int:
    lowest = np.linalg.eigvalsh((block + block.T) / 2).min(initial=np.inf)
    return int(lowest > error) - int(lowest < -error)


def _norm(block: Floats) -> float:
    return float(np.abs(block).sum(axis=1).max(initial=0))


def dense_kind(system: System, point: Stationary) -> Kind:
    """On the point's face."""
    if point.degenerate or point.obstacle:
        return Kind("degenerate")
    here, there = (tangent_jacobian(system, z, point.face) for z in (point.z, point.z + point.error))
    slack = 4 * np.abs(there - here) + 32 * EPS * np.abs(here)
    owns = {player: point.face.per_coordinate(system.players.mask(player)) for player in system.players}

    def block(rows: str, columns: str) -> Floats:
        return here[np.ix_(owns[rows], owns[columns])]

    def error(player: str) -> float:
        """An entry that cancels to rounding is judged against the coupling between the players."""
        mine, others = owns[player], ~owns[player]
        coupling = np.abs(here[np.ix_(mine, others)] * here[np.ix_(others, mine)].T).max(initial=0) ** 0.5
        return _norm(slack[np.ix_(mine, mine)]) + 8 * EPS * coupling

    def leader() -> int:
        response = -block("x", "y") @ np.linalg.solve(block("y", "y"), block("y", "x"))
        relative = error("y") / np.linalg.eigvalsh(block("y", "y")).min(initial=np.inf) + 32 * EPS
        return _sign(block("x", "x") + response, error("x") + relative * _norm(response))

    return kind_from(system, lambda player: _sign(block(player, player), error(player)), leader)
