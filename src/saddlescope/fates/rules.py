"""The tests that decide a fate from a window of an orbit. Leading axes are a batch of orbits.

`run` puts one orbit to them, and `basins` and `phase` many at a time.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.tolerances import EPS
from ..systems import Map, System
from ..systems.integrator import ESCAPE

Fate = Literal["converges", "cycles", "diverges", "chaotic", "stalls", "undecided"]
FAR = 1e15
"""An orbit this many times further out than it began, and still growing, has diverged."""


def stride_for(ticks: int, samples: int) -> int:
    """A prime, so that no two windows sample a periodic orbit in the same way."""
    stride = -(-ticks // samples)
    while stride > 1 and any(stride % k == 0 for k in range(2, int(stride**0.5) + 1)):
        stride += 1
    return stride


def finite_rows(states: Floats) -> int:
    """How many states of one orbit come before the first that isn't finite."""
    return int(np.isfinite(states).all(axis=1).cumprod().sum())


def escaped(system: System, z: Floats, scale: float) -> Any:
    half = z.shape[-2] // 2
    early, late = (np.abs(part).max(axis=(-1, -2), initial=0) for part in (z[..., :half, :], z[..., half:, :]))
    last = np.abs(z[..., -1, :]).max(axis=-1)
    return ((late > early) & (last > FAR * scale)) | ((last >= ESCAPE) & (system.model == "ode"))


def can_fail(system: System) -> bool:
    """Whether anything but growth without bound can make a state not finite."""
    return system.can_fail


def overflowed(system: System, last: Floats, after: Floats, scale: float) -> Any:
    """Whether a step from `last` to a state that isn't finite was growth, rather than a pole, an edge or a solve."""
    source = system.game.symbolic
    poles = source and any(h.kind in ("pole", "power", "edge") for h in source.hazards)
    plain = not poles and isinstance(system, Map) and not system.solves
    far = np.abs(last[..., : system.n]).max(axis=-1) > FAR * scale
    return far | (not can_fail(system)) | (np.isinf(after).any(axis=-1) & plain)


def closeness(z: Floats, extent: Any) -> Any:
    """The distance below which an orbit now at z, having moved over `extent`, counts as still."""
    size = np.abs(z).max(axis=-1)
    return 1e-10 * np.minimum(extent, np.maximum(1.0, size)) + 16 * EPS * size


def tail(states: Floats) -> Floats:
    return states[..., -max(2, states.shape[-2] // 4) :, :]


def frozen(states: Floats) -> Any:
    """Whether nothing in the state moves beyond rounding."""
    return (np.ptp(tail(states), axis=-2) <= 4 * EPS * np.abs(states[..., -1, :]) + 1e-300).all(axis=-1)


def weights(count: int) -> Floats:
    """With these, averages over a quasi-periodic orbit converge faster than any power (Das and Yorke, 2018)."""
    t = (np.arange(count) + 0.5) / count
    bump = np.exp(-1 / (t * (1 - t)))
    return bump / bump.sum()


@dataclass(frozen=True)
class Signature:
    """Averages that are the same for every orbit on one attractor, however it is sampled."""

    mean: Floats
    deviation: Floats
    askew: Any = 0.0
    """The deviation along one oblique direction, which tells how the variables move together."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, z: Floats) -> "Signature":
        w, offsets = weights(z.shape[-2]), z - z[..., -1:, :]
        shift = w @ offsets
        offsets -= shift[..., None, :]
        n = z.shape[-1]
        askew = np.sqrt(np.square(offsets @ np.cos(np.arange(n))) @ w / n) if n > 2 else np.zeros(shift.shape[:-1])
        return cls(z[..., -1, :] + shift, np.sqrt(w @ np.square(offsets, out=offsets)), askew)

    def __getitem__(self, rows: Any) -> "Signature":
        return Signature(self.mean[rows], self.deviation[rows], self.askew[rows])

    @property
    def size(self) -> Any:
        return self.deviation.max(axis=-1)

    @property
    @np.errstate(all="ignore")
    def resolution(self) -> Any:
        """The smallest relative difference that rounding lets one see."""
        return 1e-9 + 300 * EPS * np.abs(self.mean).max(axis=-1) / np.maximum(self.size, 1e-300)

    @np.errstate(all="ignore")
    def distance(self, other: "Signature") -> Any:
        """Relative to the size of the orbit; infinite where the orbit is too small to measure."""
        change = np.maximum(np.abs(self.mean - other.mean), np.abs(self.deviation - other.deviation)).max(axis=-1)
        relative = np.maximum(change, np.abs(self.askew - other.askew)) / self.size
        return np.where((self.resolution < 1e-3) & (self.size < np.inf) & (relative >= 0), relative, np.inf)


def innermost(states: Floats, n: int) -> Floats:
    """The state furthest from the ends of every variable's range.

    A cycle may run close along the edge of its basin, such as an axis, and a nudge there would push it out.
    """
    states = states[..., :: 1 + states.shape[-2] // 256, :]
    z = states[..., :n]
    low, high = z.min(axis=-2, keepdims=True), z.max(axis=-2, keepdims=True)
    moving = high - low > 1e-6 * (high - low).max(axis=-1, keepdims=True)
    room = np.where(moving, np.minimum(z - low, high - z) / (high - low + 1e-300), 1).min(axis=-1)
    return np.take_along_axis(states, room.argmax(axis=-1)[..., None, None], axis=-2)[..., 0, :]


def nudged(system: System, w: Floats, orbit: Signature, amount: Any) -> Floats:
    """A state beside w: inward by a fraction of the orbit's size, or outward if that is negative, and askew."""
    z, askew = w[..., : system.n], np.random.default_rng(0).normal(size=system.n)
    move = orbit.mean - z + 0.5 * np.asarray(orbit.size)[..., None] * askew
    z = np.clip(z + np.asarray(amount)[..., None] * move, *system.game.constraint.hull)
    return np.concatenate([z, w[..., system.n :]], axis=-1)


ROUGH = 1e-4
"""Averages over an orbit with corners converge slowly, so at length this much drift counts as settled."""


@np.errstate(all="ignore")
def separation(system: System, advance: Any, base: Floats, size: Any) -> Floats:
    """The logarithm of how much each application of `advance` parts each orbit from a close neighbour."""
    n = system.n
    if system.model == "ode" and n <= 2:  # A flow in the plane has no room for chaos.
        return np.full(len(base), -1.0)
    # An integrator is less exact at corners, and its error must stay well below the gap.
    gap = (
        (1e-6 if system.model == "ode" and not system.game.smooth else 1e-8) * size
        + 1e3 * EPS * np.abs(base).max(axis=1)
    )[:, None]
    offset, logs = np.zeros_like(base), []
    offset[:, :n] = np.random.default_rng(0).normal(size=n)
    for _ in range(24):
        beside = advance(base + gap * offset / np.linalg.norm(offset[:, :n], axis=1, keepdims=True))
        base = advance(base)
        offset = beside - base
        logs.append(np.log(np.linalg.norm(offset[:, :n], axis=1) / gap[:, 0]))
    # Shear along a regular orbit parts neighbours too, but only at first.
    return np.mean(logs[8:], axis=0)


CHAOTIC = 0.7
"""A sustained separation above this is exponential: shear alone gives less than 0.1."""
