"""Exact terms, evaluated over intervals. Transcendental functions come from Arb, never from the C library."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import flint
import numpy as np

from .base import Array
from .intervals import EPS, Interval, down, from_balls, up
from .terms import ordered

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
    """An array of terms as a function of a row of boxes, with one side for each input."""

    def __init__(self, inputs: Array, outputs: Array) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._terms = ordered(outputs.flat)
        self.cost = len(self._terms)
        self._numbers = {t: Interval.exactly(t.value) for t in self._terms if t.op == "number"}
        kept = set(outputs.flat)
        self._last_use = {a: term for term in self._terms for a in term.args if a not in kept}

    def __call__(self, boxes: Interval) -> Interval:
        low, high = np.ascontiguousarray(boxes.low.T), np.ascontiguousarray(boxes.high.T)
        values = self._numbers | {term: Interval(low[i], high[i]) for i, term in enumerate(self._inputs)}
        for term in self._terms:
            if term.op == "power":
                values[term] = values[term.args[0]] ** term.value
            elif term.args:
                values[term] = _OPERATIONS[term.op](*(values[a] for a in term.args))
            for argument in term.args:
                if self._last_use.get(argument) is term:
                    values.pop(argument, None)
        result = Interval(*np.empty((2, len(boxes), self._outputs.size)))
        for i, term in enumerate(self._outputs.flat):
            result.low[:, i], result.high[:, i] = values[term].low, values[term].high
        return result.only(result.defined).reshape(len(boxes), *self._outputs.shape)
