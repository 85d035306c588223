"""A system at its rest points, put before the judge."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..numerics.arrays import Floats
from ..numerics.spectrum import Spectrum
from ..systems import System
from ..systems.linearisation import Linearisation
from ..systems.stationarity import RestPoints, Stationary
from .judge import Evidence, Flags, Judgement, judge, verdicts
from .trends import Trend, trend_at


def _evidence(
    linearisation: Linearisation, trend: Trend | None, obstructed: Flags, degenerate: Flags, dimension: int = 0
) -> Evidence:
    system = linearisation.system
    return Evidence(
        spectrum=linearisation.spectrum,
        resolved=linearisation.resolved,
        obstructed=obstructed,
        defined=linearisation.defined,
        forgets=system.forgets,
        rests=linearisation.rests,
        degenerate=degenerate,
        dimension=dimension,
        linear=linearisation.linear,
        sheared=linearisation.linear and linearisation.sheared,
        iterative=linearisation.residual is not None,
        changing=bool(system.clock),
        differentiable=system.differentiable,
        trend=trend.sign if trend else np.nan,
    )


@dataclass(frozen=True)
class Local:
    """One system at one point."""

    point: Stationary
    linearisation: Linearisation

    @classmethod
    def of(cls, system: System, point: Stationary) -> "Local":
        return cls(point, system.algebra.linearise(system, point))

    @property
    def system(self) -> System:
        return self.linearisation.system

    @property
    def state(self) -> Floats:
        return self.linearisation.state

    @property
    def spectrum(self) -> Spectrum:
        return self.linearisation.spectrum

    @cached_property
    def trend(self) -> Trend | None:
        return trend_at(self.linearisation)

    @property
    def rate(self) -> float | None:
        """The growth rate per step, or per unit of time; None where the distance doesn't change geometrically."""
        rate = float(self.trend.rate) if self.trend else self.spectrum.rate
        return None if self.trend and np.isnan(rate) else rate / self.system.method.period

    @property
    def power(self) -> float | None:
        """The p for which the distance goes like kᵖ, under a step that changes."""
        return float(self.trend.power) if self.trend and np.isfinite(self.trend.power) else None

    @cached_property
    def judgement(self) -> Judgement:
        point = self.point
        evidence = _evidence(
            self.linearisation, self.trend, point.obstacle is not None, point.degenerate, point.dimension
        )
        return judge(evidence, point.obstacle, self.linearisation.residual)

    @property
    def attracts(self) -> bool:
        """By its Jacobian, which traps and remedies rely on."""
        return bool(self.spectrum.decays) and self.judgement.code == "modes-decay"  # The first is cheaper.


class Judged(NamedTuple):
    verdicts: NDArray[np.str_]
    rates: Floats


def judge_all(system: System, points: RestPoints) -> Judged:
    """A batch, with a row of the system for each point. Continua are not measured, so one on them is undecided."""
    found = Judged(verdicts=np.full(len(points), "attracting"), rates=np.empty(len(points)))
    obstructed = np.array([obstacle is not None for obstacle in points.obstacles], bool)
    for group, linearisation in system.algebra.linearise_all(system, points):
        trend = trend_at(linearisation)
        found.verdicts[group] = verdicts(_evidence(linearisation, trend, obstructed[group], points.degenerate[group]))
        found.rates[group] = (trend.rate if trend else linearisation.spectrum.rates) / system.method.period
    return found
