"""Whether an orbit that is still within range is on its way to infinity."""

import numpy as np

from ..dynamics.orbits import Stepper
from ..dynamics.systems import Map, System
from ..engines.base import Floats
from .recurrence import weights
from .spectrum import Spectrum, as_increment


@np.errstate(all="ignore")
def linear_escape(system: System, w: Floats) -> str | None:
    """For an affine system the answer is exact: its increments obey a linear law, which can be squared."""
    discrete, matrix, motion = system.model == "map", system.jacobian(w), system.motion(w)
    spectrum = Spectrum.of(matrix, discrete)
    if spectrum.verdict == "attracting" or not motion.any():
        return None
    rows = np.abs(np.c_[matrix, motion]).max(axis=1, keepdims=True).clip(1e-300)
    rest = np.linalg.lstsq(matrix / rows, motion / rows[:, 0])[0]
    if (
        spectrum.still
        and np.abs((matrix @ rest - motion) / rows[:, 0]).max() > 1e-6 * np.abs(motion / rows[:, 0]).max()
    ):
        return "the game is linear and the gradient can't vanish, so the iterates drift for ever"
    power = as_increment(matrix, discrete)
    # Squaring stops before rounding could pass for growth.
    for _ in range(int(np.log2(1e12 / np.abs(power).max())) if power.any() else 0):
        power = 2 * power + power @ power
        if not np.abs(motion + power @ motion).max() <= 1e8 * np.abs(motion).max():
            return "the game is linear and the start excites a growing mode"
    if spectrum.verdict == "unstable" and np.abs(motion + power @ motion).max() > 1e-3 * np.abs(motion).max():
        left = np.linalg.eig(matrix.T)
        growing = np.abs(left.eigenvalues - spectrum.eigenvalues[0]).argmin()
        if abs(left.eigenvectors[:, growing] @ motion) > 1e-6 * np.linalg.norm(motion):
            return "the game is linear and the start excites a growing mode"
    return None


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
