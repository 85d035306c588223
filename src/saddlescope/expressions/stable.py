"""Rewrites that keep a formula's value but remove its overflow and its false kinks.

log(1 + exp(t)) overflows as typed, and ‖d‖² as sqrt(…)² has no derivative at 0.
"""

from collections.abc import Sequence

from .tree import POSITIVE, Expr, fold, number, show

# A rewritten node, and its logarithm where that can be had without computing an exponential.
_Form = tuple[Expr, Expr | None]


def stabilise(roots: Sequence[Expr]) -> list[Expr]:
    return [node for node, _ in fold(roots, _visit)]


def _visit(node: Expr, *forms: _Form) -> _Form:
    if not forms:
        return node, None
    rewritten = _rewrite(node.op, forms)
    return rewritten, _logarithm(rewritten, forms if rewritten.op == node.op else ())


def _negative(t: Expr) -> Expr:
    return t.args[0] if t.op == "neg" else Expr("neg", t)


def _rewrite(op: str, forms: Sequence[_Form]) -> Expr:
    (a, log_a), (b, log_b) = forms[0], forms[-1]
    if op == "log" and log_a is not None:
        return log_a
    if op == "log1p" and log_a is not None:
        return Expr("softplus", log_a)
    if op == "div" and b.op == "add" and log_b is not None:
        if log_b.op == "softplus":  # a/(1 + exp(t))
            t = log_b.args[0]
            if log_a is not None and "…" not in show(t, 200) and show(log_a, 200) == show(t, 200):
                return Expr("sigmoid", t)
            if log_a is None:
                sigmoid = Expr("sigmoid", _negative(t))
                return sigmoid if a.equals(1) else Expr("mul", a, sigmoid)
        if log_a is not None:
            return Expr("exp", Expr("sub", log_a, log_b))
        return Expr("mul", a, Expr("exp", _negative(log_b)))
    if op == "sub" and a.equals(1) and b.op == "sigmoid":
        return Expr("sigmoid", _negative(b.args[0]))
    if op == "pow" and b.is_even and b.value > 0:
        if a.op == "abs":
            return Expr("pow", a.args[0], b)
        if a.op == "sqrt" and a.args[0].sign:
            return Expr("pow", a.args[0], number(b.value / 2))
    return Expr(op, *(argument for argument, _ in forms))


def _logarithm(node: Expr, forms: Sequence[_Form]) -> Expr | None:
    match node.op:
        case "exp":
            return node.args[0]
        case "cosh":
            return Expr("logcosh", node.args[0])
        case "sigmoid":
            return Expr("neg", Expr("softplus", _negative(node.args[0])))
        case "add" | "mul" | "div" if any(log for _, log in forms) and all(a.sign == POSITIVE for a, _ in forms):
            log_a, log_b = (log or Expr("log", a) for a, log in forms)
            if node.op != "add":
                return Expr("add" if node.op == "mul" else "sub", log_a, log_b)
            if node.args[0].equals(1) or node.args[1].equals(1):
                return Expr("softplus", log_b if node.args[0].equals(1) else log_a)
            return Expr("logaddexp", log_a, log_b)
    return None
