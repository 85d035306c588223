"""What nearby runs do where no one Jacobian says it: under a step that changes, or one that has no Jacobian."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.spectrum import Spectrum
from ..systems import System
from ..systems.linearisation import Dense, Linearisation

_TIMES = 2.0 ** np.arange(8, 45, 4)
_SHARP = 1e5  # times its error: a growth rate this clear of rounding can be fitted with a power of k.
_LEVEL = 1e-3  # A fitted power of k this near zero is zero,
_FALLING = -0.05  # and one below this makes a finite sum, whatever factors of log k it hides.
_STRAIGHT = 0.02  # Two fits of one power agree within this.
_SLOW = 0.05  # Late steps' Jacobians differ by less than this share from one step to the next.
_DIGITS = 3  # Of a power: the fits allow no more.

_ORBITS, _STEPS, _BLOCKS = 16, 2000, 4
_DISTANCE = 1e-6  # Of the point's size. Curvature adds this share to a small orbit's motion, and rounding less.
_BIAS = 100 * _DISTANCE


@dataclass(frozen=True)
class Trend:
    """Leading axes are a batch. What is not known is NaN."""

    sign: Floats
    """1 if the distance from the point grows without end, −1 if it tends to zero, and 0 if it does neither."""
    rate: Floats
    """Per step, where the distance changes geometrically."""
    power: Floats
    """Where it goes like a power of k."""


def trend_at(linearisation: Linearisation) -> Trend | None:
    """None where the Jacobian is all that is needed."""
    system, shape = linearisation.system, linearisation.z.shape[:-1]
    if not system.clock and system.differentiable:
        return None
    found, known = np.full((*shape, 3), np.nan), dict[bytes, tuple[float, float, float]]()
    for row in np.ndindex(shape) if isinstance(linearisation, Dense) else []:
        one = system.select(row[0]) if row else system
        at = Dense(one, linearisation.z[row], linearisation.error[row], linearisation.face, linearisation.solution)
        key = (at.z.round(9) + 0.0).tobytes() + one.p.tobytes()  # Most rows of a batch are at the same few points.
        if key not in known:
            known[key] = _in_own_time(at) if system.clock else _of_small_orbits(at)
        found[row] = known[key]
    return Trend(sign=found[..., 0], rate=found[..., 1], power=found[..., 2])


_UNKNOWN = np.nan, np.nan, np.nan


def _in_own_time(at: Dense) -> tuple[float, float, float]:
    """Late steps change slowly, so the distance grows by the sum of their growth rates g(k).

    That sum is finite if k·g(k) falls, and it is p·log k if k·g(k) tends to p.
    """
    system, n = at.system, at.system.n
    schedule = system.method.schedule
    if "k" not in system.clock or (schedule and not schedule.cycle and np.isnan(schedule.decay)):
        return _UNKNOWN

    def when(k: float) -> Dense:
        return Dense(system.late(k), at.z, at.error, at.face, at.solution)

    steps = [when(k) for k in _TIMES]
    own = len(steps[-1].matrix) - n * len(system.clock)
    if not all(step.finite and step.rests and step.matrix.shape == steps[-1].matrix.shape for step in steps):
        return _UNKNOWN
    matrices = np.array([step.matrix[:own, :own] for step in steps])
    jumps = (np.abs(when(_TIMES[3] + i).matrix[:own, :own] - matrices[3]).max(initial=0) for i in (1, 2, 3))
    if max(jumps) > _SLOW * np.abs(matrices[3]).max(initial=0):
        return _UNKNOWN
    sign, rate, power = _summed(Spectrum.of(matrices, True)) if own else (-1.0, np.nan, np.nan)
    if "anchor" not in system.clock or sign != -1:
        return sign, rate, power
    # The anchor holds a run off the point by its pull over the step's own, so that has to vanish as well.
    pulls = np.array([np.abs(step.matrix[:own, own : own + n]).max(initial=0) for step in steps])
    offset = _powers(pulls / np.abs(np.linalg.eigvals(matrices)).min(axis=1, initial=np.inf), _TIMES)[-1]
    return (-1.0, np.nan, round(float(np.fmax(power, offset)), _DIGITS)) if offset < _FALLING else _UNKNOWN


def lasting_power(at: Linearisation, trend: Trend, seen: float) -> float | None:
    """The power that a run under changing steps keeps, if it keeps any, when it has been `seen` to follow one.

    Modes mix, and turn, so slowly that what is seen can be far off. It stands only if it is that of a single mode.
    """
    if np.isnan(trend.power):
        return None
    late = Dense(at.system.late(_TIMES[5]), at.z, at.error, at.face, at.solution)
    modes = _TIMES[5] * late.spectrum.growth
    alike = modes[np.abs(modes - seen) <= _LEVEL * abs(seen)]
    return float(f"{alike[0]:.{_DIGITS + 2}g}") if alike.size and alike[0] < trend.power else float(trend.power)


def _powers(values: Floats, times: Floats) -> Floats:
    return np.diff(np.log(np.abs(values))) / np.diff(np.log(times))


def _summed(spectrum: Spectrum) -> tuple[float, float, float]:
    """From the spectra at _TIMES."""
    growth, error = spectrum.growth[:, 0], spectrum.error[:, 0]
    if not spectrum.signs[:, 0].any():
        return 0.0, np.nan, np.nan
    sharp = np.flatnonzero(np.abs(growth) > _SHARP * error)[-3:]
    if len(sharp) < 3:  # It fell below rounding within a few samples, which is faster than 1/k.
        return (0.0, np.nan, np.nan) if sharp.size and sharp[-1] < 3 else _UNKNOWN
    totals = _TIMES[sharp] * growth[sharp]
    before, last = _powers(totals, _TIMES[sharp])
    sign = float(np.sign(totals[-1]))
    if (np.sign(totals) != sign).any() or (spectrum.signs[sharp[-1] :, 0] == -sign).any():
        return _UNKNOWN
    if max(before, last) < _FALLING and last < before + _STRAIGHT:
        return 0.0, np.nan, np.nan
    if last < -_LEVEL or abs(last - before) > _STRAIGHT:
        return _UNKNOWN
    if last <= _LEVEL:
        return sign, np.nan, float(f"{totals[-1]:.{_DIGITS + 2}g}")
    return sign, float(growth[sharp[-1]]) if abs(last - 1) <= _LEVEL else np.nan, np.nan


def _of_small_orbits(at: Dense) -> tuple[float, float, float]:
    """The step scales with the distance, so orbits are put back at one small distance after each of theirs."""
    system = at.system
    if system.has_memory:
        return _UNKNOWN
    growth, size = _rescaled_orbits(system, at.z)
    by_block = growth[len(growth) // 5 :].reshape(_BLOCKS, -1, _ORBITS).mean(axis=1)
    rates, errors = by_block.mean(axis=0), np.ptp(by_block, axis=0) + _BIAS * size
    if not ((rates > errors).any() or (rates < -errors).all()):
        return _UNKNOWN
    return float(np.sign(rates.max())), float(rates.max()), np.nan


def _rescaled_orbits(system: System, z: Floats) -> tuple[Floats, float]:
    """The logarithm of each one's growth in each step, and the size of a step relative to the distance."""
    distance = _DISTANCE * (1 + np.abs(z).max())
    offsets = system.constraint.project(z + distance * np.random.default_rng(0).normal(size=(_ORBITS, system.n))) - z
    growth, size = np.empty((_STEPS, _ORBITS)), 0.0
    for step in range(_STEPS):
        offsets[~offsets.any(axis=1)] = distance * np.cos(np.arange(system.n))  # It landed on the point.
        offsets *= distance / np.linalg.norm(offsets, axis=1, keepdims=True)
        move = system.motion(z + offsets)
        offsets = system.constraint.project(z + offsets + move) - z
        growth[step] = np.log(np.maximum(np.linalg.norm(offsets, axis=1) / distance, _DISTANCE))
        size += float(np.abs(move).max()) / distance / _STEPS
    return growth, size
