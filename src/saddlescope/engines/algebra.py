"""Exact terms as sums of products, with like terms and like factors collected.

An interval can't see that x·(1/x) is 1, or that two summands cancel, so this is done first. The result equals the
term wherever that is defined, and may be defined beyond. Products of sums are not multiplied out.
"""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from itertools import product
from operator import mul
from typing import TypeAlias

from .terms import ONE, ZERO, Term, lift, make, ordered, whole_power

Exponent: TypeAlias = int | Fraction
Monomial: TypeAlias = tuple[tuple[int, Exponent], ...]
"""The serial number and the exponent of each factor, in order."""
Form: TypeAlias = dict[Monomial, Fraction]
"""The coefficient of each monomial."""

_UNIT = Fraction(1)
_MAX_BITS = 10_000  # of a coefficient that is raised to a power
_FLOAT_BITS = 900  # A coefficient within 2 to the ± this rounds to a float with a relative error of EPS/2.
_MAX_ELIMINATED = 24  # nonlinear monomials in an equation; among more, losing a few gains nothing
_POSITIVE = ("exp", "sigmoid", "softplus")


class Algebra:
    """Remembers the form of each term that it has seen."""

    def __init__(self) -> None:
        self._forms: dict[Term, Form] = {}
        self._factors: dict[int, Term] = {}
        self._products: dict[Monomial, Term] = {(): ONE}

    def collected(self, terms: Iterable[Term]) -> list[Term]:
        return [self._term(form) for form in self._forms_of(terms)]

    def eliminated(self, terms: Iterable[Term], pivots: list[int]) -> list[Term]:
        """The terms less multiples of the `pivots` among them, wherever that leaves fewer nonlinear monomials.

        Intervals treat each occurrence of sin(x + y) as a different number, so it is best in one equation alone.
        """
        forms = self._forms_of(terms)
        nonlinear = [self._nonlinear(form) for form in forms]
        progress = True
        while progress:
            progress = False
            for i, j in product([i for i in pivots if 0 < len(nonlinear[i]) <= _MAX_ELIMINATED], range(len(forms))):
                shared = [monomial for monomial in nonlinear[i] if monomial in forms[j]]
                if i == j or not shared:
                    continue
                ((ratio, cancelled),) = Counter(forms[j][m] / forms[i][m] for m in shared).most_common(1)
                if cancelled > len(nonlinear[i]) - len(shared):
                    forms[j] = _added([forms[j], _scaled(forms[i], -ratio)])
                    nonlinear[j] = self._nonlinear(forms[j])
                    progress = True
        return [self._term(form) for form in forms]

    def _nonlinear(self, form: Form) -> list[Monomial]:
        return [monomial for monomial in form if self._product(monomial).args]

    def reduced(self, terms: Iterable[Term]) -> list[Term]:
        """Terms of the same sign, without positive factors, and with a factor's odd power lowered to the first.

        exp(−x²) then can't underflow to a false zero, and the zero of x³ is a regular one.
        """
        results = []
        for form in self._forms_of(terms):
            common = {serial: power for serial, power in _lowest_powers(form).items() if power > 0}
            rest = self._term(_divided(form, common))
            for serial, power in common.items():
                factor = self._factors[serial]
                if factor.op not in _POSITIVE:
                    rest = rest * _raised(factor, 1 if power % 2 == 1 else power)
            results.append(rest)
        return results

    def numerators(self, terms: Iterable[Term]) -> list[Term]:
        """Terms that vanish wherever these do, with their denominators multiplied away."""
        results = []
        for form in self._forms_of(terms):
            denominator = {serial: power for serial, power in _lowest_powers(form).items() if power < 0}
            results.append(self._term(_divided(form, denominator)))
        return results

    def clamps(self, non_negative: Iterable[Term]) -> dict[Term, Term]:
        """For each factor whose sign follows from these terms', the same factor cut off at 0."""
        clamps = {}
        for form in self._forms_of(non_negative):
            monomial, coefficient = self._single(form)
            if len(monomial) == 1 and monomial[0][1] == 1:
                factor = self._factors[monomial[0][0]]
                clamps[factor] = make("max", factor, ZERO) if coefficient > 0 else -make("max", -factor, ZERO)
        return clamps

    def _forms_of(self, terms: Iterable[Term]) -> list[Form]:
        roots = list(terms)
        for term in ordered(roots):
            if term not in self._forms:
                self._forms[term] = self._form(term, [self._forms[a] for a in term.args])
        return [self._forms[root] for root in roots]

    def _form(self, term: Term, parts: list[Form]) -> Form:
        match term.op:
            case "symbol":
                return self._factor(term)
            case "number":
                return {(): term.value} if term.value else {}
            case "add":
                return _added(parts)
            case "sum":
                return _added([_scaled(part, weight) for part, weight in zip(parts, term.value, strict=True)])
            case "neg":
                return {monomial: -coefficient for monomial, coefficient in parts[0].items()}
            case "mul":
                return self._multiplied(*parts)
            case "power" | "inv" if parts[0]:
                power = term.value or -1
                monomial, coefficient = self._single(parts[0])
                if abs(power) * max(map(int.bit_length, coefficient.as_integer_ratio())) < _MAX_BITS:
                    return {tuple((serial, own * power) for serial, own in monomial): coefficient**power}
            case "sign" if parts[0]:
                monomial, coefficient = self._single(parts[0])
                return _scaled(self._factor(make("sign", self._product(monomial))), coefficient / abs(coefficient))
            case "sqrt":
                return self._factor(self._term(parts[0]), Fraction(1, 2))
            case "exp" if len(parts[0]) == 1:
                ((monomial, coefficient),) = parts[0].items()
                inner = self._product(monomial)
                if inner.op == "log":  # a power with a fractional exponent
                    return self._factor(inner.args[0], coefficient)
        return self._factor(make(term.op, *map(self._term, parts), value=term.value))

    def _factor(self, term: Term, power: Exponent = 1) -> Form:
        self._factors[term.serial] = term
        return {((term.serial, power),): _UNIT}

    def _single(self, form: Form) -> tuple[Monomial, Fraction]:
        """As one product. A sum becomes a factor, scaled so that its multiples all become the same one."""
        if len(form) == 1:
            return next(iter(form.items()))
        scale = form[max(form)] if form else _UNIT
        (monomial,) = self._factor(self._term(_scaled(form, 1 / scale)))
        return monomial, scale

    def _multiplied(self, a: Form, b: Form) -> Form:
        for constant, other in (a, b), (b, a):
            if constant.keys() <= {()}:
                return _scaled(other, constant[()]) if constant else {}
        first, first_coefficient = self._single(a)
        second, second_coefficient = self._single(b)
        return {_merged(first, second): first_coefficient * second_coefficient}

    def _product(self, monomial: Monomial) -> Term:
        if monomial not in self._products:
            factors = (_raised(self._factors[serial], power) for serial, power in monomial)
            self._products[monomial] = reduce(mul, factors)
        return self._products[monomial]

    def _term(self, form: Form) -> Term:
        monomials = sorted(form)
        products = [self._product(monomial) for monomial in monomials]
        weights = tuple(form[monomial] for monomial in monomials)
        if len(form) > 1 and all(map(_fits_float, weights)):
            return make("sum", *products, value=weights)
        return sum((term * lift(weight) for term, weight in zip(products, weights, strict=True)), ZERO)


def _raised(factor: Term, power: Exponent) -> Term:
    return whole_power(factor, int(power)) if power.denominator == 1 else factor**power


def _fits_float(value: Fraction) -> bool:
    return abs(value.numerator.bit_length() - value.denominator.bit_length()) < _FLOAT_BITS


def _scaled(form: Form, scale: Fraction) -> Form:
    return form if scale == 1 else {monomial: coefficient * scale for monomial, coefficient in form.items()}


def _added(forms: list[Form]) -> Form:
    longest, *others = sorted(forms, key=len, reverse=True)
    result = dict(longest)
    for form in others:
        for monomial, coefficient in form.items():
            summed = result.pop(monomial) + coefficient if monomial in result else coefficient
            if summed:
                result[monomial] = summed
    return result


def _merged(a: Monomial, b: Monomial) -> Monomial:
    powers = dict(a)
    for serial, power in b:
        powers[serial] = powers.get(serial, 0) + power
    return tuple(sorted((serial, power) for serial, power in powers.items() if power))


def _lowest_powers(form: Form) -> dict[int, Exponent]:
    """Each factor's lowest power among the monomials, which is 0 in one that lacks it."""
    powers: dict[int, list[Exponent]] = {}
    for monomial in form:
        for serial, power in monomial:
            powers.setdefault(serial, []).append(power)
    return {serial: min(seen) if len(seen) == len(form) else min(*seen, 0) for serial, seen in powers.items()}


def _divided(form: Form, powers: dict[int, Exponent]) -> Form:
    if not powers:
        return form
    inverse = tuple((serial, -power) for serial, power in powers.items())
    return {_merged(monomial, inverse): coefficient for monomial, coefficient in form.items()}
