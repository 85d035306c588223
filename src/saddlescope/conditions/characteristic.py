"""A method's characteristic polynomial in an eigenvalue of J, which serves every game at once.

The step is linearised on a general game of two variables, whose J is written by its eigenvalues and two more numbers.
There is such a polynomial if those two drop out, and no factor holds both eigenvalues.
"""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..errors import InputError, Unsuited
from ..expressions.tree import symbol
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Complexes, Floats
from ..reasons import Reason
from ..records import unlisted
from ..stability.local import judge_all
from ..systems import primary
from ..systems.stationarity import Stationarity
from .checks import at_values
from .criteria import EIGENVALUE, modes
from .formula import Formula
from .linearised import ExactGame
from .polynomials import NoFormula, Polynomial, coefficients, generators
from .printing import collected
from .scope import obstacle
from .symbols import Symbols, signed

_RESERVED = ("lambda", "mu")
_CHECKS = 32
_AGREES = 1e-6  # Rounding moves a double root by about 1e-8, and a wrong polynomial by far more.


@dataclass(frozen=True)
class Characteristic:
    polynomial: Formula | None
    """In mu and lambda: each eigenvalue lambda of J gives the multipliers mu; for the flow, the eigenvalues mu."""
    checked: int = 0
    reason: Reason | None = None
    discrete: bool = unlisted(True)
    scales: bool = unlisted(False)
    """Whether only the product of the step and lambda matters."""
    terms: list[Formula] = unlisted()
    """The coefficient of each power of mu."""

    def rate(self, eigenvalues: Complexes | Floats, **values: Floats | float) -> Floats:
        """The logarithm of the spectral radius, or for the flow the largest real part. Negative is stable."""
        given = {"lambda": eigenvalues.astype(complex), **values}
        terms = np.stack([term(**given) for term in self.terms], axis=-1).astype(complex)
        n = len(self.terms) - 1
        companion = np.tile(np.eye(n, k=-1, dtype=complex), (*terms.shape[:-1], 1, 1))
        companion[..., -1] = np.nan_to_num(-terms[..., :-1] / terms[..., -1:])
        roots = np.linalg.eigvals(companion)
        return np.log(np.abs(roots).max(axis=-1)) if self.discrete else roots.real.max(axis=-1)


@cache
def planar_game() -> Game:
    """J has the eigenvalues eig1 and eig2."""
    parts = "(eig1 + skew)*x + tilt*y; skew*(eig2 - eig1 - skew)/tilt*x + (eig2 - skew)*y"
    return Game.from_field(parts, dict.fromkeys(("eig1", "eig2", "skew", "tilt"), 1.0))


def characteristic(method: Method) -> Characteristic:
    for name in {signed(text)[1] for text in method.unknowns.values()} & {*_RESERVED}:
        raise InputError(f"{name} is a variable of the polynomial. Give the method's option another symbol.")
    try:
        return _derived(method)
    except NoFormula as error:
        return Characteristic(polynomial=None, reason=error.reason)
    except Unsuited:
        return Characteristic(polynomial=None, reason=Reason("no-polynomial"))


def _derived(method: Method) -> Characteristic:
    game = planar_game()
    system, symbols = primary(game, method), Symbols.of(game, game.params, [method])
    if reason := obstacle(system):
        raise NoFormula(reason)
    exact = ExactGame(game, symbols)
    field, origin = exact.field, [exact.field.exact(0)] * game.size
    jacobian = exact.step_jacobian(method, origin) if system.discrete else exact.ode_jacobian(method, 0, origin)
    first, second, *shape = (field.places[name] for name in game.params)
    factors = []
    for mode, power in modes(jacobian, system.discrete):
        used = generators(mode)
        if used & {*shape} or {first, second} <= used:
            raise NoFormula(Reason("no-polynomial"))
        if second not in used:  # What holds neither is shared between the two.
            factors.append(mode ** (power if first in used else (power + 1) // 2))
    multiplier, step = field.places[EIGENVALUE], field.places[symbols.step]
    polynomial = _tidy(math.prod(factors), multiplier)
    names = {**field.names, first: symbol("lambda"), multiplier: symbol("mu")}
    found = Characteristic(
        polynomial=Formula(collected(polynomial, names, multiplier, falling=True)),
        discrete=system.discrete,
        scales=all(term[step] == term[first] for term in polynomial.monoms()),
        terms=[Formula(collected(c, names, first)) for c in coefficients(polynomial, multiplier)],
    )
    return replace(found, checked=_confirm(found, method, replace(symbols, parameters=())))


def _tidy(polynomial: Polynomial, multiplier: int) -> Polynomial:
    """Scaled so that its highest coefficient begins with 1."""
    return polynomial / coefficients(polynomial, multiplier)[-1].coeffs()[-1]


def _confirm(found: Characteristic, method: Method, symbols: Symbols) -> int:
    """Against the judge, on a larger game than it was derived on, and one that is not linear."""
    random = np.random.default_rng(0)
    jacobian = random.normal(size=(4, 4)) + 2 * np.eye(4)
    rows = ["sin(({})*x1 + ({})*x2 + ({})*y1 + ({})*y2)".format(*row) for row in jacobian]
    values = {name: np.exp(random.normal(size=_CHECKS) - 1) for name in symbols.names}
    batch = at_values(primary(Game.from_field(rows), method), symbols, values)
    points = Stationarity(batch, np.outer([-1.0, 1.0], np.ones(4))).reached(np.zeros((_CHECKS, 4)))
    judged = judge_all(batch, points)
    rates = found.rate(np.linalg.eigvals(jacobian)[:, None], **values).max(axis=0)
    decided = judged.verdicts != "undecided"
    if not decided.any():
        raise NoFormula(Reason("formula-unchecked"))
    if not np.allclose(rates[decided], judged.rates[decided], rtol=_AGREES, atol=_AGREES):
        raise NoFormula(Reason("no-polynomial"))
    return int(decided.sum())
