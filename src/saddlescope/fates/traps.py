"""Traps: neighbourhoods of an attractor from which every sample reaches it. An orbit that enters one is stopped."""

from dataclasses import replace

import numpy as np

from ..engines.sieve import Trap
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.tolerances import EPS, TINY
from ..stability.local import Local
from ..systems.orbits import Stepper
from .trapping import TrappingRegion

_MARGIN = 1.5  # A trap is tested this many times further out than it reaches.
_CLEARANCE = 1.25  # Other points of interest lie at least this many times further out.
_MOST_SHRINKING = 1e-3  # A point of interest can lie on the attractor itself, as within a chaotic set.
_PROBE_WORK = 1e6  # operations for one step of all the probes of a tube
_RADII = 0.35 * 0.5 ** np.arange(11)  # of a tube, in units of its attractor's size
_FINITE_RADII = 0.35 * 0.5 ** np.arange(20)  # An orbit that converges to a few states meets however small a ball.
_CLOUD, _HELD_OUT = 2048, 128  # Samples that stand for a shape, and others that show how large its holes are.
_LEAST_GAP = 1e-4  # Of a shape's size: a probe this close has come to it.
_RAGGED = 0.1  # A shape with holes this large is a chaotic set, where a few misses prove nothing.


def distances(points: Floats, cloud: Floats) -> Floats:
    """From each point to the nearest of a cloud."""
    centre = cloud[0]
    a, b = points - centre, cloud - centre
    with np.errstate(all="ignore"):
        across, squares = -2 * b.T, (b * b).sum(axis=1)
        # Small blocks stay in the cache, and don't wake the BLAS's threads.
        blocks = np.array_split(a, 1 + len(a) * len(b) // 2**15)
        nearest = np.concatenate([(block @ across + squares).argmin(axis=1) for block in blocks])
        return np.linalg.norm(a - b[nearest], axis=1)


class Shape:
    """Samples of an attractor, in units of its size, and how close counts as on it."""

    def __init__(self, states: Floats, widths: Floats, finite: bool, size: float = TINY) -> None:
        """A `finite` one has no states but these. The `widths` of the box say how the variables' units compare."""
        n, aspect = len(widths), widths / widths.max()
        states = states[np.random.default_rng(0).choice(len(states), min(len(states), 2 * _CLOUD), replace=False)]
        # Each vector of a method's memory has units of its own.
        spans = np.maximum(states.std(axis=0), 0.1 * np.abs(states[0]) * (np.arange(states.shape[1]) >= n))
        self.unit = np.outer((spans.reshape(-1, n) / aspect).max(axis=1) + size, aspect).ravel()
        count = len(states) if finite else min(_CLOUD, len(states) - _HELD_OUT)
        self.cloud = states[:count] / self.unit
        self.others = states[count:][:_HELD_OUT] / self.unit
        self.gap = max(3 * float(distances(self.others, self.cloud).max(initial=0)), _LEAST_GAP)

    def misses(self, states: Floats) -> Floats:
        """How far each is from it, where 1 is the most that counts as on it."""
        return distances(states / self.unit, self.cloud) / self.gap

    def holds(self, states: Floats) -> Bools:
        return self.misses(states) <= 1


def ellipsoid(label: int, local: Local, largest: float) -> Trap | None:
    """The largest trapping region about a point, up to this radius."""
    region = TrappingRegion(local)
    for radius in largest * 0.5 ** np.arange(40):
        if region.contracts(_MARGIN * radius):
            return Trap(label=label, centres=local.state[None], root=region.root(radius))
    return None


def tube(label: int, shape: Shape, prober: Stepper, ticks: int) -> Trap | None:
    """The widest tube of balls such that samples from well outside it all come to the shape within `ticks`.

    Where a cycle grazes the edge of its basin no tube fits, and one round the rest of it has to do.
    """
    system, random, cloud = prober.system, np.random.default_rng(0), shape.cloud
    offsets = random.normal(size=(int(np.clip(_PROBE_WORK / prober.cost, 16, 256)), system.size))
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True)
    radii = _RADII if len(shape.others) else _FINITE_RADII
    for halvings in range(5 if len(shape.others) else 1):
        for radius in radii:
            if halvings and prober.left <= 0:
                return None
            bases = cloud[random.integers(len(cloud), size=len(offsets))]
            strays = _strays(shape, prober, bases + _MARGIN * radius * offsets, ticks)
            if not strays.size:
                cells = np.floor(cloud / (radius / 2)) @ random.random(system.size)
                centres = cloud[np.unique(cells, return_index=True)[1]]
                share = float((distances(shape.others, centres) < radius).mean()) if len(shape.others) else 1.0
                return Trap(label=label, centres=centres * shape.unit, root=1 / (radius * shape.unit), share=share)
        if len(strays) > 0.9 * len(bases):
            break
        cloud = cloud[np.argsort(distances(cloud, bases[strays]))[len(cloud) // 2 :]]
    return None


def _strays(shape: Shape, prober: Stepper, samples: Floats, ticks: int) -> Ints:
    """The rows of samples, in the shape's units, that don't come to it."""
    states, rows, n = samples * shape.unit, np.arange(len(samples)), prober.system.n
    states[:, :n] = prober.system.constraint.project(states[:, :n])
    # Memory that was pushed out of its range, such as a negative average of squares, is never met.
    states[:, n:] = np.where(shape.cloud[:, n:].min(axis=0) >= 0, np.abs(states[:, n:]), states[:, n:])
    excused = 0 if shape.gap < _RAGGED else 5
    for stride in (ticks // 32 + 1, ticks // 8 + 1, ticks):
        states = prober(states, 1, stride)[:, 0]
        away = ~shape.holds(states)
        states, rows = states[away], rows[away]
        if len(rows) <= excused:
            return rows[:0]
        if (lost := ~np.isfinite(states).all(axis=1)).any():
            return rows[lost]
    return rows


def shrunk(trap: Trap, factor: float) -> Trap:
    return trap if factor >= 1 else replace(trap, root=trap.root / factor)


def clear_of(trap: Trap, marks: Floats) -> Trap:
    """The trap, shrunk if need be to stay well away from these points z."""
    if not len(marks):
        return trap
    n = marks.shape[1]
    centres = trap.centres[:, :n]
    if trap.root.ndim == 1:
        nearest = distances(marks * trap.root[:n], centres * trap.root[:n]).min()
    else:  # The trap's shadow on the variables, whatever the memory.
        shadow, offsets = np.linalg.inv(trap.root)[:n], marks - centres[0]
        nearest = np.sqrt(np.vecdot(offsets @ np.linalg.pinv(shadow @ shadow.T, EPS**2), offsets).clip(0)).min()
    return shrunk(trap, max(nearest / _CLEARANCE, _MOST_SHRINKING))
