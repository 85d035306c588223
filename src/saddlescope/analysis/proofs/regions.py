"""The proof for one method, or its ODE, at one stationary point: first a contracting core, then a region around it."""

from dataclasses import dataclass
from time import monotonic

import numpy as np

from ...engines.base import Floats
from ...engines.intervals import Interval, down, length, lowest
from ...engines.terms import Unprovable
from .frames import Frame, contracting
from .growth import Dynamics, grow
from .models import Model
from .points import Zero

_TURN = 0.1  # radians, roughly, in one time step of a flow


@dataclass(frozen=True)
class Region:
    """Every start with (z − point)ᵀ matrix (z − point) ≤ level converges to the stationary point."""

    method: str
    model: str
    point: Floats
    matrix: Floats
    level: float
    radius: float
    """Of a ball about the point that the region holds."""
    core_level: float
    """Within this level the rate holds from the start."""
    rate: float
    """After k steps from the core, the distance is at most C·rateᵏ of the first; for an ODE, C·exp(−rate·t)."""
    limit: str
    """What stopped it growing: `time`, the `box`, or an `obstacle` that the proof could not pass."""

    def outline(self, i: int, j: int) -> Floats:
        """The edge of its slice through the point, along two variables."""
        angles = np.linspace(0, 2 * np.pi, 361)
        rays = np.zeros((len(angles), len(self.point)))
        rays[:, j], rays[:, i] = np.sin(angles), np.cos(angles)
        return self.point + rays * np.sqrt(self.level / ((rays @ self.matrix) * rays).sum(axis=1))[:, None]


class Attraction:
    """Building one proves the core, or raises Unprovable."""

    def __init__(self, label: str, model: Model, zero: Zero, discrete: bool, box: Floats) -> None:
        self.label, self.discrete, self._model, self._point = label, discrete, model, zero.point
        self._reach = np.abs(box - zero.point).max(axis=0)
        rest = model.rest(zero.enclosure[None])[0][: None if discrete else len(zero.point)]
        centre = np.r_[zero.point, rest.middle[len(zero.point) :]]
        self._core = contracting(model.increment if discrete else model.velocity, rest, centre, discrete, self._reach)
        self._frame, self._inner = self._core.frame, self._core.radius
        if len(centre) > len(zero.point):
            self._frame, self._inner = self._starts_in_core()
        if not self._frame.ellipsoid(self._inner)[1] > 0:
            raise Unprovable("the region in which it contracts is lost in rounding")

    def _starts_in_core(self) -> tuple[Frame, float]:
        """With memory, the core is a ball of states. Find a ball of starts whose first states lie in it."""
        start, states = self._model.start, self._core.frame
        tangent = states.inverse.middle @ start(Interval(self._point[None]))[1].middle[0]
        if not np.isfinite(tangent).all():
            raise Unprovable("its first state is not smooth at this point")
        frame, radii = Frame.of(self._point, tangent.T @ tangent), self._core.radius * 2.0 ** -np.arange(0, 40, 0.25)
        cubes = Interval.around(0.0, np.outer(radii, np.ones(len(self._point))))
        images = Dynamics(states, self._model.increment, start=(frame, start)).begin(cubes)
        return frame, float(radii[images.farthest < self._core.radius].max(initial=0.0))

    def _ceiling(self, frame: Frame) -> float:
        """A radius that covers the box."""
        return float(length(np.abs(frame.inverse.middle[:, : len(self._reach)]) @ self._reach))

    def _grown(self, deadline: float) -> tuple[float, bool]:
        model, core, ceiling = self._model, self._core, self._ceiling(self._frame)
        if not self.discrete:
            increment, remainder = model.taylor(_TURN / core.speed)
            return grow(Dynamics(core.frame, increment, remainder, model.velocity), core.radius, ceiling, deadline)
        if self._frame is core.frame:
            return grow(Dynamics(core.frame, model.increment), core.radius, ceiling, deadline)
        halfway = (monotonic() + deadline) / 2
        states, _ = grow(Dynamics(core.frame, model.increment), core.radius, 2 * ceiling, halfway)
        return grow(Dynamics(core.frame, model.increment, start=(self._frame, model.start)), states, ceiling, deadline)

    def region(self, deadline: float) -> Region:
        radius, late = self._inner, True
        if radius < self._ceiling(self._frame) and monotonic() < deadline:
            try:
                radius, late = self._grown(deadline)
            except Unprovable:  # The flow's Taylor series is too long to write out.
                late = False
        radius = max(radius, self._inner)
        limit = "box" if radius > 0.999 * self._ceiling(self._frame) else "time" if late else "obstacle"
        matrix, level = self._frame.ellipsoid(radius)
        core_level, model = self._frame.ellipsoid(self._inner)[1], "map" if self.discrete else "ode"
        ball = inscribed(matrix, level)
        return Region(self.label, model, self._point, matrix, level, ball, core_level, self._core.rate, limit)


def inscribed(matrix: Floats, level: float) -> float:
    largest = Interval(-lowest(-Interval.around(matrix, 0.0)))
    return max(float(down((largest.reciprocal() * level).sqrt().low)), 0.0) if level > 1e-140 else 0.0
