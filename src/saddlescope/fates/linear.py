"""The rule for affine systems. Their increments obey a linear law, so the answer is exact."""

from typing import NamedTuple

import numpy as np

from ..games.constraints import Face
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.lyapunov import as_increment
from ..numerics.newton import inverse, times
from ..systems import System
from ..systems.linearisation import Dense
from .batch import Batch
from .census import Ending

_SHOWN = 5  # Windows that are run first, so that a plot has something to show.
_EXCITED = 1e-6  # Of the motion: a smaller part along a mode may be rounding in the eigenvector.
_MOST_STEPS = 1e12  # times the system's time scale, after which rounding could pass for growth
_GROWN = 1e8  # More than any transient, and reached by growth in proportion to time within those steps.


class LinearFates(NamedTuple):
    diverging: Bools
    oscillating: Bools
    """A neutral rotating mode is excited."""


@np.errstate(all="ignore")
def linear_fates(system: System, states: Floats) -> LinearFates:
    z = np.zeros((*system.p.shape[:-1], system.n))
    law = Dense(system, z=z, error=z, face=Face.interior(system.n), solution=False)
    spectrum, motions = law.spectrum, system.motion(states)
    if spectrum.decays.all() or not law.finite.all():
        return LinearFates(diverging=np.zeros(len(states), bool), oscillating=np.zeros(len(states), bool))
    sizes = np.abs(motions).max(axis=1, keepdims=True)

    left = np.linalg.eig(law.matrix.swapaxes(-1, -2))
    places = np.abs(left.eigenvalues[..., None] - spectrum.eigenvalues[..., None, :]).argmin(axis=-1)
    excited = np.abs(times(left.eigenvectors.swapaxes(-1, -2), motions)) > _EXCITED * sizes

    def excites(modes: Bools) -> Bools:
        return np.asarray((excited & np.take_along_axis(modes, places, axis=-1)).any(axis=1))

    # Where the motion can't vanish anywhere, the iterates drift for ever.
    offset = system.motion(np.zeros((*z.shape[:-1], system.size)))
    unbalanced = times(law.matrix, times(inverse(law.matrix), offset)) - offset
    drifting = spectrum.still.any(axis=-1) & (np.abs(unbalanced).max(axis=-1) > _EXCITED * np.abs(offset).max(axis=-1))
    diverging = excites(spectrum.signs > 0) | drifting | _grows_in_time(law, motions)
    return LinearFates(diverging=diverging, oscillating=excites(spectrum.critical & ~spectrum.still) & law.resolved)


def _grows_in_time(law: Dense, motions: Floats) -> Bools:
    """By repeated squaring, which also sees the polynomial growth of a defective mode."""
    power, sizes = as_increment(law.matrix, law.system.discrete), np.abs(motions).max(axis=1)
    squarings = np.log2(_MOST_STEPS / np.abs(power).max(axis=(-1, -2)))
    grows = np.zeros(len(motions), bool)
    for k in range(int(np.max(squarings, initial=0, where=np.isfinite(squarings)))):
        power = 2 * power + power @ power
        later = np.abs(motions + times(power, motions)).max(axis=1)
        grows |= (k + 1 <= squarings) & ~law.spectrum.decays & (later > _GROWN * sizes) & (later < np.inf)
    return grows


def linear_law(batch: Batch, rows: Ints) -> None:
    """The start excites a mode that grows; or one that is neutral, and the others have died away."""
    window = batch.window
    if not batch.system.affine:
        return
    rows = rows[(batch.windows == _SHOWN) | window.ending[rows] | batch.newly_settled[rows]]
    if rows.size:
        fates = linear_fates(batch.system.select(rows), window.last[rows])
        batch.settle(rows[fates.diverging], Ending.LINEAR_GROWTH)
        batch.settle(rows[~fates.diverging & fates.oscillating & (window.sharpness[rows] > 0)], Ending.NEUTRAL_ORBIT)
