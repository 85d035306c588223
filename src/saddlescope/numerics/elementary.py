"""Elementary functions of intervals. None comes from the C library, whose errors have no stated bound.

The common ones are series in +, −, × and ÷, for whole arrays at once. The rest come from Arb, a number at a time.
"""

import math
from collections.abc import Sequence

import numpy as np

from .arrays import Bools, Floats
from .intervals import EPS, Interval, down, from_balls, up

# Each series below is cut where its tail is under EPS/100, and each of Horner's steps at least halves the error of
# the one before. With the reduction of the argument, that comes to less than half of this.
_SERIES_ERROR = 8 * EPS
_EXP_SERIES = [1 / math.factorial(k) for k in range(15)]
_ATANH_SERIES = [1 / (2 * k + 1) for k in range(12)]
_SIN_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in range(12)]

_EXP_REACH = 700
_LN2 = 0.6931471805599453
_LN2_HEAD = 2977044471 / 2**32  # so short that its product with an exponent is exact
_LN2_TAIL = 1.9082149292705877e-10
_HALF_PI = Interval.around(math.pi / 2, 0.0)


def _horner(coefficients: Sequence[float], x: Floats) -> Floats:
    result = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        result *= x
        result += coefficient
    return result


def _ends(x: Interval) -> Floats:
    return np.stack([x.low, x.high])


def exp(x: Interval) -> Interval:
    """2ᵏ·exp(r), with |r| ≤ ln(2)/2."""
    ends = np.fmin(np.fmax(_ends(x), -_EXP_REACH), _EXP_REACH)
    k = np.rint(ends / _LN2)
    values = np.ldexp(_horner(_EXP_SERIES, ends - k * _LN2_HEAD - k * _LN2_TAIL), k.astype(np.int32))
    low = np.where(x.low < -_EXP_REACH, 0.0, values[0] * (1 - _SERIES_ERROR))
    high = np.where(x.high > _EXP_REACH, np.inf, values[1] * (1 + _SERIES_ERROR))
    return Interval(low, high).only(x.defined)


def log(x: Interval) -> Interval:
    """k·ln(2) + 2·atanh((m − 1)/(m + 1)), with m within a factor √2 of 1. An end at 0 gives −∞."""
    mantissa, k = np.frexp(_ends(x))
    small = mantissa < math.sqrt(0.5)
    mantissa = np.where(small, 2 * mantissa, mantissa)
    ratio = (mantissa - 1) / (mantissa + 1)
    whole = (k - small) * _LN2
    rest = 2 * ratio * _horner(_ATANH_SERIES, ratio * ratio)
    values = Interval.around(whole + rest, _SERIES_ERROR * (np.abs(whole) + np.abs(rest)))
    low = np.where(x.low == 0, -np.inf, values.low[0])
    high = np.where(x.high == np.inf, np.inf, values.high[1])
    return Interval(low, high).only((x.low >= 0) & (x.high > 0))


def sigmoid(x: Interval) -> Interval:
    odds = exp(-x)
    return Interval(down(1 / up(1 + odds.high)), up(1 / down(1 + odds.low)))


def softplus(x: Interval) -> Interval:
    ends = _ends(x)
    values = log(exp(Interval(-np.abs(ends))) + 1.0) + np.maximum(ends, 0.0)
    return Interval(np.maximum(values.low[0], 0.0), values.high[1]).only(x.defined)


def sin(x: Interval) -> Interval:
    """±sin(r) at each end, with |r| ≤ π/2; and ±1 wherever a crest or a trough may lie between them."""
    ends = _ends(x)
    k = np.rint(ends / math.pi)
    rest = np.clip(ends - k * math.pi, -2.0, 2.0)  # errs by less than 2·EPS·|end|
    sign = 1 - 4 * (k / 2 - np.floor(k / 2))
    error = _SERIES_ERROR * np.abs(rest) + 2 * EPS * np.abs(ends)
    values = Interval.around(sign * rest * _horner(_SIN_SERIES, rest * rest), error)
    turns = x * (4.0 * _HALF_PI).reciprocal()
    low = np.where(_may_hold_integer(turns + 0.25), -1.0, np.maximum(values.low.min(axis=0), -1.0))
    high = np.where(_may_hold_integer(turns - 0.25), 1.0, np.minimum(values.high.max(axis=0), 1.0))
    return Interval(low, high).only(x.defined)


def cos(x: Interval) -> Interval:
    return sin(x + _HALF_PI)


def _may_hold_integer(x: Interval) -> Bools:
    return ~(np.floor(x.high) < x.low)


def sign(x: Interval) -> Interval:
    """All of [−1, 1] at 0, so that a proof holds for any choice of subgradient."""
    return Interval(np.where(x.low > 0, 1.0, -1.0), np.where(x.high < 0, -1.0, 1.0)).only(x.defined)


def increasing(name: str, x: Interval) -> Interval:
    """Arb's function of this name, which must be an increasing one."""
    import flint

    ends, places = np.unique(_ends(x), return_inverse=True)
    values = from_balls([getattr(flint.arb(end), name)() for end in ends.tolist()])[places]
    return Interval(values.low[0], values.high[1]).only(x.defined & values.defined.all(axis=0))
