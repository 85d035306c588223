"""From a formula to a first value of EGM's order-4 ODE on gan-2d, against the same recursion in SymPy.

Each side runs in a fresh process, timed after its imports. SymPy is spared all simplification, and its result is
evaluated with shared subexpressions visited once, which is sooner than `lambdify`, `subs` or `evalf` gives a value.
"""

import math
import signal
from functools import cache
from typing import Any

import numpy as np
from timing import VERSUS, fresh, table, timed, versus

POINT, ALPHA, STEP = (0.7, -0.4), 0.25, 0.2
CAP = 25


def ours(order: int) -> tuple[float, Any]:
    from saddlescope import Game, methods, ode

    return timed(lambda: ode(Game.from_catalog("gan-2d"), methods.EGM(STEP), order=order)(POINT))


def theirs(order: int) -> tuple[float, Any]:
    """The value is None if the time ran out."""
    import sympy as sp

    x, y, alpha, s = sp.symbols("x y alpha s")
    z = sp.Matrix([x, y])

    @cache
    def value(e: Any) -> float:
        if e.is_Atom:
            return float({x: POINT[0], y: POINT[1], alpha: ALPHA, s: STEP}.get(e, e))
        parts = [value(argument) for argument in e.args]
        return (
            sum(parts)
            if e.is_Add
            else math.prod(parts)
            if e.is_Mul
            else getattr(math, type(e).__name__.lower())(*parts)
        )

    def derive() -> list[float]:
        loss = sum(sp.log(1 + sp.exp(t)) for t in (y, -y, -y * (x + 1), -y * (x - 1))) / 2 + alpha * (x**2 - y**2) / 2
        field = sp.Matrix([loss.diff(x), -loss.diff(y)])
        # The step is z − s·ahead, so the series of `ahead` in s gives that of the step.
        ahead = field.xreplace(dict(zip(z, z - s * field, strict=True)))
        h: dict[tuple[int, int], Any] = {}
        jacobian = cache(lambda level, j: h[level, j].jacobian(z))
        for i in range(order + 1):
            ahead = ahead.diff(s) if i else ahead
            h[1, i] = -ahead.xreplace({s: 0}) / math.factorial(i)
            for level in range(2, i + 2):
                k = i + 1 - level
                h[level, k] = sum((jacobian(level - 1, j) * h[1, k - j] for j in range(k + 1)), 0 * z)
                h[1, i] -= h[level, k] / math.factorial(level)
        return [sum(value(h[1, i][row]) * STEP**i for i in range(order + 1)) for row in (0, 1)]

    def give_up(*_: Any) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(CAP)
    try:
        return timed(derive)
    except TimeoutError:
        return CAP, None
    finally:
        signal.alarm(0)


def main() -> None:
    rows = []
    for order in (2, 3, 4):
        seconds, found = min((fresh(ours, order) for _ in range(3)), key=lambda run: run[0])
        baseline, expected = fresh(theirs, order)
        note = "SymPy was stopped: a lower bound"
        if expected:
            np.testing.assert_allclose(found, expected, rtol=1e-11)
            note = "values agree"
        rows.append([str(order), *versus(seconds, baseline, 20 if order == 4 else None), note])
    table(["order, against SymPy", *VERSUS, "check"], rows)
    print(f"Order 4 in under a second: {'met' if seconds < 1 else 'MISSED'}")


if __name__ == "__main__":
    main()
