"""Closed orbits of a flow that have been solved for, and their measurements."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..numerics.arcs import DEGREE, PARTS, Arcs
from ..numerics.arrays import Floats, Ints
from .averages import Averages

Run = Callable[[Ints, Floats, int, Floats], Floats]
"""As `Batch.run`."""

_FIRST_ARCS = 4 * PARTS
_WINDINGS = np.array([2, 3, 5, 7])
_REPEATS = 1e-6  # Of its width: a cycle that comes this close to its start has closed.


class ClosedOrbits(NamedTuple):
    rows: Ints
    start: Floats
    ticks: Floats
    """In one period."""
    multiplier: Floats
    """The largest in size, apart from the trivial one."""

    def arcs(self, run: Run) -> Arcs:
        def path(owners: Ints, starts: Floats, ticks: Floats, samples: int) -> Floats:
            points = np.full((len(starts), 1 + samples, starts.shape[1]), np.nan)
            ahead = run(self.rows[owners], starts, samples, ticks / samples)
            points[:, 0], points[:, 1 : 1 + ahead.shape[1]] = starts, ahead
            return points

        paths = path(np.arange(len(self.rows)), self.start, self.ticks, _FIRST_ARCS * DEGREE)
        return Arcs.resolving(paths[:, None], self.ticks[:, None], path)

    def once_round(self, run: Run, width: float) -> "ClosedOrbits":
        """Of one orbit, whose near return may have come only after several turns."""
        ends = run(self.rows.repeat(len(_WINDINGS)), self.start.repeat(len(_WINDINGS), 0), 1, self.ticks / _WINDINGS)
        closes = np.abs(ends[:, 0] - self.start).max(axis=1) < _REPEATS * width
        if not closes.any():
            return self
        turns = _WINDINGS[closes.argmax()]
        return self._replace(ticks=self.ticks / turns, multiplier=self.multiplier ** (1 / turns)).once_round(run, width)


def averages_over(arcs: Arcs) -> Averages:
    """What `Averages.of` tends to on a long orbit."""
    mean = arcs.mean(arcs.points)
    offsets, n = arcs.points - mean[arcs.owners, :, None], mean.shape[1]
    askew = np.sqrt(arcs.mean(np.square(np.cos(np.arange(n)) @ offsets)) / n) if n > 2 else np.zeros(len(mean))
    return Averages(mean=mean, deviation=np.sqrt(arcs.mean(np.square(offsets))), askew=askew)
