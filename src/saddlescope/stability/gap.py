"""The duality gap: what the players could gain, in all, if each alone changed to its best reply."""

import numpy as np

from ..games.constraints import Constraint
from ..games.game import Game
from ..numerics.arrays import Floats
from ..numerics.tolerances import EPS
from ..systems.base import MAX_DENSE
from ..systems.linear import field_jacobian

_PROBES = 3  # points at which a loss is tried for being linear in its own player's variables
_ITERATIONS = 5000
_CERTIFIED = 1e-12  # Of F's size times the set's: how nearly a best reply must be shown to be the best.


def duality_gap(game: Game, z: Floats) -> float | None:
    """For an objective, max L(x, ·) − min L(·, y).

    It is known where the sets are bounded, and each loss is linear, or convex and quadratic, in its player's variables.
    """
    constraint = game.constraint
    if game.structure == "field" or game.size > MAX_DENSE or not np.isfinite(constraint.hull).all():
        return None
    f = game.raw_field(z, game.values)
    if not np.isfinite(constraint.least(f)):
        return None
    owners = np.repeat(np.arange(len(game.players)), [game.players.length(player) for player in game.players])
    probes = constraint.draw(np.random.default_rng(0), _PROBES, constraint.hull)
    hessians = np.where(owners == owners[:, None], field_jacobian(game)(probes, game.values), 0.0)
    if not hessians.any() and (game.raw_field.affine or (game.symbolic and not game.symbolic.hazards)):
        return max(0.0, float(f @ z - constraint.least(f)))
    if not game.raw_field.affine:
        return None
    curvatures = np.linalg.eigvalsh(hessians[0])
    if curvatures[0] < -game.size * EPS * curvatures[-1] or curvatures[-1] <= 0:
        return None
    return _quadratic_gain(constraint, z, f, hessians[0], curvatures[-1])


def _quadratic_gain(constraint: Constraint, z: Floats, f: Floats, hessian: Floats, steepest: float) -> float | None:
    """By Nesterov's method with restarts, until the linearised loss shows that no reply is better."""
    width = np.ptp(constraint.hull, axis=0).max()
    tolerance = _CERTIFIED * width * (np.abs(f).max() + steepest * width)
    reply, ahead, run = z, z, 0
    for _ in range(_ITERATIONS):
        slope = f + hessian @ (reply - z)
        if slope @ reply - constraint.least(slope) <= tolerance:
            return max(0.0, float((f + slope) @ (z - reply) / 2))
        following = constraint.project(ahead - (f + hessian @ (ahead - z)) / steepest)
        run = 0 if (ahead - following) @ (following - reply) > 0 else run + 1
        ahead, reply = following + run / (run + 3) * (following - reply), following
    return None
