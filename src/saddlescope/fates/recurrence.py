"""Measurements of an orbit that neither settles nor leaves: its averages, period, turning and sensitivity."""

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.brackets import bracket
from ..systems.orbits import Stepper
from .rules import CHAOTIC, Signature, separation, weights

_NEARLY = 1e-3  # of an orbit's size: more than any transient that its averages can miss


def principal_plane(z: Floats) -> Floats | None:
    """The points as complex numbers about their mean, in the plane that holds most of their spread."""
    centred = z - weights(len(z)) @ z
    _, sizes, directions = np.linalg.svd(np.nan_to_num(centred)[:: 1 + 2 * (z.size // 2**18)], full_matrices=False)
    if len(sizes) < 2 or not sizes[1] > 1e-7 * sizes[0] + 1e-150:
        return None
    return directions[0] / sizes[0] + 1j * directions[1] / sizes[1]


def period_of(stepper: Stepper, w: Floats, signature: Signature, longest: int) -> tuple[Floats | None, bool]:
    """One period of a map's orbit, if it repeats; and whether it nearly repeats sooner than that."""
    n, states = stepper.system.n, stepper(w, 2 * longest)
    gaps, tolerance = np.abs(states[:, :n] - w[:n]).max(axis=1) / signature.size, 10 * signature.resolution

    def period(tolerance: float) -> int | None:
        # A near miss of a quasi-periodic orbit drifts; a true period doesn't.
        returns = np.flatnonzero(gaps[:longest] <= tolerance)[:8] + 1
        return next((int(k) for k in returns if k > 1 and gaps[k - 1 :: k].max() <= tolerance), None)

    exact, near = period(tolerance), period(_NEARLY)
    misses = gaps[near - 1 :: near] if near and near != exact else gaps[:0]
    fading = len(misses) >= 16 and misses[-8:].max() < 1.2 * misses[:8].max()
    return states[:exact] if exact else None, bool(fading)


def turns_of_period(z: Floats) -> float:
    """Steps per turn of a periodic orbit: p/q if its points rotate in order, and otherwise its period."""
    plane, count = principal_plane(z), len(z)
    if plane is None:
        return float(count)
    rank = np.argsort(np.argsort(np.angle((z - z.mean(axis=0)) @ plane)))
    shifts = set((np.roll(rank, -1) - rank) % count)
    return count / float(min(*shifts, count - min(shifts))) if len(shifts) == 1 else float(count)


def steps_per_turn(stepper: Stepper, states: Floats, stride: int) -> float | None:
    """From the mean angle of one step, if the orbit really has a harmonic of that frequency."""
    n, w = stepper.system.n, weights(len(states))
    z, plane = states[:, :n], principal_plane(states[:, :n])
    if plane is None:
        return None
    # Real products: a complex one this thin is slow in a threaded BLAS.
    offsets = np.array([z, stepper(states, 1)[:, 0, :n]]) - w @ z
    here, following = offsets @ plane.real + 1j * (offsets @ plane.imag)
    turned = following * here.conj()
    typical = np.angle(turned.sum())
    angle = typical + w @ np.angle(turned * np.exp(-1j * typical))
    harmonic = abs((w * here * np.exp(-1j * angle * stride * np.arange(len(z)))).sum())
    # On a curve, states with nearly the same phase lie close together; on a torus they don't.
    ordered = z[np.argsort(angle * stride * np.arange(len(z)) % (2 * np.pi))]
    if np.median(np.linalg.norm(np.diff(ordered, axis=0), axis=1)) > (0.01 + 10 / len(z)) * np.linalg.norm(
        z.std(axis=0)
    ) * (1 if stepper.system.game.smooth else 10):
        return None
    return float(2 * np.pi / abs(angle)) if angle and harmonic > 0.1 * np.abs(here).mean() else None


def flow_period(stepper: Stepper, states: Floats, signature: Signature) -> tuple[float | None, bool]:
    """The time of a flow's first return to its own section, if it closes; and whether it nearly closes before."""
    velocities = stepper.system.motion(states) * stepper.system.sense
    speeds = np.linalg.norm(velocities, axis=1)
    typical = np.argsort(speeds)[len(speeds) // 2]
    start, normal = states[typical], velocities[typical] / speeds[typical]
    stride = float(np.linalg.norm(signature.deviation) / speeds.mean()) / 40 / stepper.tick
    path = stepper(start, 8192, stride)
    heights, nearly = (path - start) @ normal, False
    for i in np.flatnonzero((heights[:-1] < 0) & (heights[1:] >= 0))[:32]:

        def height(t: float, origin: Floats = path[i]) -> float:
            return float((stepper(origin, 1, t)[0] - start) @ normal)

        t = bracket(height, 0, stride, heights[i], heights[i + 1])[1]
        gap = np.abs(stepper(path[i], 1, t)[0] - start).max() / signature.size
        if gap <= 300 * signature.resolution + 1e-4 * (not stepper.system.game.smooth):
            return float(((i + 1) * stride + t) * stepper.tick), nearly
        nearly |= bool(gap <= _NEARLY)
    return None, nearly


def exponent(stepper: Stepper, states: Floats, size: float, longest: int) -> tuple[float, float] | None:
    """The top Lyapunov exponent per tick and its standard error, if neighbours keep separating exponentially."""

    def growth(pairs: int, stride: int) -> Floats:
        base = states[:: max(1, len(states) // pairs)][:pairs]
        return separation(stepper.system, lambda w: stepper(w, 1, stride)[:, -1], base, size)

    stride = 1
    with np.errstate(all="ignore"):
        while 48 * 8 * stride <= longest:
            rates = growth(8, stride)
            if not np.isfinite(rates).all() or rates.mean() < -0.5:
                return None
            if np.median(rates) > CHAOTIC:
                rates = growth(int(np.clip(longest // (48 * stride), 8, 2048)), stride) / stride
                return (float(rates.mean()), float(rates.std() / len(rates) ** 0.5)) if rates.mean() > 0 else None
            stride *= 4
    return None
