"""The interval Newton operator of Hansen and Sengupta, which is a sharper form of Krawczyk's.

It maps a box to one that holds all of its zeros. If that lies in the box's interior, there is exactly one zero. With
one unknown more than equations, one side of each box is its `axis`, and the same holds at each value along that side:
the box then holds exactly one arc of a curve.
"""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Bools, Floats
from ..numerics.intervals import EPS, Interval, total, up
from .equations import Equations, Expansion

_INFLATIONS = 3
_GROWTH = 1.25
_LEAST_RADIUS = 1e-120  # far above what intervals add for underflow
_MAX_TIGHTENINGS = 12


@dataclass(frozen=True)
class Step:
    """The operator, applied to a row of boxes."""

    image: Interval
    empty: Bools
    """The box holds no zero."""
    unique: Bools
    """It holds exactly one zero, or one arc."""
    smooth: Bools
    axis: Bools
    """For each side, whether the curve is taken as a graph over it."""
    spread: Floats
    """How far the preconditioned slopes are from the identity."""
    slopes: Floats
    """The sizes of the slopes themselves."""
    felt: Bools
    """For each side, whether some equation may change along it by more than its rounding error."""


def _inverses(matrices: Floats) -> Floats:
    """Approximate ones. Any matrix is sound as a preconditioner."""
    regular = np.isfinite(np.linalg.slogdet(matrices).logabsdet)
    return np.linalg.inv(np.where(regular[:, None, None], matrices, np.eye(matrices.shape[-1])))


def _axes(slopes: Floats, scale: Floats) -> Bools:
    """The side along which each curve runs fastest. At a fold that is a variable, and not the parameter."""
    tangents = np.linalg.qr((slopes * scale).mT, mode="complete").Q[..., -1]
    return np.arange(len(scale)) == np.abs(tangents).argmax(axis=1)[:, None]


def step(equations: Equations, boxes: Interval, scale: Floats, axis: Bools | None = None) -> Step:
    """`scale` is a typical length along each side."""
    expansion = equations.expand(boxes)
    n = equations.size
    radius = boxes.radius
    sizes = expansion.slopes.largest
    usable = np.isfinite(total(sizes) + expansion.value.largest)

    # An equation that can't be used gives way to one that says nothing: that zᵢ is somewhere along its side.
    anywhere = Interval(-radius, radius)
    value = Interval.where(usable, expansion.value, anywhere[:, :n])
    slopes = Interval.where(usable[..., None], expansion.slopes, Interval(np.eye(n, len(scale))))
    if len(scale) == n:
        axis = np.zeros(radius.shape, dtype=bool)
    else:
        axis = _axes(slopes.middle, scale) if axis is None else axis
        value = Interval.joined([value, anywhere[axis][:, None]], axis=1)
        slopes = Interval.joined([slopes, Interval(axis[:, None])], axis=1)

    preconditioner = _inverses(slopes.middle)
    matrix = preconditioner @ slopes
    offset = (preconditioner @ value[..., None])[..., 0]
    sides = np.arange(len(scale))
    pivots = matrix[:, sides, sides]
    spread = matrix.largest
    spread[:, sides, sides] = 0
    others = total(spread * radius[:, None])
    image = boxes.middle - (offset + Interval(-others, others)) * pivots.reciprocal()
    image = Interval.where(axis, boxes, image)
    spread[:, sides, sides] = (pivots - 1.0).largest

    smooth = usable.all(axis=1) & expansion.defined
    interior = (boxes.low < image.low) & (image.high < boxes.high)
    apart = offset.smallest > up(others + up(pivots.largest * radius))
    return Step(
        image=image,
        empty=apart.any(axis=1) | image.misses(boxes) | _keeps_sign(expansion, radius),
        unique=smooth & (interior | axis).all(axis=1),
        smooth=smooth,
        axis=axis,
        spread=spread * ~axis[:, None],
        slopes=sizes,
        felt=np.asarray(~(sizes * radius[:, None] <= expansion.value.radius[..., None]).all(axis=1)),
    )


def _keeps_sign(expansion: Expansion, radius: Floats) -> Bools:
    return np.asarray((expansion.value.smallest > total(expansion.slopes.largest * radius[:, None])).any(axis=1))


def inflated(boxes: Interval) -> Interval:
    return Interval.around(boxes.middle, _GROWTH * boxes.radius + 4 * EPS * boxes.largest + _LEAST_RADIUS)


def isolate(equations: Equations, boxes: Interval, scale: Floats, axis: Bools) -> tuple[Bools, Interval]:
    """Rump's ε-inflation: whether each box's zeros lie in a box that holds exactly one zero or arc, and those boxes."""
    proved = np.zeros(len(boxes), dtype=bool)
    alone = boxes.copy()
    waiting = np.arange(len(boxes))
    for _ in range(_INFLATIONS):
        if not waiting.size:
            break
        trials = Interval.where(axis[waiting], boxes, inflated(boxes))
        result = step(equations, trials, scale, axis[waiting])
        alone[waiting] = trials
        proved[waiting] = result.unique
        again = ~result.unique & (result.image.radius < 4 * trials.radius).all(axis=1)
        waiting = waiting[again]
        boxes = result.image[again]
    return proved, alone


def tightened(equations: Equations, boxes: Interval, scale: Floats, axis: Bools | None = None) -> Interval:
    """Boxes that each hold one zero, shrunk round it until rounding stops them."""
    boxes = boxes.copy()
    waiting = np.arange(len(boxes))
    for _ in range(_MAX_TIGHTENINGS):
        if not waiting.size:
            break
        before = boxes[waiting]
        after = before.meet(step(equations, before, scale, None if axis is None else axis[waiting]).image)
        boxes[waiting] = after
        waiting = waiting[(after.radius < 0.9 * before.radius - EPS * _LEAST_RADIUS**0.25 * scale).any(axis=1)]
    return boxes


def newton(equations: Equations, points: Floats, iterations: int, axis: Bools | None = None) -> Floats:
    """Newton's method in floating point, along all sides but the axis, by the shortest step."""
    for _ in range(iterations if len(points) else 0):
        expansion = equations.expand(Interval(points))
        slopes = np.nan_to_num(expansion.slopes.middle, posinf=0.0, neginf=0.0)
        if axis is not None:
            slopes = slopes * ~axis[:, None]
        rows = np.abs(slopes).max(axis=2, keepdims=True)
        rows[rows == 0] = 1
        points = points - (np.linalg.pinv(slopes / rows) @ (expansion.value.middle[..., None] / rows))[..., 0]
    return points
