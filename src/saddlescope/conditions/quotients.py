"""Exact arithmetic: quotients of polynomials in the symbols, and in whatever else is not rational."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import flint
import numpy as np

from ..engines.instructions import GraphFunction
from ..expressions.tree import FUNCTIONS, Expr, fold, nodes, number, symbol
from ..games.exact import exactly
from ..numerics.tolerances import EPS
from ..reasons import Reason
from .formula import evaluate
from .polynomials import MAX_TERMS, NoFormula, Polynomial, coefficients, factored, generators, times, too_long
from .printing import quotient

_MAX_ATOMS = 16
_MAX_WORKING_TERMS = 5 * MAX_TERMS
_MAX_POWER = 64
_SURELY_NOT_ZERO = 1e-12  # Of the size of a constant's terms: far above the rounding in their sum.
INVERSES = {"exp": "log", "log": "exp", "tanh": "atanh", "atanh": "tanh", "sinh": "asinh", "asinh": "sinh"}
_ODD = ("sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "erf")


@dataclass(frozen=True, eq=False)
class Quotient:
    """In lowest terms, and with a monic denominator."""

    top: Polynomial
    bottom: Polynomial
    field: Field

    def __bool__(self) -> bool:
        return bool(self.top)

    def __neg__(self) -> Quotient:
        return Quotient(-self.top, self.bottom, self.field)

    def __add__(self, other: Quotient) -> Quotient:
        if self.bottom == other.bottom:
            return self.field.of(self.top + other.top, self.bottom)
        top = times(self.top, other.bottom) + times(other.top, self.bottom)
        return self.field.of(top, times(self.bottom, other.bottom))

    def __sub__(self, other: Quotient) -> Quotient:
        return self + -other

    def __mul__(self, other: Quotient) -> Quotient:
        return self.field.of(times(self.top, other.top), times(self.bottom, other.bottom))

    def __truediv__(self, other: Quotient) -> Quotient:
        return self.field.of(times(self.top, other.bottom), times(self.bottom, other.top))

    def __pow__(self, exponent: int) -> Quotient:
        if not self and exponent > 0:
            return self
        if abs(exponent) > _MAX_POWER:
            raise too_long()
        one = self.field.exact(1)
        return math.prod([self if exponent > 0 else one / self] * abs(exponent), start=one)

    @property
    def key(self) -> Hashable:
        return str(self.top), str(self.bottom)

    @property
    def rational(self) -> Fraction | None:
        if not (self.top.is_constant() and self.bottom.is_one()):
            return None
        value = self.top.leading_coefficient()
        return Fraction(int(value.p), int(value.q))

    @property
    def generators(self) -> set[int]:
        return generators(self.top) | generators(self.bottom)

    @property
    def sign(self) -> int | None:
        """Where that is evident for all values of the symbols."""
        top, bottom = self.field.sign(self.top), self.field.sign(self.bottom)
        return None if top is None or bottom is None else top * bottom

    @property
    def tree(self) -> Expr:
        return quotient(self.top, self.bottom, self.field.names)


class Field:
    """The arithmetic in which a graph is read. Any operation that is not rational gives a new generator, an atom."""

    def __init__(self, symbols: Sequence[str], variables: Sequence[str]) -> None:
        """The symbols are positive, and the variables of either sign."""
        room = len(symbols) + len(variables) + _MAX_ATOMS
        # Generators are used from the last, so that a root comes before all that is under it, and leads its relation.
        self.context = flint.fmpq_mpoly_ctx.get(("g", room), "lex")
        self.names: dict[int, Expr] = {}
        self.positive: set[int] = set()
        self.constants: set[int] = set()
        self.roots: dict[int, Polynomial] = {}
        """The relation that each root satisfies."""
        self.invertible: dict[int, Quotient] = {}
        """The argument of each atom whose function has an inverse."""
        self._one = self.context.constant(1)
        self._atoms: dict[Hashable, Quotient] = {}
        self.places = {name: self._new(symbol(name), name in symbols) for name in (*symbols, *variables)}

    def _new(self, tree: Expr, positive: bool) -> int:
        place = int(self.context.nvars()) - 1 - len(self.names)
        if place < 0:
            raise too_long()
        self.names[place] = tree
        if positive:
            self.positive.add(place)
        return place

    def __getitem__(self, name: str) -> Quotient:
        return self.of(self.context.gen(self.places[name]))

    def inside(self, atoms: Iterable[int]) -> set[int]:
        """The symbols and variables that any of these generators is a function of."""
        arguments = [argument for place in atoms for argument in self.names[place].args]
        return {self.places[node.value] for node in nodes(arguments) if node.op == "symbol"}

    def reduced(self, polynomial: Polynomial) -> Polynomial:
        for relation in reversed(self.roots.values()):
            polynomial = polynomial % relation
        return polynomial

    def of(self, top: Polynomial, bottom: Polynomial = None) -> Quotient:
        top = self.reduced(top)
        if len(top) > _MAX_WORKING_TERMS:
            raise too_long()
        if bottom is None or bottom.is_one():
            return Quotient(top, self._one, self)
        bottom = self.reduced(bottom)
        if not bottom:
            raise NoFormula(Reason("formula-undefined"))
        common = top.gcd(bottom) * bottom.leading_coefficient()
        return Quotient(top / common, bottom / common, self)

    def exact(self, value: Fraction | int) -> Quotient:
        return Quotient(self.context.constant(flint.fmpq(value.numerator, value.denominator)), self._one, self)

    def sign(self, polynomial: Polynomial) -> int | None:
        """That of a constant, or the one that all its terms share."""
        used = generators(polynomial)
        signs = {1 if value > 0 else -1 for value in polynomial.coeffs()}
        if len(signs) < 2 and used <= self.positive:
            return signs.pop() if signs else 0
        if used <= self.constants:
            values = {i: float(evaluate(self.names[i], {})) for i in used}
            terms = [float(c) * math.prod(values[i] ** int(m[i]) for i in used) for m, c in polynomial.terms()]
            if abs(sum(terms)) > _SURELY_NOT_ZERO * sum(map(abs, terms)):
                return 1 if sum(terms) > 0 else -1
        return None

    def substituted(self, polynomial: Polynomial, variable: int, value: Quotient) -> Quotient:
        result = self.exact(0)
        for coefficient in reversed(coefficients(polynomial, variable)):
            result = result * value + self.of(coefficient)
        return result

    def read(self, trees: Sequence[Expr], values: dict[str, Quotient]) -> list[Quotient]:
        def visit(node: Expr, *arguments: Quotient) -> Quotient:
            if node.op == "symbol":
                return values[node.value]
            if node.op == "constant":
                return self._atom(node.value, node, True, [])
            return self.apply(node.op, *arguments) if arguments else self.exact(exactly(node.value))

        return fold(trees, visit)

    def constant(self, value: float) -> Quotient:
        """A constant of the method, such as 1/6."""
        if not math.isfinite(value):
            raise NoFormula(Reason("formula-undefined"))
        simple = Fraction(value).limit_denominator(10**7)
        return self.exact(simple if abs(simple - value) <= 4 * EPS * abs(value) else exactly(value))

    def call(self, function: GraphFunction, arguments: list[Quotient]) -> list[Quotient]:
        raise too_long()

    def apply(self, operation: str, *arguments: Quotient) -> Quotient:
        a, b = arguments[0], arguments[-1]
        match operation:
            case "add" | "twice":
                return a + b
            case "sub":
                return a - b
            case "neg":
                return -a
            case "mul" | "sq":
                return a * b
            case "div":
                return a / b
            case "inv":
                return a**-1
            case "sqrt":
                return self.root(a, 2)
            case "pow" | "constpow" if (exponent := b.rational) is not None:
                return self.root(a, exponent.denominator) ** exponent.numerator
            case "pow" | "constpow":
                return self.apply("exp", b * self.apply("log", a))
            case "expm1":
                return self.apply("exp", a) - self.exact(1)
            case "log1p":
                return self.apply("log", a + self.exact(1))
            case "fabs" | "abs" | "sign":
                return self.exact(_side(a)) * (self.exact(1) if operation == "sign" else a)
            case "copysign":
                return self.exact(_side(a) * (_side(b) if b else 1)) * a
            case "lt" | "le":
                return self.exact(int(_side(b - a) > 0))
            case "fmin" | "fmax":
                return a if (_side(b - a) > 0) == (operation == "fmin") else b
            case "not":
                return self.exact(int(not a))
            case "if_else_zero":
                return a * b
        return self._function(operation, a)

    def _function(self, name: str, a: Quotient) -> Quotient:
        if FUNCTIONS.get(name) != 1 or not hasattr(np, name):
            raise NoFormula(Reason("formula-operation", operation=name))
        if not a and name in (*_ODD, "exp", "cos", "cosh"):
            return self.exact(int(name not in _ODD))
        if name == "log" and a.rational == 1:
            return self.exact(0)
        if a.top.leading_coefficient() < 0 and name in (*_ODD, "exp", "cos", "cosh"):
            mirrored = self._function(name, -a)
            value = -mirrored if name in _ODD else mirrored**-1 if name == "exp" else mirrored
        elif (name, a.key) in self._atoms:
            value = self._atoms[name, a.key]
        else:
            value = self._atom((name, a.key), Expr(name, a.tree), name in ("exp", "cosh"), a.generators)
            if name in INVERSES:
                self.invertible[max(value.generators)] = a
        if name in INVERSES:
            self._atoms.setdefault((INVERSES[name], value.key), a)
        return value

    def _atom(self, key: Hashable, tree: Expr, positive: bool, inside: Iterable[int]) -> Quotient:
        if key not in self._atoms:
            constant = self.constants.issuperset(inside)
            place = self._new(tree, positive or (constant and bool(evaluate(tree, {}) > _SURELY_NOT_ZERO)))
            if constant:
                self.constants.add(place)
            self._atoms[key] = self.of(self.context.gen(place))
        return self._atoms[key]

    def root(self, a: Quotient, order: int, either_sign: bool = False) -> Quotient:
        """The positive root, where a is positive. With `either_sign`, the other one may be given."""
        if order == 1 or not a:
            return a
        if order > _MAX_POWER:
            raise too_long()
        outside, inside = self.split_power(a, order, either_sign)
        if inside.is_one():
            return outside
        under = self.of(inside).tree
        tree = Expr("sqrt", under) if order == 2 else Expr("pow", under, Expr("div", number(1), number(order)))
        atom = self._atom((order, str(inside)), tree, True, generators(inside))
        self.roots.setdefault(max(atom.generators), atom.top**order - inside)
        return outside * atom

    def split_power(self, a: Quotient, order: int, either_sign: bool) -> tuple[Quotient, Polynomial]:
        """u and v with a = uᵏ v. Unless `either_sign`, u is positive."""
        bottom = a.bottom if either_sign else _side(self.of(a.bottom)) * a.bottom
        value, factors = factored(self.of(a.top * (bottom / a.bottom)).top * bottom ** (order - 1))
        whole = flint.fmpz(value.p * value.q ** (order - 1))
        outside, inside = self._one / value.q, self._one * whole
        # A number too large to factor stays under the root.
        for prime, power in whole.factor() if whole.bit_length() < 100 else []:
            outside *= prime ** (power // order)
            inside /= prime ** (power - power % order)
        for factor, power in factors:
            taken = power // order if either_sign or self.sign(factor) == 1 else 0
            outside *= factor**taken
            inside *= factor ** (power - taken * order)
        return self.of(outside, bottom), inside


def _side(a: Quotient) -> int:
    if not a.sign:
        raise NoFormula(Reason("formula-kink"))
    return a.sign
