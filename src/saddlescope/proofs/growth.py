"""Growing a proved ball: cover what surrounds it with boxes, and follow each box until it has come nearer.

Every start in the grown ball then lies in one of finitely many boxes, each of which either enters a ball that was
proved before or gets closer to the centre by a fixed amount. So each start reaches the first ball, although its orbit
may leave the grown one on the way.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..engines.clock import passed
from ..numerics.arrays import Bools, Floats
from ..numerics.intervals import Interval, distance, down, length, stretch, total, up
from .field import Smooth
from .frames import Frame

_MAX_AGE = 1000
_MAX_WAITING = 1_000_000
_FINEST = 2.0**-17  # of a box's distance from the centre
_CLOSE_ENOUGH = 0.99  # of the distance to a start that seems not to converge
_WINDOW = 1.2  # Work far beyond the proved ball is wasted if the ball stops short of it.


@dataclass(frozen=True)
class Images:
    """Where boxes have got to: the start middle + radius·u is within `error` of centre + shape·u, for |uᵢ| ≤ 1.

    A box would grow at each turn of a spiral. The shape turns with the orbits, and the error is a ball.
    """

    low: Floats
    high: Floats
    centre: Floats
    shape: Floats
    error: Floats
    age: Floats
    swing: Floats
    """How far the centre's distance has strayed from `first`."""
    first: Floats
    """The centre's distance from the origin at the start."""

    @classmethod
    def of(cls, boxes: Interval, centre: Interval, shape: Interval) -> Self:
        return cls(
            low=boxes.low,
            high=boxes.high,
            centre=centre.middle,
            shape=shape.middle,
            error=up(length(centre.radius) + length(total(shape.radius))),
            age=np.zeros(len(boxes)),
            swing=np.zeros(len(boxes)),
            first=length(centre.middle),
        )

    @property
    def boxes(self) -> Interval:
        return Interval(self.low, self.high)

    @property
    def extent(self) -> Floats:
        return total(np.abs(self.shape))

    @property
    def farthest(self) -> Floats:
        return up(length(up(np.abs(self.centre) + self.extent)) + self.error)

    def __getitem__(self, rows: Bools) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))

    def __add__(self, other: Self) -> Self:
        return type(self)(*(np.concatenate([getattr(part, f.name) for part in (self, other)]) for f in fields(self)))

    def nearer(self) -> Bools:
        """Whether |image|² − |start|² < 0, expanded in u so that what the two share cancels."""
        boxes = self.boxes
        before = np.concatenate([boxes.middle[..., None], _diagonal(boxes.radius)], axis=-1)
        after = np.concatenate([self.centre[..., None], self.shape], axis=-1)
        change = (Interval(after) - before).T @ (Interval(after) + before)
        return up(_quadratic(change) + up(2 * self.error * self.farthest)) < 0


def _diagonal(rows: Floats) -> Floats:
    return rows[..., None] * np.eye(rows.shape[-1])


def _quadratic(forms: Interval) -> Floats:
    """An upper bound on (1, u)ᵀ form (1, u), for |uᵢ| ≤ 1."""
    sizes = (forms + forms.T).largest
    sizes[:, 0, 0] = 0
    return up(forms.high[:, 0, 0] + total(total(sizes)) / 2)


@dataclass(frozen=True)
class Dynamics:
    frame: Frame
    increment: Smooth
    remainder: Callable[[Interval], Interval] | None = None
    """What the increment leaves out, where it stands for a flow."""
    start: tuple[Frame, Smooth] | None = None
    """For starts that are not whole states: their own frame, and the state that each begins in."""

    def begin(self, boxes: Interval) -> Images:
        centre = Interval(boxes.middle)
        shape = Interval(_diagonal(boxes.radius))
        if self.start:
            own, first = self.start
            shape = self.frame.inverse @ first(own.outer(boxes))[1] @ own.axes @ shape
            centre = self.frame.inner(first.value(own.outer(centre)))
        return Images.of(boxes, centre, shape)

    def advance(self, images: Images) -> Images:
        """One step, by the mean value theorem."""
        hull = Interval.around(images.centre, up(images.extent + images.error[:, None]))
        values, slopes = self.frame.motion(self.increment, hull)
        # Across a jump there is no such theorem, and the increment's plain range has to do.
        smooth = slopes.defined.all(axis=(1, 2))
        move = self.frame.value(self.increment, images.centre)
        move[~smooth] = values[~smooth]
        slopes[~smooth] = Interval(0.0)
        if self.remainder:
            move = move + self.remainder(self.frame.outer(hull)) @ self.frame.inverse.T
        new = Images.of(images.boxes, move + images.centre, slopes @ images.shape + images.shape)
        carried = up(stretch(slopes + np.eye(hull.low.shape[1])) * images.error)
        swing = np.fmax(images.swing, np.abs(new.first - images.first))
        return replace(new, error=up(new.error + carried), age=images.age + 1, swing=swing, first=images.first)


def grow(dynamics: Dynamics, proved: float, ceiling: float, deadline: float) -> float:
    """The radius of a ball of starts that all reach the `proved` ball of states."""
    whole = dynamics.start is None
    size = len((dynamics.start[0] if dynamics.start else dynamics.frame).centre)
    batch = dynamics.increment.batch
    waiting = Interval(np.full((1, size), -ceiling), np.full((1, size), ceiling))
    near = distance(waiting)
    active = dynamics.begin(waiting[:0])
    while True:
        # Only here is anything concluded: no box nearer than this is still open.
        moving = distance(active.boxes)
        radius = float(min(ceiling, near.min(initial=np.inf), moving.min(initial=np.inf)))
        radius = max(float(down(radius)), proved if whole else 0.0)
        if whole:  # Starts are states, so the ball just proved is itself a target.
            proved = radius
        if radius >= ceiling * (1 - 1e-12) or passed(deadline) or len(near) > _MAX_WAITING:
            return radius
        active = active[moving < ceiling]
        # A small batch costs as much as a larger one, so spare room goes to farther boxes and finer cuts.
        spare = batch // 8 - len(active.age)
        due = min(int(np.count_nonzero(near <= _WINDOW * radius)), max(batch - len(active.age), batch // 8))
        queue = np.argsort(near, kind="stable")[: np.count_nonzero(near < ceiling)]
        chosen, others = np.split(queue, [max(due, spare)])
        fresh = waiting[chosen]
        waiting, near = waiting[others], near[others]
        fresh = fresh[~(length(fresh.largest) < proved)] if whole else fresh
        active = active + dynamics.begin(fresh)
        active = dynamics.advance(active[~(active.farthest < proved)])
        active = active[~((active.farthest < proved) | (whole and active.nearer()))]
        failed, ceiling = _triage(active, proved, ceiling, 1 / 32 if len(active.age) < batch // 4 else 1 / 2)
        pieces = active.boxes[failed].halves()
        pieces = pieces.halves() if len(pieces) < batch // 4 else pieces
        waiting = Interval.joined([waiting, pieces])
        near = np.r_[near, distance(pieces)]
        active = active[~failed]


def _triage(images: Images, proved: float, ceiling: float, coarsest: float) -> tuple[Bools, float]:
    """Which boxes to cut, and how far it is still worth going. Neither bears on what is proved."""
    now = length(images.centre)
    size = images.boxes.radius.max(axis=1)
    away = length(images.boxes.middle)
    blurred = ~(images.error < np.minimum(images.swing, np.maximum(now, proved) / 4)) | (size > coarsest * away)
    failed = blurred | (images.age >= _MAX_AGE)
    escapes = (images.age >= _MAX_AGE) | ((now > 2 * images.first) & (images.age > 8) & (size < away / 64))
    hopeless = failed & ((escapes & (size < away / 16)) | (size < _FINEST * away) | (size < 1e-30 * ceiling))
    return failed, float(min(ceiling, _CLOSE_ENOUGH * away[hopeless].min(initial=np.inf)))


def grow_invariant(frame: Frame, velocity: Smooth, proved: float, ceiling: float, deadline: float) -> float:
    """The radius of a ball in which a flow points inwards wherever it is outside the `proved` one."""
    size = len(frame.centre)
    boxes = Interval(np.full((1, size), -ceiling), np.full((1, size), ceiling))
    while 0 < len(boxes) < _MAX_WAITING and not passed(deadline):
        batch, boxes = boxes[: velocity.batch], boxes[velocity.batch :]
        values, slopes = frame.motion(velocity, batch)
        here = frame.value(velocity, batch.middle)
        shape = _diagonal(batch.radius)
        motion = Interval.joined([here[:, None], (slopes @ shape).T], axis=1).T
        inward = _quadratic(np.concatenate([batch.middle[:, None], shape], axis=1) @ motion) < 0
        done = inward | ((batch * values).sum().high < 0) | (length(batch.largest) < proved)
        away = length(batch.middle)
        outward = ~((here * batch.middle).sum().high < 0) & (away > proved)
        hopeless = ~done & (outward | (batch.radius.max(axis=1) < _FINEST * away))
        ceiling = float(min(ceiling, _CLOSE_ENOUGH * away[hopeless].min(initial=np.inf)))
        boxes = Interval.joined([boxes, batch[~done].halves().halves()])
        near = distance(boxes)
        boxes = boxes[np.argsort(near)[: np.count_nonzero(near < ceiling)]]
    return max(proved, float(down(min(ceiling, distance(boxes).min(initial=np.inf)))))
