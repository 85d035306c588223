"""Families that were made to break a particular rule or shortcut."""

import re
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from .case import Case
from .families import MAPS, PLANE, bumps, c, log_uniform, players, rounded, square, trigonometric, wells


def _moved(case: Case, unit: float, origin: np.ndarray) -> Case:
    """The same dynamics, in other coordinates."""
    places = {name: f"({c(1 / unit)}*({name} - {c(at)}))" for name, at in zip(PLANE, origin, strict=True)}
    formula = re.sub(r"\b[xy]\b", lambda name: places[name[0]], case.formula)
    return replace(case, formula=f"{c(unit**2)}*({formula})", box=case.box * unit + origin)


def _plain(random: Generator) -> Case:
    return (wells, bumps, trigonometric)[random.integers(3)](random)


def rescaled(random: Generator) -> Case:
    return _moved(_plain(random), 10.0 ** random.choice([-5, -4, -3, -2, 2, 4, 6]), np.zeros(2))


def far(random: Generator) -> Case:
    origin = [rounded(random.choice([-1, 1]) * log_uniform(random, 30, 3e4)) for _ in PLANE]
    return _moved(_plain(random), 1, np.array(origin))


def lopsided(random: Generator) -> Case:
    """One player is far slower than the other."""
    slow = log_uniform(random, 1e-3, 0.1)
    formula = (
        f"{c(random.uniform(0.5, 2))}*x^3 - x + y + {c(random.normal(0, 0.1))};"
        f" {c(slow)}*({c(random.uniform(0, 2))}*y - x + a)"
    )
    return Case(formula, PLANE, square(2.5), log_uniform(random, 0.02, 0.15), (-1, 1), polynomial=True)


def near_degenerate(random: Generator) -> Case:
    """Two points that have just been born, or the ghost that they leave: a slow passage."""
    gap = random.choice([-1, 1]) * log_uniform(random, 1e-9, 1e-3)
    at = c(random.uniform(-0.5, 0.5))
    formula = f"((x - {at})^2 - {c(gap)})*(x - {c(random.uniform(1, 1.8))}) + a*(y - x^2); y - x^2"
    return Case(formula, PLANE, square(4), log_uniform(random, 0.02, 0.1), (-0.2, 0.2), polynomial=True)


def _radial(random: Generator, growth: str, step: float, methods: tuple[str, ...]) -> Case:
    """A rotation whose radius grows at this rate, a function of its square R, seen in skewed coordinates."""
    u, v = f"(x + {c(random.uniform(-0.4, 0.4))}*y - {c(random.normal(0, 0.2))})", f"(y - {c(random.normal(0, 0.2))})"
    growth, turn = growth.replace("R", f"({u}^2 + {v}^2)"), c(random.uniform(0.5, 2))
    du, dv = f"({growth})*{u} - {turn}*{v}", f"({growth})*{v} + {turn}*{u}"
    skew = re.search(r"\+ (\(.*?\))", u)[1]
    return Case(f"-({du}) + {skew}*({dv}); -({dv})", PLANE, square(2.5), step, (-1, 1), methods=methods)


def nested_cycles(random: Generator) -> Case:
    rings = "*".join(f"({c(radius**2)} - R)" for radius in np.cumsum(random.uniform(0.2, 0.6, 3)))
    return _radial(random, f"{rings}/(1 + R^3) + (0.01)*a", log_uniform(random, 0.01, 0.05), ("flow", "agda", "egm"))


def close_cycles(random: Generator) -> Case:
    """Two attracting cycles, with a repelling one between them, within a few percent of each other."""
    gap, ring = log_uniform(random, 0.003, 0.1), c(random.uniform(0.5, 2))
    offset = f"((R - {ring})/{c(gap)})"
    growth = f"{c(gap)}*({offset} - {offset}^3 + (0.3)*a)/(1 + {offset}^2)/(1 + R)"
    return _radial(random, growth, rounded(gap / 3), ("flow", "flow", "ogda", "egm"))


def ghost_cycle(random: Generator) -> Case:
    """Beside a fold of cycles, where orbits go round for a long time and may then leave."""
    gap = log_uniform(random, 1e-8, 1e-2)
    return _radial(random, f"({c(gap)}*a - (R - {c(random.uniform(0.5, 2))})^2)/(1 + R^2)", 0.1, ("flow",))


def weak_focus(random: Generator) -> Case:
    """Beside a Hopf point of either criticality, where the spiral is very slow."""
    growth = f"{c(log_uniform(random, 3e-4, 1e-2))}*(a + {c(random.normal())}*R - {c(random.uniform(0.2, 1))}*R^2)"
    return _radial(random, growth, log_uniform(random, 0.03, 0.1), ("flow", "agda", "egm", "gda"))


def large_steps(random: Generator) -> Case:
    """Flips, locked circles, chaos, and chaos that ends."""
    case = trigonometric(random)
    return replace(case, step=log_uniform(random, 0.4, 1.5), span=(-0.3, 0.3), methods=("gda", "agda", "momentum"))


def transient_chaos(random: Generator) -> Case:
    """Lorenz's system, round the value at which its chaos becomes lasting."""
    formula = f"{c(random.uniform(9.5, 10.5))}*(x1 - x2); x2 + x1*y1 - a*x1; {c(random.uniform(2.6, 2.7))}*y1 - x1*x2"
    box = np.array([[-20.0, -25, 0], [20, 25, 45]])
    return Case(formula, ("x1", "x2", "y1"), box, 0.02, (18, 27), methods=("flow",))


def crisis(random: Generator) -> Case:
    """Hénon's map as a step of GDA, through its periodic windows and past the crisis that ends its attractor."""
    formula = f"x - 1 + a*x^2 - y; y - {c(random.uniform(0.28, 0.32))}*x"
    return Case(formula, PLANE, square(1), 1.0, (1, 1.45), polynomial=True, methods=("gda",))


def kinks(random: Generator) -> Case:
    """The objective has a continuous gradient, with corners."""
    u, v = f"(x - {c(random.normal(0, 0.5))})", f"(y - {c(random.normal(0, 0.5))})"
    formula = (
        f"(0.25)*(x^4 - y^4) + a*x*y + {c(random.normal())}*{u}*abs({u}) + {c(random.normal())}*{v}*abs({v})"
        f" + {c(random.uniform(0, 1))}*(y^2 - x^2)"
    )
    return Case(formula, PLANE, square(3), log_uniform(random, 0.01, 0.06), (0, 4), methods=(*MAPS, "flow"))


def mixed_units(random: Generator) -> Case:
    """The variables are measured in units that are far apart."""
    units = 10.0 ** random.permutation([random.integers(-5, -1), random.integers(0, 4)])
    u, v = (f"({c(1 / unit)}*{name})" for unit, name in zip(units, PLANE, strict=True))
    du, dv = (f"{w}^3 - {c(random.uniform(-0.5, 1.5))}*{w} + {c(random.normal(0, 0.2))}" for w in (u, v))
    formula = f"{c(units[0])}*({du} + a*{v}); {c(units[1])}*({dv} - a*{u})"
    step = log_uniform(random, 0.01, 0.08)
    return Case(formula, PLANE, square(2) * units, step, (0, 1.5), polynomial=True, methods=(*MAPS, "flow"))


def hidden_well(random: Generator) -> Case:
    """A small basin close to a strong attractor, where a trap about that one would cover it."""
    sharpness = log_uniform(random, 30, 3000)
    x, y = random.normal(0, 0.4, 2)
    depth = random.uniform(1, 4) * np.hypot(x, y) / sharpness**0.5
    well = f"{c(depth)}*exp(-{c(sharpness)}*((x - {c(x)})^2 + (y - {c(y)})^2))"
    formula = f"x + a*y + {c(2 * sharpness)}*(x - {c(x)})*{well}; y - a*x + {c(2 * sharpness)}*(y - {c(y)})*{well}"
    return Case(formula, PLANE, square(2), rounded(0.2 / (1 + depth * sharpness)), (-1, 1), methods=(*MAPS, "flow"))


def distant_well(random: Generator) -> Case:
    """Orbits leave as if for ever, and something stops them far outside the box."""
    distance = log_uniform(random, 30, 3e3)
    wall = f"tanh({c(10 / distance)}*sqrt(1 + x^2) - 10)"
    formula = f"{c(random.uniform(0.1, 1))}*(a*{wall} + a - 1)*x/sqrt(1 + x^2) + (0.1)*y; y"
    return Case(formula, PLANE, square(2), log_uniform(random, 0.1, 0.5), (0.6, 2), methods=(*MAPS, "flow"))


def _oscillator(u: str, v: str, growth: str, turn: str) -> tuple[str, str]:
    damping = f"({u}^2 + {v}^2 - ({growth}))"
    return f"{damping}*{u} + {turn}*{v}", f"{damping}*{v} - {turn}*{u}"


def fading_cycle(random: Generator) -> Case:
    """A fast cycle, whose size a very slow third variable sets, and may take to zero."""
    parts = _oscillator("x1", "x2", "y1", c(random.uniform(0.5, 2)))
    formula = "; ".join([*parts, f"{c(log_uniform(random, 1e-4, 1e-2))}*(y1 - a)"])
    return Case(formula, ("x1", "x2", "y1"), square(1.5, 3), 0.1, (-0.5, 1), polynomial=True, methods=(*MAPS, "flow"))


def saddle_cycle(random: Generator) -> Case:
    """Orbits are first pressed very close to a plane, and onto a cycle in it that may then slowly repel them."""
    parts = _oscillator("x1", "x2", "(0.1)", c(random.uniform(0.5, 2)))
    across = f"y1*({c(log_uniform(random, 1, 8))}*(x1^2 + x2^2 - (0.1)) - a + y1^2)"
    box = square(1.5, 3)
    return Case("; ".join([*parts, across]), ("x1", "x2", "y1"), box, 0.04, (-0.05, 0.1), methods=("flow", "agda"))


def coupled_cycles(random: Generator) -> Case:
    """Two oscillators, which lock, or wind round a torus."""
    first = _oscillator("x1", "x2", "(1.0)", "(1.0)")
    second = _oscillator("y1", "y2", c(random.uniform(0.3, 1.5)), c(random.uniform(0.5, 2.5)))
    formula = f"{first[0]} + a*y1; {first[1]}; {second[0]} + a*{c(random.normal())}*x1; {second[1]}"
    return Case(formula, players(2), square(2, 4), log_uniform(random, 0.02, 0.08), (0, 1.5), polynomial=True)


def symmetric(random: Generator) -> Case:
    """Pitchforks, crossings that coincide, and invariant lines."""
    x, y = random.uniform(-0.5, 2, 2)
    formula = f"(0.25)*(x^4 - y^4) - {c(x)}*x^2 + {c(random.choice([x, y]))}*y^2 + a*x*y"
    return Case(formula, PLANE, square(3), log_uniform(random, 0.01, 0.06), (0.05, 4), polynomial=True)


def lagrangian(random: Generator) -> Case:
    """A multiplier that is held above zero, on a constraint that is not convex."""
    cost = f"(0.25)*x^4 + {c(random.normal())}*x^2 + {c(random.normal())}*x"
    formula = f"{cost} + y*(a - x + {c(random.normal(0, 0.15))}*x^2)"
    box = np.array([[-3.0, 0], [3, 6]])
    return Case(formula, PLANE, box, log_uniform(random, 0.01, 0.06), (-1, 1), {"y": (0, np.inf)}, methods=MAPS)


def adam(random: Generator) -> Case:
    return replace(_plain(random), step=log_uniform(random, 0.003, 0.05), methods=("adam",))


FAMILIES = (
    *(rescaled, far, mixed_units, lopsided, near_degenerate, symmetric, kinks, lagrangian, hidden_well, distant_well),
    *(nested_cycles, close_cycles, ghost_cycle, weak_focus, fading_cycle, saddle_cycle, coupled_cycles),
    *(large_steps, transient_chaos, crisis, adam),
)
