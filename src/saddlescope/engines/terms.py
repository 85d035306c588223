"""Expression graphs for proofs: numbers are rational, and only identities that are exact are used.

CasADi's graphs won't do, since they fold constants in floating point and cancel x/x.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..errors import InputError
from ..reasons import Reason
from .clock import overdue

MAX_TERMS = 150_000
MAX_POWER = 1024
_serial = count()
_known: WeakValueDictionary[Any, Term] = WeakValueDictionary()


class Unprovable(InputError):
    """A proof can't be attempted, for this `reason`."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


def check_time() -> None:
    if overdue():
        raise Unprovable(Reason("proof-out-of-time"))


def _binary(f: Callable[[Term, Term], Term]) -> Callable[[Term, Any], Term]:
    return lambda a, b: NotImplemented if isinstance(b, np.ndarray) else f(a, lift(b))


class Term:
    """One operation. Terms built alike are one object, so `is` proves an identity."""

    __slots__ = ("__weakref__", "args", "op", "serial", "value")

    def __init__(self, op: str, args: tuple[Term, ...] = (), value: Any = None) -> None:
        self.op = op
        self.args = args
        self.value = value
        """A `number`'s fraction, a `power`'s exponent, or the weights of a `sum`."""
        self.serial = next(_serial)

    def __hash__(self) -> int:
        return self.serial

    def __bool__(self) -> bool:
        raise Unprovable(Reason("proof-step-compares"))

    def __eq__(self, other: object) -> bool:
        return bool(self)  # Equality by identity would silently pick one branch.

    def __gt__(self, other: Any) -> bool:
        return bool(self.value > other if self.op == "number" else self)

    def __neg__(self) -> Term:
        return make("neg", self)

    def __abs__(self) -> Term:
        return make("max", self, -self)

    __add__ = __radd__ = _binary(lambda a, b: make("add", a, b))
    __mul__ = __rmul__ = _binary(lambda a, b: make("mul", a, b))
    __sub__ = _binary(lambda a, b: a + -b)
    __rsub__ = _binary(lambda a, b: b + -a)
    __truediv__ = _binary(lambda a, b: a * make("inv", b))
    __rtruediv__ = _binary(lambda a, b: b * make("inv", a))
    __pow__ = _binary(lambda a, b: _raised(a, b))
    __rpow__ = _binary(lambda a, b: _raised(b, a))


def _shared(op: str, args: tuple[Term, ...], value: Any = None) -> Term:
    key = op, value.as_integer_ratio() if op == "number" else value, *(a.serial for a in args)  # Fractions hash slowly.
    term = _known.get(key)
    return _known.setdefault(key, Term(op, args, value)) if term is None else term


def lift(value: Any) -> Term:
    """A float stands for the shortest decimal that rounds to it."""
    if isinstance(value, Term):
        return value
    if not isinstance(value, int | Fraction):
        if not math.isfinite(value):
            raise Unprovable(Reason("proof-number-not-finite"))
        value = repr(float(value))
    return _shared("number", (), value if isinstance(value, Fraction) else Fraction(value))


ZERO, ONE = lift(0), lift(1)
_AT_ZERO = {"exp": 1, "cos": 1, "sigmoid": 0.5, **dict.fromkeys(("sqrt", "sin", "atan", "asin", "asinh", "erf"), 0)}


def make(op: str, *args: Term, value: Any = None) -> Term:
    """0·t is 0 even where t is undefined, so a domain has to be stated with `given`."""
    if op in ("add", "mul"):
        args = tuple(sorted(args, key=lambda t: (t.op == "number", t.serial)))
    a, b = args[0], args[-1]
    numbers = a.op == b.op == "number"
    match op:
        case "add" if numbers:
            return lift(a.value + b.value)
        case "mul" if numbers:
            return lift(a.value * b.value)
        case "neg" if numbers:
            return lift(-a.value)
        case "inv" if numbers and a.value:
            return lift(1 / a.value)
        case "power" if numbers and value * max(map(int.bit_length, a.value.as_integer_ratio())) < 10_000:
            return lift(a.value**value)
        case "max" if numbers:
            return lift(max(a.value, b.value))
        case _ if a is ZERO and op in _AT_ZERO:
            return lift(_AT_ZERO[op])
        case "add" if b is ZERO:
            return a
        case "add" if b.op == "neg" and b.args[0] is a:
            return ZERO
        case "mul" if b is ZERO or b is ONE:
            return a if b is ONE else ZERO
        case "mul" if a is b:
            return make("power", a, value=2)
        case "mul" if b.op == "number" and a.op == "mul" and a.args[1].op == "number":
            return a.args[0] * (a.args[1] * b)
        case "neg" if a.op == "neg":
            return a.args[0]
        case "given" if a is ZERO or b.op == "number":
            return a
    return _shared(op, args, value)


def _raised(base: Term, exponent: Term) -> Term:
    if exponent.op != "number" or exponent.value.denominator > 2 or abs(exponent.value) > MAX_POWER:
        return make("exp", exponent * make("log", base))
    n, root = exponent.value.as_integer_ratio()
    return whole_power(make("sqrt", base) if root == 2 else base, n)


def whole_power(base: Term, n: int) -> Term:
    if n == 0:
        return ONE
    result = base if abs(n) == 1 else make("power", base, value=abs(n))
    return make("inv", result) if n < 0 else result


def _primitive(op: str) -> Callable[..., Term]:
    return lambda *args: make(op, *args)


PI = 4 * make("atan", ONE)
FUNCTIONS: dict[str, Callable[..., Term]] = {
    **{op: _primitive(op) for op in ("exp", "log", "sqrt", "sin", "cos", "atan", "asin", "asinh", "erf")},
    **{op: _primitive(op) for op in ("sigmoid", "softplus", "sign", "max")},
    "abs": abs,
    "min": lambda a, b: -make("max", -a, -b),
    "relu": lambda t: make("max", t, ZERO),
    "above": lambda t: (1 + make("sign", t)) / 2,
    "expm1": lambda t: make("exp", t) - 1,
    "log1p": lambda t: make("log", 1 + t),
    "log2": lambda t: make("log", t) / make("log", lift(2)),
    "log10": lambda t: make("log", t) / make("log", lift(10)),
    "tan": lambda t: make("sin", t) / make("cos", t),
    "acos": lambda t: PI / 2 - make("asin", t),
    "sinh": lambda t: (make("exp", t) - make("exp", -t)) / 2,
    "cosh": lambda t: (make("exp", t) + make("exp", -t)) / 2,
    "tanh": lambda t: 2 * make("sigmoid", 2 * t) - 1,
    "acosh": lambda t: make("log", t + make("sqrt", t - 1) * make("sqrt", t + 1)),
    "atanh": lambda t: (make("log", 1 + t) - make("log", 1 - t)) / 2,
    "logcosh": lambda t: make("softplus", 2 * t) - t - make("log", lift(2)),
    "logaddexp": lambda a, b: a + make("softplus", b - a),
}
# NumPy applies a function to an array of objects by calling the method of that name.
for _name, _function in (FUNCTIONS | {"fabs": abs, "arctan": FUNCTIONS["atan"]}).items():
    setattr(Term, _name, lambda *args, f=_function: f(*map(lift, args)))

# The derivative of t = op(a). A `jump` is 0, but undefined where its argument may be 0.
_SLOPES: dict[str, Callable[[Term, Term], Term]] = {
    "inv": lambda t, a: -(t * t),
    "power": lambda t, a: t.value * a ** (t.value - 1),
    "sqrt": lambda t, a: 1 / t / 2,
    "exp": lambda t, a: t,
    "log": lambda t, a: 1 / a,
    "sin": lambda t, a: make("cos", a),
    "cos": lambda t, a: -make("sin", a),
    "atan": lambda t, a: 1 / (1 + a * a),
    "asin": lambda t, a: (1 - a * a) ** -0.5,
    "asinh": lambda t, a: (1 + a * a) ** -0.5,
    "erf": lambda t, a: 2 * PI**-0.5 * make("exp", -(a * a)),
    "sigmoid": lambda t, a: 0.25 - (t - 0.5) ** 2,  # t appears once, so an interval gives the true range
    "softplus": lambda t, a: make("sigmoid", a),
    "sign": lambda t, a: make("jump", a),
    "jump": lambda t, a: t,
}


def ordered(roots: Iterable[Term]) -> list[Term]:
    """Every term once, arguments first."""
    check_time()
    seen = set(roots)
    stack = list(seen)
    while stack:
        fresh = set(stack.pop().args) - seen
        seen |= fresh
        stack += fresh
    if len(seen) > MAX_TERMS:
        raise Unprovable(Reason("proof-too-long", limit=MAX_TERMS))
    return sorted(seen, key=hash)


def substituted(roots: list[Term], replacements: Mapping[Term, Term]) -> list[Term]:
    new = dict(replacements)
    for term in ordered(roots):
        if term not in new and any(a in new for a in term.args):
            new[term] = make(term.op, *(new.get(a, a) for a in term.args), value=term.value)
    return [new.get(root, root) for root in roots]


def derivatives(roots: list[Term], direction: Mapping[Term, Term]) -> list[Term]:
    """Forward differentiation, from each symbol's rate of change."""
    rates = dict(direction)
    for term in ordered(roots):
        moves = [rates.get(a, ZERO) for a in term.args]
        if any(move is not ZERO for move in moves):
            rates[term] = _rate(term, moves)
    return [rates.get(root, ZERO) for root in roots]


def gradients(roots: list[Term], symbols: Iterable[Term]) -> list[dict[Term, Term]]:
    """Each root's derivatives, by the symbols that it depends on. One pass finds them all."""
    found = {symbol: {symbol: ONE} for symbol in symbols}
    for term in ordered(roots):
        parts = [found.get(a, {}) for a in term.args]
        if term.op == "add":  # A long sum is a chain of these, and each link changes few of the derivatives.
            shorter, longer = sorted(parts, key=len)
            found[term] = longer | {s: longer[s] + rate if s in longer else rate for s, rate in shorter.items()}
        elif any(parts):
            moving = dict.fromkeys(symbol for part in parts for symbol in part)
            found[term] = {s: _rate(term, [part.get(s, ZERO) for part in parts]) for s in moving}
    return [found.get(root, {}) for root in roots]


def _rate(term: Term, moves: list[Term]) -> Term:
    a, b = term.args[0], term.args[-1]
    da, db = moves[0], moves[-1]
    match term.op:
        case "sum":
            moving = [i for i, move in enumerate(moves) if move is not ZERO] or [0]
            return make("sum", *(moves[i] for i in moving), value=tuple(term.value[i] for i in moving))
        case "add":
            return da + db
        case "mul":
            return da * b + a * db
        case "neg":
            return -da
        case "given":
            return make("given", da, b)
        case "max":
            return db + FUNCTIONS["above"](a - b) * (da - db)
    return _SLOPES[term.op](term, a) * da
