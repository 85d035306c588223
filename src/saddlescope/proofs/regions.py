"""The proof for one method, or its ODE, at one stationary point: first a contracting core, then a region around it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..engines.clock import passed, share, until
from ..engines.terms import Unprovable, check_time
from ..numerics.arrays import Floats
from ..numerics.intervals import Interval, down, lowest
from ..reasons import Reason
from .frames import Frame, contracting
from .growth import Dynamics, grow, grow_invariant
from .models import Model
from .points import Zero

_TURNS = 0.05, 0.0125  # radians, roughly, in one time step of a flow; the finer is for where the first gets stuck
_NEARLY = 0.999  # of the radius that covers the box, which growth only approaches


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
    core_radius: float
    """Of a ball from which the rate holds at once."""
    rate: float
    """After k steps from the core, the distance is at most C·rateᵏ of the first; for an ODE, C·exp(−rate·t)."""
    limit: str
    """What stopped it growing: `time`, the `box`, or an `obstacle` that the proof could not pass."""

    @property
    def is_ball(self) -> bool:
        return np.allclose(self.matrix, np.eye(len(self.point)))

    def outline(self, i: int, j: int) -> Floats:
        """The edge of its slice through the point, along two variables."""
        angles = np.linspace(0, 2 * np.pi, 361)
        rays = np.zeros((len(angles), len(self.point)))
        rays[:, j], rays[:, i] = np.sin(angles), np.cos(angles)
        return self.point + rays * np.sqrt(self.level / ((rays @ self.matrix) * rays).sum(axis=1))[:, None]


class Attraction:
    """Building one proves the core, or raises Unprovable."""

    def __init__(self, label: str, model: Model, zero: Zero, discrete: bool, box: Floats) -> None:
        self._label = label
        self._discrete = discrete
        self._model = model
        self._point = zero.point
        self._reach = np.abs(box - zero.point).max(axis=0)
        rest = model.rest(zero.enclosure[None])[0][: None if discrete else len(zero.point)]
        centre = np.r_[zero.point, rest.middle[len(zero.point) :]]
        self._core = contracting(model.increment if discrete else model.velocity, rest, centre, discrete, self._reach)
        self._frame, self._inner = self._core.frame, self._core.radius
        if len(centre) > len(zero.point):
            self._frame, self._inner = self._starts_in_core()
        if not self._frame.ellipsoid(self._inner)[1] > 0:
            raise Unprovable(Reason("proof-region-lost"))

    def _starts_in_core(self) -> tuple[Frame, float]:
        """With memory, the core is a ball of states. Find a ball of starts whose first states lie in it."""
        start = self._model.start
        states = self._core.frame
        tangent = states.inverse.middle @ start(Interval(self._point[None]))[1].middle[0]
        if not np.isfinite(tangent).all():
            raise Unprovable(Reason("proof-start-not-smooth"))
        frame = Frame.of(self._point, tangent.T @ tangent)
        radii = self._core.radius * 2.0 ** -np.arange(0, 40, 0.25)
        cubes = Interval.around(0.0, np.outer(radii, np.ones(len(self._point))))
        images = Dynamics(states, self._model.increment, start=(frame, start)).begin(cubes)
        return frame, float(radii[images.farthest < self._core.radius].max(initial=0.0))

    def _grown(self, ceiling: float, deadline: float) -> Iterator[float]:
        """Ever larger radii, so that the last one stands if a later stage is too long to write out."""
        model = self._model
        frame, radius = self._core.frame, self._core.radius
        if not self._discrete:
            radius = grow_invariant(frame, model.velocity, radius, ceiling, share(deadline, 1 / 2))
            yield radius
            for turn in _TURNS:
                if radius < _NEARLY * ceiling:
                    dynamics = Dynamics(frame, *model.taylor(turn / self._core.speed))
                    radius = grow(dynamics, radius, ceiling, deadline)
                    yield radius
        elif self._frame is frame:
            yield grow(Dynamics(frame, model.increment), radius, ceiling, deadline)
        else:
            states = grow(Dynamics(frame, model.increment), radius, 2 * ceiling, share(deadline, 1 / 2))
            yield grow(Dynamics(frame, model.increment, start=(self._frame, model.start)), states, ceiling, deadline)

    def region(self, deadline: float) -> Region:
        radius = self._inner
        ceiling = self._frame.covering(self._reach) / _NEARLY**2
        if radius < ceiling:
            with suppress(Unprovable), until(deadline):
                check_time()
                for grown in self._grown(ceiling, deadline):
                    radius = max(radius, grown)
        short_of_box = "time" if passed(deadline) else "obstacle"
        matrix, level = self._frame.ellipsoid(radius)
        return Region(
            method=self._label,
            model="map" if self._discrete else "ode",
            point=self._point,
            matrix=matrix,
            level=level,
            radius=_inscribed(matrix, level),
            core_radius=_inscribed(*self._frame.ellipsoid(self._inner)),
            rate=self._core.rate,
            limit="box" if radius >= _NEARLY * ceiling else short_of_box,
        )


def _inscribed(matrix: Floats, level: float) -> float:
    largest = Interval(-lowest(-Interval.around(matrix, 0.0)))
    return max(float(down((largest.reciprocal() * level).sqrt().low)), 0.0) if level > 1e-140 else 0.0
