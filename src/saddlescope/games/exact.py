"""A game whose graph keeps the formula's numbers exact, for printing. Proofs need more, and have their own engine.

A graph folds constants in floating point, so here every number is an input, after the game's parameters.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import casadi as ca

from ..engines.base import Array
from ..engines.graph import GRAPH
from ..expressions.lowering import lower
from ..expressions.tree import Expr, fold, symbol
from .game import Game


def exactly(value: float | Fraction) -> Fraction:
    """The number that was typed: a float stands for the shortest decimal that rounds to it."""
    return value if isinstance(value, Fraction) else Fraction(repr(float(value)))


def exact_game(game: Game) -> tuple[Game, list[Expr]]:
    """The game with an extra parameter for each number or constant, and those numbers and constants."""
    source, numbers, names = game.symbolic, dict[object, Expr](), dict[object, str]()
    assert source is not None

    def abstract(node: Expr, *arguments: Expr) -> Expr:
        if node.op == "symbol":
            return node
        if not arguments:
            numbers.setdefault(node.value, node)
            return symbol(names.setdefault(node.value, f"#{len(names)}"))
        exponent = node.args[-1].args[0] if node.args[-1].op == "neg" else node.args[-1]
        if node.op == "pow" and exponent.op == "number" and exponent.value * 2 % 1 == 0:
            return Expr("pow", arguments[0], node.args[1])  # exact in binary, and the graph must see it
        return Expr(node.op, *arguments)

    trees = fold(source.trees, abstract)
    params = {**game.params, **{names[key]: float(lower([node], {})[0]) for key, node in numbers.items()}}
    abstracted = replace(source, written=tuple(trees), parameters=tuple(params))

    def field(z: Array, p: Array) -> Array:
        symbols = dict(zip([*game.variables, *params], ca.vertsplit(ca.vertcat(z, p)), strict=True))
        tangents = _Tangents()
        return tangents.restore(source.gradients(lower(trees, symbols, tangents.operations), z))

    compiled = GRAPH.compile(field, game.size, len(params))
    exact = replace(game, params=params, raw_field=compiled, losses=abstracted.losses if game.losses else None)
    return exact, list(numbers.values())


class _Tangents:
    """Branch-free forms of the logistic functions, whose derivatives are all polynomials in one tanh.

    Until F has been formed, each stands as its tangent line, so that we choose how its slope is written.
    """

    def __init__(self) -> None:
        self._pairs: list[tuple[Array, Array]] = []
        self.operations: dict[str, Callable[..., Array]] = {
            "sigmoid": self._sigmoid,
            "softplus": self._softplus,
            "logaddexp": lambda a, b: a + self._softplus(b - a),
            "logcosh": lambda t: self._line(t, ca.log(ca.cosh(t)), ca.tanh(t)),
            "relu": lambda t: (t + ca.fabs(t)) / 2,
            "max": lambda a, b: (a + b + ca.fabs(a - b)) / 2,
            "min": lambda a, b: (a + b - ca.fabs(a - b)) / 2,
            "above": lambda t: (1 + ca.sign(t)) / 2,
            "where": lambda condition, a, b: condition * a + (1 - condition) * b,
        }

    def _sigmoid(self, t: Array) -> Array:
        return (1 + ca.tanh(t / 2)) / 2

    def _softplus(self, t: Array) -> Array:
        return self._line(t, ca.log(1 + ca.exp(t)), self._sigmoid(t))

    def _line(self, t: Array, value: Array, slope: Array) -> Array:
        held = ca.SX.sym("held", 3)
        self._pairs.append((held, ca.vertcat(value, slope, t)))
        return held[0] + held[1] * (t - held[2])

    def restore(self, field: Array) -> Array:
        for held, meaning in reversed(self._pairs):
            field = ca.substitute(field, held, meaning)
        return field
