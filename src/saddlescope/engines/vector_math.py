"""Transcendental functions as branch-free arithmetic on vectors of lanes, good to a few units in the last place.

The C library takes one number at a time, which would undo the vectorisation of everything around the call.
"""

import math
from collections.abc import Sequence
from functools import reduce

from .llvm import Body

_LN2 = (0.6931471805599453, 2.3190468138462996e-17)
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
_SHIFT = 1.5 * 2**52  # Adding this rounds to an integer, and leaves that integer in the low bits.
_COST = 25  # roughly the operations in one of these functions


class Lanes:
    """A value under construction, with ordinary operators."""

    def __init__(self, body: "VectorBody", name: str) -> None:
        self.body = body
        self.name = name

    def like(self, other: "Lanes | float") -> "Lanes":
        return other if isinstance(other, Lanes) else Lanes(self.body, self.body.constant(other))

    def op(self, operation: str, *others: "Lanes | float") -> "Lanes":
        return Lanes(self.body, self.body.apply(operation, self.name, *(self.like(o).name for o in others)))

    def __add__(self, other: "Lanes | float") -> "Lanes":
        return self.op("add", other)

    def __sub__(self, other: "Lanes | float") -> "Lanes":
        return self.op("sub", other)

    def __mul__(self, other: "Lanes | float") -> "Lanes":
        return self.op("mul", other)

    def __truediv__(self, other: "Lanes | float") -> "Lanes":
        return self.op("div", other)

    def __abs__(self) -> "Lanes":
        return self.op("fabs")

    def choose(self, test: str, than: "Lanes | float", yes: "Lanes | float", no: "Lanes | float") -> "Lanes":
        flag = self.body.compare(test, self.name, self.like(than).name)
        return Lanes(self.body, self.body.select(flag, self.like(yes).name, self.like(no).name))

    def clamp(self, low: float, high: float) -> "Lanes":
        raised = self.choose("olt", low, low, self)
        return raised.choose("ogt", high, high, raised)

    def bits(self, *steps: tuple[str, int]) -> "Lanes":
        """Integer operations on the representation."""
        body = self.body
        module = body.module
        value = body.value(f"bitcast {module.real} {self.name} to {module.integer}")
        for operation, operand in steps:
            value = body.value(f"{operation} {module.integer} {value}, {module.literal('i64', str(operand))}")
        return Lanes(body, body.value(f"bitcast {module.integer} {value} to {module.real}"))

    def reduced(self, k: "Lanes", unit: Sequence[float]) -> "Lanes":
        """self − k·unit, where the unit is given in pieces and no product is rounded."""
        for piece in unit:
            self = k.op("fma", -piece, self)
        return self

    def polynomial(self, coefficients: Sequence[float]) -> "Lanes":
        """Even and odd terms are summed apart, which halves the wait for one result after another."""
        square = self * self
        even, odd = (
            reduce(lambda total, c: total * square + c, part[-2::-1], self.like(part[-1]))
            for part in (coefficients[::2], coefficients[1::2])
        )
        return odd * self + even


def _power_of_two(shifted: Lanes) -> Lanes:
    return shifted.bits(("add", 1023), ("shl", 52))


def _exp_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """eʳ − 1 and k + _SHIFT, where x = k ln 2 + r."""
    shifted = x * (1 / _LN2[0]) + _SHIFT
    r = x.reduced(shifted - _SHIFT, _LN2)
    return r * r * r.polynomial([1 / math.factorial(k) for k in range(2, 14)]) + r, shifted


def exp(x: Lanes) -> Lanes:
    """Results too small for full precision become 0."""
    small, shifted = _exp_parts(x.clamp(-708, 710))
    return x.choose("olt", -708, 0, (small * 2 + 2) * _power_of_two(shifted - 1))


def expm1(x: Lanes) -> Lanes:
    small, shifted = _exp_parts(x.clamp(-40, 710))
    half = _power_of_two(shifted - 1)
    return (small * half + (half - 0.5)) * 2


def log(x: Lanes) -> Lanes:
    tiny = 2.0**-1000
    normal = x.choose("olt", tiny, x * 2.0**100, x)
    exponent = (normal * 0.5**0.5).bits(("lshr", 52), ("or", 0x433 << 52)) - (2.0**52 + 1022)
    m = normal * 0.25 * _power_of_two(x.like(_SHIFT + 2) - exponent)  # between 1/√2 and √2
    u = (m - 1) / (m + 1)
    k = exponent - x.choose("olt", tiny, 100, 0)
    value = k * _LN2[0] + (u * (u * u).polynomial([2 / (2 * j + 1) for j in range(11)]) + k * _LN2[1])
    return x.choose("ogt", 0, x.choose("olt", math.inf, value, x), x.choose("oeq", 0, -math.inf, math.nan))


def log1p(x: Lanes) -> Lanes:
    total = x + 1
    lost = (x - (total - 1)) / total
    return log(total) + abs(lost).choose("olt", 1, lost, 0)


def _sine(x: Lanes, quarter_turns: int) -> Lanes:
    shifted = x * (1 / _HALF_PI[0]) + _SHIFT
    r = x.reduced(shifted - _SHIFT, _HALF_PI).clamp(-1, 1)  # The clamp matters only beyond 2⁵¹.
    series = [(-1) ** (k // 2) / math.factorial(k) for k in range(18)]
    sine = r * (r * r).polynomial(series[1::2])
    cosine = (r * r).polynomial(series[::2])
    odd, opposite = (shifted.bits(("add", quarter_turns), ("and", bit), ("shl", 52)) for bit in (1, 2))
    value = odd.choose("oeq", 0, sine, cosine)
    return opposite.choose("oeq", 0, value, value.op("neg"))


def tanh(x: Lanes) -> Lanes:
    less = expm1(abs(x) * -2)
    return (less / (less + 2)).op("copysign", x)


def sinh(x: Lanes) -> Lanes:
    less = expm1(abs(x))
    return (less * (x.like(0.5) / (less + 1) + 0.5)).op("copysign", x)


def cosh(x: Lanes) -> Lanes:
    grown = exp(abs(x))
    return grown * 0.5 + x.like(0.5) / grown


def atan(x: Lanes) -> Lanes:
    size = abs(x)
    t = size.choose("ogt", 1, x.like(1) / size, size)
    for _ in range(2):  # each halves the angle
        t = t / ((t * t + 1).op("sqrt") + 1)
    angle = t * (t * t).polynomial([4 * (-1) ** j / (2 * j + 1) for j in range(12)])
    return size.choose("ogt", 1, x.like(math.pi / 2) - angle, angle).op("copysign", x)


def power(x: Lanes, y: Lanes) -> Lanes:
    """Its error grows with |y log x|."""
    size = y.choose("oeq", 0, 1, exp(y * log(abs(x))))
    half = y * 0.5
    # For a negative x, the sign is 1 if y is even, −1 if it is odd, and otherwise undefined.
    sign = half.choose("oeq", half.op("floor"), 1, y.choose("oeq", y.op("floor"), -1, math.nan))
    return size * x.choose("olt", 0, sign, 1)


_FUNCTIONS = {f.__name__: f for f in (exp, expm1, log, log1p, tanh, sinh, cosh, atan)} | {
    "sin": lambda x: _sine(x, 0),
    "cos": lambda x: _sine(x, 1),
    "tan": lambda x: _sine(x, 0) / _sine(x, 1),
}


class VectorBody(Body):
    def transcendental(self, name: str, *arguments: str) -> str:
        values = [Lanes(self, argument) for argument in arguments]
        self.module.cost += _COST
        if name == "pow":
            return power(*values).name
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](*values).name
        # The rest are rare in a gradient: erf and the inverse functions have simpler derivatives.
        lanes = range(self.module.lanes)
        return self.gather([self.external(name, "double", *(self.lane(a, i) for a in arguments)) for i in lanes])
