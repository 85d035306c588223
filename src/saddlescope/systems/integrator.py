"""Adaptive integration of an ODE over a fixed time, written for any engine."""

from collections.abc import Callable

import numpy as np

from ..engines.base import Array, Engine, Function

ESCAPE = 1e100
_SUBSTEPS = (2, 4, 6, 8)
_REACH = 0.4  # of 1 + ‖z‖: the furthest that one substep may move


def _extrapolate(velocity: Function, z: Array, first: Array, h: Array, jumps: bool) -> tuple[Array, Array]:
    """The increment over time h to order 8, and its error at order 6 (Gragg, Bulirsch and Stoer)."""
    row: list[Array] = []
    for i, n in enumerate(_SUBSTEPS):
        before, now = 0 * z, h / n * first
        for _ in range(n - 1):
            before, now = now, before + 2 * h / n * velocity(z + now)
        if jumps:  # Gragg's smoothing looks at both ends of the step, where a jump would otherwise go unseen.
            now = (before + now + h / n * velocity(z + now)) / 2
        previous, row = row, [now]
        for k in range(i):
            row.append(row[k] + (row[k] - previous[k]) / ((n / _SUBSTEPS[i - k - 1]) ** 2 - 1))
    return row[-1], row[-1] - row[-2]


def integrate(
    engine: Engine,
    velocity: Function,
    z: Array,
    duration: Array,
    clock: Array,
    floor: Array,
    tolerance: float = 1e-10,
    settle: Callable[[Array], Array] = lambda z: z,
    measured: int | None = None,
    excess: Callable[[Array, Array], Array] = lambda z, error: 0.0,
    jumps: bool = False,
) -> tuple[Array, Array]:
    """z after `duration`, and the clock: the next substep, and how many substeps are still allowed.

    The error is measured on the first `measured` entries against the distance moved, so that it doesn't depend
    on where the origin is; `floor` is the absolute error that rounding excuses. `excess` is the error of the other
    entries over what is allowed them. Integration stops early, with no allowance left, on leaving the domain
    (z is then NaN) or the range of double precision. With `jumps`, the velocity may be discontinuous.
    """
    n, where = z.shape[0], engine.where

    def size(v: Array) -> Array:
        return engine.largest(v[:measured])

    def body(state: Array, floor: Array) -> tuple[Array, Array]:
        z, remaining, proposed, allowed = state[:n], state[n], state[n + 1], state[n + 2]
        # Where the velocity is nearly constant no error shows, and a long step would jump over whatever lies ahead.
        first = velocity(z)
        reach = _REACH * (1 + size(z))
        proposed = where(proposed * size(first) > reach, reach / size(first), proposed)
        h = where(proposed < remaining, proposed, remaining)
        move, error = _extrapolate(velocity, z, first, h, jumps)
        # A step through a bound is cut short there; its error is of second order in the overshoot.
        overshoot = size(settle(z + move) - (z + move))
        permitted = tolerance * size(move) + 4e-16 * size(z) + floor[0]
        ratio = (size(error) + 1e-2 * overshoot) / permitted + excess(z, error)
        good = where(allowed > 0, ratio <= 1, False)
        # The error per unit of distance goes as h⁶; square roots give nearly that power at less cost.
        factor = where(ratio < 1e5, 0.9 / (((ratio + 1e-5) ** 0.5) ** 0.5) ** 0.5, 0.2)
        proposed = where(where(good, h < proposed, False), proposed, h * factor)
        stuck = where(ratio >= 0, False, where(size(h * first) > 1e-16 * size(z) + floor[0], False, True))
        # At a pole the orbit chatters on the spot, in substeps that use up no time.
        stuck = where(where(h < 1e-24 * remaining, size(move) < 1e-12 * size(z), False), True, stuck)
        z = where(good, settle(z + move), z) * where(stuck, np.nan, 1.0)
        remaining = where(good, remaining - h, remaining)
        allowed = where(size(z) < ESCAPE, allowed - 1, 0.0)
        return engine.concat([z, remaining, proposed, allowed]), where(remaining > 0, allowed > 0, False)

    state = engine.loop(body, engine.concat([z, duration, clock]), engine.concat([floor]))
    return state[:n], state[n + 1 :]
