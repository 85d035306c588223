"""Families with many players, with steps that change, and with convergence like a power of k."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from .case import Case
from .families import PLANE, c, log_uniform, polynomial, rounded, square

SMOOTH = ("gda", "agda", "egm", "ogda", "momentum")


def three_players(random: Generator) -> Case:
    names = ("x1", "x2", "x3")
    losses = [
        f"{c(random.uniform(0.1, 0.5))}*{own}^4 + {c(random.normal(0, 0.5))}*{own}^2 + {c(random.normal())}*{own}"
        f" + a*{own}*{names[i - 1]} + {c(random.normal())}*{own}*{names[i - 2]}"
        for i, own in enumerate(names)
    ]
    step = log_uniform(random, 0.02, 0.1)
    return Case("; ".join(losses), names, square(3, 3), step, (-2, 2), methods=(*SMOOTH, "flow"), many_players=True)


def periodic_steps(random: Generator) -> Case:
    return replace(polynomial(random), methods=SMOOTH, schedule="{step}*(1 + cos(pi*k)/2)")


def _centred(random: Generator) -> tuple[np.ndarray, str, str]:
    centre = random.uniform(-0.3, 0.3, 2).round(2)
    return centre, *(f"({name} - {c(place)})" for name, place in zip(PLANE, centre, strict=True))


def _monotone(random: Generator) -> tuple[Case, np.ndarray, float]:
    """With its one solution, and the least real part of J's eigenvalues there."""
    centre, u, v = _centred(random)
    own, coupling = random.uniform(0.3, 1.5, 2).round(2), rounded(random.uniform(-2, 2))
    formula = f"{c(own[0])}*{u}^2/2 + {c(coupling)}*{u}*{v} - {c(own[1])}*{v}^2/2 + a*({u}^4 - {v}^4)"
    slowest = np.linalg.eigvals([[own[0], coupling], [-coupling, own[1]]]).real.min()
    return Case(formula, PLANE, square(1), 0.1, (0, 0.1)), centre, float(slowest)


def decreasing_steps(random: Generator) -> Case:
    case, centre, slowest = _monotone(random)
    step = log_uniform(random, 0.05, 1.5)
    known = {"fate": "converges", "point": centre, "power": -step * slowest}
    return replace(case, step=step, schedule="{step}/(k + 4)", methods=SMOOTH[:4], known=known)


def anchored(random: Generator) -> Case:
    case, centre, _ = _monotone(random)
    known = {"fate": "converges", "point": centre, "power": -1}
    return replace(case, step=log_uniform(random, 0.02, 0.1), methods=("eag", "feg", "halpern"), known=known)


def power_law(random: Generator) -> Case:
    """A term of degree d, whose gradient falls like k to the −(d − 1)/(d − 2)."""
    centre, u, v = _centred(random)
    degree, other = int(random.choice([4, 6])), int(random.choice([2, 4]))
    formula = f"a*{u}^{degree}/{degree} - {c(random.uniform(0.3, 1))}*{v}^{other}/{other}"
    known = {"fate": "converges", "point": centre, "power": -(degree - 1) / (degree - 2)}
    return Case(
        formula, PLANE, square(1), log_uniform(random, 0.02, 0.1), (0.5, 2), methods=(*SMOOTH, "flow"), known=known
    )


def no_power_law(random: Generator) -> Case:
    """A ghost or a tiny cycle, each of which is approached like a power of k for a very long time."""
    _, u, v = _centred(random)
    gap = c(log_uniform(random, 1e-14, 1e-5))
    if random.integers(2):
        formula, methods = f"a*({u}^3/3 + {gap}*x) - {v}^2", (*SMOOTH, "flow")
    else:
        pull = f"a*({u}^2 + {v}^2 - {gap})"
        formula, methods = f"{pull}*{u} + {v}; {pull}*{v} - {u}", ("flow",)
    return Case(formula, PLANE, square(1), 0.05, (0.5, 2), methods=methods, known={"fate": None})


FAMILIES = (three_players, periodic_steps, decreasing_steps, anchored, power_law, no_power_law)
