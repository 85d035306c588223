"""What an orbit that has nearly stopped has reached."""

import numpy as np

from ..numerics.arrays import Floats
from ..stability.local import Local
from ..systems import System


def stationary_near(system: System, w: Floats) -> Local | None:
    found = system.algebra.solutions(system, w[None, : system.n])
    return Local.of(system, system.algebra.with_dimension(system, found[0])) if found else None


def fixed_near(system: System, w: Floats) -> Local | None:
    found = system.algebra.rest_points(system, w[None])
    return Local.of(system, found[0]) if found else None


class Funnel:
    """Ellipsoids around an attracting point, in a norm that its linearisation contracts."""

    def __init__(self, local: Local) -> None:
        self.local, self.free = local, local.linearisation.moving.free
        self.norm: Floats = local.linearisation.contracting_norm  # type: ignore[assignment]

    @property
    def root(self) -> Floats:
        """R such that ‖R(w − w*)‖² is the level. It is huge on a variable that must be on its bound."""
        root = np.diag(np.full(len(self.free), 1e12))
        values, vectors = np.linalg.eigh(self.norm)
        root[np.ix_(self.free, self.free)] = (vectors * np.sqrt(values.clip(1e-30))).T
        return root

    def level(self, w: Floats) -> float:
        offset = (w - self.local.state)[self.free]
        return float(offset @ self.norm @ offset)

    @np.errstate(all="ignore")
    def contracts(self, level: float) -> bool:
        """Whether the real system moves inward at sampled points of this ellipsoid and of smaller ones."""
        system, size = self.local.system, int(self.free.sum())
        if not size or level == 0:
            return True
        random = np.random.default_rng(0)
        offsets = random.normal(size=(int(np.clip(3e7 / system.compiled.cost, 256, 2048)), size))
        # Half fill the ellipsoid, and half are spread over the smaller scales that those would miss.
        even = random.uniform(size=len(offsets))
        radii = np.where(np.arange(len(offsets)) % 2, (0.01 + 0.99 * even) ** 0.5, 10 ** (-3 * even))
        offsets *= (level**0.5 * radii / np.linalg.norm(offsets, axis=1))[:, None]
        states = np.tile(self.local.state, (len(offsets), 1))
        states[:, self.free] += np.linalg.solve(self.root[np.ix_(self.free, self.free)], offsets.T).T
        states[:, : system.n] = np.clip(states[:, : system.n], *system.game.constraint.hull)
        offsets, motion = (states - self.local.state)[:, self.free], system.motion(states)
        if motion[:, ~self.free].any():
            return False
        ahead = offsets + motion[:, self.free] / 2 if system.model == "map" else offsets
        return bool(((ahead @ self.norm * motion[:, self.free]).sum(axis=1) < 0).all())

    def captures(self, w: Floats) -> bool:
        return not (w - self.local.state)[~self.free].any() and self.contracts(self.level(w))
