"""A resolution ODE written out: exact polynomials in the variables and in whatever is not polynomial."""

import math
from fractions import Fraction
from functools import reduce
from typing import Any

import flint
import numpy as np

from ..engines.graph import Graph
from ..engines.instructions import interpret
from ..errors import InputError
from ..expressions.tree import Expr, number, symbol
from ..games.exact import exact_game, exactly
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.tolerances import EPS
from .oracle import constraint_for
from .resolution import Resolution

MAX_TERMS = 100_000
_MAX_WORK, _MAX_BYTES = 2e10, 1e7
_CHUNK = 200  # Python's own parser, which SymPy uses, fails on much longer sums.
_TOO_LONG = "Written out, this ODE is too long to print. Lower the order, or leave out the game for the general form."


class _Crowded(Exception):
    """The ring needs more generators."""


class _Ring:
    """The arithmetic of polynomials. Any other operation gives a new generator."""

    def __init__(self, room: int) -> None:
        self._context = flint.fmpq_mpoly_ctx.get(("g", room), "deglex")
        self._free = list(self._context.gens())[::-1]
        self._atoms: list[Expr] = []
        self._known: dict[Any, Any] = {}
        self._squares: list[Any] = []
        self._work = 0

    def atom(self, key: Any, tree: Expr) -> Any:
        if key not in self._known:
            if not self._free:
                raise _Crowded
            self._known[key] = self._free.pop()
            self._atoms.append(tree)
        return self._known[key]

    def exact(self, value: Fraction) -> Any:
        return self._context.constant(flint.fmpq(value.numerator, value.denominator))

    def constant(self, value: float) -> Any:
        """A constant of the method or of the recursion, such as 1/6."""
        if not math.isfinite(value):
            raise InputError("This ODE is not finite: the method's linear solve is singular on this game.")
        simple = Fraction(value).limit_denominator(10**7)
        return self.exact(simple if abs(simple - value) <= 4 * EPS * abs(value) else exactly(value))

    def call(self, function: Any, arguments: list[Any]) -> list[Any]:
        raise InputError(_TOO_LONG)

    def _bytes(self, a: Any) -> int:
        """Roughly. Each term holds a byte for every generator, and a coefficient that grows with the degree."""
        return len(a) * int(16 + self._context.nvars() + a.total_degree())

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _MAX_WORK:
            raise InputError(_TOO_LONG)

    def _times(self, a: Any, b: Any) -> Any:
        if max(self._bytes(a), self._bytes(b)) > _MAX_BYTES:
            raise InputError(_TOO_LONG)
        self._spend(len(a) * self._bytes(b))
        return a * b

    def apply(self, operation: str, *arguments: Any) -> Any:
        a, b = arguments[0], arguments[-1]
        self._spend(self._bytes(a) + self._bytes(b))
        match operation:
            case "add":
                return a + b
            case "sub":
                return a - b
            case "neg":
                return -a
            case "twice":
                return 2 * a
            case "mul" | "sq":
                return self._times(a, b)
            case "div":
                return self._times(a, self.apply("inv", b))
            case "inv" if a.is_constant() and a != 0:
                return self.exact(Fraction(1)) / a.leading_coefficient()
            case "inv":
                return self.atom(("inv", str(a)), Expr("div", number(1), self.tree(a)))
            case "tanh" | "sin" | "sinh" | "cos" | "cosh" if a != 0 and a.leading_coefficient() < 0:
                return self.apply(operation, -a) * (1 if operation.startswith("cos") else -1)
        name = {"fabs": "abs", "constpow": "pow"}.get(operation, operation)
        result = self.atom((name, *map(str, arguments)), Expr(name, *map(self.tree, arguments)))
        if name == "sqrt" and a.is_constant():
            self._squares.append(result * result - a)
        return result

    def tree(self, polynomial: Any) -> Expr:
        for relation in self._squares:
            polynomial = polynomial % relation
        if len(polynomial) > MAX_TERMS:
            raise InputError(_TOO_LONG)
        self._spend(500 * self._bytes(polynomial))  # This part is in Python.
        terms = [self._term(powers, coefficient) for powers, coefficient in polynomial.terms()]
        while len(terms) > _CHUNK:
            terms = [(False, _sum(terms[i : i + _CHUNK])) for i in range(0, len(terms), _CHUNK)]
        return _sum(terms)

    def _term(self, powers: tuple[int, ...], coefficient: Any) -> tuple[bool, Expr]:
        """Whether it is negative, and its size."""
        above, below = list[Expr](), list[Expr]()
        for atom, power in zip(self._atoms, powers, strict=False):
            if power:
                side, base = (below, atom.args[1]) if atom.op == "div" else (above, atom)
                side.append(base if power == 1 else Expr("pow", base, number(int(power))))
        top, bottom = abs(int(coefficient.p)), int(coefficient.q)
        above = [number(top), *above] if top != 1 or not above else above
        below = [number(bottom), *below] if bottom != 1 else below
        size = _product(above)
        return coefficient < 0, Expr("div", size, _product(below)) if below else size


def _product(factors: list[Expr]) -> Expr:
    return reduce(lambda a, b: Expr("mul", a, b), factors)


def _sum(terms: list[tuple[bool, Expr]]) -> Expr:
    if not terms:
        return number(0)
    first = _negated(terms[0][1]) if terms[0][0] else terms[0][1]
    return reduce(lambda total, term: Expr("sub" if term[0] else "add", total, term[1]), terms[1:], first)


def _negated(term: Expr) -> Expr:
    """With the sign on the first factor, where it needs no brackets."""
    return Expr(term.op, _negated(term.args[0]), term.args[1]) if term.op in ("mul", "div") else Expr("neg", term)


def written_out(game: Game, method: Method, order: int) -> list[list[Expr]]:
    """fᵢ for each variable and each i. The game's parameters stay symbols; the ratio and options are numbers."""
    exact, numbers = exact_game(game)
    inside = constraint_for(game, method).only_at(game.guess, np.ones(game.size, bool))
    graphs = Resolution(exact, method, order, inside).terms
    room = len(game.params) + game.size + 16
    while True:
        ring = _Ring(room)
        try:
            params = [ring.atom(name, symbol(name)) for name in game.params]
            given = [ring.atom(n.value, n) if n.op == "constant" else ring.exact(exactly(n.value)) for n in numbers]
            own = [ring.exact(exactly(v)) for v in (0.0, method.ratio, *method.reals.values())]
            inputs = [[ring.atom(name, symbol(name)) for name in game.variables], params + given + own]
            terms = [interpret(graph.function, inputs, ring) for graph in graphs if isinstance(graph, Graph)]
            return [[ring.tree(term[i]) for term in terms] for i in range(game.size)]
        except _Crowded:
            room *= 4
