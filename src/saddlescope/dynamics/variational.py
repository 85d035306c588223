"""Pieces of a flow's orbit with their derivatives, for shooting."""

import numpy as np

from ..engines.base import Array, Floats
from .integrator import integrate
from .systems import Flow

TOLERANCE = 1e-9  # of the sixth-order estimate; the eighth-order result is some hundred times better
_ALLOWANCE = 50_000.0


class Segments:
    """Each orbit carries one tangent vector, so the code is no larger than one Jacobian product.

    The starts are rows. With leading axes they are several such sets, each with its own p and duration.
    """

    def __init__(self, system: Flow, index: int | None) -> None:
        """`index` is the place in p of a parameter to differentiate by."""
        self.system, self._index, n, count = system, index, system.n, system.p.shape[-1]
        engine, along = system.engine, np.eye(count)[index or 0] * (index is not None)

        def velocity(w: Array, p: Array) -> Array:
            def field(joint: Array) -> Array:
                return system.compiled.trace(joint[:n], joint[n:])

            joint, direction = (
                engine.concat([w[:n], p[:count]]),
                engine.concat([w[n:], p[count] * engine.constant(along)]),
            )
            return engine.concat([field(joint), engine.jvp(field, joint, direction)])

        def step(w: Array, p: Array) -> Array:
            """The state is z, the tangent and the clock; p is followed by its change, the time and the floor."""
            outlined = engine.outline(engine.compile(velocity, 2 * n, count + 1))
            return engine.concat(
                integrate(
                    engine,
                    lambda w: outlined(w, p[: count + 1]),
                    w[: 2 * n],
                    p[count + 1],
                    w[2 * n :],
                    p[count + 2],
                    TOLERANCE,
                    measured=n,
                )
            )

        self._iterator = system.cached(f"segments {index}", lambda: engine.iterator(step, 2 * n + 2, count + 3, True))
        self._columns = np.eye(n + (index is not None), n + 1)

    def _run(self, starts: Floats, columns: Floats, p: Floats, duration: Floats, samples: int) -> Floats:
        """z and its tangent, by start, column and sample."""
        n, shape, duration = self.system.n, (*starts.shape[:-1], len(columns)), duration[..., None, None]
        states, own = np.empty((*shape, 2 * n + 2)), np.empty((*shape, p.shape[-1] + 3))
        states[..., :n], states[..., n:-2] = starts[..., None, :], columns[:, :n]
        states[..., -2], states[..., -1] = duration / 4, _ALLOWANCE
        own[..., :-3], own[..., -3], own[..., -2], own[..., -1] = p[..., None, None, :], columns[:, n], duration, 1e-300
        ends = self._iterator(states.reshape(-1, 2 * n + 2), own.reshape(-1, own.shape[-1]), samples, 1)
        ends[~(ends[:, -1, -1] > 0)] = np.nan
        return ends.reshape(*shape, samples, -1)[..., :-2]

    def __call__(self, starts: Floats, p: Floats, duration: Floats) -> tuple[Floats, Floats, Floats]:
        """Where each start is after `duration`, its velocity, and its derivatives by the start and the parameter."""
        n, ends = self.system.n, self._run(starts, self._columns, p, duration, 1)[..., 0, :]
        return ends[..., 0, :n], self.velocities(ends[..., 0, :n], p), ends[..., n:].swapaxes(-1, -2)

    def velocities(self, points: Floats, p: Floats) -> Floats:
        own = p if p.ndim == 1 else p.repeat(points.shape[-2], axis=0)
        return self.system.compiled(points.reshape(-1, self.system.n), own).reshape(points.shape)

    def path(self, starts: Floats, p: Floats, duration: Floats, samples: int) -> Floats:
        """So many points along each piece, evenly spaced in time, joined end to end."""
        points = self._run(starts, self._columns[:1], p, duration / samples, samples)[..., : self.system.n]
        return points.reshape(*starts.shape[:-2], -1, self.system.n)
