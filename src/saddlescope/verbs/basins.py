"""`basins`: the attractors, and which of them each start reaches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any

import numpy as np

from ..engines.sieve import ESCAPED, RUNNING
from ..errors import InputError, whole
from ..fates import jobs, sorting
from ..fates.atlas import MAX_ATTRACTORS, Atlas
from ..fates.fate import Outcome
from ..fates.starts import Grid, Sample
from ..games.game import Game
from ..numerics.arrays import Floats
from ..records import unlisted
from ..systems import Flow, Map, primary
from .inputs import Box, Methods, box_for, methods_for
from .result import Array, Gridded, Problem, Setting, verb

MAX_LABELS = 2**27
_WORK = 1e11  # operations for one pass over the open starts, when no budget is given
_OTHERS = {
    ESCAPED: Outcome("diverges", "the iterates grow without bound"),
    sorting.NEUTRAL_ORBIT: Outcome("cycles", "a family of neutral orbits: each start keeps to its own", False),
    sorting.NEUTRAL_POINT: Outcome("converges", "a continuum of stationary points: each start reaches its own", False),
    sorting.UNSTABLE_POINT: Outcome(
        "stalls", "these starts come to rest where nothing attracts, exactly or by rounding", False
    ),
    sorting.WANDERING: Outcome("chaotic", "these orbits are chaotic, but on no set that draws others in", False),
    sorting.LOST: Outcome("undecided", "the run leaves the objective's domain, a solve fails, or a flow is too stiff"),
    RUNNING: Outcome("undecided", "the budget ended first"),
}


@dataclass(frozen=True, kw_only=True)
class Attractor(Outcome):
    """One end that starts come to. Divergence, neutral families and `undecided` are listed too."""

    method: str
    label: int
    fraction: float
    median_steps: float


@dataclass(frozen=True, repr=False)
class Basins(Gridded):
    problem: Problem
    settings: dict[str, Setting]
    box: Floats
    starts: dict[str, Any]
    attractors: list[Attractor]
    interrupted: bool
    notes: list[str]
    labels: dict[str, Any] = unlisted()
    """For each method, each start's `Attractor.label`."""
    steps: dict[str, Any] = unlisted()
    """The steps until each start's end was certain; for the flow, time."""
    layout: Grid | Sample = unlisted()
    game: Game = unlisted()

    def arrays(self) -> dict[str, Array]:
        """The axis of methods is called `algorithm`, since xarray's `sel` has a `method` of its own."""
        layout, names = self.layout, self.game.variables
        if isinstance(layout, Grid):
            axes = {f"start_{names[axis]}": layout.ticks(axis) for axis in layout.axes[::-1]}
            places = {name: Array((name,), ticks) for name, ticks in axes.items()}
        else:
            places = {"start": Array(("sample", "variable"), layout(np.arange(layout.count)))}
        dimensions = ("algorithm", *(axes if isinstance(layout, Grid) else ["sample"]))
        stacked = {"label": self.labels, "steps": self.steps}
        methods = {"algorithm": Array(("algorithm",), np.array(list(self.labels)))}
        return (
            places | methods | {name: Array(dimensions, np.stack([*each.values()])) for name, each in stacked.items()}
        )


@verb
def basins(
    game: Game,
    methods: Methods = None,
    *,
    box: Box = None,
    resolution: int | None = None,
    plane: Sequence[str] | str | None = None,
    start: Any = None,
    samples: int | None = None,
    seed: int = 0,
    budget: int | None = None,
    client: Any = None,
) -> Basins:
    """Run a grid of starts, on a `plane` through `start` in higher dimensions, or a seeded number of `samples`.

    `budget` caps each start's steps. A Dask `client` spreads the work. Ctrl-C returns what is finished.
    """
    chosen, corners = methods_for(game, methods), np.clip(box_for(game, box), *game.constraint.hull)
    if not (corners[0] < corners[1]).all():
        raise InputError("The box lies outside the bounds. Move it to overlap them.")
    if samples is not None and (resolution or plane):
        raise InputError("Give either a number of samples, or a resolution and a plane.")
    if samples is None:
        flows = any(method.rule.continuous for method in chosen.values())
        default = 16 if game.size > 200 else 64 if game.size > 20 or not game.symbolic else 128 if flows else 256
        layout: Grid | Sample = Grid.of(game, corners, default if resolution is None else resolution, plane, start)
    else:
        count = whole(samples, "The number of samples", 1, MAX_LABELS // game.size)
        layout = Sample(corners, count, whole(seed, "The seed", 0, 2**53))
    if np.prod(layout.shape) * len(chosen) > MAX_LABELS:
        raise InputError(f"The limit is {MAX_LABELS:,} starts over all methods. Take one method at a time.")
    budget = None if budget is None else whole(budget, "The budget", 1, 10**9)
    maps, interrupted = {}, False
    for label, method in chosen.items():
        maps[label] = _Map(primary(game, method), layout, budget, client)
        try:
            maps[label].fill()
        except KeyboardInterrupt:
            interrupted = True
            break
    attractors = [attractor for label, m in maps.items() for attractor in m.finish(label, interrupted)]
    notes = ["Interrupted: the starts that were not reached are undecided."] * interrupted
    if isinstance(layout, Grid) and game.size > 2:
        notes.append("These shares are of one slice. For those of the whole box, ask for a number of samples.")
    if any(m.atlas and len(m.atlas.attractors) >= MAX_ATTRACTORS for m in maps.values()):
        notes.append(f"Only the first {MAX_ATTRACTORS} attractors are told apart. Narrow the box.")
    labels, steps = (
        {label: getattr(m, name).reshape(layout.shape) for label, m in maps.items()} for name in ("labels", "steps")
    )
    settings = Setting.of({label: chosen[label] for label in maps})
    return Basins(
        Problem.of(game),
        settings,
        corners.T,
        _describe(game, layout, budget),
        attractors,
        interrupted,
        notes,
        labels,
        steps,
        layout,
        game,
    )


def _describe(game: Game, layout: Grid | Sample, budget: int | None) -> dict[str, Any]:
    if isinstance(layout, Sample):
        return {"count": layout.count, "seed": layout.seed, "budget": budget}
    plane = [game.variables[axis] for axis in layout.axes]
    return {
        "count": int(np.prod(layout.shape)),
        "resolution": layout.resolution,
        "plane": plane,
        "through": layout.through,
        "budget": budget,
    }


def _sort_tile(sorter: sorting.Sorter, layout: Grid | Sample, rows: Any, stop: Event | None) -> tuple[Any, Any]:
    return sorter(layout(np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows), stop)


class _Map:
    """One method's labels, as they are filled in."""

    def __init__(self, system: Map | Flow, layout: Grid | Sample, budget: int | None, client: Any) -> None:
        self.system, self.layout, self._given, self._client = system, layout, budget, client
        count = int(np.prod(layout.shape))
        self.labels = np.full(count, RUNNING, np.int16)
        self.steps: Any = np.zeros(count, np.int32)
        self.atlas: Atlas | None = None

    def fill(self) -> None:
        self.atlas = atlas = Atlas(self.system, self.layout.box)
        count, cost = len(self.labels), atlas.sorter.stepper.cost

        def budget(starts: int) -> int:
            return self._given or int(
                np.clip(_WORK / (starts * cost * (40 if atlas.sorter.families else 1)), 1024, 2**22)
            )

        atlas.sorter = atlas.sorter.until(min(256, budget(count)))
        scouts = np.random.default_rng(0).choice(count, min(count, max(8, 1024 // self.system.size)), replace=False)
        atlas.pilot(self.layout(scouts), min(budget(count), 2**14))
        if not atlas.sorter.families:  # An orbit that is trapped early costs nothing more, so the horizon can be long.
            atlas.sorter = atlas.sorter.until(min(16 * atlas.sorter.horizon, budget(count)))
        self._traps = atlas.sorter.traps
        atlas.explore(self.layout, range(count), self._sort, budget)

    def _sort(self, rows: Any) -> Any:
        assert self.atlas is not None
        sorter = self.atlas.sorter
        # What a trap took before it was shrunk has to be done again.
        shrunk = [
            old.label for old, new in zip(self._traps, sorter.traps, strict=False) if (old.root != new.root).any()
        ]
        self._traps = sorter.traps
        if shrunk:
            rows = np.union1d(rows, np.flatnonzero(np.isin(self.labels, shrunk))).astype(np.int32)
        size = int(np.clip(min(2**15 // self.system.size, 4e6 / sorter.stepper.cost), 16, 16384))
        size = min(size, 1024) if sorter.families or self.system.model == "ode" else size
        tiles = [rows[first : first + size] for first in range(0, len(rows), size)]
        tiles = [slice(t.start, t.stop) if isinstance(t, range) else t for t in tiles]
        sorter(self.layout(np.arange(1)))  # Compiled here, before the threads start.
        jobs.run(partial(_sort_tile, sorter, self.layout), tiles, self._keep, self._client)
        return np.flatnonzero(self.labels == RUNNING).astype(np.int32)

    def _keep(self, tile: Any, found: tuple[Any, Any]) -> None:
        self.labels[tile], self.steps[tile] = found

    def finish(self, method: str, interrupted: bool) -> list[Attractor]:
        """Renumber the labels from 0: attractors by their share, then the other ends."""
        outcomes = dict(enumerate(self.atlas.attractors if self.atlas else [])) | _OTHERS
        lowest, found = min(_OTHERS), list[Attractor]()
        counts = sum(
            np.bincount(part - lowest, minlength=len(outcomes) + 1)
            for part in np.array_split(self.labels, 1 + len(self.labels) // 2**20)
        )
        counts = np.asarray(counts)
        if self.atlas and self.system.method.rule.continuous:
            self.steps = self.steps * np.float32(self.atlas.sorter.stepper.tick)
        thin = slice(None, None, 1 + 2 * (len(self.labels) // 2**17))
        order = sorted((code for code in outcomes if counts[code - lowest]), key=lambda c: (c < 0, -counts[c - lowest]))
        table = np.zeros(len(counts), np.int16)
        for label, code in enumerate(order):
            outcome, table[code - lowest] = outcomes[code], label
            example = self.atlas and self.atlas.others.get(code)
            if code == RUNNING and (interrupted or example):
                outcome = replace(
                    outcome,
                    reason="not reached" if interrupted or not example else f"for one such start, {example.reason}",
                )
            steps = self.steps[thin][self.labels[thin] == code]
            median = float(np.median(steps if steps.size else self.steps[self.labels == code]))
            share = float(counts[code - lowest] / len(self.labels))
            found.append(Attractor(**vars(outcome), method=method, label=label, fraction=share, median_steps=median))
        for part in np.array_split(self.labels, 1 + len(self.labels) // 2**20):
            part[:] = table[part - lowest]
        return found
