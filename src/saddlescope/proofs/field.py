"""A game's field in exact terms, read from the formula's own tree."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from ..engines.base import Array
from ..engines.enclosures import Enclosure
from ..engines.rational import RATIONAL, replaced, slopes, symbols, vector
from ..engines.terms import FUNCTIONS, ONE, PI, Term, Unprovable, lift, make
from ..expressions.lowering import hazards
from ..expressions.tree import Expr, fold, nodes, number
from ..games.exact import exactly
from ..games.game import Game
from ..numerics.intervals import Interval, down, up

_OPERATIONS: dict[str, Callable[..., Term]] = {
    **FUNCTIONS,
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "neg", "pow")},
    "div": operator.truediv,
    "where": lambda condition, a, b: condition * a + (1 - condition) * b,
}
_CONSTANTS = {"pi": PI, "e": make("exp", ONE)}


class Smooth:
    """A function and its Jacobian, enclosed over boxes."""

    def __init__(self, inputs: Array, outputs: Array) -> None:
        self.value = Enclosure(inputs, outputs)
        self._both = Enclosure(inputs, np.column_stack([outputs, slopes(outputs, inputs)]))
        # How many boxes to take at once: enough to hide Python's overhead, and few enough to watch the clock.
        self.batch = int(np.clip(2e6 / (self._both.cost + len(inputs) ** 3), 16, 4096))

    def __call__(self, boxes: Interval) -> tuple[Interval, Interval]:
        """A derivative can't tell where its function is defined (that of log x is finite at −1), so the value does."""
        both = self._both(boxes)
        return both[..., 0], both[..., 1:].only(both.defined[..., :1])


def clipped(v: Array, limits: Any, origin: Array) -> Array:
    """v, with origin + v kept within the limits that are finite."""
    v = vector(v)
    for ends, keep in zip(limits, (FUNCTIONS["max"], FUNCTIONS["min"]), strict=True):
        for i in np.flatnonzero(np.isfinite(ends)):
            v[i] = keep(v[i], lift(ends[i]) - origin[i])
    return v


def _is_test(node: Expr) -> bool:
    """Whether it can only be 0 or 1."""
    if node.op == "mul" or (node.op == "sub" and node.args[0].equals(1)):
        return all(map(_is_test, node.args))
    return node.op == "above" or node.equals(0) or node.equals(1)


class ExactField:
    def __init__(self, game: Game) -> None:
        assert game.symbolic is not None
        self.game, self._source = game, game.symbolic
        self._nodes = nodes(self._source.written)
        if not all(_is_test(node.args[0]) for node in self._nodes if node.op == "where"):
            raise Unprovable("the condition of an np.where is not a comparison")
        self._hazards = hazards(self._source.written)
        self._z = symbols(game.size)

    def _lowered(self, trees: Sequence[Expr]) -> list[Term]:
        names = dict(zip([*self.game.variables, *self.game.params], [*self._z, *vector(self.game.values)], strict=True))

        def visit(node: Expr, *arguments: Term) -> Term:
            if arguments:
                return _OPERATIONS[node.op](*arguments)
            return (
                lift(node.value) if node.op == "number" else (names if node.op == "symbol" else _CONSTANTS)[node.value]
            )

        return fold(trees, visit)

    @cached_property
    def _unguarded(self) -> Array:
        """F, wherever the formula is defined."""
        source, n, z = self._source, self.game.n_min, self._z
        # The stable rewrites compare numbers as floats, which is exact only if a float tells them apart.
        short = all(exactly(float(t.value)) == lift(t.value).value for t in self._nodes if t.op == "number")
        values = vector(self._lowered(source.trees if short else source.written))
        if source.structure == "field":
            return values
        first, second = slopes(values, z)[[0, -1]]
        return np.r_[first[:n], -second[n:] if source.structure == "objective" else second[n:]]

    @cached_property
    def _guarded(self) -> Array:
        """F, defined only where every part of the formula as written is."""
        poles = [Expr("div", number(1), h.gauge) for h in self._hazards if h.kind == "pole"]
        field = self._unguarded
        for risk in self._lowered(poles + [h.node for h in self._hazards if h.kind in ("edge", "power")]):
            field = vector([make("given", term, risk) for term in field])
        return field

    def as_game(self, interior: bool = False) -> Game:
        """The game on the exact engine. Its `interior` has no bounds, and is undefined on them and beyond."""

        def field(z: Array, _: Array) -> Array:
            result = replaced(self._guarded, self._z, z)
            for sense, ends in zip((1, -1), self.game.limits, strict=True):
                for i in np.flatnonzero(np.isfinite(ends) & interior):
                    result = vector([make("given", term, (sense * (z[i] - ends[i])) ** -0.5) for term in result])
            return result

        traced = RATIONAL.compile(field, self.game.size, len(self.game.params))
        bounds = {} if interior else self.game.bounds
        return replace(self.game, engine=cast(Any, RATIONAL), raw_field=cast(Any, traced), bounds=bounds)

    @cached_property
    def residual(self) -> Smooth:
        """Zero just at the stationary points: F, or under bounds z less the projection of z − F."""
        return Smooth(self._z, -clipped(-self._guarded, self.game.limits, self._z))

    @cached_property
    def _signs(self) -> Enclosure:
        """What can't be negative at a stationary point. One of these may be defined where another is not."""
        branches = any(node.op == "where" for node in self._nodes)  # A branch that isn't taken may be undefined.
        edges = self._lowered([h.gauge for h in self._hazards if h.kind == "edge" and not branches])
        residual = clipped(-self._unguarded, self.game.limits, self._z)
        return Enclosure(self._z, vector([*edges, *residual, *-residual]))

    def barren(self, boxes: Interval) -> Any:
        """Whether each box is beyond the bounds or the formula's domain, or keeps a component of F away from 0."""
        low, high = self.game.limits
        return (self._signs(boxes).high < 0).any(axis=1) | boxes.misses(Interval(down(low), up(high)))
