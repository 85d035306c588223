"""The zero of a function of one variable, between two values of opposite sign."""

from collections.abc import Callable

import numpy as np


def bracket(f: Callable[[float], float], a: float, b: float, fa: float, fb: float) -> tuple[float, float]:
    """Shrink a sign change to rounding: regula falsi with the Illinois rule, and bisection if that is slow."""
    tolerance = 4e-16 * max(abs(a), abs(b), abs(b - a))
    for iteration in range(120):
        if abs(b - a) <= 2 * tolerance:
            break
        t = (a * fb - b * fa) / (fb - fa) if iteration < 16 else (a + b) / 2
        t = float(np.clip(t if np.isfinite(t) else (a + b) / 2, min(a, b) + tolerance, max(a, b) - tolerance))
        ft = f(t)
        if ft == 0:
            return t, t
        a, fa = (a, fa / 2) if (ft > 0) == (fb > 0) else (b, fb)
        b, fb = t, ft
    return min(a, b), max(a, b)
