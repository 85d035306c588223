"""Why a branch of cycles goes no further."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..bifurcations.branches import Family
from ..fates.orbit import Orbit
from ..numerics.arrays import Floats
from ..numerics.brackets import bracket
from ..numerics.continuation import Solution, correct
from ..stability.local import Local
from ..systems import Map
from ..systems.orbits import Stepper
from .circles import Circle
from .loops import Cycle, Loop

AT_A_BOUND = "the cycle reaches a bound, and goes on with corners"
HALVING = "it meets the cycle of half its period"
_AFTER = {"chaotic": "is chaotic"} | {f: f for f in ("converges", "diverges", "stalls")}


@dataclass(frozen=True)
class Landmark:
    """Where a branch of cycles begins, ends, folds or changes stability."""

    type: str
    value: float
    reason: str | None = None
    point: Floats | None = None


class Stop(NamedTuple):
    solution: Solution
    cycle: Cycle


def why_it_stopped(loop: Loop, family: Family, stops: list[Stop], rising: bool) -> Landmark:
    u, cycle = stops[-1].solution.u, stops[-1].cycle
    value = float(cycle.value or 0)
    if cycle.room(loop.system.game.constraint.hull) <= 0.05:
        return Landmark("bound", value, AT_A_BOUND)
    if cycle.size < 0.02 * loop.scale:
        return Landmark("birth", value, point=cycle.centre)
    if loop.turn(u) > 1.5 * loop.turn(stops[0].solution.u) and (slow := slowing(loop, family, u, cycle)):
        # A flow's cycle may only pass close to a saddle. Where it ends in one, the parameter has all but stopped.
        earlier = next(s.u for s, _ in reversed(stops) if loop.turn(s.u) < 0.85 * loop.turn(u))
        if slow.type != "homoclinic" or loop.system.model == "map" or abs(u[-1] - earlier[-1]) < 0.005:
            return slow
    if not (isinstance(loop, Circle) and isinstance(loop.system, Map)):
        return Landmark("unresolved", value, "no cycle can be solved for beyond it")
    for offset in (3e-4, 1e-3, 3e-3, 1e-2, 3e-2) if cycle.attracting else ():
        beyond = loop.system.changed(loop.index or 0, family.span.value(u[-1] + offset * (1 if rising else -1)))
        w = loop.nodes(u)[0]
        outcome = Orbit(Stepper(beyond, w, operations=3e8), w).outcome()
        if outcome.period and outcome.steps_per_turn:
            turns = round(outcome.period / outcome.steps_per_turn)
            return Landmark("locking", value, f"beyond it the frequency locks at {turns}:{outcome.period:.0f}")
        if outcome.fate not in ("cycles", "undecided"):
            return Landmark(
                "breakdown", value, f"the circle loses its smoothness; beyond it the run {_AFTER[outcome.fate]}"
            )
    ratio = Fraction(1 / loop.turn(u)).limit_denominator(12)
    if abs(ratio - 1 / loop.turn(u)) < 0.05 / ratio.denominator**2 and ratio:
        return Landmark("locking", value, f"it is close to the resonance {ratio.numerator}:{ratio.denominator}")
    reason = f"{loop.count(u) // 2} harmonics no longer resolve the circle: it breaks down, or nears a narrow resonance"
    return Landmark("unresolved", value, reason)


def slowing(loop: Loop, family: Family, u: Floats, cycle: Cycle) -> Landmark | None:
    """A period grows without bound where the cycle runs into a saddle, or where a fold appears on it."""
    t = float(u[-1])
    speeds = np.linalg.norm(family.game.raw_field(cycle.shape, family.values(t)), axis=1)
    slowest = cycle.shape[speeds.argmin()]
    point = family.at(t).near(slowest)
    near = (0.02 if loop.system.model == "ode" else 0.1) * cycle.size
    if point and np.linalg.norm(point.z - slowest) < near:
        signs = Local.of(loop.system.at(loop.parameters(u)), point).spectrum.signs
        if (signs > 0).any() and (signs < 0).any():
            reason = "the cycle runs into a saddle, and its period grows without bound"
            return Landmark("homoclinic", cycle.value or 0.0, reason, point.z)
    seed = family.seed(slowest, t)
    way = np.r_[np.linalg.svd(family.evaluate(seed)[1][:, :-1]).Vh[-1], 0]

    def slope(distance: float) -> float:
        found = correct(family, seed + distance * way, way)
        found = found and correct(family, found.u, way)  # The tangent lags one iteration behind the point.
        return float(found.tangent[-1]) if found else 0.0

    reach = 0.1 * cycle.size / family.scale.max()
    if not (ends := (slope(-reach), slope(reach)))[0] * ends[1] < 0:
        return None
    fold = correct(family, seed + bracket(slope, -reach, reach, *ends)[0] * way, way)
    if fold is None or abs(fold.u[-1] - t) > 0.1:
        return None
    reason = "a fold of stationary points appears on the cycle, and its period grows without bound"
    return Landmark("saddle-node-on-cycle", float(family.span.value(fold.u[-1])), reason, family.point(fold.u))
