"""The three two-dimensional examples: Figures 3 to 5, and their Hopf points."""

import numpy as np

from ...bifurcations.events import Bifurcation
from ...games.game import Game
from ...methods import AGDA, GDA
from ...methods import Flow as GradientFlow
from ...systems import Flow
from ..analyze import analyze
from ..bifurcate import bifurcate
from ..cycles import cycles
from ..run import run
from .parts import Claim, Findings, Line, Panel, Plate

_PRINTED = {  # the range searched; then the Hopf point, its frequency and its coefficient as printed
    "gan-2d": ((0.2, 0.4), "0.26872", "0.434633", "-0.11198"),
    "quartic-super": ((100, 200), f"{20400**0.5:.9f}", "148.542", "-0.04362"),
    "quartic-sub": ((100, 200), f"{20400**0.5:.9f}", "148.542", "0.04362"),
}
_METHOD_THRESHOLDS = {"quartic-super": "165", "quartic-sub": "135"}


def replicate() -> Findings:
    claims = []
    for name, (span, *printed) in _PRINTED.items():
        events = bifurcate(Game.from_catalog(name), vary={"alpha": span}, start=(0, 0)).bifurcations
        hopf, own = (next(e for e in events if e.model == model) for model in ("ode", "map"))
        found = {"Hopf point α*": hopf.value, "frequency": hopf.frequency, "first Lyapunov coefficient": hopf.lyapunov}
        claims += [
            Claim.number(f"{name}: {what}", p, v or 0) for (what, v), p in zip(found.items(), printed, strict=True)
        ]
        if name in _METHOD_THRESHOLDS:
            note = "Printed as approximate; it counts as agreeing within 1."
            claims.append(
                Claim.number(f"{name}: the method's own threshold", _METHOD_THRESHOLDS[name], own.value, note=note)
            )
        else:
            claims += _planar_derivatives(hopf)
    plates = [
        _portraits(
            "figure-3", "gan-2d", (0.1, 0.175, 0.25, 0.325, 0.4), 2.6, "GDA on the two-dimensional GAN, drawn as (y, x)"
        ),
        _portraits("figure-4", "quartic-super", (50, 100, 150, 200), 3, "Extragradient: a supercritical transition"),
        _portraits("figure-5", "quartic-sub", (100, 125, 150, 175), 3, "GDA: a subcritical transition"),
    ]
    return [*claims, *_slips()], plates


def _planar_derivatives(hopf: Bifurcation) -> list[Claim]:
    """Third derivatives of the ODE (P, Q) in the paper's coordinates, (0.57735(x + y), x − y)."""
    system, change = hopf.local.system, np.array([[3**-0.5, 3**-0.5], [1, -1]])
    across = dict(zip("xy", np.linalg.inv(change).T, strict=True))
    printed = {"Pxxx": "-0.20695", "Qxxy": "-0.20695", "Pxyy": "0.01227", "Qyyy": "0.01227"}

    def derivative(name: str) -> float:
        return (change @ system.directional(3)(hopf.point, system.p, *(across[a] for a in name[1:])))[
            "PQ".index(name[0])
        ]

    return [Claim.number(f"gan-2d: {name}", value, derivative(name)) for name, value in printed.items()]


def _slips() -> list[Claim]:
    """Statements that can be tried on a single example."""
    concave = Game.from_formula("x^2/2 + x y - y^2/2")
    sign = (
        "C ≻ 0"
        if analyze(concave, GradientFlow(), advice=False).points[0].methods["flow"].condition == "holds"
        else "C ≺ 0"
    )
    path = run(Game.from_formula("x y"), AGDA(0.5), start=(1, 1), steps=50).runs["agda"].states
    kept = min((1, -1), key=lambda side: np.ptp((path**2).sum(axis=1) + side * 0.5 * path.prod(axis=1)))
    literal = "-(softplus(y) + softplus(-y) + softplus(-y(x+1)) + softplus(-y(x-1)))/2"
    verdict = analyze(Game.from_formula(literal), GDA(0.2), start=(0, 0), advice=False).points[0].methods["gda"].verdict
    return [
        Claim("The flow's condition on C", "C ≺ 0", sign, sign == "C ≺ 0"),
        Claim(
            "The off-diagonal block of AGDA's norm, in units of sB",
            0.5,
            kept / 2,
            kept == 1,
            "The sign that AGDA conserves on xy.",
        ),
        Claim(
            "gan-2d at α = 0, with V as printed",
            "unstable",
            verdict,
            verdict == "unstable",
            "The paper's numbers need −V.",
        ),
        _lemma(),
    ]


def _lemma() -> Claim:
    """The last denominator of Lemma 11, solved for on an example with a cubic term."""
    s, f2, f3, f4 = 0.1, 1.0, 2.0, 3.0
    own = f"{f2} t^2/2 + {f3} t^3/6 + {f4} t^4/24"
    game = Game.from_formula(f"{own.replace('t', 'x')} + alpha x y - ({own.replace('t', 'y')})", {"alpha": 1})
    events = bifurcate(game, GDA(s), vary={"alpha": (1, 10)}, start=(0, 0)).bifurcations
    hopf, u = next(e for e in events if isinstance(e.local.system, Flow)), 1 + s * f2
    rest = -f4 / (4 * hopf.value * u) - s * (4 * f4 * f2 + 3 * f3**2) / (8 * hopf.value * u)
    denominator = (2 * s + 3 * s**2 * f2) * f3**2 / (hopf.value * u**2) / ((hopf.lyapunov or 0) - rest)
    return Claim.number(
        "Lemma 11: the last denominator",
        "16",
        denominator,
        note="The paper's examples have f‴ = 0, so they are unaffected.",
    )


def _portraits(name: str, problem: str, alphas: tuple[float, ...], reach: float, caption: str) -> Plate:
    order = [1, 0] if problem == "gan-2d" else [0, 1]
    starts = [(1, 1), (0.5, 0.5)] if problem == "quartic-sub" else [(1, 1)]
    panels = []
    for alpha in alphas:
        game, lines = Game.from_catalog(problem).with_params(alpha=alpha), []
        for start in starts:
            (found,) = run(game, start=start).runs.values()
            lines.append(Line(found.states[:1500, order].clip(-1e3, 1e3), f"from {start}: {found.fate}"))
        for cycle in cycles(game, model="map", box=(-reach, reach)).cycles:
            kind = "attracting" if cycle.attracting else "repelling"
            lines.append(
                Line(
                    np.vstack([cycle.shape, cycle.shape[:1]])[:, order],
                    f"{kind} cycle",
                    "k-" if cycle.attracting else "k--",
                )
            )
        panels.append(Panel(f"α = {alpha:g}", ("xy"[order[0]], "xy"[order[1]]), lines, (-reach, reach)))
    return Plate(name, caption, [panels])
