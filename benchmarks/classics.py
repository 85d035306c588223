"""Ten classic systems: whether `cycles` finds each special point that AUTO-07p finds, and to how many digits.

Numbers on the command line pick systems.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import sympy as sp
from auto07p import Auto
from scipy.optimize import fsolve
from timing import table

import saddlescope as ss

AGREES = 1e-7  # relative


@dataclass(frozen=True)
class Classic:
    name: str
    variables: str
    velocity: str
    """With semicolons between its components. The parameter is p."""
    span: tuple[float, float]
    guess: tuple[float, ...]
    """Of a stationary point at the span's first end."""
    box: tuple[float, float]
    step: float
    longest: float
    """AUTO's largest step and period."""


_GATES = (
    "(25-v)/10/(exp((25-v)/10)-1)*(1-m) - 4*exp(-v/18)*m; 0.07*exp(-v/20)*(1-h) - h/(exp((30-v)/10)+1);"
    "(10-v)/100/(exp((10-v)/10)-1)*(1-n) - 0.125*exp(-v/80)*n"
)
_HODGKIN_HUXLEY = f"p - 120*m^3*h*(v-115) - 36*n^4*(v+12) - 0.3*(v-10.599); {_GATES}"
_MORRIS_LECAR = (
    "(p - 2*(v+60) - 8*w*(v+84) - 2.2*(1+tanh((v+1.2)/18))*(v-120))/20; 0.04*((1+tanh((v-2)/30))/2 - w)*cosh((v-2)/60)"
)
_TWO_REACTIONS = "-x + p*(1-x)*exp(z); -y + p*exp(z)*(1-x-0.04*y); -2.55*z + 8*p*exp(z)*(1-x+0.04*y)"
_FOOD_CHAIN = "x*(1-x) - 5*x*y/(1+p*x); 5*x*y/(1+p*x) - 0.1*y*z/(1+2*y) - 0.4*y; 0.1*y*z/(1+2*y) - 0.01*z"
_HARVEST = "x*(1-x) - 4*x*y; -0.25*y + 4*x*y - p*(1-exp(-5*y))"
_CIRCUIT = "-((0.5+p)*x - 0.5*y + 0.328578*x^3 - 0.933578*(y-x)^3)/0.6; 0.5*x + 0.1*y - z - 0.933578*(y-x)^3; y"
CLASSICS = [
    Classic("Rössler", "x y z", "-y-z; x+p*y; 2+z*(x-4)", (0.1, 0.385), (0, -0.5, 0.5), (-10, 10), 0.1, 30),
    Classic("Lorenz", "x y z", "10*(y-x); p*x-y-x*z; x*y-8/3*z", (30, 14), (8.8, 8.8, 29), (-40, 40), 0.5, 3),
    Classic("Hodgkin-Huxley", "v m h n", _HODGKIN_HUXLEY, (0, 200), (0, 0.05, 0.6, 0.3), (-20, 120), 2, 50),
    Classic("Morris-Lecar", "v w", _MORRIS_LECAR, (0, 300), (-60, 0), (-80, 60), 2, 300),
    Classic("FitzHugh-Nagumo", "v w", "v-v^3/3-w+p; 0.08*(v+0.7-0.8*w)", (0, 2), (-1.2, -0.6), (-3, 3), 0.05, 200),
    Classic("tank, A to B", "x y", "p*(1-x)*exp(y)-x; 14*p*(1-x)*exp(y)-3*y", (0.01, 0.2), (0, 0), (0, 8), 0.1, 10),
    Classic("tank, A to B to C", "x y z", _TWO_REACTIONS, (0.1, 0.4), (0.1, 0.1, 0.4), (0, 8), 0.05, 20),
    Classic("food chain", "x y z", _FOOD_CHAIN, (2, 2.38), (0.76, 0.125, 13), (0, 15), 0.05, 400),
    Classic("harvested predator", "x y", _HARVEST, (0.01, 0.7), (0.07, 0.23), (-1, 1.2), 0.02, 200),
    Classic("Freire's circuit", "x y z", _CIRCUIT, (-0.55, -0.85), (0, 0, 0), (-2, 2), 0.01, 18),
]


def compare(classic: Classic) -> list[str]:
    z, p = sp.symbols(classic.variables), sp.Symbol("p")
    parts = classic.velocity.split(";")
    velocity = sp.Matrix([sp.sympify(part) for part in parts])
    point = fsolve(sp.lambdify([z], list(velocity.subs(p, classic.span[0]))), classic.guess, xtol=1e-12)
    with TemporaryDirectory() as folder:
        auto = Auto(Path(folder), velocity, z, p, point, classic.span)
        found = auto.special_points(classic.step, classic.longest)
    theirs = list({(kind, f"{value:.7g}"): (kind, value) for kind, value in found}.values())

    game = ss.Game.from_field([f"-({part})" for part in parts], {"p": classic.span[0]}, min=classic.variables.split())
    result = ss.cycles(game, vary={"p": tuple(sorted(classic.span))}, start=point, box=classic.box)
    ours = [*result.diagram.bifurcations, *(event for branch in result.branches for event in branch.events)]
    errors = [
        min((abs(mark.value / value - 1) for mark in ours if mark.type == kind), default=np.inf)
        for kind, value in theirs
    ]
    agreed = [error for error in errors if error < AGREES]
    missed = [f"{k} {v:.9g} ({error:.0e})" for (k, v), error in zip(theirs, errors, strict=True) if error >= AGREES]
    ends = ", ".join(branch.end.type for branch in result.branches)
    return [classic.name, f"{len(agreed)} of {len(theirs)}", f"{max(agreed, default=0):.0e}", "; ".join(missed), ends]


def main() -> None:
    rows = [compare(CLASSICS[int(number)]) for number in sys.argv[1:] or range(len(CLASSICS))]
    table(["system", "special points", "largest difference", "not matched", "our branches end at"], rows)


if __name__ == "__main__":
    main()
