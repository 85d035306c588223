"""The one-layer GAN on CIFAR-10: Figures 1, 2 and 6, as stated and at the scale that matches the figures."""

import numpy as np

from ...games.game import Game
from ...methods import AGDA, EGM, GDA
from ...methods.contract import Method
from ...numerics.arrays import Floats
from ...stability.local import Local
from ...systems import Map
from ...systems.noise import Minibatches
from ...systems.stationarity import Stationary
from .parts import Claim, Findings, Line, Panel, Plate

STEP, STEPS, MATCHING = 0.2, 500, 0.03
_SCALES = {1.0: "as stated (scale 1)", MATCHING: f"matching the figures (scale {MATCHING})"}
_PENALTIES = (0, 0.2, 0.4, 0.6, 0.8)


def replicate(game: Game) -> Findings:
    origin = Stationary.exact(np.zeros(game.size))
    methods = {"GDA": GDA(STEP), "AGDA": AGDA(STEP), "EGM": EGM(STEP)}

    def path(method: Method, scale: float, alpha: float = 0, batch: int = 10) -> Floats:
        noisy = Minibatches(game.with_params(scale=scale, alpha=alpha), method, batch)
        start = game.point(game.defaults.start)
        return np.vstack([start, noisy.run(noisy.start(start, 0), STEPS, 1)[:, : game.size]])

    def panel(title: str, states: Floats) -> Panel:
        label = f"‖g‖ ends at {np.linalg.norm(states[-1, game.players['x']]):.3g}"
        return Panel(title, ("g₁", "d₁"), [Line(states[:, [0, game.players.index("y")]], label)])

    def radius(method: Method, scale: float, alpha: float = 0) -> tuple[str, float]:
        local = Local.of(Map(game.with_params(scale=scale, alpha=alpha), method), origin)
        return local.judgement.verdict, float(np.exp(local.spectrum.rate))

    claims = []
    for scale, about in _SCALES.items():
        for (name, method), printed in zip(methods.items(), ("spirals out", "orbits", "spirals in"), strict=True):
            verdict, size = radius(method, scale)
            # An orbit, in a figure, is one whose size changes by under 5% over the run.
            seen = (
                "orbits"
                if abs(np.log(size)) * STEPS < 0.05
                else {"unstable": "spirals out", "attracting": "spirals in"}.get(verdict, verdict)
            )
            seen = "overshoots" if size > 1.5 else seen
            claims.append(
                Claim(f"Figure 1, {about}: {name}", printed, f"{seen} (spectral radius {size:.6f})", seen == printed)
            )
    first = {
        scale: next(
            (a for a in np.array(_PENALTIES) * factor if radius(methods["GDA"], scale, a)[0] == "attracting"), None
        )
        for scale, factor in ((1.0, 1), (MATCHING, 0.1))
    }
    note = "The figure's values of α behave like a tenth of what is printed; that is an inference from its look."
    found = "; ".join(
        f"scale {scale:g}: {'none of them' if alpha is None else f'{alpha:g}'}" for scale, alpha in first.items()
    )
    claims.append(
        Claim(
            "Figure 2: the first α shown at which GDA attracts",
            "one of 0.2, 0.4, 0.6, 0.8",
            found,
            first[1.0] is not None,
            note,
        )
    )
    gda = methods["GDA"]
    rows = {
        "figure-1": [
            [panel(f"{name}, {about}", path(m, scale)) for name, m in methods.items()]
            for scale, about in _SCALES.items()
        ],
        "figure-2": [
            [panel(f"α = {a * factor:g}, scale {scale:g}", path(gda, scale, a * factor)) for a in _PENALTIES]
            for scale, factor in ((1.0, 1), (MATCHING, 0.1))
        ],
        "figure-6": [
            [panel(f"batch {b}, {about}", path(gda, scale, batch=b)) for b in (1, 10, 100)]
            for scale, about in _SCALES.items()
        ],
    }
    captions = ("The three methods at α = 0", "GDA with a penalty", "GDA with batches of 1, 10 and 100")
    both = "Above: as stated. Below: at the scale that matches the paper's figures"
    return claims, [
        Plate(name, f"{caption}. {both}", panels)
        for (name, panels), caption in zip(rows.items(), captions, strict=True)
    ]
