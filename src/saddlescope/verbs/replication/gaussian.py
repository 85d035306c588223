"""The one-layer GAN on Gaussian data: Theorem 1, the Hopf bifurcation, and regularised AGDA."""

import numpy as np

from ...bifurcations.events import Bifurcation
from ...bifurcations.survey import Survey
from ...closed_orbits.guesses import small_cycle, solved
from ...games.catalog import ONE_LAYER
from ...games.game import Game
from ...methods import AGDA, GDA
from ...stability.local import Local
from ...systems import Map
from ...systems.ranges import Range
from ...systems.stationarity import Stationary
from ..inputs import box_for
from ..run import run
from .parts import Claim, Findings, Line, Panel, Plate

STEP, SCALE, VARIANCES = 0.2, 0.2, (1.0, 2.0, 3.0)


def _threshold(c: float) -> float:
    """The smaller root of sα² − (2 − sc)α + s/4 − c = 0."""
    return float(np.roots([STEP, -(2 - STEP * c), STEP / 4 - c]).real.min())


def _cycle_size(descent: Map, birth: Bifurcation, expected: float) -> float:
    """Of the invariant circle near the normal form's, if there is one and it attracts."""
    found = birth.mode and solved("gda", descent, None, small_cycle(birth.local, birth.mode, expected / 2))
    cycle = found[0].describe(found[1].u) if found else None
    return cycle.size if cycle and (cycle.rate or 0) < 0 else np.nan


def replicate() -> Findings:
    game = Game.from_catalog(ONE_LAYER, "gaussian:" + ",".join(map(str, VARIANCES))).with_params(scale=SCALE)
    origin, noise, data = np.zeros(game.size), SCALE**2, SCALE**2 * np.array(VARIANCES)
    survey = Survey([("gda", Map(game, GDA(STEP)))], Range("alpha", 0, 0.03), box_for(game, None), origin)
    birth, track = next(e for e in survey.events if e.stable_side), survey.tracks[0]
    printed, corrected = (max(_threshold(c) for c in (noise + sign * data) / 4) for sign in (-1, 1))

    def growth(method: Map, alpha: float) -> float:
        return Local.of(method.changed(0, alpha), Stationary.exact(origin)).spectrum.rate

    # The cubic term is weak here, so the normal form takes over only very close to the crossing.
    alphas, descent = birth.value - 2e-6 * 4.0 ** np.arange(4, -1, -1), Map(game, GDA(STEP))
    predicted = np.sqrt([2 * growth(descent, alpha) / -(birth.lyapunov or np.nan) for alpha in alphas])
    sizes = np.array([_cycle_size(descent.changed(0, a), birth, p) for a, p in zip(alphas, predicted, strict=True)])
    shrinks = abs(sizes[-1] / predicted[-1] - 1) < 0.05 and (np.diff(sizes) < 0).all()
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
            ("α* − α", "size"),
            [
                Line(np.c_[birth.value - alphas, sizes], "invariant circles", "o"),
                Line(np.c_[birth.value - np.r_[alphas, birth.value], [*predicted, 0]], "normal form", "k--"),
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
