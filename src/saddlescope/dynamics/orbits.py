"""Running a system forward, with a map and a flow counted alike in ticks."""

import numpy as np

from ..engines.base import Floats
from .systems import Flow, Map


class Stepper:
    """A tick is one step of a map, or a fixed time of a flow. `spent` counts steps, or an integrator's substeps."""

    def __init__(self, system: Map | Flow, start: Floats, budget: int | None = None, operations: float = 4e9) -> None:
        self.system, self._iterator = system, system.iterator
        self.tick, self.spent = 1.0, 0
        cost = self._iterator.cost
        if isinstance(system, Flow):
            self.tick = self._time_scale(start)
            self._floor = 1e-15 * min(1.0, np.abs(start).max()) + 1e-300
            cost += 18 * system.compiled.cost
        self.budget = budget or int(np.clip(operations / cost, 2**12, 2**26))

    def _time_scale(self, z: Floats) -> float:
        system = self.system
        if system.method.step is not None:
            return float(system.p[system.step_index])
        velocity = system.motion(z)
        with np.errstate(all="ignore"):
            probe = np.where(velocity.any(), velocity, 1.0)
            rate = np.abs(system.directional(1)(z, system.p, probe)).max() / np.abs(probe).max()
            rate = rate or np.abs(velocity).max()
        return float(0.05 / rate) if 0 < rate < np.inf else 0.05

    @property
    def left(self) -> int:
        return self.budget - self.spent

    def __call__(self, starts: Floats, samples: int, stride: float = 1) -> Floats:
        """Every `stride`-th state from one start or a batch. A flow's samples end early if its allowance does."""
        batch, system = np.atleast_2d(starts), self.system
        if isinstance(system, Map):
            self.spent += len(batch) * samples * int(stride)
            states = self._iterator(batch, system.p, samples, int(stride))
        else:
            allowance = max(self.left, self.budget // 4) // len(batch) + 2 * samples
            clock = np.tile([self.tick, allowance], (len(batch), 1))
            p = np.r_[system.p, stride * self.tick, self._floor]
            states = self._iterator(np.hstack([batch, clock]), p, samples, 1)
            running = (states[..., -1] > 0).all(axis=0)
            self.spent += int((allowance - states[:, -1, -1].clip(0)).sum())
            states = states[:, : running.sum() + 1, :-2]
        return states if starts.ndim == 2 else states[0]

    def path(self, start: Floats, steps: int) -> Floats:
        """The start and the next `steps` states, as far as they are finite."""
        if isinstance(self.system, Map):
            states = self._iterator(start[None], self.system.p, steps + 1, 1, lead=0)[0]
        else:
            states = np.vstack([start, self(start, steps)])
        # Once lost, a state stays lost, so a sound end vouches for the rest.
        return states if np.isfinite(states[-1]).all() else states[: np.isfinite(states).all(axis=1).argmin()]
