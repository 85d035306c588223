"""Branch and prune: cover a box by parts that hold no zero, parts that hold exactly one, and what is left."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from ..engines.clock import passed
from ..numerics.arrays import Bools, Floats
from ..numerics.intervals import Interval
from ..reasons import Reason
from .contraction import Step, isolate, newton, step
from .equations import Equations

_log = logging.getLogger(__name__)

WORK = 2e8
"""The usual allowance, in products of two intervals: a second or two. Counting it makes answers repeatable."""

_STAGE_COST = 2000  # Python's overhead for one array operation, in the same unit
_STEP_STAGES = 30  # the array operations of a round that are not the formula's
_BATCH_WORK = 1.5e6  # more at once would fall out of the cache
_REVIEWS = 1 / 64, 1 / 16, 1 / 4  # the shares of WORK at which to ask whether the rest is worth spending
_MAX_OPEN = 2_000_000  # sides of boxes
_ROUNDING = 1e-14  # A side this short, against its ends, can't usefully be cut.
_NEAREST_BOUND = 1e-60
_CONTRACTION = 0.3  # An operator that shrinks errors by this factor will probably prove a zero.
_PROBES = 16
_MAX_GAPS = 12


@dataclass(frozen=True)
class Gap:
    """A part of the search box that may hold more stationary points."""

    box: Floats
    """A row for each side."""
    reason: Reason


class Paving:
    """Every zero in the box lies in a box of `alone`, which holds exactly one zero or arc, or else in one of `left`."""

    def __init__(self, equations: Equations, box: Floats, finest: float) -> None:
        """No side is cut below `finest` times the box's, or times 1 if that is less."""
        self._equations = equations
        self._finest = finest
        box = equations.with_kinks(box)
        # Outwards, since the box's ends stand for decimals.
        self.box = equations.feasible(Interval.around(box[0], 0.0).hull(Interval.around(box[1], 0.0))[None])
        self.scale: Floats = np.where(self.box.defined[0], 2 * self.box.radius[0], box[1] - box[0])
        # The sides that a caller knows of: all but the kinks' slopes.
        self._public = np.r_[: equations.variables, equations.size : len(self.scale)]
        self._open = self.box[self.box.defined.all(axis=1)]
        self._stuck = self.box[:0]
        self.alone = self.box[:0]
        self.axes: Bools = np.zeros((0, len(self.scale)), dtype=bool)
        self.spent = 0.0
        self._stopped = Reason("search-stopped")

        sides = len(self.scale)
        self._box_cost = equations.cost + 60 + 12 * sides**2 + sides**3 / 20
        self._round_cost = _STAGE_COST * (equations.stages + _STEP_STAGES)

    @property
    def left(self) -> Interval:
        return Interval.joined([self._stuck, self._open])

    def run(self, work: float, deadline: float = math.inf, most: float = math.inf) -> None:
        """Until nothing is open, the work or the time is spent, or more than `most` boxes have a zero."""
        reviews = [share * WORK for share in _REVIEWS]
        batch = max(1, int(_BATCH_WORK / self._box_cost))
        while 0 < self._open.low.size < _MAX_OPEN and len(self.alone) <= most:
            boxes = self._open[:batch]
            self._open = self._open[batch:]
            self._open = Interval.joined([self._open, self._round(boxes)])
            if self.spent + len(self._open) * self._box_cost / 2 > work or passed(deadline):
                break
            if reviews and self.spent > reviews[0]:
                reviews.pop(0)
                if self._has_continuum():
                    self._stopped = Reason("search-met-continuum")
                    break
                if deadline == math.inf and self._is_hopeless(work):
                    break
        _log.debug(
            "paving: %d proved, %d stuck and %d open, for work %.3g",
            *(len(self.alone), len(self._stuck), len(self._open), self.spent),
        )

    def _round(self, boxes: Interval) -> Interval:
        """What is still open of these boxes, in smaller ones."""
        self.spent += self._round_cost + len(boxes) * self._equations.cost / 4
        boxes = self._equations.narrowed(boxes)
        self.spent += len(boxes) * self._box_cost
        result = step(self._equations, boxes, self.scale)
        settled = result.empty | self._prove(boxes, result)
        before = boxes[~settled]
        after = before.meet(result.image[~settled])

        cuttable = (after.radius > self._floor(after)) & (result.felt | ~result.smooth[:, None])[~settled]
        # A box that the operator has shrunk gets another turn, even if it is too small to cut.
        shrunk = ((after.radius < before.radius / 2) & (before.radius > self._floor(before))).any(axis=1)
        divisible = cuttable.any(axis=1)
        self._stuck = Interval.joined([self._stuck, after[~divisible & ~shrunk]])
        priority = _smear(result.slopes[~settled], after.radius, self.scale) * cuttable
        return Interval.joined([after[~divisible & shrunk], self._cut(after[divisible], priority[divisible])])

    def _floor(self, boxes: Interval) -> Floats:
        """The least radius worth cutting. It falls towards a bound, since entropy puts points very near one."""
        n = self._equations.size
        room = np.ones(boxes.low.shape)
        room[:, :n] = np.minimum(
            boxes.high[:, :n] - self._equations.lower.low, self._equations.upper.high - boxes.low[:, :n]
        )
        length = np.minimum(np.clip(room, _NEAREST_BOUND, 1.0), self.scale)
        return np.maximum(self._finest * length, _ROUNDING * boxes.largest)

    def _prove(self, boxes: Interval, result: Step) -> Bools:
        """Which boxes have all their zeros in a box that is now proved to hold just one."""
        promising = ~result.empty & result.smooth & (_spectral_bound(result.spread, boxes.radius) < _CONTRACTION)
        if result.axis.any():
            # An arc is known by its middle, which must be where a caller looks for it.
            slack = Interval.around(0.0, self._finest * self.scale)
            promising &= Interval(result.image.middle).inside(self.box + slack)
        rows = np.flatnonzero(promising)
        if rows.size:
            self.spent += self._round_cost + 2 * rows.size * self._box_cost
            proved, alone = isolate(self._equations, result.image[rows], self.scale, result.axis[rows])
            self.alone = Interval.joined([self.alone, alone[proved]])
            self.axes = np.concatenate([self.axes, result.axis[rows[proved]]])
            promising[rows] = proved
        return promising

    def _cut(self, boxes: Interval, priority: Floats) -> Interval:
        """In two; and again while there are so few boxes that a round's overhead outweighs them."""
        while True:
            side = np.arange(len(self.scale)) == priority.argmax(axis=1)[:, None]
            boxes = boxes.cut(side)
            priority = np.tile(np.where(side, priority / 2, priority), (2, 1))
            if not len(boxes) or (len(boxes) + len(self._open)) * self._box_cost > self._round_cost:
                return boxes

    def sample(self, count: int) -> Floats:
        """The middles of some of the boxes that are left."""
        left = self.left
        return left.middle[np.linspace(0, len(left) - 1, min(count, len(left))).astype(int)]

    def _has_continuum(self) -> bool:
        """Whether Newton's method finds many different zeros at which the equations are dependent."""
        ends = newton(self._equations, self.sample(_PROBES), 8)
        ends = ends[Interval(ends).inside(self.box + Interval.around(0.0, 1e-9 * self.scale))]
        expansion = self._equations.expand(Interval(ends))
        slopes = np.nan_to_num(expansion.slopes.middle * self.scale, posinf=0.0, neginf=0.0)
        rows = np.abs(slopes).max(axis=2)
        at_rest = (expansion.value.smallest <= 1e-13 * rows).all(axis=1)
        values = np.linalg.svd(slopes / np.where(rows > 0, rows, 1.0)[..., None], compute_uv=False)
        singular = ends[at_rest & (values[:, -1] < 1e-10)]
        return len(np.unique(np.round(singular / self.scale, 3), axis=0)) > _PROBES // 4

    def _is_hopeless(self, work: float) -> bool:
        """Whether the open volume, shrinking as it has, would outlast the work. So it goes with many variables."""
        volume = float(np.prod(2 * self._open.radius / self.scale, axis=1).sum())
        return volume ** (work / self.spent) > 0.5

    def gaps(self, boxes: Interval) -> list[Gap]:
        """A few boxes that cover these ones, each with why it was not settled."""
        hulls: list[Interval] = []
        while len(boxes):
            last = len(hulls) == _MAX_GAPS - 1
            group = np.ones(len(boxes), dtype=bool) if last else self._cluster(boxes)
            hulls.append(boxes[group].span())
            boxes = boxes[~group]
        return [Gap(box=np.c_[hull.low, hull.high][self._public], reason=self._why(hull)) for hull in hulls]

    def _cluster(self, boxes: Interval) -> Bools:
        """The first box, and those that a chain of near neighbours joins to it."""
        group = np.arange(len(boxes)) == 0
        while True:
            grown = ~boxes.misses(boxes[group].span() + Interval.around(0.0, self.scale / 64))
            if (grown == group).all():
                return group
            group = grown

    def _why(self, hull: Interval) -> Reason:
        if len(self._open) and (hull.radius > 1e-3 * self.scale)[self._public].any():
            return self._stopped
        smooth = step(self._equations, hull[None], self.scale).smooth[0] and self._equations.off_kinks(hull[None])[0]
        return Reason("gap-degenerate" if smooth else "gap-not-smooth")


def _spectral_bound(matrices: Floats, guess: Floats) -> Floats:
    """Collatz's bound on the spectral radius of non-negative matrices, from a positive guess at the Perron vector."""
    vector = guess[..., None]
    for _ in range(2):
        vector = guess[..., None] + matrices @ vector / _CONTRACTION
    return (matrices @ vector / vector).max(axis=(1, 2))


def _smear(slopes: Floats, radius: Floats, scale: Floats) -> Floats:
    """How much each side is to blame for the width of the equations, each of which has one vote to share out."""
    relative = radius / scale
    wild = ~np.isfinite(slopes)
    has_wild = wild.any(axis=2, keepdims=True)
    blame = np.where(has_wild, wild * relative[:, None], slopes * radius[:, None])
    votes = np.nan_to_num(blame / blame.sum(axis=2, keepdims=True))
    # Cutting never cures a kink, so such an equation has half a vote. Length breaks ties, and lets no side starve.
    return (np.where(has_wild, votes / 2, votes).sum(axis=1) + 1e-3) * relative**0.1
