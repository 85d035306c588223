"""The fixed points of a method that means to rest where F is not zero, as LOLA does, and what kind they are."""

import numpy as np

from ..numerics import continua, multistart
from ..numerics.arrays import Floats
from ..systems import System
from ..systems.linearisation import Dense
from ..systems.stationarity import ON_THE_EDGE, Rest, Stationary
from .local import Local

_STARTS = 1024  # over the number of variables
_MOST = 24
_DEFINITE = 1e-9  # Of a Hessian's size: well above what rounding leaves of a zero eigenvalue.


def own_points(system: System, box: Floats, guess: Floats | None = None) -> list[Stationary]:
    """Those found in the box, or from a guess, with one for each continuum. Solutions of the game are left out."""
    if not system.algebra.dense:
        return []
    equations = Rest(system, np.tile(box, len(system.state)))
    slack = ON_THE_EDGE * (box[1] - box[0])

    def inside(w: Floats) -> bool:
        z = w[: system.n]
        return bool(((box[0] - slack <= z) & (z <= box[1] + slack)).all())

    if guess is None:
        roots, _ = multistart.search(
            equations, inside, np.empty((0, system.size)), max(_STARTS // system.size, 2), _MOST
        )
        guesses = sorted((root.point for root in roots), key=np.linalg.norm)
    else:
        guesses = [system.rest(guess)]
    if not guesses:
        return []
    found = equations.reached(np.array(guesses))
    points: list[Stationary] = []
    for point in (found[i] for i in np.flatnonzero(~found.solution).tolist()):
        known = (system.rest(other.z) for other in points if other.dimension)
        rests = Local.of(system, point).linearisation.rests  # Newton's method may have left the players' sets.
        if rests and not any(continua.connected(equations, w, system.rest(point.z)) for w in known):
            points.append(system.algebra.with_dimension(system, point))
    return points


def own_kind(local: Local) -> str | None:
    """What the method seeks; but a Stackelberg point must also be a strict minimum for the leader and each follower."""
    system, linearisation = local.system, local.linearisation
    if system.method.seeks != "stackelberg":
        return system.method.seeks
    if system.has_memory or not (isinstance(linearisation, Dense) and local.point.face.whole):
        return None
    if local.point.degenerate or not linearisation.finite:
        return "degenerate"
    slopes = -linearisation.matrix / system.rates[:, None]
    leader, *followers = (system.players.mask(player) for player in system.players)
    # Along the followers' response, the slope of the leader's total derivative is its reduced Hessian.
    response = np.linalg.solve(slopes[np.ix_(~leader, ~leader)], slopes[np.ix_(~leader, leader)])
    reduced = slopes[np.ix_(leader, leader)] - slopes[np.ix_(leader, ~leader)] @ response
    hessians = [reduced, *(slopes[np.ix_(own, own)] for own in followers)]
    strict = all(np.linalg.eigvalsh(h + h.T)[0] > _DEFINITE * np.abs(h).max() for h in hessians)
    return "stackelberg" if strict else "other"
