"""`phase`: the plane of two parameters, with its bifurcation curves and the fate of a run in every cell."""

from dataclasses import dataclass
from itertools import product
from threading import Event
from typing import Any

import numpy as np

from ..bifurcations.loci import BifurcationCurve, Locus, SpecialPoint
from ..bifurcations.survey import Survey, Systems, having, systems_for
from ..errors import InputError, whole
from ..fates import jobs
from ..fates.census import FATES, Census, census
from ..fates.rules import Fate
from ..games.game import Game
from ..numerics.arrays import Floats
from ..numerics.chains import Chain
from ..records import unlisted
from ..systems import Flow, Map
from ..systems.orbits import Stepper
from ..systems.ranges import Range
from .inputs import Box, Methods, Vary, box_for, methods_for, ranges_for, start_for, step_from
from .result import Array, Gridded, Problem, Setting, verb

_LINES = (0.013, 0.347, 0.659, 0.989)
MAX_CELLS = 2**25
_WORK = 1e12  # operations, if no run were decided early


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
    start: Any = None,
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
    systems, notes = systems_for(game, chosen, order)
    systems = having(systems, spans, notes)
    if start is None and game.defaults.start is None:
        start = np.clip(corners.mean(axis=0) + np.ptp(corners, axis=0) / 20, *game.constraint.hull)
    z, slow = start_for(game, start), game.size > 20 or any(m.rule.continuous for m in chosen.values())
    if game.size <= 200 and ((z < corners[0]) | (z > corners[1])).any():
        notes.append("The start lies outside the box, and curves are traced only for the points inside it.")
    default = 8 if game.size > 200 else 48 if slow or not game.symbolic else 96
    resolution = whole(default if resolution is None else resolution, "The resolution", 1, 4096)
    if resolution**2 * len(chosen) > MAX_CELLS:
        raise InputError(f"The limit is {MAX_CELLS:,} cells over all methods. Take one method at a time.")
    budget = None if budget is None else whole(budget, "The budget", 1, 10**9)
    own = dict(systems[::-1])
    cells = {label: Census.blank(resolution**2) for label in chosen if label in own}
    curves, special, interrupted = list[BifurcationCurve](), list[SpecialPoint](), False
    try:
        if game.size > 200:
            notes.append("Curves are traced only for games of up to 200 variables; use bifurcate along a line.")
        else:
            _trace(game, systems, spans, corners, curves, special)
        for label, found in cells.items():
            _fill(found, _Sweep(own[label], spans, resolution, z, budget), client)
    except KeyboardInterrupt:
        interrupted = True
        notes.append("Interrupted: the cells that were not reached are undecided.")
    shares = {label: _shares(c, spans, resolution) for label, c in cells.items()}
    if not interrupted and any(own.get("undecided", 0) > 0.05 for own in shares.values()):
        notes.append("A larger budget may decide more cells; a run at one cell's values says why it is undecided.")
    cells = {label: Census(*(a.reshape(resolution, -1) for a in vars(c).values())) for label, c in cells.items()}
    head = Problem.of(game), Setting.of(chosen), spans, corners.T, int(order), z, resolution
    return Phase(*head, curves, special, shares, interrupted, list(dict.fromkeys(notes)), cells)


def _trace(
    game: Game,
    systems: Systems,
    spans: list[Range],
    box: Floats,
    curves: list[BifurcationCurve],
    special: list[SpecialPoint],
) -> None:
    """Every curve that one of a few lines across the plane meets."""
    traced: list[tuple[tuple[str, str, str], Chain[Locus]]] = []
    for moving, line in product((0, 1), _LINES if game.size <= 10 else _LINES[::3]):
        fixed = spans[1 - moving]
        t = float(fixed.place(fixed.spaced(np.array(line))))
        on_line = [(label, system.changed(fixed.index(system), fixed.value(t))) for label, system in systems]
        line_game = game.with_params(dict(zip(game.params, on_line[0][1].values, strict=True)))
        for event in Survey(line_game, on_line, spans[moving], box, None, slices=3).events:
            (system,) = [s for label, s in systems if (label, s.model) == (event.method, event.model)]
            seed, key = np.insert(event.u, len(event.u) - moving, t), (event.method, event.model, event.type)
            locus = Locus(system, spans, box, event)
            if any(Chain(locus, chain.nodes).holds(seed) for other, chain in traced if other == key):
                continue
            if len(traced) < 60 and (found := locus.trace(seed)):
                curves.append(found[0])
                special += found[1]
                traced.append((key, found[2]))


class _Sweep:
    """One run for each cell of the plane."""

    def __init__(self, system: Map | Flow, spans: list[Range], resolution: int, z: Floats, budget: int | None) -> None:
        self.system, self.z, self.count = system, z, resolution**2
        self._axes = [(span.index(system), ticks) for span, ticks in zip(spans, _ticks(spans, resolution), strict=True)]
        self.cost = self._stepper().cost
        self.budget = budget or int(
            np.clip(_WORK / (self.count * self.cost), 2**11, 2**17 if system.model == "map" else 2**15)
        )

    def _at(self, cells: Any) -> Map | Flow:
        system = self.system
        for (index, ticks), places in zip(self._axes, np.divmod(cells, len(self._axes[0][1]))[::-1], strict=True):
            system = system.changed(index, ticks[places])
        return system

    def _stepper(self) -> Stepper:
        middle = self.count // 2 + len(self._axes[0][1]) // 2
        return Stepper(self._at(min(middle, self.count - 1)), self.z, wide=True)

    def __call__(self, tile: range, stop: Event | None) -> Census:
        system = self._at(np.array(tile))
        states, stepper = system.start(np.tile(self.z, (len(tile), 1))), self._stepper()
        found = census(stepper, states, system.p, self.budget, max(1.0, np.abs(self.z).max()), stop)
        found.rate /= stepper.tick
        return found


def _fill(cells: Census, sweep: _Sweep, client: Any) -> None:
    # In a smaller tile, the last few undecided runs would leave most vector lanes idle.
    size = max(1, min(max(32, 512 // sweep.system.size), int(2e6 / sweep.cost)))
    jobs.run(sweep, [range(sweep.count)[i : i + size] for i in range(0, sweep.count, size)], cells.fill, client)
