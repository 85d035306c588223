"""The stationary points that can be written exactly."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from ..numerics.arrays import Floats
from ..reasons import Reason
from .polynomials import NoFormula, Polynomial, coefficients, degree, factored, generators, too_long
from .quotients import INVERSES, Field, Quotient

MAX_POINTS = 32
_MAX_BRANCHES = 400
_MAX_DEGREE = 100  # of a polynomial that is left when variables are eliminated
_MAX_RESULTANT = 20_000  # terms that one could have, by its degree
_MAX_DENOMINATOR = 1000


@dataclass(frozen=True)
class Exact:
    z: list[Quotient]
    positive: list[Quotient] = field(default_factory=list)
    """What must be positive for the point to exist."""


class Solver:
    """Zeros of polynomials, by factoring, substitution, resultants and radicals, at generic values of the symbols."""

    def __init__(self, arithmetic: Field) -> None:
        self._field = arithmetic
        self._branches = 0
        self.left_out: dict[str, Reason] = {}
        """Why there may be other zeros."""

    def zeros(self, equations: Sequence[Polynomial], unknowns: Sequence[int]) -> Iterator[Exact]:
        """A zero may come more than once."""
        try:
            yield from self._zeros([e for e in equations if e], list(unknowns))
        except NoFormula:
            self._leave(Reason("points-not-exact"))

    def _leave(self, reason: Reason) -> None:
        self.left_out[reason.code] = reason

    def _zeros(self, equations: list[Polynomial], unknowns: list[int]) -> Iterator[Exact]:
        self._branches += 1
        if self._branches > _MAX_BRANCHES:
            raise too_long()
        choices = [[f for f, _ in factored(e)[1] if generators(f) & set(unknowns)] for e in equations]
        if constants := [e for e, factors in zip(equations, choices, strict=True) if not factors]:
            # Radicals can hide a zero, as in √2 √3 − √6.
            if all(generators(e) & self._field.roots.keys() and not self._field.sign(e) for e in constants):
                self._leave(Reason("points-not-exact"))
            return
        if not equations:
            if unknowns:
                self._leave(Reason("points-not-isolated"))
            else:
                yield Exact([])
            return
        for i, factors in enumerate(choices):
            if len(factors) > 1:
                for factor in factors:
                    yield from self.zeros([*equations[:i], factor, *equations[i + 1 :]], unknowns)
                return
        yield from self._by_substitution([factors[0] for factors in choices], unknowns)

    def _by_substitution(self, equations: list[Polynomial], unknowns: list[int]) -> Iterator[Exact]:
        solvable = [(e, v) for e in equations for v in unknowns if _gives(e, v, set(unknowns))]
        if not solvable:
            yield from self._zeros([*equations, self._eliminant(equations, unknowns)], unknowns)
            return
        equation, variable = min(solvable, key=lambda pair: (degree(*pair), len(pair[0])))
        place, rest = unknowns.index(variable), [v for v in unknowns if v != variable]
        for value, positive in self._roots([self._field.of(c) for c in coefficients(equation, variable)]):
            others = [self._substituted(e, variable, value) for e in equations if e is not equation]
            for found in self.zeros(others, rest):
                own = value
                for other, known in zip(rest, found.z, strict=True):
                    own = self._field.substituted(own.top, other, known) / self._field.of(own.bottom)
                yield Exact([*found.z[:place], own, *found.z[place:]], positive + found.positive)

    def _substituted(self, equation: Polynomial, variable: int, value: Quotient) -> Polynomial:
        if degree(equation, variable) * value.top.total_degree() > _MAX_DEGREE:
            raise too_long()
        return self._field.substituted(equation, variable, value).top

    def _roots(self, c: list[Quotient]) -> Iterator[tuple[Quotient, list[Quotient]]]:
        """The real roots of Σ cᵢ tⁱ, each with what must be positive for it to be real."""
        exact, root = self._field.exact, self._field.root
        stride = math.gcd(*(i for i, coefficient in enumerate(c) if coefficient))
        if len(c) == 2:
            yield -c[0] / c[1], []
        elif stride % 2 == 0:
            for square, positive in self._roots(c[::2]):
                if square.sign != -1:
                    size = root(square, 2, either_sign=True)
                    yield from ((value, [*positive, square]) for value in (-size, size))
        elif len(c) == 3:
            discriminant = c[1] ** 2 - exact(4) * c[0] * c[2]
            if discriminant.sign != -1:
                size = root(discriminant, 2, either_sign=True)
                yield from (((value - c[1]) / (exact(2) * c[2]), [discriminant]) for value in (-size, size))
        elif stride == len(c) - 1 and (sign := (-c[0] / c[-1]).sign):
            yield exact(sign) * root(-exact(sign) * c[0] / c[-1], stride), []
        else:
            self._leave(Reason("points-not-exact"))

    def _eliminant(self, equations: list[Polynomial], unknowns: list[int]) -> Polynomial:
        """A consequence of the equations in one unknown."""
        for variable in unknowns[1:]:
            having = sorted((e for e in equations if degree(e, variable)), key=lambda e: degree(e, variable))
            resultants = [self._field.reduced(_resultant(having[0], other, variable)) for other in having[1:]]
            equations = [e for e in equations if not degree(e, variable)] + [r for r in resultants if r]
        if not equations:
            raise NoFormula(Reason("points-not-exact"))
        return equations[0]


def _gives(equation: Polynomial, variable: int, unknowns: set[int]) -> bool:
    """Whether it has no other unknown, or is linear in this one with a coefficient that can't vanish."""
    if generators(equation) & unknowns == {variable}:
        return True
    return degree(equation, variable) == 1 and not generators(equation.derivative(variable)) & unknowns


def _resultant(a: Polynomial, b: Polynomial, variable: int) -> Polynomial:
    others = (generators(a) | generators(b)) - {variable}
    bounds = [degree(a, variable) * degree(b, v) + degree(b, variable) * degree(a, v) for v in others]
    if max(bounds, default=0) > _MAX_DEGREE or math.prod(bound + 1 for bound in bounds) > _MAX_RESULTANT:
        raise too_long()
    return a.resultant(b, variable)


def unknowns_for(arithmetic: Field, equations: Sequence[Polynomial], variables: list[int]) -> list[int] | None:
    """Each variable; or the one atom in which alone it occurs, if that gives it back, as exp(2x + 1) does."""
    used = set().union(*map(generators, equations))
    unknowns = []
    for variable in variables:
        holders = [atom for atom in used if variable in arithmetic.inside([atom])]
        if holders:
            argument = arithmetic.invertible.get(holders[0])
            if len(holders) > 1 or variable in used or argument is None or not _is_line(argument, variable, variables):
                return None
        unknowns.append(holders[0] if holders else variable)
    return unknowns


def _is_line(argument: Quotient, variable: int, variables: list[int]) -> bool:
    others = generators(argument.top) - {variable} | generators(argument.bottom)
    others |= argument.field.inside(argument.generators)
    return degree(argument.top, variable) == 1 and others.isdisjoint(variables)


def in_variables(arithmetic: Field, zero: Exact, unknowns: list[int], variables: list[int]) -> Exact:
    z, positive = list(zero.z), list(zero.positive)
    for i, (unknown, variable) in enumerate(zip(unknowns, variables, strict=True)):
        if unknown != variable:
            name, argument = arithmetic.names[unknown].op, arithmetic.invertible[unknown]
            positive += {"exp": [z[i]], "tanh": [arithmetic.exact(1) - z[i] ** 2]}.get(name, [])
            offset, slope = (arithmetic.of(c, argument.bottom) for c in coefficients(argument.top, variable))
            z[i] = (arithmetic.apply(INVERSES[name], z[i]) - offset) / slope
    return Exact(z, positive)


def nearest_fractions(arithmetic: Field, z: Floats) -> Exact:
    """A guess at a point that was found numerically, for the caller to put into F."""
    return Exact([arithmetic.exact(Fraction(value).limit_denominator(_MAX_DENOMINATOR)) for value in z.tolist()])
