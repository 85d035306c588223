"""The conditions of GDA, AGDA, EGM and OGDA on the general quadratic game, against the plain route in SymPy.

That route takes the step's Jacobian and its characteristic polynomial, writes out a test of its roots, factors each
inequality, and solves each for the step where it is at most quadratic. Ours also removes what is redundant, derives the
ODEs' conditions and checks every formula numerically. Times are of the processor, in fresh processes, after imports.
"""

from time import process_time

import numpy as np
from timing import VERSUS, fresh, table, versus

METHODS = ["gda", "agda", "egm", "ogda"]
VALUES = np.exp(np.random.default_rng(0).normal(size=(4, 200)) - [[0], [0], [0], [1]])
ROUNDS = 3


def ours() -> tuple[float, list[list[bool]]]:
    import saddlescope as ss
    import saddlescope.conditions.derivation
    import saddlescope.views.formulas

    analyze, began = ss.analyze, process_time()
    game = ss.Game.from_formula("a*x^2/2 + b*x*y - c*y^2/2", dict.fromkeys("abc", 1))
    found = analyze(game, METHODS, symbolic=True).points[0].methods
    seconds = process_time() - began
    return seconds, [found[name].stable_if(**dict(zip("abcs", VALUES, strict=True))).tolist() for name in METHODS]


def jury(sp, polynomial):
    """The table of Jury, or the recursion of Schur and Cohn, which is the usual test for a map."""
    terms = polynomial.all_coeffs()
    while len(terms) > 1:
        terms = [sp.expand(terms[0] * terms[k] - terms[-1] * terms[-1 - k]) for k in range(len(terms) - 1)]
        yield terms[0]


def hurwitz(sp, polynomial):
    """Hurwitz's minors, after mapping the disc to the half-plane. Their degrees are far lower."""
    w = polynomial.gen
    terms = polynomial.transform(sp.Poly(1 + w, w), sp.Poly(1 - w, w)).all_coeffs()
    n = len(terms) - 1
    matrix = sp.Matrix(n, n, lambda i, j: terms[2 * j - i + 1] if 0 <= 2 * j - i + 1 <= n else 0)
    return [terms[0], terms[-1], *(matrix[:k, :k].det() for k in range(1, n))]


def theirs(test) -> tuple[float, list[list[bool]]]:
    import sympy as sp

    began = process_time()
    a, b, c, s = sp.symbols("a b c s", positive=True)
    x, y, u, v, mu = sp.symbols("x y u v mu")
    objective = a * x**2 / 2 + b * x * y - c * y**2 / 2
    z, before = sp.Matrix([x, y]), sp.Matrix([u, v])

    def field(point):
        gradient = sp.Matrix([objective.diff(x), -objective.diff(y)])
        return gradient.subs({x: point[0], y: point[1]}, simultaneous=True)

    moved = x - s * field(z)[0]
    steps = {
        "gda": z - s * field(z),
        "agda": sp.Matrix([moved, y - s * field([moved, y])[1]]),
        "egm": z - s * field(z - s * field(z)),
        "ogda": (z - 2 * s * field(z) + s * field(before)).col_join(z),
    }
    conditions = []
    for name in METHODS:
        polynomial = steps[name].jacobian([x, y, u, v][: len(steps[name])]).charpoly(mu)
        conditions.append([sp.factor(inequality) for inequality in test(sp, polynomial)])
    for positive in conditions:
        for inequality in positive:
            sp.solve(inequality, s, check=False, simplify=False, cubics=False, quartics=False)
    seconds = process_time() - began
    holds = [np.all(np.array(sp.lambdify((a, b, c, s), positive)(*VALUES)) > 0, axis=0) for positive in conditions]
    return seconds, [row.tolist() for row in holds]


def main() -> None:
    runs = {
        "ours": [fresh(ours) for _ in range(ROUNDS)],
        "Jury": [fresh(theirs, jury)],  # It takes long enough for one run to be steady.
        "Hurwitz": [fresh(theirs, hurwitz) for _ in range(ROUNDS)],
    }
    assert all(holds == runs["ours"][0][1] for results in runs.values() for _, holds in results)
    least = {name: min(seconds for seconds, _ in results) for name, results in runs.items()}
    rows = [[name, *versus(least["ours"], least[name], 10)] for name in ("Jury", "Hurwitz")]
    table(["SymPy, with the test of", *VERSUS], rows)


if __name__ == "__main__":
    main()
