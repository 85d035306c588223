"""The smallest changes that make a point attract, each confirmed by a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np

from ..bifurcations.branches import Branch
from ..errors import Unsuited
from ..methods import BUILT_IN, CHANGING
from ..methods.contract import Method, Ratios
from ..numerics.arrays import Floats
from ..stability.local import Local
from ..stability.steps import Interval, Stability
from ..systems import Map, System
from ..systems.linearisation import Dense
from ..systems.orbits import Stepper
from ..systems.stationarity import Stationary
from .penalty import PenaltyPath, penalty_branch

_DISTANCES = (1e-3, 1e-7)  # From which a run starts: an ordinary one, and one for a basin that is very small.
_ABOVE_ROUNDING = 1e-9  # Of the point's own size, which is added to those.
_CLOSED_IN = 1 / 20  # Of that distance: further than any transient of a neutral orbit would come.
_SAMPLES = 16  # of each stretch of a run
_BRIEF = 3000  # Steps that Python takes in about the time that compiling them would.
_LEFT = 1e6  # times that distance


@dataclass(frozen=True)
class Remedy:
    change: Literal["step", "ratio", "regularisation"]
    threshold: float
    """The nearest value at which the point turns attracting."""
    value: float
    """A round value just beyond it, with which the run converged."""
    rate: float
    point: Floats
    """Regularisation adds value·z to F, which moves the point to here."""


def confirmed(local: Local) -> bool:
    """Whether the point attracts, and a run from near it closes in."""
    return local.attracts and (local.linearisation.conclusive or any(_closes_in(local, size) for size in _DISTANCES))


def _closes_in(local: Local, size: float) -> bool:
    system, z = local.system, local.point.z
    direction = np.random.default_rng(0).normal(size=system.n)
    start = system.constraint.project(z + (size + _ABOVE_ROUNDING * np.abs(z)) * direction)
    distance, w = np.abs(start - z).max(), system.start(start)
    for path in islice(_stretches(system, w, np.log(_CLOSED_IN) / local.spectrum.rate), 10):
        reach = np.abs(path[-_SAMPLES // 4 :, : system.n] - z).max()
        if reach <= _CLOSED_IN * distance:
            return True
        if not reach < _LEFT * distance:
            break
    return False


def _stretches(system: System, w: Floats, duration: float) -> Iterator[Floats]:
    """Samples of one stretch of the run after another, each of about so many steps, or so much time."""
    if isinstance(system, Map) and duration <= _BRIEF and not system.solves:  # An interpreted solve is slow.
        while True:
            path = system.few_steps(w, _SAMPLES, int(duration / _SAMPLES) + 1)
            yield path
            w = path[-1]
    stepper = Stepper(system, w, operations=4e8)
    ticks = min(duration / stepper.tick, stepper.budget / 2)
    while stepper.left > 0:
        path = stepper(w, _SAMPLES, int(ticks / _SAMPLES) + 1)
        yield path
        w = path[-1]


def _just_inside(edge: float, far: float) -> float:
    """A short number about a tenth of the way beyond `edge`, towards the interval's `far` end."""
    room = min(0.2 * edge, abs(far - edge))
    target = edge + np.sign(far - edge) * room / 2
    roundings = (float(f"{target:.{digits}e}") for digits in range(17))
    return next(value for value in roundings if abs(value - target) <= room / 4)


def _nearest(local: Local, change: Literal["step", "ratio"], intervals: list[Interval]) -> Remedy | None:
    index = local.system.parameters.index(change)
    edges = [(edge, far) for interval in intervals for edge, far in (interval, interval[::-1]) if 0 < edge < np.inf]
    for edge, far in sorted(edges, key=lambda pair: abs(np.log(pair[0] / local.system.p[index]))):
        value = _just_inside(edge, far)
        changed = Local.of(local.system.changed(index, value), local.point)
        if confirmed(changed):
            return Remedy(change=change, threshold=edge, value=value, rate=changed.spectrum.rate, point=local.point.z)
    return None


def _regularisation(path: PenaltyPath) -> Remedy | None:
    if not path.stable:
        return None
    edge, far = path.stable
    value = _just_inside(edge, far) if edge else float(f"{far / 100:.0e}")
    changed = path.at(value)
    if not (changed and confirmed(changed)):
        return None
    return Remedy(
        change="regularisation", threshold=edge, value=value, rate=changed.spectrum.rate, point=changed.point.z
    )


class Adviser:
    """At one point, with the work that all methods there share."""

    def __init__(self, system: System, point: Stationary, box: Floats) -> None:
        self._system, self._point, self._box = system, point, box
        self._alternatives: dict[tuple[float, Ratios], list[str]] = {}

    @cached_property
    def _branch(self) -> Branch | None:
        return penalty_branch(self._system, self._point, self._box)

    def remedies(self, local: Local, steps: Stability | None) -> list[Remedy]:
        system, found = local.system, []
        if steps:
            found.append(_nearest(local, "step", steps.intervals))
        if "ratio" in system.knobs:
            assert isinstance(local.linearisation, Dense)
            ratio = system.method.ratio
            ratios = Stability(local.linearisation, system.parameters.index("ratio"), (ratio / 10, ratio * 30))
            found.append(_nearest(local, "ratio", ratios.intervals))
        if self._branch:
            found.append(_regularisation(PenaltyPath(system.method, self._branch)))
        return [remedy for remedy in found if remedy]

    def alternatives(self, system: System) -> list[str]:
        """The built-in methods, with their default options, that the point attracts at this system's step and ratio."""
        if system.method.step is None:
            return []
        setting = system.method.step, system.method.ratios
        if setting not in self._alternatives:
            methods = [
                rule(*setting)
                for rule in BUILT_IN.values()
                if not (rule.continuous or rule.assumes or rule.seeks or rule in CHANGING)
            ]
            drawn = [method for method in methods if self._draws_in(method)]
            self._alternatives[setting] = list(map(str, drawn))
        return self._alternatives[setting]

    def _draws_in(self, method: Method) -> bool:
        if method.rule.mirror and not self._system.constraint.simplices:
            return False
        try:
            return confirmed(Local.of(Map(self._system.game, method), self._point))
        except Unsuited:
            return False
