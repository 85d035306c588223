"""Every stationary point in a box: Krawczyk's test proves each one, and bisection excludes the rest of the box."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engines.clock import passed
from ..numerics.arrays import Floats
from ..numerics.intervals import Interval
from .field import ExactField

MAX_POINTS = 500
_MAX_OPEN = 100_000
_MAX_LISTED = 12
_FINEST = 2.0**-40  # of the search box, or of 1 if that is less


@dataclass(frozen=True)
class Zero:
    point: Floats
    enclosure: Interval
    """Holds the exact point."""
    alone: Interval
    """Holds no other."""


@dataclass(frozen=True)
class Gap:
    """A part of the search box that may hold more stationary points."""

    box: Floats
    reason: str


def _inverses(matrices: Floats) -> Floats:
    """Approximate ones. Any matrix is sound as a preconditioner."""
    usable = np.where(np.isfinite(matrices), matrices, 0.0)
    regular = np.isfinite(np.linalg.slogdet(usable).logabsdet)[:, None, None]
    return np.linalg.inv(np.where(regular, usable, np.eye(matrices.shape[-1])))


class Census:
    def __init__(self, field: ExactField, box: Floats) -> None:
        self._field, self._f = field, field.residual
        # Outwards, since the box's ends stand for decimals.
        self._box = Interval(Interval.around(box[0], 0.0).low, Interval.around(box[1], 0.0).high)
        self._width = box[1] - box[0]
        self.zeros: list[Zero] = []

    @property
    def within(self) -> list[Zero]:
        """Those in the box or within rounding of it, nearest the origin first."""
        found = [zero for zero in self.zeros if not zero.enclosure.misses(self._box)]
        return sorted(found, key=lambda zero: (round(float(np.linalg.norm(zero.point)), 9), *zero.point))

    def _krawczyk(self, boxes: Interval) -> tuple[Interval, Any]:
        """Boxes that hold every zero of the given ones; and whether a mean-value form rules a zero out."""
        centres = boxes.middle
        slopes, central, offsets = self._f(boxes)[1], self._f.value(Interval(centres)), boxes - centres
        inverses = Interval(_inverses(slopes.middle))
        images = centres - inverses.times(central) + (np.eye(len(self._width)) - inverses @ slopes).times(offsets)
        return images, (central + slopes.times(offsets)).misses(Interval(0.0))

    def _known(self, boxes: Interval) -> Any:
        known = np.zeros(len(boxes), bool)
        for zero in self.zeros:
            known |= boxes.inside(zero.alone)
        return known

    def isolate(self, guesses: Floats, deadline: float) -> None:
        """Add the zeros that Newton's method reaches from the guesses, where they can be proved."""
        for _ in range(6 if len(guesses) else 0):
            values, slopes = self._f(Interval(guesses))
            guesses = guesses - (_inverses(slopes.middle) @ values.middle[..., None])[..., 0]
        radii = np.outer(2.0 ** -np.r_[:10, 10 : 82 + max(np.log2(self._width.max()), 0) : 4], self._width)
        for guess in guesses[np.isfinite(guesses).all(axis=1)]:
            if len(self.zeros) >= MAX_POINTS or (self.zeros and passed(deadline)):
                return
            if self._known(Interval(guess[None]))[0]:
                continue
            boxes = Interval.around(guess, radii)
            images = self._krawczyk(boxes)[0]
            # A box that holds its own image holds exactly one zero. The boxes are nested, so it is the same one.
            proved = images.inside(boxes)
            if proved.any():
                enclosure = Interval(images.low[proved].max(axis=0), images.high[proved].min(axis=0))
                if all(enclosure.misses(zero.enclosure) for zero in self.zeros):
                    point = np.where(enclosure.smallest > 0, np.clip(guess, enclosure.low, enclosure.high), 0.0)
                    self.zeros.append(Zero(point, enclosure, boxes[proved][0]))

    def exclude(self, deadline: float) -> list[Gap]:
        """Search the whole box, and return what could be neither proved nor excluded."""
        boxes, stuck = self._box[None], list[Interval]()
        while 0 < len(boxes) < _MAX_OPEN:
            batch, boxes = boxes[: self._f.batch], boxes[self._f.batch :]
            images, empty = self._krawczyk(batch)
            keep = ~(empty | images.misses(batch) | self._field.barren(batch) | self._known(batch))
            batch, images = batch[keep], images[keep]
            self.isolate(images.middle[(images.radius < batch.radius / 2).all(axis=1)][:64], deadline)
            finest = (batch.radius < np.maximum(_FINEST * np.minimum(self._width, 1), 1e-14 * batch.largest)).all(
                axis=1
            )
            stuck.append(batch[finest])
            boxes = Interval.joined([boxes, batch[~finest].halves(self._width)])
            if passed(deadline):
                break
        left = Interval.joined([boxes, *stuck])
        return [self._gap(hull, len(boxes) > 0) for hull in self._hulls(left[~self._known(left)])]

    def _hulls(self, boxes: Interval) -> list[Interval]:
        """A few boxes that cover them all."""
        hulls: list[Interval] = []
        while len(boxes):
            group, size = np.arange(len(boxes)) < (1 if len(hulls) < _MAX_LISTED - 1 else len(boxes)), 0
            while group.sum() > size:
                size, hull = group.sum(), Interval(boxes.low[group].min(axis=0), boxes.high[group].max(axis=0))
                group = ~boxes.misses(hull + Interval.around(0.0, self._width / 64))
            hulls.append(hull)
            boxes = boxes[~group]
        return hulls

    def _gap(self, hull: Interval, unfinished: bool) -> Gap:
        if not self._f(hull[None])[1].defined.all():
            reason = "the game may not be smooth or finite here"
        elif unfinished and (hull.radius > 1e-3 * self._width).any():
            reason = "the search stopped early; more time helps, unless there is a continuum of points"
        else:
            reason = "F is too near 0 to tell, as at a degenerate point or a continuum"
        return Gap(np.column_stack([hull.low, hull.high]), reason)
