"""A map's periodic orbit: each node is the image of the one before."""

from collections.abc import Sequence

import numpy as np

from ..fates.rotation import turns_of_period
from ..numerics.arcs import scatter
from ..numerics.arrays import Floats
from ..numerics.tolerances import TINY
from .loops import GROWTH_ERROR, TURN_WEIGHT, Cycle, Loop, attracts


class PeriodicOrbit(Loop):
    birth = "flip"

    @property
    def planar(self) -> bool:
        """Its points are no curve, and can pass those of another orbit."""
        return False

    def counts(self, needed: int) -> Sequence[int]:
        """Only the orbit that leaves a point's flip starts from a rough curve."""
        return (2,)

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        nodes, system = self.nodes(u), self.system.at(self.parameters(u))
        unit = self.unit(len(nodes))
        rows = np.arange(nodes.size).reshape(nodes.shape)
        jacobian = np.eye(len(u) - 1, len(u))
        jacobian[rows[:, :, None], rows[:, None, :]] += system.jacobian(nodes)
        jacobian[rows, np.roll(rows, -1, axis=0)] -= 1
        if self.span:
            jacobian[:-1, -1] = system.sensitivity(nodes)[..., self.index].ravel() * (self.span.slope(u[-1]) / unit)
        gaps = system.motion(nodes) + (nodes - np.roll(nodes, -1, axis=0))
        return np.append(gaps / unit, u[-2] - TURN_WEIGHT * np.log(len(nodes))), jacobian

    def describe(self, u: Floats) -> Cycle:
        return self.of_states(self.nodes(u), u)

    def of_states(self, states: Floats, u: Floats) -> Cycle:
        """The states are given apart from u, so that one on a bound or a kink is not rounded off it."""
        system = self.system.at(self.parameters(u))
        monodromy = np.eye(system.size)
        for slope in system.jacobian(states):
            monodromy = monodromy + slope @ monodromy
        multipliers = np.linalg.eigvals(monodromy).astype(complex)
        multipliers = multipliers[np.argsort(-np.abs(multipliers))]
        growth = float(np.log(abs(multipliers[0]) + TINY))
        motion = system.motion(states)
        z = states[:, : system.n]
        return Cycle(
            method=self.label,
            model=system.model,
            attracting=attracts(growth, GROWTH_ERROR),
            steps_per_turn=turns_of_period(z),
            period=len(z),
            rate=growth / len(z),
            multipliers=multipliers,
            residual=float(np.abs(states + motion - np.roll(states, -1, axis=0)).max() / np.abs(motion).max()),
            value=self.value(u),
            **scatter(z),
        )
