"""Every curve of stationary points in box × range, as one parameter varies.

    cover = cover_curves(game, values, index, (low, high), box)
    while len(cover.points):
        cover = cover.without([follow(cover.points[0])])  # and stop if that doesn't reach the point
    complete = not cover.gaps

A point of a curve is a row (z, parameter). Folds are covered like any other part. Where curves cross, as at a
pitchfork, no box holds just one arc, and a very small gap is left round the crossing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..games.game import Game
from ..numerics.arrays import Bools, Floats, Ints
from ..numerics.intervals import Interval
from ..reasons import Reason
from .contraction import isolate, newton, step, tightened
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
    paving: Paving

    @np.errstate(all="ignore")
    def without(self, curves: Sequence[Floats]) -> "Cover":
        """With only the arcs that none of the curves runs along. A curve is an array of its points, in order.

        Nearness is not enough. A curve's chord is corrected onto the true curve, which must then be in the arc's box.
        """
        starts = np.vstack([self.points[:0], *(curve[:-1] for curve in curves)])
        ends = np.vstack([self.points[:0], *(curve[1:] for curve in curves)])
        if not (len(starts) and len(self.points)):
            return self
        blocks = np.array_split(np.arange(len(self.points)), 1 + len(self.points) * len(starts) // _PAIRS)
        crossings = np.vstack([self._crossings(self.points[rows], self.axes[rows], starts, ends) for rows in blocks])
        rows = np.flatnonzero(np.isfinite(crossings).all(axis=1))
        corrected = newton(self.equations, crossings[rows], _CORRECTIONS, self.axes[rows])
        rounding = Interval.around(0.0, 1e-11 * self.scale)
        return self.dropping(rows[Interval(corrected).inside(self.arcs[rows] + rounding)])

    def dropping(self, rows: Ints) -> "Cover":
        kept = np.delete(np.arange(len(self.points)), rows)
        return replace(self, arcs=self.arcs[kept], axes=self.axes[kept], points=self.points[kept])

    @np.errstate(all="ignore")
    def unsettled(self) -> list[Gap]:
        """The gaps, and a few boxes round the arcs."""
        return self.gaps + [replace(gap, reason=Reason("arc-not-followed")) for gap in self.paving.gaps(self.arcs)]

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

    The `work` is spent here, once; taking followed curves out of the cover is cheap.
    Raises Unprovable if the game is not a formula, or is too long a one.
    """
    equations = equations_of(game, values, varied=index)
    paving = Paving(equations, np.column_stack([box, ends]), _FINEST)
    paving.run(work)
    arcs, axes, gaps = paving.alone, paving.axes, []
    for gap in paving.gaps(paving.left):
        # Where a curve leaves through an edge or a corner, the paving stops short of arcs whose middles lie outside.
        reach = (np.ptp(gap.box, axis=1) / paving.scale).max() * paving.scale
        hull = Interval.around(gap.box.mean(axis=1), reach)[None]
        axis = step(equations, hull, paving.scale).axis
        proved, alone = isolate(equations, hull, paving.scale, axis)
        if proved[0]:
            arcs, axes = Interval.joined([arcs, alone]), np.vstack([axes, axis])
        else:
            gaps.append(gap)
    middles = Interval.where(axes, Interval(arcs.middle), arcs)
    return Cover(
        arcs=arcs,
        axes=axes,
        points=tightened(equations, middles, paving.scale, axes).middle,
        gaps=gaps,
        seeds=paving.sample(_MAX_SEEDS),
        scale=paving.scale,
        equations=equations,
        paving=paving,
    )
