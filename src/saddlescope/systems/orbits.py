"""Running a system forward, with a map and a flow counted alike in ticks."""

import numpy as np

from ..numerics.arrays import Floats
from .base import System
from .integrator import ESCAPE

_LEEWAY = 200  # times the expected substeps, which an orbit in a batch may take


def _efficiency(system: System, cost: int) -> float:
    """Operations a second, relative to a scalar graph: JAX is fast on large arrays and slow on small ones."""
    return 1 if system.game.symbolic else min(max(cost / 1e5, 0.25), 10)


class Stepper:
    """A tick is one step of a map, or a fixed time of a flow. `spent` counts steps, or an integrator's substeps."""

    def __init__(
        self, system: System, start: Floats, budget: int | None = None, operations: float = 4e9, wide: bool = False
    ) -> None:
        """`start` sets a flow's scales. A `wide` stepper is for large batches, each orbit with its own allowance."""
        self.system, self._wide = system, wide
        self.tick, self.spent = 1.0, 0
        self.pace = 1.0
        """The steps that a tick is expected to take. A flow that has slowed down takes many ticks in one."""
        self.cost = system.iterator(wide).cost
        if not system.discrete:
            self.tick = self._time_scale(np.atleast_2d(start)[:64])
            self._floor = 1e-15 * min(1.0, np.abs(start).max()) + 1e-300
            self.cost += 18 * system.compiled.cost
        self.budget = budget or int(np.clip(operations * _efficiency(system, self.cost) / self.cost, 2**8, 2**26))

    def _time_scale(self, z: Floats) -> float:
        system = self.system.at(np.atleast_2d(self.system.p)[-1])
        if system.method.step is not None:
            return float(system.step)
        velocity = system.motion(z)
        with np.errstate(all="ignore"):
            probe = np.where(velocity.any(axis=1, keepdims=True), velocity, 1.0)
            rates = np.abs(system.directional(1)(z, system.p, probe)).max(axis=1) / np.abs(probe).max(axis=1)
        rates = np.fmax(rates, np.abs(velocity).max(axis=1) / (1 + np.abs(z).max(axis=1)))  # J can be all but zero.
        rates = rates[(rates > 0) & (rates < np.inf)]
        return float(0.05 / np.quantile(rates, 0.1)) if rates.size else 0.05

    @property
    def left(self) -> int:
        return self.budget - self.spent

    def __call__(self, starts: Floats, samples: int, stride: float = 1, p: Floats | None = None) -> Floats:
        """Every `stride`-th state from one start or a batch, with `p` in place of the system's parameters.

        A flow that uses up its allowance of substeps ends early; if the stepper is wide, that orbit turns NaN.
        """
        batch, p, iterator = np.atleast_2d(starts), self.system.p if p is None else p, self.system.iterator(self._wide)
        if self.system.discrete:
            self.spent += len(batch) * samples * int(stride)
            states = iterator(batch, p, samples, int(stride))
        else:
            share = max(self.left, self.budget // 4) // len(batch) + 2 * samples
            allowance = 10_000 + _LEEWAY * self.pace * samples * abs(stride) if self._wide else share
            clock = np.tile([self.tick, allowance], (len(batch), 1))
            timing = np.broadcast_to([stride * self.tick, self._floor, self.system.sense], (*p.shape[:-1], 3))
            states = iterator(np.hstack([batch, clock]), np.concatenate([p, timing], axis=-1), samples, 1)
            running = states[..., -1] > 0
            self.spent += int((allowance - states[:, -1, -1].clip(0)).sum())
            if self._wide:
                states[~running & (np.abs(states[..., :-2]).max(axis=-1) < ESCAPE)] = np.nan
            else:
                states = states[:, : running.all(axis=0).sum() + 1]
            states = states[..., :-2]
        # NumPy is slow along a short last axis, so one orbit is stored by variable.
        return states if starts.ndim == 2 else np.asfortranarray(states[0])

    def path(self, start: Floats, steps: int) -> Floats:
        """The start and the next `steps` states, as far as they are finite."""
        if self.system.discrete:
            states = self.system.iterator()(start[None], self.system.p, steps + 1, 1, lead=0)[0]
        else:
            states = np.vstack([start, self(start, steps)])
        # Once lost, a state stays lost, so a sound end vouches for the rest.
        return states if np.isfinite(states[-1]).all() else states[: np.isfinite(states).all(axis=1).argmin()]
