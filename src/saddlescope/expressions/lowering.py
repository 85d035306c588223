"""From a formula's tree to a scalar graph, and the places where that graph can't be trusted."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import casadi as ca

from ..engines.base import Array
from .tree import POSITIVE, Expr, fold, nodes, number


def _side(t: Array) -> Array:
    """±1, constant to differentiation. Each side below is an identity for all t, so derivatives at 0 are right."""
    return -_side(t.dep()) if t.is_op(ca.OP_NEG) else ca.copysign(1, t)  # so t and −t share their exponential


def _softplus(t: Array) -> Array:
    return (1 + _side(t)) / 2 * t + ca.log1p(ca.exp(-_side(t) * t))


def _sigmoid(t: Array) -> Array:
    small = ca.exp(-_side(t) * t)
    return (1 + _side(t)) / 2 - _side(t) * small / (1 + small)


def _logaddexp(a: Array, b: Array) -> Array:
    side = _side(a - b)
    return (1 + side) / 2 * a + (1 - side) / 2 * b + ca.log1p(ca.exp(-side * (a - b)))


def _logcosh(t: Array) -> Array:
    near = ca.fabs(t) < 20
    return ca.if_else(near, ca.log(ca.cosh(near * t)), ca.fabs(t) - math.log(2))


_OPERATIONS: dict[str, Callable[..., Array]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "pow": operator.pow,
    "abs": ca.fabs,
    "min": ca.fmin,
    "max": ca.fmax,
    "relu": lambda t: ca.fmax(t, 0),
    "above": lambda t: t > 0,
    "where": ca.if_else,
    "log2": lambda t: ca.log(t) / math.log(2),
    "softplus": _softplus,
    "sigmoid": _sigmoid,
    "logcosh": _logcosh,
    "logaddexp": _logaddexp,
}


Operations = Mapping[str, Callable[..., Array]]


def operation(name: str) -> Callable[..., Array]:
    return _OPERATIONS.get(name) or getattr(ca, name)


def rounded(width: Array) -> Operations:
    """The operations that have kinks, rounded off over `width`."""

    def size(t: Array) -> Array:
        return ca.sqrt(t * t + width * width)

    return {
        "abs": size,
        "sqrt": lambda t: ca.sqrt(t + width * width),
        "relu": lambda t: (t + size(t)) / 2,
        "max": lambda a, b: (a + b + size(a - b)) / 2,
        "min": lambda a, b: (a + b - size(a - b)) / 2,
    }


def lower(roots: Sequence[Expr], symbols: Mapping[str, Array], special: Operations | None = None) -> list[Array]:
    """The roots as graph nodes, with `special` operations in place of the usual ones."""
    table = special or {}

    def visit(node: Expr, *arguments: Array) -> Array:
        if node.op == "symbol":
            return symbols[node.value]
        if not arguments:
            return ca.SX(float(node.value) if node.op == "number" else getattr(math, node.value))
        return (table.get(node.op) or operation(node.op))(*arguments)

    return fold(roots, visit)


@dataclass(frozen=True)
class Hazard:
    """`node` has a kink, a pole or the edge of its domain where `gauge` is 0; or goes flat below it."""

    node: Expr
    gauge: Expr
    kind: str


def hazards(roots: Sequence[Expr]) -> list[Hazard]:
    found = []
    for node in nodes(roots):
        if node.args and (danger := _danger(node)) and danger[0].sign != POSITIVE:
            found.append(Hazard(node, *danger))
    return found


def _danger(node: Expr) -> tuple[Expr, str] | None:
    a, b, one = node.args[0], node.args[-1], number(1)
    match node.op:
        case "abs" | "sign" | "relu" | "above":
            return a, "kink"
        case "min" | "max":
            return Expr("sub", a, b), "kink"
        case "div":
            return b, "pole"
        case "tan":
            return Expr("cos", a), "pole"
        case "log" | "log2" | "log10":
            return a, "edge"
        case "sqrt":
            return a, "kink" if a.sign else "edge"
        case "log1p":
            return Expr("add", one, a), "edge"
        case "asin" | "acos" | "atanh":
            return Expr("sub", one, Expr("mul", a, a)), "edge"
        case "acosh":
            return Expr("sub", a, one), "edge"
        case "pow" if not (b.op == "number" and b.value >= 0 and b.value % 1 == 0):
            return a, "power"
        case "exp":
            return Expr("add", a, number(700)), "flat"
        case "sigmoid" | "softplus" | "tanh" | "erf":
            reach = {"tanh": 17, "erf": 26}.get(node.op, 700)
            return Expr("sub", number(reach), Expr("abs", a)), "flat"
    return None


def inside_domain(roots: Sequence[Expr], symbols: Mapping[str, Array]) -> Array | None:
    """Whether the roots are defined. Their derivatives can't tell: that of log(x) is finite at −1."""
    if any(node.op == "where" for node in nodes(roots)):
        return ca.logic_and(1, ca.sum1(ca.fabs(ca.vertcat(*lower(roots, symbols)))) <= math.inf)
    gauges = [h.gauge for h in hazards(roots) if h.kind == "edge" and not h.gauge.sign]
    return reduce(ca.logic_and, [g >= 0 for g in lower(gauges, symbols)]) if gauges else None
