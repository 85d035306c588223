"""Every stationary point in a box: each is proved to exist and to be alone, and the rest of the box is excluded."""

import math
from dataclasses import dataclass

import numpy as np

from ..games.game import Game
from ..numerics.arrays import Floats, Ints
from ..numerics.intervals import Interval, up
from ..reasons import Reason
from .contraction import inflated, isolate, newton, step, tightened
from .equations import Equations, equations_of
from .paving import WORK, Gap, Paving

_FINEST = 2.0**-40
_MAX_PROVED = 5000  # boxes with a zero; a zero on a cut is in several
_MAX_SEEDS = 256
_LADDER = 2.0 ** -np.r_[0:8, 8:48:4]  # the radii at which a zero is tried for being alone, against the box's


@dataclass(frozen=True)
class Zero:
    point: Floats
    enclosure: Interval
    """Holds the exact point."""
    alone: Interval | None
    """Holds no other. None for a point on a kink, where some choice of subgradient makes F vanish."""

    @property
    def error(self) -> Floats:
        """In each variable, whether `point` is read as a float or as its shortest decimal."""
        return up((self.enclosure - self.point).largest + np.spacing(np.abs(self.point)))


@dataclass(frozen=True)
class Census:
    zeros: list[Zero]
    """Those in the box or within rounding of it, nearest the origin first."""
    gaps: list[Gap]
    """Any other stationary point in the box lies in one of these."""
    seeds: Floats
    """Places in the gaps, from which to look for such points."""

    @property
    def complete(self) -> bool:
        return not self.gaps


@np.errstate(all="ignore")
def prove_points(
    game: Game,
    values: Floats,
    box: Floats,
    guesses: Floats | None = None,
    *,
    work: float = WORK,
    deadline: float = math.inf,
) -> Census:
    """The stationary points at these parameter values, in the box whose lower and upper corners are the two rows.

    No `guesses` are needed, but points near them are proved even if the `work` or the time runs out first.
    Raises Unprovable if the game is not a formula, or is too long a one.
    """
    equations = equations_of(game, values)
    paving = Paving(equations, box, _FINEST)
    paving.run(work, deadline, _MAX_PROVED)
    left, alone = paving.left, paving.alone
    if len(left):
        starts = paving.sample(_MAX_SEEDS // game.size)
        starts = starts if guesses is None else np.vstack([equations.lifted(guesses), starts])
        alone = Interval.joined([alone, _isolated(equations, starts, paving.scale)])
    zeros, doubtful = _distinct(equations, alone, paving.scale)
    if len(left) < _MAX_PROVED:  # Among more, a few fewer would change nothing.
        for zero in zeros:
            left = left if zero.alone is None else left[~left[:, : game.size].inside(zero.alone)]
    inside = [zero for zero in zeros if not zero.enclosure.misses(paving.box[0, : game.size])]
    gaps = paving.gaps(Interval.joined([left, doubtful]))
    seeds = paving.sample(_MAX_SEEDS if gaps else 0)[:, : game.size]
    return Census(zeros=_nearest_first(inside), gaps=gaps, seeds=seeds)


@np.errstate(all="ignore")
def prove_near(game: Game, values: Floats, box: Floats, guesses: Floats) -> Census:
    """The points that Newton's method reaches from the guesses, with no search for others. The box sets the scale."""
    equations = equations_of(game, values)
    scale = np.ptp(equations.with_kinks(box), axis=0)
    zeros, _ = _distinct(equations, _isolated(equations, equations.lifted(guesses), scale), scale)
    gaps = [Gap(box=np.column_stack([z, z]), reason=Reason("point-not-isolated")) for z in guesses if not zeros]
    return Census(zeros=_nearest_first(zeros), gaps=gaps, seeds=guesses[:0])


def _nearest_first(zeros: list[Zero]) -> list[Zero]:
    return sorted(zeros, key=lambda zero: (round(float(np.linalg.norm(zero.point)), 9), *zero.point))


def _isolated(equations: Equations, guesses: Floats, scale: Floats) -> Interval:
    """Boxes that each hold exactly one zero, near where Newton's method takes the guesses."""
    ends = newton(equations, guesses, 6)
    first = step(equations, inflated(Interval(ends[np.isfinite(ends).all(axis=1)])), scale)
    proved, alone = isolate(equations, first.image, scale, first.axis)
    return alone[proved]


def _distinct(equations: Equations, alone: Interval, scale: Floats) -> tuple[list[Zero], Interval]:
    """The zeros of these boxes, once each; and the enclosures of any that can't be told from one of them."""
    n = equations.variables
    enclosures = tightened(equations, alone, scale)
    owner = _owners(enclosures[:, :n])
    firsts, group = np.unique(owner, return_inverse=True)
    widest = _widened(equations, enclosures[firsts], alone[firsts], scale)
    same = enclosures.inside(widest[group]) | enclosures[owner].inside(alone) | (owner == np.arange(len(owner)))
    points = _plainest(equations, enclosures[firsts])
    smooth = equations.off_kinks(widest)
    zeros = [
        Zero(point=points[k, :n], enclosure=enclosures[i, :n], alone=widest[k, :n] if smooth[k] else None)
        for k, i in enumerate(firsts)
    ]
    return zeros, enclosures[~same]


def _owners(boxes: Interval) -> Ints:
    """For each box, one that it meets, or itself. Those that own themselves don't meet each other."""
    # Boxes can meet only if their shadows on a line do, and on a skew one even a lattice's shadows are apart.
    shadows = boxes @ np.sqrt(np.arange(2.0, 2 + boxes.low.shape[1]))
    order = np.argsort(shadows.low)
    breaks = np.flatnonzero(shadows.low[order[1:]] > np.maximum.accumulate(shadows.high[order])[:-1])
    owner = np.arange(len(boxes))
    for chain in np.split(order, breaks + 1):
        while len(chain) > 1:
            apart = boxes[chain].misses(boxes[chain[0]])
            owner[chain[~apart]] = chain[0]
            chain = chain[apart]
    return owner


def _widened(equations: Equations, enclosures: Interval, alone: Interval, scale: Floats) -> Interval:
    """Round each zero, the widest box on a ladder that holds no other; failing that, the one already known."""
    widest = alone.copy()
    waiting = np.arange(len(alone))
    for rungs in np.array_split(_LADDER, 1 + len(alone) * len(scale) ** 2 // 200):
        if not (waiting.size and rungs.size):
            break
        trials = enclosures[waiting][:, None] + Interval.around(0.0, np.outer(rungs, scale))
        flat = trials.reshape(-1, len(scale))
        unique = (step(equations, flat, scale).unique & equations.off_kinks(flat)).reshape(len(waiting), -1)
        found = unique.any(axis=1)
        widest[waiting[found]] = trials[found, unique[found].argmax(axis=1)]
        waiting = waiting[~found]
    return widest


def _plainest(equations: Equations, enclosures: Interval) -> Floats:
    """A point in each enclosure. A bound or a short decimal there is usually the exact answer, and is no worse."""
    points = enclosures.middle
    for candidate in points.round(9), points.round(3), equations.lower.middle, equations.upper.middle:
        points = np.where((enclosures.low <= candidate) & (candidate <= enclosures.high), candidate + 0.0, points)
    return points
