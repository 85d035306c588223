"""Whether an orbit that is still within range is on its way to infinity."""

from typing import Any

import numpy as np

from ..dynamics.orbits import Stepper
from ..dynamics.systems import Map, System
from ..engines.base import Floats
from .roots import inverse
from .rules import weights
from .spectrum import Spectrum, as_increment


@np.errstate(all="ignore")
def linear_escape(system: System, states: Floats) -> Any:
    """Which states of an affine system diverge. Its increments obey a linear law, so the answer is exact."""
    discrete, matrix, motions = system.model == "map", system.jacobian(states[0]), system.motion(states)
    spectrum, sizes = Spectrum.of(matrix, discrete), np.abs(motions).max(axis=1)
    leaving = np.zeros(len(states), bool)
    if spectrum.verdict == "attracting":
        return leaving
    if spectrum.still:  # Where the motion can't vanish, the iterates drift for ever.
        offset = system.motion(0 * states[0])
        leaving |= np.abs(matrix @ inverse(matrix[None])[0] @ offset - offset).max() > 1e-6 * np.abs(offset).max()
    power = as_increment(matrix, discrete)
    # Squaring stops before rounding could pass for growth.
    for _ in range(int(np.log2(1e12 / np.abs(power).max())) if power.any() else 0):
        power = 2 * power + power @ power
        if not np.abs(power).max() < 1e100:
            break
        leaving |= np.abs(motions + motions @ power.T).max(axis=1) > 1e8 * sizes
    if spectrum.verdict == "unstable":
        left = np.linalg.eig(matrix.T)
        growing = left.eigenvectors[:, np.abs(left.eigenvalues - spectrum.eigenvalues[0]).argmin()]
        leaving |= np.abs(motions @ growing) > 1e-6 * sizes
    return leaving


@np.errstate(all="ignore")
def keeps_going(stepper: Stepper, states: Floats, earlier: Floats, ticks: int) -> bool:
    """Whether the variables that have been growing would still grow if they were far larger."""
    system, n = stepper.system, stepper.system.n
    reach = np.abs(states[:, :n]).max(axis=0)
    growing = np.zeros(system.size, bool)
    growing[:n] = (reach > 1.1 * np.abs(earlier[:, :n]).max(axis=0)) & (reach > 1e-3 * reach.max())
    if not growing.any():
        return False

    def enlarged(w: Floats, factor: float) -> Floats:
        z = np.where(growing, factor * w, w)[..., :n]
        return system.rest(z) if isinstance(system, Map) else z

    for factor in (10, 1e3):
        path = np.abs(stepper(enlarged(states[-1], factor), 1024, max(1, ticks // 1024))[:, growing])
        if np.isfinite(path).all() and not path[len(path) // 2 :].max() > path[: len(path) // 2].max():
            return False
    sample = states[:: max(1, len(states) // 1024)]
    for factor in np.logspace(0.5, 30, 40):
        far = np.where(growing, factor * sample, sample) if system.size == n else enlarged(sample, factor)
        z, motion = far[:, growing], system.motion(far)[:, growing]
        outward = (motion * (z + motion / 2 if system.model == "map" else z)).sum(axis=1) / (z * z).sum(axis=1)
        # Without memory the mean push must be outward; with it, a fresh start says little, so only inward counts.
        if weights(len(far)) @ outward <= 0 and (system.size == n or (outward < 0).mean() > 0.9):
            return False
    return True
