"""The equations of a game's stationary points, bounds included, enclosed over boxes."""

from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from ..engines.algebra import Algebra
from ..engines.enclosures import Enclosure
from ..engines.rational import replaced, slopes, symbols, vector
from ..engines.terms import ordered
from ..games.exact import exactly
from ..games.game import Game
from ..numerics.arrays import Bools, Floats
from ..numerics.intervals import Interval
from .field import ExactField

_MAX_KINKS = 8  # Each is one more dimension to search. Any others stay steps in F, on which no point is proved.
_ON_KINK = 1e-6  # for a guess only


@dataclass(frozen=True)
class Expansion:
    """For each box, equations whose zeros there are its stationary points, in mean-value form.

    Each is within `value` + `slopes`·(z − the box's middle). One that may not be continuous has undefined slopes.
    """

    value: Interval
    slopes: Interval
    defined: Bools
    """Whether the formula, as it was written, is defined on the whole box."""


class Equations:
    """Fᵢ = 0, or zᵢ on a bound that Fᵢ presses it against.

    The unknowns are the game's variables, then a slope for each kink, then the varied parameter if there is one.
    A kink's slope stands for sign(g): it is a variable within [−1, 1] whose Fᵢ is −g, so it is free just where g = 0.
    """

    def __init__(self, game: Game, symbolic: tuple[int, ...], varied: bool) -> None:
        """The `symbolic` parameters get their values from `at`, but the first may be `varied`. The rest are exact."""
        field = ExactField(game, symbolic)
        algebra = Algebra()
        terms = vector(algebra.collected(field.terms))
        # A curve is known to callers by its variables alone, so there a kink stays a step in F.
        kinks = vector([] if varied else [term for term in ordered(terms) if term.op == "sign"][:_MAX_KINKS])
        gauges = vector([kink.args[0] for kink in kinks])
        kink_slopes = symbols(len(kinks))
        terms = replaced(np.concatenate([terms, -gauges]), kinks, kink_slopes)
        inputs = np.concatenate([field.inputs[: game.size], kink_slopes, field.inputs[game.size :]])

        self.variables = game.size
        self.size = len(terms)
        limits = self.with_kinks(game.constraint.hull)
        self.lower, self.upper = (_decimals(ends) for ends in limits)
        self._bounded = bool(np.isfinite(limits).any())
        self._given = Interval(np.empty(0))

        # Only a variable without bounds is sure to have Fᵢ = 0.
        terms = vector(algebra.eliminated(terms, pivots=np.flatnonzero(np.isinf(limits).all(axis=0)).tolist()))
        numerators = terms
        if field.domain_is_plain:  # Otherwise exp(b·log(a)) stands for a power, and is not positive everywhere.
            terms = vector(algebra.reduced(terms))
            numerators = vector(algebra.numerators(terms))
        edges = vector(algebra.collected(field.edges))
        clamps = algebra.clamps(edges)
        clamped = replaced(terms, vector(list(clamps)), vector(list(clamps.values())))
        jacobian = vector(algebra.collected(slopes(terms, inputs[: self.size + varied]).flat))

        self._value = Enclosure(inputs, terms)
        self._expansion = Enclosure(inputs, np.concatenate([terms, jacobian, field.risks]))
        self._signs = Enclosure(inputs, np.r_[clamped, numerators, edges], where_defined=field.domain_is_plain)
        self._gauges = Enclosure(inputs, gauges)

    def at(self, values: Floats) -> Self:
        other = copy(self)
        other._given = _decimals(values)
        return other

    def with_kinks(self, box: Floats) -> Floats:
        """A box's two corners, with the range of each kink's slope after the variables."""
        return np.insert(box, [self.variables] * (self.size - self.variables), [[-1.0], [1.0]], axis=1)

    def lifted(self, points: Floats) -> Floats:
        """Values of the variables, with a guess at each kink's slope."""
        padded = np.pad(points, [(0, 0), (0, self.size - self.variables)])
        gauges = self._gauges(self._inputs(Interval(padded))).middle
        return np.hstack([points, np.sign(gauges) * (np.abs(gauges) > _ON_KINK)])

    def off_kinks(self, boxes: Interval) -> Bools:
        """Whether the variables' sides of each box leave no choice of slopes."""
        return np.asarray((self._gauges(self._inputs(boxes)).smallest > 0).all(axis=1))

    @property
    def cost(self) -> float:
        """Of narrowing and expanding one box, in products of two intervals."""
        return self._signs.cost + self._value.cost + self._expansion.cost

    @property
    def stages(self) -> int:
        """How many array operations that takes, however few the boxes."""
        return len(self._signs.stages) + len(self._value.stages) + len(self._expansion.stages)

    def _inputs(self, boxes: Interval) -> Interval:
        return Interval.joined([boxes, self._given.broadcast(len(boxes), len(self._given))], axis=1)

    def feasible(self, boxes: Interval) -> Interval:
        """Their parts within the bounds, which may be empty."""
        result = boxes.copy()
        result[:, : self.size] = boxes[:, : self.size].meet(Interval(self.lower.low, self.upper.high))
        return result

    def narrowed(self, boxes: Interval) -> Interval:
        """What the signs of F leave of feasible boxes. A variable whose Fᵢ can't vanish must be on a bound."""
        n = self.size
        signs = self._signs(self._inputs(boxes))
        field, numerators, edges = signs[:, :n], signs[:, n : 2 * n], signs[:, 2 * n :]
        z = boxes[:, :n]
        free = ~((field.smallest > 0) | (numerators.smallest > 0))
        on_lower = (z.low <= self.lower.high) & ~(field.high < 0)
        on_upper = (z.high >= self.upper.low) & ~(field.low > 0)
        keep = (free | on_lower | on_upper).all(axis=1) & ~(edges.high < 0).any(axis=1)
        result = boxes.copy()
        result.low[:, :n] = np.where(free | on_lower, z.low, self.upper.low)
        result.high[:, :n] = np.where(free | on_upper, z.high, self.lower.high)
        return result[keep]

    def expand(self, boxes: Interval) -> Expansion:
        n = self.size
        count, unknowns = boxes.low.shape
        outputs = self._expansion(self._inputs(boxes))
        field = outputs[:, :n]
        # A derivative can't tell where its function is defined (that of log x is finite at −1), so the value does.
        jacobian = outputs[:, n : n + n * unknowns].reshape(count, n, unknowns)
        value = self._value(self._inputs(Interval(boxes.middle))).only(field.defined)
        if self._bounded:
            value, jacobian = self._with_bounds(boxes[:, :n], field, value, jacobian)
        risks = outputs[:, n + n * unknowns :]
        return Expansion(value=value, slopes=jacobian, defined=np.asarray(risks.defined.all(axis=1)))

    def _with_bounds(self, z: Interval, field: Interval, value: Interval, jacobian: Interval) -> tuple[Interval, ...]:
        """The natural residual, the median of zᵢ − upper, cFᵢ and zᵢ − lower. Each box drops those that it can."""
        identity = Interval(np.eye(*jacobian.low.shape[1:]))
        above_lower = z.middle - self.lower
        above_upper = z.middle - self.upper
        near_lower = (z.low <= self.lower.high) & ~(field.high < 0)
        near_upper = (z.high >= self.upper.low) & ~(field.low > 0)
        held_lower = near_lower & (field.low > 0)
        held_upper = near_upper & (field.high < 0)

        # Any c > 0 gives the same zeros. This one makes the slopes on the two sides of the corner most alike.
        diagonal = np.diagonal(jacobian.largest, axis1=1, axis2=2)
        scale = 1 / np.where(diagonal > 0, np.clip(diagonal, 1e-30, 1e30), 1.0)
        median = value * scale
        median = Interval.where(near_lower, median.minimum(above_lower), median)
        median = Interval.where(near_upper, median.maximum(above_upper), median)
        near = near_lower | near_upper
        value = Interval.where(near, median, value)
        jacobian = Interval.where(near[..., None], (jacobian * scale[..., None]).hull(identity), jacobian)

        value = Interval.where(held_lower, above_lower, Interval.where(held_upper, above_upper, value))
        return value, Interval.where((held_lower | held_upper)[..., None], identity, jacobian)


@np.errstate(invalid="ignore")
def _decimals(values: Floats) -> Interval:
    """Each float stands for the shortest decimal that rounds to it."""
    exact = np.array([not np.isfinite(value) or exactly(value) == value for value in values.tolist()], dtype=bool)
    return Interval.where(exact, Interval(values), Interval.around(values, 0.0))


_built = lru_cache(maxsize=16)(Equations)


def equations_of(game: Game, values: Floats, varied: int | None = None) -> Equations:
    """At these parameter values, but for the `varied` one. The graphs are built once for a game, not for each value."""
    moved = [i for i in np.flatnonzero(values != game.values).tolist() if i != varied]
    symbolic = moved if varied is None else [varied, *moved]
    return _built(game, tuple(symbolic), varied is not None).at(values[moved])
