"""Arrays of intervals that hold the exact result, whatever the rounding.

Only +, −, ×, ÷ and √ are done in floating point, where IEEE 754 bounds their error. NaN stands for "perhaps not
defined", and fails every comparison.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from .arrays import Bools, Floats

EPS = 2.0**-52
_TINY = 2.0**-500  # covers underflow, and its square is not a slow subnormal number


def up(x: Floats | float) -> Floats:
    """At least the next float above x."""
    return x + (np.abs(x) * EPS + _TINY)


def down(x: Floats | float) -> Floats:
    return x - (np.abs(x) * EPS + _TINY)


class Interval:
    __slots__ = ("high", "low")
    __array_ufunc__ = None  # so that an array on the left defers to us

    def __init__(self, low: Any, high: Any = None) -> None:
        self.low: Floats = np.asarray(low, dtype=float)
        self.high: Floats = self.low if high is None else np.asarray(high, dtype=float)

    @classmethod
    def around(cls, middle: Floats | float, radius: Floats | float) -> Interval:
        return cls(down(middle - radius), up(middle + radius))

    @classmethod
    def exactly(cls, value: Fraction) -> Interval:
        if abs(value) > 1e308:
            return cls(1e308, np.inf) if value > 0 else cls(-np.inf, -1e308)
        nearest = float(value)
        return cls(nearest) if nearest == value else cls.around(nearest, 0.0)

    @classmethod
    def joined(cls, parts: Sequence[Interval], axis: int = 0) -> Interval:
        return cls(np.concatenate([p.low for p in parts], axis), np.concatenate([p.high for p in parts], axis))

    @classmethod
    def where(cls, condition: Bools, chosen: Interval, other: Interval) -> Interval:
        return cls(np.where(condition, chosen.low, other.low), np.where(condition, chosen.high, other.high))

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, index: Any) -> Interval:
        return Interval(self.low[index], self.high[index])

    def __setitem__(self, index: Any, value: Interval) -> None:
        self.low[index] = value.low
        self.high[index] = value.high

    def copy(self) -> Interval:
        return Interval(self.low.copy(), self.high.copy())

    def broadcast(self, *shape: int) -> Interval:
        return Interval(np.broadcast_to(self.low, shape), np.broadcast_to(self.high, shape))

    def reshape(self, *shape: int) -> Interval:
        return Interval(self.low.reshape(shape), self.high.reshape(shape))

    @property
    def T(self) -> Interval:
        return Interval(self.low.mT, self.high.mT)

    @property
    def middle(self) -> Floats:
        return (self.low + self.high) / 2

    @property
    def radius(self) -> Floats:
        """About `middle`."""
        middle = self.middle
        return up(np.maximum(self.high - middle, middle - self.low))

    @property
    def largest(self) -> Floats:
        """Of the absolute value."""
        return np.maximum(-self.low, self.high)

    @property
    def smallest(self) -> Floats:
        return np.maximum(np.maximum(self.low, -self.high), 0.0)

    @property
    def defined(self) -> Bools:
        return self.low <= self.high

    def only(self, where: Bools) -> Interval:
        """Not defined elsewhere."""
        return Interval(np.where(where, self.low, np.nan), np.where(where, self.high, np.nan))

    def inside(self, other: Interval) -> Bools:
        """Whether each box, along the last axis, lies in the other's interior."""
        return np.asarray(((other.low < self.low) & (self.high < other.high)).all(axis=-1))

    def misses(self, other: Interval) -> Bools:
        return np.asarray(((self.high < other.low) | (other.high < self.low)).any(axis=-1))

    def meet(self, other: Interval) -> Interval:
        """The intersection. Where the other is not defined, it takes nothing away."""
        other = other.only(other.defined)
        return Interval(np.fmax(self.low, other.low), np.fmin(self.high, other.high))

    def hull(self, other: Interval) -> Interval:
        return Interval(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def span(self) -> Interval:
        """The hull of a row of boxes."""
        return Interval(self.low.min(axis=0), self.high.max(axis=0))

    def maximum(self, other: Operand) -> Interval:
        other = _lifted(other)
        return Interval(np.maximum(self.low, other.low), np.maximum(self.high, other.high))

    def minimum(self, other: Operand) -> Interval:
        return -(-self).maximum(-_lifted(other))

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)

    def __add__(self, other: Operand) -> Interval:
        other = _lifted(other)
        return Interval(down(self.low + other.low), up(self.high + other.high))

    def __sub__(self, other: Operand) -> Interval:
        return self + -_lifted(other)

    def __rsub__(self, other: Operand) -> Interval:
        return -self + other

    def __mul__(self, other: Operand) -> Interval:
        other = _lifted(other)
        a, b = self.low * other.low, self.high * other.low
        low, high = np.minimum(a, b), np.maximum(a, b)
        if other.high is not other.low:
            a, b = self.low * other.high, self.high * other.high
            low, high = np.minimum(low, np.minimum(a, b)), np.maximum(high, np.maximum(a, b))
        return Interval(down(low), up(high))

    __radd__, __rmul__ = __add__, __mul__

    def reciprocal(self) -> Interval:
        return Interval(down(1 / self.high), up(1 / self.low)).only(self.smallest > 0)

    def sqrt(self) -> Interval:
        return Interval(down(np.sqrt(self.low)), up(np.sqrt(self.high))).only(self.low >= 0)

    def __pow__(self, n: int) -> Interval:
        """For n ≥ 1. The power is taken of each end, so that x² knows its two factors are one number."""
        if n % 2:
            return Interval(_power(Interval(self.low), n).low, _power(Interval(self.high), n).high)
        result = _power(Interval(self.smallest, self.largest), n)
        return Interval(np.maximum(result.low, 0.0), result.high)

    def __matmul__(self, other: Operand) -> Interval:
        """In midpoint and radius. A sum of n products, in any order, errs by less than n·EPS of their sizes."""
        other = _lifted(other)
        a, b = self.middle, other.middle
        spread = other.radius
        slack = (self.low.shape[-1] + 4) * EPS
        radius = np.abs(a) @ (spread + slack * np.abs(b))
        if self.high is not self.low:
            radius = radius + self.radius @ (np.abs(b) + spread)
        return Interval.around(a @ b, up(radius * (1 + slack)))

    def __rmatmul__(self, other: Operand) -> Interval:
        return _lifted(other) @ self

    def times(self, vectors: Operand) -> Interval:
        """Each matrix times its vector."""
        return (self @ _lifted(vectors)[..., None])[..., 0]

    def sum(self) -> Interval:
        """Along the last axis."""
        return sum((self[..., i] for i in range(1, self.low.shape[-1])), self[..., 0])

    def cut(self, side: Bools) -> Interval:
        """A row of boxes, each halved across its marked side. The halves share the cut, so nothing falls between."""
        lower = Interval(self.low, np.where(side, self.middle, self.high))
        upper = Interval(np.where(side, self.middle, self.low), self.high)
        return Interval.joined([lower, upper])

    def halves(self) -> Interval:
        """A row of boxes, each cut across its longest side."""
        return self.cut(np.arange(self.low.shape[1]) == np.argmax(self.high - self.low, axis=1)[:, None])


Operand: TypeAlias = Interval | Floats | float


def _lifted(value: Operand) -> Interval:
    return value if isinstance(value, Interval) else Interval(value)


def _power(x: Interval, n: int) -> Interval:
    if n == 1:
        return x
    half = _power(x, n // 2)
    return half * half * x if n % 2 else half * half


def total(sizes: Floats) -> Floats:
    """An upper bound on the sum of non-negative numbers, along the last axis."""
    ones = np.ones(sizes.shape[-1])
    return up(sizes @ ones * (1 + (len(ones) + 2) * EPS))


def length(sizes: Floats) -> Floats:
    """An upper bound on the Euclidean norm, along the last axis."""
    return up(np.sqrt(total(up(sizes * sizes))))


def distance(boxes: Interval) -> Floats:
    """A lower bound on each box's distance from the origin."""
    return down(np.sqrt(np.maximum((boxes**2).sum().low, 0.0)))


def stretch(matrices: Interval) -> Floats:
    """A quick upper bound on the spectral norm, which is sharp for rotations."""
    return up(np.sqrt(total((matrices.T @ matrices).largest).max(axis=-1)))


def lowest(matrices: Interval) -> Floats:
    """A lower bound on the eigenvalues of every symmetric matrix in each enclosure; −∞ where none is found.

    LAPACK only proposes the bound. It stands if Cholesky's elimination, in intervals, finds every pivot positive.
    """
    size = matrices.low.shape[-1]
    middle = (matrices.middle + matrices.middle.mT) / 2
    middle = np.where(np.isfinite(middle), middle, 0.0)
    values = np.linalg.eigvalsh(middle)
    bound = values[..., 0] - 64 * size * EPS * np.abs(values).max(axis=-1) - 1e-140
    rest = Interval(middle) - bound[..., None, None] * np.eye(size)
    stands = np.ones(bound.shape, dtype=bool)
    for _ in range(size):
        stands = stands & (rest.low[..., 0, 0] > 0)
        rest = rest[..., 1:, 1:] - rest[..., 1:, :1] * rest[..., :1, 1:] * rest[..., :1, :1].reciprocal()
    bound = down(bound - total((matrices - middle).largest).max(axis=-1))
    return np.where(stands & np.isfinite(bound), bound, -np.inf)


def definite(matrices: Interval) -> Bools:
    """Whether every symmetric member is positive definite. Scaling keeps a fast mode's error from hiding a slow one."""
    scale = np.abs(np.diagonal(matrices.middle, axis1=-2, axis2=-1)) ** -0.5
    return lowest(matrices * scale[..., None] * scale[..., None, :]) > 0


def inverse(matrix: Floats) -> Interval:
    """Of one matrix of floats, by Arb."""
    import flint

    exact = flint.arb_mat(matrix.tolist()).inv(nonstop=True)
    return from_balls(exact.entries()).reshape(*matrix.shape)


def from_balls(balls: Sequence[Any]) -> Interval:
    ends = np.array([(float(b.lower()), float(b.upper())) if b.is_finite() else (np.nan, np.nan) for b in balls])
    return Interval(down(ends.reshape(-1, 2)[:, 0]), up(ends.reshape(-1, 2)[:, 1]))
