"""FLINT's polynomials in several variables, with a limit on the work that one operation may take."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from ..reasons import Reason

Polynomial: TypeAlias = Any
"""A `flint.fmpq_mpoly`, whose generators are known by their places."""
Rational: TypeAlias = Any
"""A `flint.fmpq`."""

MAX_TERMS = 2000
"""Of a polynomial that is factored or printed."""
_MAX_BITS = 1000  # of a coefficient, which a double can then still hold
_MAX_PRODUCTS = 2_000_000  # of terms in one multiplication, which then takes a few hundredths of a second


class NoFormula(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


def too_long() -> NoFormula:
    return NoFormula(Reason("formula-too-long", terms=MAX_TERMS))


def times(a: Polynomial, b: Polynomial) -> Polynomial:
    if len(a) * len(b) > _MAX_PRODUCTS:
        raise too_long()
    return a * b


def factored(polynomial: Polynomial) -> tuple[Rational, list[tuple[Polynomial, int]]]:
    """A number, and irreducible factors with their powers."""
    if len(polynomial) > MAX_TERMS or any(value.height_bits() > _MAX_BITS for value in polynomial.coeffs()):
        raise too_long()
    number, factors = polynomial.factor()
    return number, [(factor, int(power)) for factor, power in factors]


def generators(polynomial: Polynomial) -> set[int]:
    return {i for i, degree in enumerate(polynomial.degrees()) if degree > 0}


def degree(polynomial: Polynomial, variable: int) -> int:
    return int(polynomial.degrees()[variable])


def coefficients(polynomial: Polynomial, variable: int) -> list[Polynomial]:
    """Of each power of the variable, from 0."""
    generator, found = polynomial.context().gen(variable), []
    while polynomial:
        polynomial, rest = divmod(polynomial, generator)
        found.append(rest)
    return found


def determinant(matrix: Sequence[Sequence[Polynomial]]) -> Polynomial:
    """By Bareiss's elimination, whose divisions are exact."""
    rows, previous, sign = [list(row) for row in matrix], 1, 1
    while len(rows) > 1:
        usable = [i for i, row in enumerate(rows) if row[0]]
        if not usable:
            return rows[0][0]
        place = min(usable, key=lambda i: len(rows[i][0]))
        pivot, *top = rows.pop(place)
        sign *= (-1) ** place
        rows = [
            [(times(pivot, entry) - times(first, above)) / previous for entry, above in zip(rest, top, strict=True)]
            for first, *rest in rows
        ]
        previous = pivot
    return sign * rows[0][0]
