"""Pieces of a flow's orbit with their derivatives, for shooting."""

from typing import NamedTuple

import numpy as np

from ..engines.base import Array, Floats
from .integrator import integrate
from .systems import Flow

TOLERANCE = 1e-9  # of the sixth-order estimate; the eighth-order result is some hundred times better
_TANGENT_TOLERANCE = 1e-7
_ALLOWANCE = 50_000.0


class Ends(NamedTuple):
    """Where pieces end, and how."""

    points: Floats
    velocities: Floats
    slopes: Floats
    """Derivatives by the start, then by the parameter."""
    swelling: Floats
    """In the plane, the logarithm of the factor by which each piece multiplies areas; NaN across a jump."""


class Segments:
    """Each orbit carries one tangent vector, so the code is no larger than one Jacobian product.

    Starts are rows, with any leading axes, against which p and the durations broadcast. A negative duration runs backwards.
    """

    def __init__(self, system: Flow, index: int | None) -> None:
        """`index` is the place in p of a parameter to differentiate by."""
        self.system, n, count = system, system.n, system.p.shape[-1]
        self._index, self.jumps = index, not system.game.smooth
        engine, along = system.engine, np.eye(count)[index or 0] * (index is not None)

        def velocity(w: Array, p: Array) -> Array:
            def field(joint: Array) -> Array:
                return system.compiled.trace(joint[:n], joint[n:])

            joint = engine.concat([w[:n], p[:count]])
            direction = engine.concat([w[n : 2 * n], p[count] * engine.constant(along)])
            if n != 2:
                return p[count + 1] * engine.concat([field(joint), engine.jvp(field, joint, direction), 0.0])
            slopes = engine.jacobian(field, joint)
            return p[count + 1] * engine.concat([field(joint), slopes @ direction, slopes[0, 0] + slopes[1, 1]])

        def excess(w: Array, error: Array) -> Array:
            """A stiff mode that the orbit itself doesn't excite would otherwise blow the tangent up."""
            return engine.largest(error[n : 2 * n]) / (_TANGENT_TOLERANCE * (engine.largest(w[n : 2 * n]) + 1e-2))

        def step(w: Array, p: Array) -> Array:
            """The state is z, the tangent, the swelling and the clock; p is followed by its change, sense and time."""
            outlined = engine.outline(engine.compile(velocity, 2 * n + 1, count + 2))
            state, clock, floor = w[:-2], w[-2:], engine.constant(np.array(1e-300))

            def moving(w: Array) -> Array:
                return outlined(w, p[: count + 2])

            timed = state, p[count + 2], clock, floor, TOLERANCE
            return engine.concat(integrate(engine, moving, *timed, measured=n, excess=excess, jumps=self.jumps))

        self._iterator = system.cached(f"segments {index}", lambda: engine.iterator(step, 2 * n + 3, count + 3, True))
        self._columns = np.eye(n + (index is not None), n + 1)

    def _run(self, starts: Floats, columns: Floats, p: Floats, durations: Floats, samples: int) -> Floats:
        """z, its tangent and the swelling, by start, column and sample."""
        n, shape, durations = self.system.n, (*starts.shape[:-1], len(columns)), durations[..., None]
        states, own = np.empty((*shape, 2 * n + 3)), np.empty((*shape, p.shape[-1] + 3))
        states[..., :n], states[..., n:-3], states[..., -3] = starts[..., None, :], columns[:, :n], 0
        own[..., :-3], own[..., -3], own[..., -2] = p[..., None, :], columns[:, n], np.sign(durations)
        own[..., -1] = np.abs(durations)
        states[..., -2], states[..., -1] = own[..., -1] * min(1, samples / 4), _ALLOWANCE
        ends = self._iterator(states.reshape(-1, 2 * n + 3), own.reshape(-1, own.shape[-1]), samples, 1)
        if not ends[:, -1, -1].min() > 0:
            ends[~(ends[:, -1, -1] > 0)] = np.nan
        return ends.reshape(*shape, samples, -1)[..., :-2]

    def __call__(self, starts: Floats, p: Floats, durations: Floats) -> Ends:
        n, ends = self.system.n, self._run(starts, self._columns, p, durations, 1)[..., 0, :]
        points = ends[..., 0, :n]
        found = Ends(points, self.velocities(points, p), ends[..., n:-1].swapaxes(-1, -2), ends[..., 0, -1])
        if self.jumps:
            # Tangents miss what a jump of the velocity does, and then fail to carry the velocity itself along.
            first = self.velocities(starts, p)
            error = np.abs((found.slopes[..., :n] @ first[..., None])[..., 0] - found.velocities).max(axis=-1)
            jumped = error > 1e-6 * np.abs(first).max(axis=-1) * (1 + np.abs(found.slopes[..., :n]).max(axis=(-1, -2)))
            if jumped.any():
                own = np.broadcast_to(p, (*jumped.shape, p.shape[-1]))[jumped]
                reach = 1e-5 * np.ptp(starts, axis=-2, keepdims=True).max(axis=-1) * np.ones(jumped.shape)
                found.slopes[jumped] = self._differences(starts[jumped], own, durations[jumped], reach[jumped])
                found.swelling[jumped] = np.nan
        return found

    def _differences(self, starts: Floats, p: Floats, durations: Floats, reach: Floats) -> Floats:
        """The slopes of rows of pieces, by central differences."""
        n, along = self.system.n, np.eye(p.shape[-1])[self._index or 0]
        sizes = np.column_stack([*[reach] * n, 1e-6 * np.abs(p @ along) + 1e-8])[:, : len(self._columns), None]
        moves = np.array([sizes * self._columns, -sizes * self._columns])
        moved = starts[:, None] + moves[..., :n], p[:, None] + moves[..., n:] * along
        ahead, behind = self.path(*moved, durations[:, None], 1)[0][..., 1, :]
        return ((ahead - behind) / (2 * sizes)).swapaxes(1, 2)

    def velocities(self, points: Floats, p: Floats) -> Floats:
        own = np.empty((*points.shape[:-1], p.shape[-1]))
        own[...] = p
        return self.system.compiled(points.reshape(-1, self.system.n), own.reshape(-1, p.shape[-1])).reshape(
            points.shape
        )

    def path(self, starts: Floats, p: Floats, durations: Floats, samples: int) -> tuple[Floats, Floats]:
        """Each start and so many points after it, evenly spaced in time; and the swelling up to the last."""
        states = self._run(starts, 0 * self._columns[:1], p, durations / samples, samples)[..., 0, :, :]
        return np.concatenate([starts[..., None, :], states[..., : self.system.n]], axis=-2), states[..., -1, -1]
