"""Seeded games with one parameter `a`, and their points and events by routes that share no code with the product.

Each game is L = p(x, a) + c·x·y − d·y²/2, so y = cx/d wherever it is free, and all that matters is in one variable.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import sympy as sp
from scipy.optimize import brentq

x, y, a = sp.symbols("x y a")


def decimal(random, low, high, digits=2):
    return sp.Rational(round(random.uniform(low, high) * 10**digits) or 1, 10**digits)


@dataclass
class Case:
    p: sp.Expr
    c: sp.Rational
    d: sp.Rational
    span: tuple[float, float]
    bounds: dict | None = None

    @property
    def text(self):
        return str(self.p + self.c * x * y - self.d * y**2 / 2)

    @cached_property
    def reduced(self):
        return sp.diff(self.p, x) + self.c**2 / self.d * x

    @cached_property
    def _slopes(self):
        return [sp.lambdify((x, a), sp.diff(self.p, x, k) + 0 * x) for k in (1, 2)]

    def points(self, value, reach=10):
        """Each (x, y, attracts) of the gradient flow at this value, by a dense scan on every face."""
        slope, bend = self._slopes
        c, d = float(self.c), float(self.d)
        (x0, x1), (y0, y1) = ((self.bounds or {}).get(name, (-np.inf, np.inf)) for name in "xy")

        def reply(t):
            return np.clip(c * t / d, y0, y1)

        def force(t):
            return slope(t, value) + c * reply(t)

        grid = np.linspace(max(x0, -reach), min(x1, reach), 40_001)
        signs = np.sign(force(grid))
        found = [(t, reply(t), True) for t, side in ((x0, 1), (x1, -1)) if np.isfinite(t) and side * force(t) > 0]
        for i in np.flatnonzero(signs[:-1] * signs[1:] < 0):
            t = brentq(force, grid[i], grid[i + 1], xtol=1e-14)
            k = bend(t, value)
            found.append((t, reply(t), k > 0 if reply(t) != c * t / d else k + d > 0 and k * d + c * c > 0))
        return sorted(point for point in found if abs(point[1]) <= reach)

    def exact_events(self):
        """For a polynomial without bounds: each (type, a, x) by resultants, to 40 digits."""
        tests = {"fold": sp.diff(self.reduced, x), "hopf": sp.diff(self.p, x, 2) + self.d}
        events = []
        for kind, test in tests.items():
            if kind == "hopf" and not self.c**2 > self.d**2:
                continue
            values, places = (
                [root.evalf(40) for root in sp.Poly(sp.resultant(self.reduced, test, v), w).sqf_part().real_roots()]
                for v, w in ((x, a), (a, x))
            )
            for value, place in product([v for v in values if self.span[0] < v < self.span[1]], places):
                if all(abs(e.subs({x: place, a: value})) < 1e-20 for e in (self.reduced, test)):
                    events.append((kind, value, place))
        return sorted(events, key=lambda event: event[1])

    def lyapunov(self, value, place):
        """At a Hopf point the flow is a Liénard oscillator, whose coefficient is known in closed form."""
        third, fourth = (sp.diff(self.p, x, k).subs({x: place, a: value}) for k in (3, 4))
        squared = self.c**2 - self.d**2
        return (-fourth + third**2 * self.d / squared) / (8 * sp.sqrt(squared))


def _coupled(random, p, span, bounds=None):
    return Case(p, decimal(random, 0.1, 2), decimal(random, 0.3, 2), span, bounds)


def polynomial(seed):
    random = np.random.default_rng(seed)
    degree = int(random.integers(3, 7))
    terms = [x**i * a**j for i in range(1, degree + 1) for j in range(3) if random.random() < 0.6]
    p = sum(decimal(random, -2, 2) * term for term in terms) + x**degree / 4 + a * x / 8
    return _coupled(random, p, (round(random.uniform(-4, 0), 1), round(random.uniform(0.5, 5), 1)))


def isola(seed):
    """A line, and a small closed branch anywhere beside it."""
    random = np.random.default_rng(seed)
    radius = sp.Rational(1, int(10 ** random.uniform(0.3, 3)))
    centre, value = decimal(random, -8, 8), decimal(random, 1, 9)
    case = _coupled(random, 0, (0, 10))
    case.c = min(case.c, case.d)
    reduced = (x - decimal(random, -1, 1) * a) * ((x - centre) ** 2 + (a - value) ** 2 - radius**2)
    case.p = sp.integrate(sp.expand(reduced - case.c**2 / case.d * x), x)
    return case


def bumps(seed):
    """Wells that are narrow in x and in a, some of them on the main branch."""
    random = np.random.default_rng(seed)
    p = x**2 / 4 - decimal(random, -1, 1) * a * x
    for _ in range(3):
        width, length = (decimal(random, 0.02, 0.5) for _ in range(2))
        centre, value = decimal(random, -2, 2), decimal(random, -2, 2)
        p += decimal(random, -4, 4) * width * sp.exp(-(((x - centre) / width) ** 2) - ((a - value) / length) ** 2)
    return _coupled(random, p, (-2, 2))


def bounded(seed):
    random = np.random.default_rng(seed)
    case = polynomial(seed + 10**6)
    sides = [(round(random.uniform(-2, -0.1), 2), round(random.uniform(0.1, 2), 2)) for _ in "xy"]
    case.bounds = dict(zip("xy", sides, strict=True))
    return case


def waves(seed):
    random = np.random.default_rng(seed)
    p = decimal(random, 0.2, 2) * sp.sin(decimal(random, 0.5, 3) * x + decimal(random, -2, 2) * a) + a * x**2 / 8
    return _coupled(random, p, (0, round(random.uniform(1, 4), 1)))


def points_on(tracks, value, reach=10):
    """Each (x, attracts) at which the followed branches pass this value."""
    found = []
    for track in tracks:
        offsets = track.values - value
        for i in np.flatnonzero(offsets[:-1] * offsets[1:] < 0):
            share = offsets[i] / (offsets[i] - offsets[i + 1])
            point = track.points[i] + share * (track.points[i + 1] - track.points[i])
            if np.abs(point).max() <= reach:
                found.append((point[0], track.growth[i : i + 2]))
    return sorted(found, key=lambda pair: pair[0])
