"""Polynomials as trees, in the shortest of the forms that a paper would use."""

from collections.abc import Mapping, Sequence
from functools import reduce

from ..expressions.tree import Expr, number
from .polynomials import Polynomial, coefficients, factored, generators

Names = Mapping[int, Expr]
"""What each generator stands for."""
Signed = tuple[bool, Expr]
"""Whether a term is negative, and its size."""

_CHUNK = 200  # Python's own parser, which SymPy uses, fails on much longer sums.


def power(base: Expr, exponent: int) -> Expr:
    return base if exponent == 1 else Expr("pow", base, number(exponent))


def product(factors: Sequence[Expr]) -> Expr:
    flat = [part for factor in factors for part in _factors(factor) if not part.equals(1)]
    return reduce(lambda a, b: Expr("mul", a, b), flat) if flat else number(1)


def _factors(tree: Expr) -> list[Expr]:
    return [*_factors(tree.args[0]), tree.args[1]] if tree.op == "mul" else [tree]


def over(top: Expr, bottom: Expr) -> Expr:
    return top if bottom.equals(1) else Expr("div", top, bottom)


def negated(term: Expr) -> Expr:
    """With the sign on the first factor, where it needs no brackets."""
    return Expr(term.op, negated(term.args[0]), term.args[1]) if term.op in ("mul", "div") else Expr("neg", term)


def total(terms: Sequence[Signed]) -> Expr:
    """In the order given, but led by a positive term."""
    if len(terms) > _CHUNK:
        return total([(False, total(terms[i : i + _CHUNK])) for i in range(0, len(terms), _CHUNK)])
    if not terms:
        return number(0)
    rest = list(terms)
    negative, tree = rest.pop(next((i for i, term in enumerate(terms) if not term[0]), 0))
    tree = negated(tree) if negative else tree
    for negative, size in rest:
        tree = Expr("sub" if negative else "add", tree, size)
    return tree


def _terms(polynomial: Polynomial, names: Names) -> list[Signed]:
    used = sorted(generators(polynomial), reverse=True)
    terms = []
    for powers, value in sorted(polynomial.terms(), key=lambda term: [-term[0][i] for i in used]):
        letters = [power(names[i], int(powers[i])) for i in used if powers[i]]
        terms.append((value < 0, over(product([number(abs(int(value.p))), *letters]), number(int(value.q)))))
    return terms


def collected(polynomial: Polynomial, names: Names, variable: int, falling: bool = False) -> Expr:
    """By powers of one variable, with each coefficient factored."""
    constant, *higher = coefficients(polynomial, variable) or [polynomial]
    terms = _terms(constant, names)
    for exponent, coefficient in enumerate(higher, 1):
        if coefficient:
            negative, above, below = _parts(coefficient, names, None, keep_sign=True)
            brackets = [part for part in above if _is_sum(part)]
            letters = [part for part in above if not _is_sum(part)]
            terms.append(
                (negative, over(product([*letters, power(names[variable], exponent), *brackets]), product(below)))
            )
    return total(terms[::-1] if falling else terms)


def _is_sum(tree: Expr) -> bool:
    return (tree.args[0] if tree.op == "pow" else tree).op in ("add", "sub")


def shortest(polynomial: Polynomial, names: Names, variable: int | None) -> Expr:
    forms = [total(_terms(polynomial, names))]
    if variable is not None and variable in generators(polynomial):
        forms.insert(0, collected(polynomial, names, variable))
    return min(forms, key=lambda tree: tree.size)


def _parts(
    top: Polynomial, names: Names, variable: int | None, bottom: Polynomial = None, keep_sign: bool = False
) -> tuple[bool, list[Expr], list[Expr]]:
    """Whether top/bottom has a minus sign in front, and the factors above and below the line."""
    value, factors = factored(top)
    if bottom is not None:
        divisor, more = factored(bottom)
        value, factors = value / divisor, factors + [(factor, -exponent) for factor, exponent in more]
    above, below = [number(abs(int(value.p)))], [number(int(value.q))]
    negative = value < 0
    for factor, exponent in sorted(factors, key=lambda pair: (len(pair[0]), -max(generators(pair[0])))):
        # A difference takes the sign in.
        if negative and not keep_sign and exponent % 2 and min(factor.coeffs()) < 0:
            factor, negative = -factor, False
        (above if exponent > 0 else below).append(power(shortest(factor, names, variable), abs(exponent)))
    return negative, above, below


def quotient(top: Polynomial, bottom: Polynomial, names: Names, variable: int | None = None) -> Expr:
    """Factored."""
    if not top:
        return number(0)
    negative, above, below = _parts(top, names, variable, bottom)
    size = over(product(above), product(below))
    return negated(size) if negative else size
