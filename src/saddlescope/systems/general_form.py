"""A method's ODE for every game at once, as a sum over rooted trees of derivatives of F.

The coefficients are read off one special game, which has a variable for each tree. Its field there is the
product of the variables of the tree's branches, so at the origin each tree shows up in its own variable alone.
"""

import math
import operator
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..engines.base import Array
from ..engines.graph import GRAPH, Graph
from ..engines.instructions import interpret
from ..errors import Unsuited
from ..games.game import Game
from ..games.sources import MAX_VARIABLES
from ..methods.contract import Method
from ..numerics.arrays import Floats
from . import Flow, generic_game

_FITS = 1e-8  # Far above rounding, and far below any term that the form might lack.


class Tree(NamedTuple):
    """The derivative of one player's part of F (or of all of it) along its branches."""

    player: str
    branches: tuple["Tree", ...]

    @property
    def size(self) -> int:
        return 1 + sum(branch.size for branch in self.branches)

    @property
    def symmetry(self) -> int:
        return math.prod(math.factorial(k) * branch.symmetry**k for branch, k in Counter(self.branches).items())


@dataclass(frozen=True)
class Term:
    power: int
    coefficient: Any
    """A SymPy expression in the method's real options."""
    tree: Tree


@cache
def _trees(size: int, players: tuple[str, ...]) -> list[Tree]:
    """All with up to `size` nodes."""
    smaller = _trees(size - 1, players) if size > 1 else []
    forests = [
        forest
        for count in range(size)
        for forest in combinations_with_replacement([t for t in smaller if t.size <= size - count], count)
        if sum(tree.size for tree in forest) == size - 1
    ]
    return smaller + [Tree(player, forest) for player in players for forest in forests]


class _Fractions:
    """The arithmetic of rational functions."""

    def constant(self, value: float) -> Any:
        return sympy.Rational(Fraction(value).limit_denominator(10**9)) if math.isfinite(value) else sympy.nan

    def apply(self, operation: str, *arguments: Any) -> Any:
        a, b = arguments[0], arguments[-1]
        simple = {"neg": -a, "twice": 2 * a}
        binary = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "sq": operator.mul}
        if operation in ("div", "inv"):
            return (a if operation == "div" else 1) / b
        return binary[operation](a, b) if operation in binary else simple.get(operation, sympy.nan)

    def call(self, function: Any, arguments: list[Any]) -> list[Any]:
        return [sympy.nan] * int(function.nnz_out(0))


def _read_off(method: Method, order: int, trees: list[Tree]) -> list[Term]:
    trees = sorted(trees, key=lambda tree: tree.player)
    names = {tree: f"t{i}" for i, tree in enumerate(trees)}
    parts = ["*".join(names[branch] for branch in tree.branches) or "1" for tree in trees]
    x, y = ([names[tree] for tree in trees if (tree.player == "y") == side] for side in (False, True))
    flow = Flow(Game.from_field(parts, min=x, max=y), method, order)
    options = [sympy.Integer(0), sympy.Integer(1), *map(sympy.Symbol, method.reals)]
    terms = []
    for power, term in enumerate(flow.resolution.terms):
        # Setting z = 0 in the graph first leaves only the arithmetic on the options.
        origin = GRAPH.compile(lambda p, term=term: term.trace(GRAPH.constant(np.zeros(len(trees))), p), len(options))
        assert isinstance(origin, Graph)
        for tree, value in zip(trees, interpret(origin.function, [options], _Fractions()), strict=True):
            if (coefficient := sympy.factor(sympy.cancel(value / tree.symmetry))) != 0:
                terms.append(Term(power, coefficient, tree))
    return terms


def _fits(terms: list[Term], method: Method, order: int) -> bool:
    """Whether the terms give the method's ODE on a generic game. Not if it uses Jᵀ, or isn't linear in F."""
    game = generic_game()
    flow, point = Flow(game, method.rule(**method.options), order), np.array([0.3, -0.2, 0.5, 0.1])
    masks = {"": np.ones(4), "x": np.array([1.0, 1, 0, 0]), "y": np.array([0.0, 0, 1, 1])}

    @cache
    def value(tree: Tree) -> Floats:
        def derivative(z: Array, branches: tuple[Tree, ...]) -> Array:
            if not branches:
                return game.raw_field.trace(z, GRAPH.constant(game.values))
            return GRAPH.jvp(lambda t: derivative(t, branches[1:]), z, GRAPH.constant(value(branches[0])))

        return masks[tree.player] * GRAPH.compile(lambda z: derivative(z, tree.branches), 4)(point)

    options = {sympy.Symbol(name): number for name, number in method.reals.items()}
    for power, expected in enumerate(flow.resolution.terms):
        found = sum(complex(t.coefficient.subs(options)) * value(t.tree) for t in terms if t.power == power)
        if not np.allclose(found, expected(point, flow.p), rtol=_FITS, atol=_FITS / 100):
            return False
    return True


def general_form(method: Method, order: int) -> list[Term] | None:
    """In F as a whole where that is possible, otherwise in the players' blocks; None if neither is."""
    for players in (("",), ("x", "y")):
        if order <= 6 and len(trees := _trees(order + 1, players)) <= MAX_VARIABLES:
            with suppress(Unsuited):  # F as a whole has no players.
                terms = _read_off(replace(method, rates=()), order, trees)
                if _fits(terms, method, order):
                    return terms
    return None
