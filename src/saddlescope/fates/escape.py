"""Whether an orbit that is still within range is on its way to infinity."""

from typing import Any

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.lyapunov import as_increment
from ..numerics.newton import inverse
from ..numerics.spectrum import Spectrum
from ..systems import System
from ..systems.orbits import Stepper
from .rules import weights


@np.errstate(all="ignore")
def linear_escape(system: System, states: Floats) -> Any:
    """Which states of an affine system diverge. Its increments obey a linear law, so the answer is exact."""
    discrete, matrix, motions = system.model == "map", system.jacobian(states[0]), system.motion(states)
    spectrum, sizes = Spectrum.of(matrix, discrete), np.abs(motions).max(axis=1)
    leaving = np.zeros(len(states), bool)
    if spectrum.decays:
        return leaving
    if spectrum.still.any():  # Where the motion can't vanish, the iterates drift for ever.
        offset = system.motion(0 * states[0])
        leaving |= np.abs(matrix @ inverse(matrix[None])[0] @ offset - offset).max() > 1e-6 * np.abs(offset).max()
    power = as_increment(matrix, discrete)
    # Squaring stops before rounding could pass for growth.
    for _ in range(int(np.log2(1e12 / np.abs(power).max())) if power.any() else 0):
        power = 2 * power + power @ power
        if not np.abs(power).max() < 1e100:
            break
        leaving |= np.abs(motions + motions @ power.T).max(axis=1) > 1e8 * sizes
    if spectrum.grows:
        left = np.linalg.eig(matrix.T)
        growing = left.eigenvectors[:, np.abs(left.eigenvalues - spectrum.eigenvalues[0]).argmin()]
        leaving |= np.abs(motions @ growing) > 1e-6 * sizes
    return leaving


def well_out(z: Floats, scale: float) -> Any:
    """Whether an orbit is far enough out to be tested. One that spirals shows its trend sooner."""
    turns = np.count_nonzero(np.diff(np.sign(z), axis=-2), axis=-2).max(axis=-1)
    return np.abs(z).max(axis=(-1, -2)) > np.where(turns > 40, 4, 100) * scale


@np.errstate(all="ignore")
def keeps_going(
    stepper: Stepper, states: Floats, earlier: Floats, ticks: int, probes: int, p: Floats | None = None
) -> Any:
    """For each orbit, whether the variables that have outgrown their `earlier` reach would go on if far larger."""
    system, n, samples = stepper.system, stepper.system.n, states.shape[1]
    reach = np.abs(states[..., :n]).max(axis=1)
    growing = (reach > 1.1 * earlier) & (reach > 1e-3 * reach.max(axis=1, keepdims=True))
    growing = np.pad(growing, [(0, 0), (0, system.size - n)])
    going = np.flatnonzero(growing.any(axis=1))

    def enlarged(w: Floats, factor: float | Floats) -> tuple[System, Floats]:
        """Samples of the orbits still going, in one batch, each with the memory that it would have there."""
        z = np.where(growing[going, None], factor * w[going], w[going])[..., :n]
        own = system if p is None else system.at(np.repeat(p[going], z.shape[1], axis=0))
        return own, own.rest(z.reshape(-1, n))

    for factor in (10, 1e3):
        if going.size:
            own, far = enlarged(states[:, -1:], factor)
            path = np.abs(stepper(far, samples, max(1, ticks // samples), own.p) * growing[going, None]).max(axis=2)
            early, late = (half.max(axis=1, initial=0) for half in np.array_split(path, 2, axis=1))
            going = going[~np.isfinite(path).all(axis=1) | (late > early)]
    for factor in np.logspace(0.5, 30, 40):
        if going.size:
            own, far = enlarged(states, factor)
            z, motion = (a.reshape(len(going), samples, -1) * growing[going, None] for a in (far, own.motion(far)))
            outward = (motion * (z + motion / 2 if system.model == "map" else z)).sum(axis=2) / (z * z).sum(axis=2)
            # Without memory the mean push must be outward; with it, a fresh start says little, so only inward counts.
            inward = (outward @ weights(samples) <= 0) & ((system.size == n) | ((outward < 0).mean(axis=1) > 0.9))
            going = going[~inward]
    # An orbit that drifts in a line stops at the first place that pushes back, however narrow, so the line is scanned.
    changes = np.diff(states[going], axis=1) * growing[going, None]
    straight = ((changes >= 0).all(axis=1) | (changes <= 0).all(axis=1)).all(axis=1)
    rotating, going = going[~straight], going[straight]
    if going.size:
        count = int(np.clip(100 * probes / system.compiled.cost, 16, probes))
        own, far = enlarged(states[:, -1:], np.logspace(0, 6, count)[:, None])
        pushes = (own.motion(far) * far).reshape(len(going), count, -1) * growing[going, None]
        going = going[~(pushes.sum(axis=2) < 0).any(axis=1)]
    return np.isin(np.arange(len(states)), np.r_[rotating, going])
