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
from ..engines.terms import FUNCTIONS, MAX_POWER, ONE, PI, Term, Unprovable, lift, make
from ..expressions.lowering import hazards
from ..expressions.tree import Expr, fold, nodes, number
from ..games.constraints import Bounds
from ..games.exact import exactly
from ..games.game import Game
from ..numerics.arrays import Floats
from ..numerics.intervals import Interval
from ..reasons import Reason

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


def clipped(v: Array, limits: Floats, origin: Array) -> Array:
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
    """F as terms in its `inputs`: the variables, and then the `symbolic` parameters. The others are exact numbers."""

    def __init__(self, game: Game, symbolic: Sequence[int] = ()) -> None:
        if game.symbolic is None:
            raise Unprovable(Reason("proof-needs-formula"))
        if game.constraint.binds and not isinstance(game.constraint, Bounds):  # The proofs see only its hull.
            raise Unprovable(Reason("proof-needs-bounds"))
        self.game = game
        self._source = game.symbolic
        self._nodes = nodes(self._source.written)
        self._branches = [node for node in self._nodes if node.op == "where"]
        if not all(_is_test(node.args[0]) for node in self._branches):
            raise Unprovable(Reason("proof-where-not-comparison"))
        self._hazards = hazards(self._source.written)
        self.inputs = symbols(game.size + len(symbolic))
        self._z = self.inputs[: game.size]
        parameters = vector(game.values)
        parameters[list(symbolic)] = self.inputs[game.size :]
        self._names = dict(zip([*game.variables, *game.params], [*self._z, *parameters], strict=True))

    def _lowered(self, trees: Sequence[Expr]) -> Array:
        def visit(node: Expr, *arguments: Term) -> Term:
            if arguments:
                return _OPERATIONS[node.op](*arguments)
            if node.op == "number":
                return lift(node.value)
            return self._names[node.value] if node.op == "symbol" else _CONSTANTS[node.value]

        return vector(fold(trees, visit))

    @cached_property
    def terms(self) -> Array:
        """F, wherever the formula is defined."""
        source = self._source
        # The stable rewrites compare numbers as floats, which is exact only if a float tells them apart.
        short = all(exactly(float(t.value)) == lift(t.value).value for t in self._nodes if t.op == "number")
        values = self._lowered(source.trees if short else source.written)
        if source.structure == "field":
            return values
        players, rows = self.game.players, list(slopes(values, self._z))
        if source.structure == "objective":
            rows.append(-rows[0])
        return np.concatenate([row[players[name]] for name, row in zip(players, rows, strict=True)])

    @cached_property
    def risks(self) -> Array:
        """Terms that are all defined just where every part of the formula as written is."""
        poles = [Expr("div", number(1), h.gauge) for h in self._hazards if h.kind == "pole"]
        risks = self._lowered(poles + [h.node for h in self._hazards if h.kind in ("edge", "power")])
        return vector([risk for risk in risks if risk.op != "number"])

    @cached_property
    def _powers(self) -> list[tuple[Term, Term]]:
        """The base and the exponent of each power that may not be defined."""
        powers = [h.node for h in self._hazards if h.kind == "power"]
        bases, exponents = (self._lowered([node.args[i] for node in powers]) for i in (0, 1))
        return list(zip(bases, exponents, strict=True))

    @property
    def domain_is_plain(self) -> bool:
        """Whether the formula is undefined wherever one of its terms takes the root or logarithm of a negative number.

        That fails for a branch that isn't taken, and for exp(b·log(a)) where b may be a whole number.
        """
        return not self._branches and all(b.op == "number" and abs(b.value) <= MAX_POWER for _, b in self._powers)

    @cached_property
    def edges(self) -> Array:
        """Terms that are not negative wherever the formula is defined."""
        if self._branches:
            return vector([])
        bases = [a for a, b in self._powers if b.op == "number" and b.value.denominator > 1]
        return vector([*self._lowered([h.gauge for h in self._hazards if h.kind == "edge"]), *bases])

    def as_game(self, interior: bool = False) -> Game:
        """The game on the exact engine. Its `interior` has no bounds, and is undefined on them and beyond."""

        def field(z: Array, _: Array) -> Array:
            result = replaced(_given(self.terms, self.risks), self._z, z)
            if not interior:
                return result
            lower, upper = self.game.constraint.hull
            room = [z[i] - lower[i] for i in np.flatnonzero(np.isfinite(lower))]
            room += [upper[i] - z[i] for i in np.flatnonzero(np.isfinite(upper))]
            return _given(result, vector([distance**-0.5 for distance in room]))

        traced = RATIONAL.compile(field, self.game.size, len(self.game.params))
        bounds = {} if interior else self.game.bounds
        return replace(self.game, engine=cast(Any, RATIONAL), raw_field=cast(Any, traced), bounds=bounds, losses=None)


def _given(terms: Array, conditions: Array) -> Array:
    """The terms, defined only where all the conditions are."""
    for condition in conditions:
        terms = vector([make("given", term, condition) for term in terms])
    return terms
