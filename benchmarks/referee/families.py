"""Seeded families of random games. Each has a parameter a, and is drawn anew for every case."""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator

from .case import Case

PLANE = ("x", "y")
MAPS = ("gda", "agda", "egm", "egplus", "ogda", "momentum", "lookahead")


def rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def c(value: float, digits: int = 4) -> str:
    return f"({rounded(value, digits)})"


def log_uniform(random: Generator, low: float, high: float) -> float:
    return rounded(np.exp(random.uniform(np.log(low), np.log(high))))


def square(radius: float, n: int = 2) -> np.ndarray:
    return np.outer([-radius, radius], np.ones(n))


def players(each: int) -> tuple[str, ...]:
    return PLANE if each == 1 else tuple(f"{player}{k + 1}" for player in "xy" for k in range(each))


def _polynomial(random: Generator, each: int, degree: int, terms: int) -> Case:
    """Terms of an even degree hold the players in; with an odd one, orbits can escape."""
    names = players(each)
    powers = [p for p in product(range(degree + 1), repeat=2 * each) if 0 < sum(p) <= degree - (degree + 1) % 2]
    # The monomials depend only on the shape, so that the oracle compiles few of them.
    powers = np.random.default_rng(degree).permutation(powers)[:terms]
    parts = [f"a*{names[0]}*{names[each]}"]
    for row in powers:
        monomial = "*".join(f"{name}^{power}" for name, power in zip(names, row, strict=True) if power)
        parts.append(f"{c(random.normal() / row.sum())}*{monomial}")
    for name in names:
        sign = 1 if name[0] == "x" else -1
        parts.append(f"{c(sign * random.uniform(0.3, 1))}*{name}^{degree - degree % 2}")
        parts.append(f"{c(random.normal())}*{name}^2")
    step = log_uniform(random, 0.01, 0.1) / degree
    return Case(" + ".join(parts), names, square(2, 2 * each), rounded(step), (0, 6), polynomial=True)


def polynomial(random: Generator) -> Case:
    return _polynomial(random, 1, int(random.integers(3, 9)), 44)


def polynomial_2_2(random: Generator) -> Case:
    return _polynomial(random, 2, int(random.integers(3, 9)), 20)


def polynomial_3_3(random: Generator) -> Case:
    return _polynomial(random, 3, int(random.choice([3, 4, 6, 8])), 20)


def wells(random: Generator) -> Case:
    def well(name: str) -> str:
        return "*".join(f"({name} - {c(root)})" for root in np.linspace(-2, 2, 6) + random.normal(0, 0.15, 6))

    formula = f"(0.1)*{well('x')} + a*x*y - (0.1)*{well('y')}"
    return Case(formula, PLANE, square(2.5), log_uniform(random, 0.005, 0.04), (0, 3), polynomial=True)


def wells_2_2(random: Generator) -> Case:
    names = players(2)
    own = [f"{'+' if name[0] == 'x' else '-'} (0.25)*({name}^2 - {c(random.uniform(0.3, 2))})^2" for name in names]
    coupling = " + ".join(f"{c(random.normal())}*{x}*{y}" for x, y in product(names[:2], names[2:]))
    formula = f"a*({coupling}) + {c(random.normal(0, 0.1))}*x1 + {c(random.normal(0, 0.1))}*y2 {' '.join(own)}"
    return Case(formula, names, square(2.5, 4), log_uniform(random, 0.01, 0.1), (0.1, 2), polynomial=True)


def _bumps(random: Generator, sharpest: float) -> Case:
    parts = ["(0.05)*x^2 + a*x*y - (0.05)*y^2"]
    for _ in range(3):
        sharpness = log_uniform(random, sharpest / 20, sharpest)
        x, y = random.uniform(-3, 3, 2)
        height = random.normal() * 1.5 / sharpness**0.5
        parts.append(f"{c(height)}*exp(-{c(sharpness)}*((x - {c(x)})^2 + (y - {c(y)})^2))")
    return Case(" + ".join(parts), PLANE, square(4), rounded(log_uniform(random, 0.1, 1) / sharpest**0.5), (-0.4, 0.4))


def bumps(random: Generator) -> Case:
    return _bumps(random, 20)


def narrow_bumps(random: Generator) -> Case:
    return _bumps(random, 400)


def trigonometric(random: Generator) -> Case:
    waves = [
        f"{c(random.normal(0, 0.5))}*sin({c(u)}*x + {c(v)}*y + {c(random.uniform(0, 6))})"
        for u, v in random.normal(0, 1.5, (3, 2))
    ]
    formula = " + ".join(["(0.1)*x^2 + a*x*y - (0.1)*y^2", *waves])
    return Case(formula, PLANE, square(4), log_uniform(random, 0.02, 0.3), (-1, 1))


def logistic(random: Generator) -> Case:
    parts = [
        f"{c(random.normal())}*log(1 + exp({c(u)}*x + {c(v)}*y + {c(w)}))" for u, v, w in random.normal(0, 1.5, (3, 3))
    ]
    formula = " + ".join([*parts, f"a*tanh(x)*y + {c(random.uniform(0.02, 0.2))}*(x^2 - y^2)"])
    return Case(formula, PLANE, square(5), log_uniform(random, 0.03, 0.3), (0, 3))


def entropy(random: Generator) -> Case:
    def own(name: str) -> str:
        mixing = f"{c(random.uniform(0.6, 1))}*({name}*log({name}) + (1 - {name})*log(1 - {name}))"
        return f"({mixing} + {c(random.uniform(-2, 0.5))}*({name} - {c(random.uniform(0.4, 0.6))})^2)"

    formula = f"{own('x')} + a*(x - (0.5))*(y - (0.5)) - {own('y')}"
    bounds = dict.fromkeys(PLANE, (0, 1))
    box = np.array([[0.0, 0], [1, 1]])
    return Case(formula, PLANE, box, log_uniform(random, 0.002, 0.01), (0, 3), bounds, methods=MAPS)


def bounded(random: Generator) -> Case:
    case = _polynomial(random, 1, int(random.integers(3, 5)), 44)
    box = np.array([random.uniform(-1.5, -0.2, 2), random.uniform(0.2, 1.5, 2)]).round(2)
    bounds = {name: (float(low), float(high)) for name, low, high in zip(PLANE, *box, strict=True)}
    return replace(case, box=box, bounds=bounds, step=rounded(3 * case.step), methods=MAPS)


def _in_vectors(random: Generator, rows: int, columns: int, own: str, own_in_vectors: str) -> Case:
    """x'Ay + b'x, and a term for each player that is `own` for each of its variables v."""
    xs, ys = [f"x{i + 1}" for i in range(rows)], [f"y{j + 1}" for j in range(columns)]
    coupling = (random.normal(size=(rows, columns)) / columns**0.5).round(3)
    linear = random.normal(0, 0.05, rows).round(3)
    parts = [f"({entry})*{x}*{y}" for entry, (x, y) in zip(coupling.flat, product(xs, ys), strict=True)]
    parts += [f"({entry})*{x} + ({own.replace('v', x)})" for entry, x in zip(linear, xs, strict=True)]
    parts += [f"(-1)*({own.replace('v', y)})" for y in ys]
    return Case(
        formula=" + ".join(parts),
        variables=(*xs, *ys),
        box=square(2.5, rows + columns),
        step=log_uniform(random, 0.02, 0.3),
        span=(0.02, 0.5),
        polynomial=True,
        in_vectors=f"x'Ay + b'x + ({own_in_vectors.replace('v', 'x')}) - ({own_in_vectors.replace('v', 'y')})",
        arrays={"A": coupling.tolist(), "b": linear.tolist()},
    )


def matrices(random: Generator) -> Case:
    return _in_vectors(random, 3, 2, "v^4/4 - a*v^2", "sum(v^4)/4 - a*norm(v)^2")


def bilinear_10_8(random: Generator) -> Case:
    """Large enough to be judged block by block."""
    return replace(_in_vectors(random, 10, 8, "a*v^2/2", "a v'v/2"), polynomial=False)


FAMILIES = (
    *(polynomial, polynomial_2_2, polynomial_3_3, wells, wells_2_2),
    *(bumps, narrow_bumps, trigonometric, logistic, entropy, bounded),
    *(matrices, bilinear_10_8),
)
