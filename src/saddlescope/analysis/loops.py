"""What a flow's limit cycle and a map's invariant circle share: a closed curve, solved for by Newton's method.

The unknowns are the curve's nodes about a centre and in units of a scale, then the logarithm of the time that
one turn takes, then the coordinate of the varied parameter. Rows of them are several curves at once.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..dynamics.systems import System
from ..engines.base import Floats
from .continuation import Curve, Solution, correct
from .inputs import Range
from .result import unlisted
from .spectrum import Complexes

TURN_WEIGHT = 0.25


@dataclass(frozen=True)
class Cycle:
    method: str
    model: Literal["map", "ode"]
    attracting: bool | None
    """None where the rate is within its error of zero, as at a fold of cycles."""
    radius: tuple[float, float]
    """The range of its distance from the origin."""
    centre: Floats
    size: float
    """Its root-mean-square distance from its own centre."""
    low: Floats
    high: Floats
    """The least and the greatest value of each variable."""
    steps_per_turn: float | None
    period: float | None
    """In time for a flow; in steps for a map's periodic orbit, and None for an invariant circle."""
    rate: float | None
    """The fastest growth of a departure from the cycle: per step for a map, per unit of time for a flow."""
    multipliers: Complexes | None
    """Floquet multipliers, without a flow's trivial one."""
    residual: float
    """By how much the curve fails to be invariant, relative to its motion."""
    value: float | None = None
    branch: int | None = None
    shape: Floats = unlisted()
    """Points along it, evenly spaced in time."""

    def within(self, limits: Floats, margin: float = -1e-9) -> bool:
        """Whether every variable that moves stays inside its bounds, by a margin relative to the cycle's size."""
        room = np.minimum(self.low - limits[0], limits[1] - self.high)
        return bool((room[self.high - self.low > 1e-9 * self.size] > margin * self.size).all())


_QUARTIC = np.linalg.inv(np.vander(np.arange(-2.0, 3), increasing=True))


def _peaks(rows: Floats) -> Floats:
    """The greatest value of each smooth periodic row, by a quartic through five entries."""
    near = rows[np.arange(len(rows)), (rows.argmax(axis=1) + np.arange(-2, 3)[:, None]) % rows.shape[1]]
    c, t = _QUARTIC @ near, np.zeros(len(rows))
    for _ in range(2):
        slope, bend = c[1] + t * (2 * c[2] + t * (3 * c[3] + 4 * t * c[4])), 2 * c[2] + t * (6 * c[3] + 12 * t * c[4])
        t = (t - slope / np.minimum(bend, -1e-300)).clip(-1, 1)
    return np.maximum(near[2], c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * c[4]))))


def geometries(shapes: Floats, smooth: bool = True) -> list[dict[str, object]]:
    """For each shape, the fields of a Cycle that its points alone give."""
    points = np.ascontiguousarray(shapes.swapaxes(1, 2))  # NumPy reduces fastest along the last axis.
    table = np.concatenate([points, (points * points).sum(axis=1, keepdims=True)], axis=1)
    both = np.concatenate([-table, table]).reshape(-1, table.shape[2])
    lows, highs = (_peaks(both) if smooth else both.max(axis=1)).reshape(2, len(shapes), -1)
    centres = points.mean(axis=2)
    sizes = np.sqrt(((points - centres[..., None]) ** 2).sum(axis=(1, 2)) / shapes.shape[1])
    centres[np.abs(centres) < 1e-9 * sizes[:, None]] = 0
    radii = zip(np.sqrt(np.maximum(-lows[:, -1], 0)).tolist(), np.sqrt(highs[:, -1]).tolist(), strict=True)
    columns = radii, centres, sizes.tolist(), -lows[:, :-1], highs[:, :-1], shapes
    names = "radius", "centre", "size", "low", "high", "shape"
    return [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]


def geometry(shape: Floats, smooth: bool = True) -> dict[str, object]:
    return geometries(shape[None], smooth)[0]


class Loop(Curve):
    tolerance, roams = 1e-10, False
    count: int
    """How many nodes it has at present."""

    def __init__(self, label: str, system: System, span: Range | None, centre: Floats, scale: float) -> None:
        self.label, self.system, self.span, self.centre, self.scale = label, system, span, centre, scale
        self.index = span.index(system) if span else None

    @property
    def unit(self) -> float:
        """With this, the length of the nodes' part of u is the curve's root-mean-square radius over the scale."""
        return self.scale * self.count**0.5

    def nodes(self, u: Floats) -> Floats:
        return self.centre + self.unit * u[..., :-2].reshape(*u.shape[:-1], self.count, -1)

    def turns(self, u: Floats) -> Floats:
        return np.exp(u[..., -2] / TURN_WEIGHT)

    def turn(self, u: Floats) -> float:
        return float(self.turns(u))

    def parameters(self, u: Floats) -> Floats:
        p = np.full((*u.shape[:-1], len(self.system.p)), self.system.p)
        if self.span:
            p[..., self.index] = self.span.value(u[..., -1])
        return p

    def packed(self, nodes: Floats, turn: float, t: float) -> Floats:
        """Take these nodes as the present ones, and as the reference for the phase."""
        self.count = len(nodes)
        u = np.concatenate([(nodes - self.centre).ravel() / self.unit, [TURN_WEIGHT * np.log(turn), t]])
        self.anchor(u)
        return u

    def spread(self, u: Floats) -> Floats:
        """The nodes about their own mean, as complex amplitudes of the first harmonic."""
        nodes = u[:-2].reshape(self.count, -1)
        return np.exp(-2j * np.pi * np.arange(self.count) / self.count) @ nodes / self.count**0.5

    def near(self, guesses: Floats, normals: Floats, like: Cycle) -> list[tuple[Solution, Cycle] | None]:
        """The cycle in the plane through each close guess across its normal. They resemble `like`."""

        def solved(guess: Floats, normal: Floats) -> tuple[Solution, Cycle] | None:
            self.count = (len(guess) - 2) // self.system.size
            self.anchor(guess)
            found = correct(self, guess, normal)
            accepted = self.accept(found.u, found.tangent) if found else None
            return (Solution(*accepted), self.describe(accepted[0])) if accepted else None

        return list(map(solved, guesses, normals))

    @abstractmethod
    def anchor(self, u: Floats) -> None:
        """Fix the phase of later solutions by this one."""

    @abstractmethod
    def first_count(self, turn: float) -> int: ...

    @abstractmethod
    def describe(self, u: Floats, **known: object) -> Cycle: ...
