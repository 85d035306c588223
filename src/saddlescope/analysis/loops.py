"""What a flow's limit cycle and a map's invariant circle share: a closed curve, solved for by Newton's method.

The unknowns are the curve's nodes about a centre and in units of a scale, then the logarithm of the time that
one turn takes, then the coordinate of the varied parameter.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..dynamics.systems import System
from ..engines.base import Floats
from .continuation import Curve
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


def extremes(samples: Floats) -> tuple[Floats, Floats]:
    """The least and greatest value of each column of a smooth periodic table, by a quartic through five rows."""
    both = np.hstack([-samples, samples])
    near = both[(both.argmax(axis=0) + np.arange(-2, 3)[:, None]) % len(both), np.arange(both.shape[1])]
    c = _QUARTIC @ near
    t = np.zeros(both.shape[1])
    for _ in range(2):
        slope, bend = c[1] + t * (2 * c[2] + t * (3 * c[3] + 4 * t * c[4])), 2 * c[2] + t * (6 * c[3] + 12 * t * c[4])
        t = (t - slope / np.minimum(bend, -1e-300)).clip(-1, 1)
    top = np.maximum(near[2], c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * c[4]))))
    return -top[: samples.shape[1]], top[samples.shape[1] :]


_QUARTIC = np.linalg.inv(np.vander(np.arange(-2.0, 3), increasing=True))


def geometry(shape: Floats, smooth: bool = True) -> dict[str, object]:
    """The fields of a Cycle that its points alone give."""
    table = np.column_stack([shape, (shape * shape).sum(axis=1)])
    low, high = extremes(table) if smooth else (table.min(axis=0), table.max(axis=0))
    centre = shape.mean(axis=0)
    size = float(np.sqrt(((shape - centre) ** 2).sum() / len(shape)))
    centre[np.abs(centre) < 1e-9 * size] = 0
    radius = float(max(low[-1], 0) ** 0.5), float(high[-1] ** 0.5)
    return {"radius": radius, "centre": centre, "size": size, "low": low[:-1], "high": high[:-1], "shape": shape}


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
        return self.centre + self.unit * u[:-2].reshape(self.count, -1)

    def turn(self, u: Floats) -> float:
        return float(np.exp(u[-2] / TURN_WEIGHT))

    def parameters(self, u: Floats) -> Floats:
        p = self.system.p.copy()
        if self.span:
            p[self.index] = self.span.value(u[-1])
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

    @abstractmethod
    def anchor(self, u: Floats) -> None:
        """Fix the phase of later solutions by this one."""

    @abstractmethod
    def first_count(self, turn: float) -> int: ...

    @abstractmethod
    def describe(self, u: Floats, **known: object) -> Cycle:
        """Of the solution that was evaluated last."""
