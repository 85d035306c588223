"""Exact terms, evaluated over intervals. Transcendental functions come from Arb, never from the C library."""

import operator
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from itertools import count
from typing import Any

import flint
import numpy as np

from ..numerics.intervals import EPS, Interval, down, from_balls, up
from .base import Array
from .terms import Term, ordered

_EXP_REACH, _EXP_GRID = 700, 16


def _increasing(f: Callable[[Any], Any], x: Interval) -> Interval:
    ends, places = np.unique(np.stack([x.low, x.high]), return_inverse=True)
    values = from_balls([f(flint.arb(end)) for end in ends.tolist()])[places]
    return Interval(values.low[0], values.high[1]).only(x.defined & values.defined.all(axis=0))


def _by_balls(f: Callable[[Any], Any], x: Interval) -> Interval:
    pairs = zip(np.ravel(x.middle).tolist(), np.ravel(x.radius).tolist(), strict=True)
    return from_balls([f(flint.arb(*pair)) for pair in pairs]).reshape(*x.low.shape).only(np.isfinite(x.radius))


@cache
def _exp_table() -> Interval:
    last = _EXP_REACH * _EXP_GRID
    balls = [flint.arb(k / _EXP_GRID).exp() for k in range(-last, last + 1)]
    middle, radius = np.array([(float(b.mid()), float(b.rad())) for b in balls]).T
    return Interval.around(middle, up(radius))


def _exp(x: Interval) -> Interval:
    """exp(k/16) from Arb, times a series in the rest. Most games need exp, and a call to Arb for each is slow."""
    ends = np.clip(np.nan_to_num(np.stack([x.low, x.high])), -_EXP_REACH, _EXP_REACH)
    k = np.rint(ends * _EXP_GRID)
    rest, series = ends - k / _EXP_GRID, np.ones_like(ends)  # The rest is exact, and at most 1/32.
    for n in range(9, 0, -1):
        series = 1 + rest / n * series
    # Each of Horner's steps divides the earlier error by 30, so rounding and the tail come to less than EPS.
    values = _exp_table()[k.astype(int) + _EXP_REACH * _EXP_GRID] * Interval.around(series, 2 * EPS)
    low = np.where(x.low < -_EXP_REACH, 0.0, np.maximum(values.low[0], 0.0))
    return Interval(low, np.where(x.high > _EXP_REACH, np.inf, values.high[1])).only(x.defined)


def _sigmoid(x: Interval) -> Interval:
    odds = _exp(-x)
    return Interval(down(1 / up(1 + odds.high)), up(1 / down(1 + odds.low)))


def _sign(x: Interval) -> Interval:
    """All of [−1, 1] at 0, so that a proof holds for any choice of subgradient."""
    return Interval(np.where(x.low > 0, 1.0, -1.0), np.where(x.high < 0, -1.0, 1.0)).only(x.defined)


_OPERATIONS: dict[str, Callable[..., Interval]] = {
    "add": operator.add,
    "mul": operator.mul,
    "neg": operator.neg,
    "inv": Interval.reciprocal,
    "sqrt": Interval.sqrt,
    "exp": _exp,
    "sigmoid": _sigmoid,
    "sign": _sign,
    "jump": lambda x: Interval(0.0).only(x.smallest > 0),
    "max": lambda a, b: Interval(np.maximum(a.low, b.low), np.maximum(a.high, b.high)).only(a.defined & b.defined),
    "given": lambda x, condition: x.only(condition.defined),
    "softplus": partial(_increasing, lambda t: t.exp().log1p()),
    **{name: partial(_increasing, getattr(flint.arb, name)) for name in ("log", "atan", "asin", "asinh", "erf")},
    **{name: partial(_by_balls, getattr(flint.arb, name)) for name in ("sin", "cos")},
}


class Enclosure:
    """An array of terms as a function of a row of boxes, with one side for each input.

    Terms of one depth and operation are evaluated together, so Python's overhead doesn't grow with the variables.
    """

    def __init__(self, inputs: Array, outputs: Array) -> None:
        terms = ordered(outputs.flat)
        self.cost, self._shape = len(terms), outputs.shape
        numbers = [term for term in terms if term.op == "number"]
        self._numbers = Interval(*np.empty((2, len(numbers), 1)))
        for i, term in enumerate(numbers):
            self._numbers[i] = Interval.exactly(term.value)
        depths, groups = dict[Term, int](), defaultdict[tuple[int, str, int], list[Term]](list)
        for term in terms:
            depths[term] = max((depths[a] + 1 for a in term.args), default=0)
            if term.args:
                groups[depths[term], term.op, term.value or 0].append(term)
        rows = {term: i for i, term in enumerate([*inputs, *numbers])}
        self._size, self._stages = len(rows), list[tuple[Any, Any, slice]]()
        for (_, op, power), group in sorted(groups.items()):
            own = slice(self._size, self._size + len(group))
            arguments = np.array([[rows[a] for a in term.args] for term in group]).T
            self._stages.append((partial(pow, exp=power) if op == "power" else _OPERATIONS[op], arguments, own))
            rows.update(zip(group, count(own.start)))
            self._size = own.stop
        self._outputs = [rows[term] for term in outputs.flat]

    def __call__(self, boxes: Interval) -> Interval:
        values = Interval(*np.empty((2, self._size, len(boxes))))
        n = boxes.low.shape[1]
        values[:n], values[n : n + len(self._numbers)] = boxes.T, self._numbers
        for operation, arguments, own in self._stages:
            values[own] = operation(*(values[rows] for rows in arguments))
        result = values[self._outputs].T
        return result.only(result.defined).reshape(len(boxes), *self._shape)
