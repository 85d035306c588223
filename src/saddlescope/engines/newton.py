"""The damped Newton iteration behind an implicit step, written for any engine."""

from collections.abc import Callable

import numpy as np

from ..numerics.tolerances import EPS
from .base import Array, Engine

ITERATIONS = 60


def newton_loop(engine: Engine, residual: Callable[[Array, Array], Array], given: Array) -> Array:
    """Solve residual(u, given) = 0 from u = 0, halving any move that doesn't lower the residual."""
    n = given.shape[0]

    def body(state: Array, given: Array) -> tuple[Array, Array]:
        u, move, best, count = state[:n], state[n : 2 * n], state[2 * n], state[2 * n + 1]
        trial = u + move
        r = residual(trial, given)
        size = engine.largest(r)
        newton = engine.solve(lambda v: engine.jvp(lambda t: residual(t, given), trial, v), -r)
        better = size < best
        u, move = engine.where(better, trial, u), engine.where(better, newton, move / 2)
        rounding = EPS * (engine.largest(u) + engine.largest(given))
        more = engine.where(count < ITERATIONS, engine.largest(move) > rounding, False)
        return engine.concat([u, move, engine.where(better, size, best), count + 1]), more

    state = engine.loop(body, engine.constant(np.r_[np.zeros(2 * n), np.inf, 0.0]), given)
    return state[:n] + state[n : 2 * n]
