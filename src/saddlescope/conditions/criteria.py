"""From a Jacobian to inequalities: its characteristic polynomial, and the test of Liénard and Chipart."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from .polynomials import Polynomial, coefficients, degree, determinant, factored
from .quotients import Field, Quotient

Kind = Literal["fold", "flip", "neimark-sacker", "hopf"]
Matrix = Sequence[Sequence[Quotient]]
EIGENVALUE = "#"
"""The variable of a characteristic polynomial, which no symbol can be called."""


class Test(NamedTuple):
    value: Quotient
    """Must be positive."""
    kind: Kind | None = None
    """How stability is lost where it vanishes. The other tests only pick the stable side of those."""


def cleared(row: Sequence[Quotient]) -> list[Polynomial]:
    """Times its common denominator."""
    common = row[0].bottom
    for entry in row[1:]:
        common = common * (entry.bottom / entry.bottom.gcd(common))
    return [entry.top * (common / entry.bottom) for entry in row]


def modes(jacobian: Matrix, discrete: bool) -> list[tuple[Polynomial, int]]:
    """The characteristic polynomial's factors and their powers: in the multiplier, or a flow's eigenvalue."""
    field = jacobian[0][0].field
    shift = field[EIGENVALUE] - field.exact(int(discrete))
    rows = [[shift - entry if i == j else -entry for j, entry in enumerate(row)] for i, row in enumerate(jacobian)]
    factors = factored(field.reduced(determinant([cleared(row) for row in rows])))[1]
    return [(factor, power) for factor, power in factors if degree(factor, field.places[EIGENVALUE])]


def tests(field: Field, mode: Polynomial, discrete: bool) -> Iterator[Test]:
    """All are positive exactly when the roots lie inside the unit circle; for a flow, left of the axis."""
    variable = field.places[EIGENVALUE]
    a = coefficients(mode, variable)
    n, leading = len(a) - 1, a[-1]
    if discrete:  # μ = (1 + w)/(1 − w) takes the left half-plane to the disc.
        w = field.context.gen(variable)
        a = coefficients(sum(c * (1 + w) ** k * (1 - w) ** (n - k) for k, c in enumerate(a)), variable)
        a += [0 * w] * (n + 1 - len(a))
        yield Test(field.of(a[n], leading), "flip")
    yield Test(field.of(a[0], leading), "fold")
    for k in range(2, n, 2):
        yield Test(field.of(a[k], leading))
    crossing: Kind = "neimark-sacker" if discrete else "hopf"
    for size in range(n - 1, 0, -2):
        # By Orlando's formula, the largest of Hurwitz's minors vanishes where two roots add up to 0.
        places = [[n - 1 + i - 2 * j for j in range(size)] for i in range(size)]
        minor = determinant([[a[k] if 0 <= k <= n else 0 * leading for k in row] for row in places])
        yield Test(field.of(minor, math.prod([leading] * size)), crossing if size == n - 1 else None)
