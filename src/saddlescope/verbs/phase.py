"""`phase`: the plane of two parameters, with its bifurcation curves and the fate of a run in every cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..bifurcations.plane import BifurcationCurve, SpecialPoint, curves_in_plane, loose_ends
from ..bifurcations.survey import having, systems_for
from ..errors import InputError, whole
from ..fates.census import FATES, Census, Fate
from ..fates.sweep import Sweep
from ..games.game import Game
from ..numerics.arrays import Floats
from ..reasons import Reason
from ..records import unlisted
from ..systems import System
from ..systems.ranges import Range
from .inputs import (
    Box,
    Methods,
    Vary,
    at_zeros_of_f,
    box_for,
    methods_for,
    ranges_for,
    start_for,
    step_from,
    typical_start,
)
from .result import Array, Gridded, Problem, Setting, verb

MAX_CELLS = 2**25
_MANY_UNDECIDED = 0.05


@dataclass(frozen=True, repr=False)
class Phase(Gridded):
    problem: Problem
    settings: dict[str, Setting]
    vary: list[Range]
    box: Floats
    order: int
    start: Floats
    resolution: int
    curves: list[BifurcationCurve]
    special_points: list[SpecialPoint]
    shares: dict[str, dict[Fate, float]]
    """For each method, the share of the plane's area that has each fate."""
    checked: int
    """How many decided cells were run again, for longer."""
    interrupted: bool
    notes: list[str]
    cells: dict[str, Census] = unlisted()
    """For each method, arrays whose rows are the second parameter."""

    @property
    def ticks(self) -> list[Floats]:
        return _ticks(self.vary, self.resolution)

    def arrays(self) -> dict[str, Array]:
        names = [f"vary_{span.name}" for span in self.vary]
        arrays = {name: Array((name,), ticks) for name, ticks in zip(names, self.ticks, strict=True)}
        arrays |= {
            "algorithm": Array(("algorithm",), np.array(list(self.cells))),
            "fate_name": Array(("code",), np.array(FATES)),
        }
        for name in ("fate", "attracting", "rate", "size", "steps"):
            arrays[name] = Array(("algorithm", *names[::-1]), np.stack([getattr(c, name) for c in self.cells.values()]))
        return arrays


def _ticks(spans: list[Range], resolution: int) -> list[Floats]:
    return [span.spaced((np.arange(resolution) + 0.5) / resolution) for span in spans]


def _shares(cells: Census, spans: list[Range], resolution: int) -> dict[Fate, float]:
    """By area, so that they don't depend on whether the cells are spaced logarithmically."""
    widths, heights = (np.diff(span.spaced(np.linspace(0, 1, resolution + 1))) for span in spans)
    areas = np.bincount(cells.fate, np.outer(heights, widths).ravel(), len(FATES))
    return {fate: float(share) for fate, share in zip(FATES, (areas / areas.sum()).round(12), strict=True) if share}


@verb
def phase(
    game: Game,
    methods: Methods = None,
    *,
    vary: Vary | None = None,
    box: Box = None,
    start: ArrayLike | None = None,
    order: int = 1,
    resolution: int | None = None,
    budget: int | None = None,
    client: Any = None,
) -> Phase:
    """Trace the bifurcation curves in two parameters, and run from `start` in each cell of a grid over them.

    `budget` caps each run's steps. A Dask `client` spreads the runs. Ctrl-C returns what is finished.
    """
    spans = ranges_for(vary, 2)
    chosen, corners = methods_for(game, methods, step_from(spans)), box_for(game, box)
    at_zeros_of_f(game, chosen, "phase")
    systems, notes = systems_for(game, chosen, order)
    systems = having(systems, spans, notes)
    own = dict(systems[::-1])  # Each method's own system comes before its ODE.
    dense = systems[0][1].algebra.dense
    if start is None and game.defaults.start is None:
        start = typical_start(game, corners)
    z = start_for(game, start)
    if not dense:
        notes.append(Reason("curves-need-matrices"))
    elif box is not None and ((z < corners[0]) | (z > corners[1])).any():
        notes.append(Reason("start-outside-box"))
    default = min(map(_default_resolution, own.values()))
    resolution = whole(default if resolution is None else resolution, "The resolution", 1, 4096)
    if resolution**2 * len(chosen) > MAX_CELLS:
        raise InputError(f"The limit is {MAX_CELLS:,} cells over all methods. Take one method at a time.")
    budget = None if budget is None else whole(budget, "The budget", 1, 10**9)

    cells = {label: Census.blank(resolution**2) for label in chosen if label in own}
    curves: list[BifurcationCurve] = []
    special: list[SpecialPoint] = []
    checked, interrupted = 0, False
    try:
        if dense:
            for curve, points in curves_in_plane(systems, spans, corners, beyond=box is None):
                curves.append(curve)
                special += points
                notes += [Reason("curve-stops", values=end.tolist()) for end in loose_ends(curve, points, spans)]
        for label, found in cells.items():
            axes = [
                (span.index(own[label]), ticks) for span, ticks in zip(spans, _ticks(spans, resolution), strict=True)
            ]
            checked += Sweep(own[label], axes, z, budget).fill(found, client)
    except KeyboardInterrupt:
        interrupted = True
        notes.append(Reason("cells-interrupted"))
    shares = {label: _shares(found, spans, resolution) for label, found in cells.items()}
    if not interrupted and any(share.get("undecided", 0) > _MANY_UNDECIDED for share in shares.values()):
        notes.append(Reason("cells-undecided"))
    return Phase(
        problem=Problem.of(game),
        settings=Setting.of(chosen),
        vary=spans,
        box=corners.T,
        order=int(order),
        start=z,
        resolution=resolution,
        curves=curves,
        special_points=special,
        shares=shares,
        checked=checked,
        interrupted=interrupted,
        notes=list(dict.fromkeys(notes)),
        cells={label: found.reshaped(resolution, resolution) for label, found in cells.items()},
    )


def _default_resolution(system: System) -> int:
    """One that takes a few seconds at most."""
    if not system.algebra.dense:
        return 8
    return 96 if system.discrete and system.n <= 20 and system.game.symbolic else 48
