"""Every curve of stationary points in box × range, as one parameter varies.

    cover = cover_curves(game, values, index, (low, high), box)
    while len(seeds := cover.missed(followed)):
        followed.append(follow(seeds[0]))  # and stop if that doesn't reach the seed
    complete = not cover.gaps

A point of a curve is a row (z, parameter). Folds are covered like any other part. Where curves cross, as at a
pitchfork, no box holds just one arc, and a very small gap is left round the crossing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..games.game import Game
from ..numerics.arrays import Bools, Floats
from ..numerics.intervals import Interval
from .contraction import newton, tightened
from .equations import Equations, equations_of
from .paving import WORK, Gap, Paving

_FINEST = 2.0**-24  # At a crossing F is quadratic, so rounding hides much of what lies closer than this.
_MAX_SEEDS = 64
_SAG = 0.25  # the farthest that a followed curve strays from a chord, against the chord's length
_OVERHANG = 0.02  # of a chord, so that a curve's own ends count as followed
_CORRECTIONS = 5
_PAIRS = 500_000  # of an arc and a chord, at once


@dataclass(frozen=True)
class Cover:
    """Every stationary point in box × range lies on the one arc of a box in `arcs`, or else in one of the `gaps`."""

    arcs: Interval
    axes: Bools
    """For each box, the side over the whole of which its arc is a graph."""
    points: Floats
    """The middle of each arc, to within rounding."""
    gaps: list[Gap]
    """Each box has a row for each variable, and a last one for the parameter."""
    seeds: Floats
    """Places in the gaps, from which Newton's method may find more curves. They are not on curves themselves."""
    scale: Floats
    equations: Equations

    @np.errstate(all="ignore")
    def missed(self, curves: Sequence[Floats]) -> Floats:
        """A point on each arc that none of the curves runs along. A curve is an array of its points, in order.

        Nearness is not enough. A curve's chord is corrected onto the true curve, which must then be in the arc's box.
        """
        starts = np.vstack([self.points[:0], *(curve[:-1] for curve in curves)])
        ends = np.vstack([self.points[:0], *(curve[1:] for curve in curves)])
        if not (len(starts) and len(self.points)):
            return self.points
        blocks = np.array_split(np.arange(len(self.points)), 1 + len(self.points) * len(starts) // _PAIRS)
        crossings = np.vstack([self._crossings(self.points[rows], self.axes[rows], starts, ends) for rows in blocks])
        rows = np.flatnonzero(np.isfinite(crossings).all(axis=1))
        corrected = newton(self.equations, crossings[rows], _CORRECTIONS, self.axes[rows])
        rounding = Interval.around(0.0, 1e-11 * self.scale)
        return np.delete(self.points, rows[Interval(corrected).inside(self.arcs[rows] + rounding)], axis=0)

    def _crossings(self, points: Floats, axes: Bools, starts: Floats, ends: Floats) -> Floats:
        """For each point, the nearest place on a chord that is level with it along its axis; NaN if none is near."""
        axis = axes.argmax(axis=1)
        chords = ends - starts
        share = (points[axes][:, None] - starts.T[axis]) / chords.T[axis]
        arc, chord = np.nonzero(np.abs(share - 0.5) <= 0.5 + _OVERHANG)
        places = starts[chord] + share[arc, chord, None] * chords[chord]
        distance = np.linalg.norm((places - points[arc]) / self.scale, axis=1)
        near = np.flatnonzero(distance <= _SAG * np.linalg.norm(chords[chord] / self.scale, axis=1))
        near = near[np.argsort(distance[near])]
        found, first = np.unique(arc[near], return_index=True)
        crossings = np.full(points.shape, np.nan)
        crossings[found] = places[near[first]]
        return crossings


@np.errstate(all="ignore")
def cover_curves(
    game: Game, values: Floats, index: int, ends: tuple[float, float], box: Floats, *, work: float = WORK
) -> Cover:
    """Cover box × range, as `values[index]` runs between the `ends`. The box's two rows are its corners.

    The `work` is spent here, once; asking the cover what was `missed` is cheap.
    Raises Unprovable if the game is not a formula, or is too long a one.
    """
    equations = equations_of(game, values, varied=index)
    paving = Paving(equations, np.column_stack([box, ends]), _FINEST)
    paving.run(work)
    middles = Interval.where(paving.axes, Interval(paving.alone.middle), paving.alone)
    return Cover(
        arcs=paving.alone,
        axes=paving.axes,
        points=tightened(equations, middles, paving.scale, paving.axes).middle,
        gaps=paving.gaps(paving.left),
        seeds=paving.sample(_MAX_SEEDS),
        scale=paving.scale,
        equations=equations,
    )
