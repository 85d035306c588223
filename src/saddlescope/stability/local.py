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


def _evidence(linearisation: Linearisation, obstructed: Flags, degenerate: Flags, dimension: int = 0) -> Evidence:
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
    def judgement(self) -> Judgement:
        point = self.point
        evidence = _evidence(self.linearisation, point.obstacle is not None, point.degenerate, point.dimension)
        return judge(evidence, point.obstacle, self.linearisation.residual)

    @property
    def attracts(self) -> bool:
        return bool(self.spectrum.decays) and self.judgement.verdict == "attracting"  # The first is cheaper.


class Judged(NamedTuple):
    verdicts: NDArray[np.str_]
    rates: Floats


def judge_all(system: System, points: RestPoints) -> Judged:
    """A batch, with a row of the system for each point. Continua are not measured, so one on them is undecided."""
    found = Judged(verdicts=np.full(len(points), "attracting"), rates=np.empty(len(points)))
    obstructed = np.array([obstacle is not None for obstacle in points.obstacles], bool)
    for group, linearisation in system.algebra.linearise_all(system, points):
        found.verdicts[group] = verdicts(_evidence(linearisation, obstructed[group], points.degenerate[group]))
        found.rates[group] = linearisation.spectrum.rates
    return found
