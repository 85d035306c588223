"""The one-layer GAN on Gaussian data: Theorem 1, the Hopf bifurcation, and regularised AGDA."""

import numpy as np

from ...dynamics.orbits import Stepper
from ...dynamics.systems import Map
from ...games.catalog import ONE_LAYER
from ...games.game import Game
from ...methods import AGDA, GDA
from ..bifurcate import Survey
from ..inputs import Range, box_for
from ..local import Local
from ..rules import Signature
from ..run import run
from ..stationary import Stationary
from .parts import Claim, Findings, Line, Panel, Plate

STEP, SCALE, VARIANCES = 0.2, 0.2, (1.0, 2.0, 3.0)


def _threshold(c: float) -> float:
    """The smaller root of sα² − (2 − sc)α + s/4 − c = 0."""
    return float(np.roots([STEP, -(2 - STEP * c), STEP / 4 - c]).real.min())


def replicate() -> Findings:
    game = Game.from_catalog(ONE_LAYER, "gaussian:" + ",".join(map(str, VARIANCES))).with_params(scale=SCALE)
    origin, noise, data = np.zeros(game.size), SCALE**2, SCALE**2 * np.array(VARIANCES)
    survey = Survey(game, [("gda", Map(game, GDA(STEP)))], Range("alpha", 0, 0.03), box_for(game, None), origin)
    birth, track = next(e for e in survey.events if e.stable_side), survey.tracks[0]
    printed, corrected = (max(_threshold(c) for c in (noise + sign * data) / 4) for sign in (-1, 1))

    def growth(method: Map, alpha: float) -> float:
        return Local(method.changed(0, alpha), Stationary(origin, origin, origin == 0)).spectrum.rate

    # Close enough to the first crossing for the other pairs still to attract.
    alphas, descent = birth.value - np.array([3.2e-3, 1.6e-3, 8e-4, 4e-4]), Map(game, GDA(STEP))
    start = game.point(game.defaults.start)
    paths = Stepper(descent, start, wide=True)(np.tile(start, (4, 1)), 4096, 13, descent.changed(0, alphas).p)
    before, sizes = (np.linalg.norm(Signature.of(part).deviation, axis=1) for part in np.split(paths, 4, axis=1)[2:])
    sizes[~np.isclose(before, sizes, rtol=0.01)] = np.nan  # An orbit that still drifts is on no cycle.
    predicted = np.sqrt([2 * growth(descent, alpha) / -(birth.lyapunov or np.nan) for alpha in alphas])
    shrinks = (
        birth.criticality == "supercritical"
        and abs(sizes[-1] / predicted[-1] - 1) < 0.05
        and (np.diff(sizes) < 0).all()
    )
    penalties = (0, 0.01, 0.05, 0.2)
    alternating = [run(game.with_params(alpha=alpha), AGDA(STEP)).runs["agda"] for alpha in penalties]
    converges = all(r.fate == "converges" for r in alternating[1:])
    claims = [
        Claim(
            "Theorem 1: the α at which GDA turns attracting, on Gaussian data",
            printed,
            birth.value,
            bool(np.isclose(printed, birth.value, rtol=1e-6)),
            f"Printed with Σ′ − Σ. With Σ + Σ′ it gives {corrected:.9g}.",
        ),
        Claim(
            "The one-layer GAN's transition",
            "a Hopf bifurcation with a shrinking cycle",
            f"{birth.criticality} Neimark-Sacker point; cycle sizes {', '.join(f'{s:.3g}' for s in sizes)}",
            bool(shrinks),
            f"The normal form predicts {', '.join(f'{s:.3g}' for s in predicted)}.",
        ),
        Claim(
            "Regularisation makes AGDA converge",
            "converges",
            "; ".join(f"α = {a:g}: {r.fate}" for a, r in zip(penalties, alternating, strict=True)),
            converges,
            "The data's own curvature already damps AGDA at α = 0, slowly; the penalty speeds that up.",
        ),
    ]
    theorem = [
        Line(np.c_[track.values, track.growth * STEP], "computed"),
        *(
            Line(np.array([[value, 0.0]]), label, mark)
            for value, label, mark in ((corrected, "with Σ + Σ′", "ko"), (printed, "as printed", "kx"))
        ),
    ]
    panels = [
        Panel("Theorem 1", ("α", "growth per step"), theorem),
        Panel(
            "The cycle shrinks",
            ("α", "size"),
            [
                Line(np.c_[alphas, sizes], "runs", "o"),
                Line(np.c_[[*alphas, birth.value], [*predicted, 0]], "normal form", "k--"),
            ],
        ),
        Panel(
            "AGDA with a penalty",
            ("step", "log₁₀ ‖z‖"),
            [
                Line(np.c_[r.ticks, np.log10(np.linalg.norm(r.states, axis=1) + 1e-16)][r.ticks <= 4000], f"α = {a:g}")
                for a, r in zip(penalties, alternating, strict=True)
            ],
        ),
    ]
    return claims, [
        Plate("gaussian", f"The one-layer GAN on Gaussian data with variances {VARIANCES}, at scale {SCALE}", [panels])
    ]
