"""Pieces of a flow's orbit with their derivatives, for shooting."""

import numpy as np

from ..engines.base import Array, Floats
from .integrator import integrate
from .systems import Flow

TOLERANCE = 1e-9  # of the sixth-order estimate; the eighth-order result is some hundred times better
_ALLOWANCE = 50_000.0


class Segments:
    """Each orbit of the batch carries one tangent vector, so the code is no larger than one Jacobian product."""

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
            """The state is z, the tangent and the clock; after p come the parameter's change, the time and the floor."""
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

    def _run(self, starts: Floats, columns: Floats, p: Floats, duration: float, samples: int) -> Floats:
        n = self.system.n
        states, own = (
            np.empty((len(starts), len(columns), 2 * n + 2)),
            np.empty((len(starts), len(columns), len(p) + 3)),
        )
        states[..., :n], states[..., n:-2], states[..., -2:] = (
            starts[:, None],
            columns[:, :n],
            (duration / 4, _ALLOWANCE),
        )
        own[..., :-3], own[..., -3], own[..., -2:] = p, columns[:, n], (duration, 1e-300)
        ends = self._iterator(states.reshape(-1, 2 * n + 2), own.reshape(-1, len(p) + 3), samples, 1)
        return ends if ends[:, -1, -1].min() > 0 else ends * np.nan

    def __call__(self, starts: Floats, p: Floats, duration: float) -> tuple[Floats, Floats]:
        """Where each start is after `duration`, and the derivatives of that by the start and then the parameter."""
        n = self.system.n
        ends = self._run(starts, self._columns, p, duration, 1).reshape(len(starts), -1, 2 * n + 2)
        return ends[:, 0, :n], ends[..., n:-2].swapaxes(1, 2)

    def path(self, starts: Floats, p: Floats, duration: float, samples: int) -> Floats:
        """So many points along each piece, evenly spaced in time, joined end to end."""
        return self._run(starts, self._columns[:1], p, duration / samples, samples)[..., : self.system.n].reshape(
            -1, self.system.n
        )
