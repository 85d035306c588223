"""Sorting starts by where they end up, once the attractors are known: the work that threads and clusters share."""

from dataclasses import dataclass, replace
from functools import cached_property
from threading import Event
from typing import Any

import numpy as np

from ..engines.sieve import BROKEN, ESCAPED, RUNNING, Sieve, Trap
from ..numerics.arrays import Floats
from ..systems import Flow, Map
from ..systems.orbits import Stepper
from . import rules
from .census import FATES, census, failures
from .escape import linear_escape

LOST, NEUTRAL_ORBIT, NEUTRAL_POINT, UNSTABLE_POINT, WANDERING = range(BROKEN - 1, BROKEN - 6, -1)
"""Labels for ends that no trap can hold; an attractor's label is its number."""
UNTRAPPED = {
    "diverges": ESCAPED,
    "cycles": NEUTRAL_ORBIT,
    "converges": NEUTRAL_POINT,
    "stalls": UNSTABLE_POINT,
    "chaotic": WANDERING,
}


@dataclass(frozen=True)
class Sorter:
    system: Map | Flow
    box: Floats
    traps: list[Trap]
    horizon: int
    families: bool
    """Whether orbits that no trap takes get a census of their own."""

    @cached_property
    def scale(self) -> float:
        return max(1.0, float(np.abs(self.box).max()))

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(self.system, self.box[0] + np.outer([0.2, 0.4, 0.55, 0.9], self.box[1] - self.box[0]), wide=True)

    @cached_property
    def sieve(self) -> Sieve:
        return Sieve(self.traps, self.system.size, self.system.n, rules.FAR * self.scale)

    def __reduce__(self) -> tuple[Any, ...]:
        return Sorter, (self.system, self.box, self.traps, self.horizon, self.families)

    def until(self, horizon: int) -> "Sorter":
        """The same with another horizon, keeping what has been built."""
        other = replace(self, horizon=horizon)
        vars(other).update(sieve=self.sieve, stepper=self.stepper)
        return other

    @np.errstate(all="ignore")
    def __call__(self, starts: Floats, stop: Event | None = None) -> tuple[Any, Any]:
        """Each start's label and the ticks it took. No start's result depends on the others in its batch."""
        count, careful = len(starts), rules.can_fail(self.system) or self.system.model == "ode"
        labels, steps = np.full(count, RUNNING, np.int64), np.zeros(count, np.int32)
        states, ids, sizes = np.array(self.system.start(starts), order="C"), np.arange(count), np.zeros(count)
        # A round is short enough to stop promptly, and long enough for the sieve to cost little.
        longest, ticks = int(np.clip(2e7 / self.stepper.cost, 1, 2048)), 0
        share = max(min((trap.share for trap in self.traps), default=1), 0.03)  # A small trap is tried more often.
        ids = ids[: self.sieve(states, sizes, ids, labels)]
        while (
            ids.size
            and ticks < (self.horizon if self.traps or not self.families else 0)
            and not (stop and stop.is_set())
        ):
            stride = min(max(24, int(ticks * share) // 3), longest, self.horizon - ticks)
            before, ticks = states[: len(ids)], ticks + stride
            states, steps[ids] = np.ascontiguousarray(self.stepper(before, 1, stride)[:, 0]), ticks
            lost = np.flatnonzero(~np.isfinite(states).all(axis=1)) if careful else ids[:0]
            failed = ids[lost[~failures(self.stepper, before[lost], stride, None, self.scale)]] if lost.size else lost
            ids = ids[: self.sieve(states, sizes, ids, labels)]
            labels[failed] = LOST
        labels[labels == BROKEN] = ESCAPED
        if ids.size and not (stop and stop.is_set()):
            self._leftovers(states[: len(ids)], ids, labels, steps, stop)
        return labels.astype(np.int16), steps

    def patient(self, starts: Floats, factor: int = 32) -> Any:
        """The labels of starts that may linger on the edge of a basin."""
        slow = Sorter(self.system, self.box, self.traps, factor * self.horizon, False)
        vars(slow).update(sieve=self.sieve, stepper=self.stepper)
        return slow(starts)[0]

    def _leftovers(self, states: Floats, ids: Any, labels: Any, steps: Any, stop: Event | None) -> None:
        if self.system.affine:
            leaving = linear_escape(self.system, states)
            labels[ids[leaving]], states, ids = ESCAPED, states[~leaving], ids[~leaving]
        rows = max(1, 1024 // self.system.size)
        for first in range(0, len(ids) if self.families else 0, rows):
            part = slice(first, first + rows)
            found = census(self.stepper, states[part], None, max(16 * self.horizon, 2**13), self.scale, stop)
            # An orbit on an attractor that isn't known yet stays open, so that the attractor gets discovered.
            table = np.array([UNTRAPPED.get(fate, RUNNING) for fate in FATES])
            labels[ids[part]] = np.where(found.attracting, RUNNING, table[found.fate])
            steps[ids[part]] += found.steps
