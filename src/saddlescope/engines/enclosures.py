"""Exact terms, evaluated over intervals."""

import operator
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..numerics import elementary
from ..numerics.arrays import Floats, Ints
from ..numerics.intervals import EPS, Interval, down, up
from .base import Array
from .terms import Term, ordered

_BY_ARB = ("atan", "asin", "asinh", "erf")
_Operations = Mapping[str, Callable[..., Interval]]

_EVERYWHERE: _Operations = {
    "add": operator.add,
    "mul": operator.mul,
    "neg": operator.neg,
    "inv": Interval.reciprocal,
    "sqrt": Interval.sqrt,
    "log": lambda x: elementary.log(x.only(x.low > 0)),
    "jump": lambda x: Interval(0.0).only(x.smallest > 0),
    "max": lambda a, b: a.maximum(b).only(a.defined & b.defined),
    "given": lambda x, condition: x.only(condition.defined),
    **{name: getattr(elementary, name) for name in ("exp", "sigmoid", "softplus", "sin", "cos", "sign")},
    **{name: partial(elementary.increasing, name) for name in _BY_ARB},
}


def _reciprocal_up_to_pole(x: Interval) -> Interval:
    low = np.where(x.high == 0, -np.inf, down(1 / x.high))
    high = np.where(x.low == 0, np.inf, up(1 / x.low))
    return Interval(low, high).only(((x.low >= 0) | (x.high <= 0)) & (x.largest > 0))


_WHERE_DEFINED: _Operations = {
    **_EVERYWHERE,
    "inv": _reciprocal_up_to_pole,
    "sqrt": lambda x: x.maximum(0.0).sqrt().maximum(0.0),
    "log": lambda x: elementary.log(x.maximum(Interval(0.0, up(0.0)))),
}

# The time that an operation takes, in products of two intervals.
_COSTS = {"exp": 3, "sigmoid": 4, "log": 4, "softplus": 12, "sin": 8, "cos": 8, **dict.fromkeys(_BY_ARB, 500)}
_SUMMAND_COST = 0.25


@dataclass(frozen=True)
class _Stage:
    """One operation on many rows of the table of values, whose first axis is the lower and the upper end."""

    operation: Callable[..., Interval]
    arguments: Ints
    rows: slice

    def run(self, table: Floats) -> None:
        result = self.operation(*(Interval(table[0, rows], table[1, rows]) for rows in self.arguments))
        table[0, self.rows] = result.low
        table[1, self.rows] = result.high


class _Sum:
    """A weighted sum of rows, as one dot product for each end."""

    def __init__(self, term: Term, rows: Mapping[Term, int]) -> None:
        self._row = rows[term]
        self._arguments = np.array([rows[a] for a in term.args])
        self._weights = np.array([float(weight) for weight in term.value])
        negative = (self._weights < 0).astype(int)
        self._ends = np.stack([negative, 1 - negative])
        # Rounding the weights, the products and the sum, in any order, errs by less than this share of their sizes.
        self._slack = np.abs(self._weights) * (len(term.args) + 2) * EPS / 2

    def run(self, table: Floats) -> None:
        summands = table[self._ends, self._arguments]
        value = self._weights @ summands
        error = self._slack @ np.abs(summands, out=summands)
        table[0, self._row] = down(value[0] - error[0])
        table[1, self._row] = up(value[1] + error[1])


class Enclosure:
    """An array of terms as a function of a row of boxes, with one side for each input.

    A result is undefined unless its term is defined on the whole box. With `where_defined`, it may instead hold the
    values on the part of the box where the term is defined, and their limits.

    Terms of one depth and operation are evaluated together, so Python's overhead doesn't grow with the variables.
    """

    def __init__(self, inputs: Array, outputs: Array, *, where_defined: bool = False) -> None:
        terms = ordered(outputs.flat)
        operations = _WHERE_DEFINED if where_defined else _EVERYWHERE
        numbers = [term for term in terms if term.op == "number"]
        exact = [Interval.exactly(term.value) for term in numbers]
        self._numbers = np.array([[x.low for x in exact], [x.high for x in exact]])[..., None]
        self.stages: list[_Stage | _Sum] = []
        rows = {term: i for i, term in enumerate([*inputs, *numbers])}
        for (_, op, power), group in sorted(_groups(terms).items()):
            own = slice(len(rows), len(rows) + len(group))
            rows.update({term: own.start + i for i, term in enumerate(group)})
            if op == "sum":
                self.stages += [_Sum(term, rows) for term in group]
            else:
                operation = operator.methodcaller("__pow__", power) if op == "power" else operations[op]
                arguments = np.array([[rows[a] for a in term.args] for term in group]).T
                self.stages.append(_Stage(operation, arguments, own))
        self._size = len(rows)
        self._shape = outputs.shape
        self._outputs = np.array([rows[term] for term in outputs.flat], dtype=int)
        self.cost = sum(map(_cost, terms))
        """For each box, in products of two intervals."""

    def __call__(self, boxes: Interval) -> Interval:
        count, sides = boxes.low.shape
        table = np.empty((2, self._size, count))
        table[0, :sides] = boxes.low.T
        table[1, :sides] = boxes.high.T
        table[:, sides : sides + self._numbers.shape[1]] = self._numbers
        for stage in self.stages:
            stage.run(table)
        result = Interval(*table[:, self._outputs]).T
        return result.only(result.defined).reshape(count, *self._shape)


def _groups(terms: list[Term]) -> dict[tuple[int, str, int], list[Term]]:
    """The operations, by depth, name and power."""
    depths: dict[Term, int] = {}
    groups = defaultdict(list)
    for term in terms:
        depths[term] = max((depths[a] + 1 for a in term.args), default=0)
        if term.args:
            groups[depths[term], term.op, term.value if term.op == "power" else 0].append(term)
    return groups


def _cost(term: Term) -> float:
    if term.op == "sum":
        return 1 + _SUMMAND_COST * len(term.args)
    return _COSTS.get(term.op, 1) if term.args else _SUMMAND_COST
