"""`report`: everything that one page says about a game."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..fates.starts import beside
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Floats
from ..records import unlisted
from ..systems import primary
from ..systems.ranges import Range
from .analyze import Analysis, analyze
from .basins import Basins, basins
from .bifurcate import Bifurcations, bifurcate
from .cycles import Cycles, cycles
from .inputs import Box, Methods, Vary, methods_for, ranges_for, step_from, with_jacobians
from .ode import Odes, ode
from .result import Result, verb
from .run import Run, run

FRAMES = 9
_MOST_DRAWN = 12


@dataclass(frozen=True)
class Portrait:
    """One method at one value of the parameter."""

    value: float | None
    analysis: Analysis
    basins: Basins
    cycles: Cycles


@dataclass(frozen=True, repr=False)
class Report(Result):
    analysis: Analysis
    run: Run | None
    shares: dict[str, Basins]
    """Of the whole box. A portrait's are of its own picture."""
    diagram: Bifurcations | None
    followed: Cycles | None
    odes: Odes = unlisted()
    portraits: dict[str, Portrait] = unlisted()
    frames: dict[str, list[Portrait]] = unlisted()

    def save(self, path: str | Path) -> None:
        """Write the page."""
        self.to_html(path)


@verb
def report(
    game: Game,
    methods: Methods = None,
    *,
    vary: Vary | None = None,
    box: Box = None,
    start: ArrayLike | None = None,
    order: int = 1,
) -> Report:
    """The points, verdicts, ODEs, basins and cycles; with `vary`, also the transition. `save` writes the page."""
    spans = ranges_for(vary, 1) if vary else []
    chosen = methods_for(game, methods, step_from(spans))
    with_jacobians(game, chosen, "report")
    listed = list(chosen.values())
    sampled = game.size <= _MOST_DRAWN and game.symbolic is not None
    drawn = sampled and game.constraint.boxlike
    analysis = analyze(game, listed, box=box, order=order)
    has_start = start is not None or game.defaults.start is not None
    followed = diagram = None
    if spans and drawn:
        followed = cycles(game, listed, vary=vary, box=box, order=order)
        diagram = followed.diagram
    elif spans:
        diagram = bifurcate(game, listed, vary=vary, box=box, order=order)
    shares = {label: _shares(game, method, box) for label, method in chosen.items()} if sampled else {}
    portraits, frames = {}, {}
    if drawn:
        found = {label: _cycles(game, method, box) for label, method in chosen.items()}
        view = _view(analysis, [*found.values(), *([followed] if followed else [])]) if box is None else analysis.box
        for label, method in chosen.items():
            portraits[label] = _portrait(game, method, view, None, found[label])
            if diagram and any(track.method == label for track in diagram.branches):
                values = spans[0].spaced(np.linspace(0, 1, FRAMES)).tolist()
                frames[label] = [_portrait(*_at(game, method, spans[0], value), view, value) for value in values]
    return Report(
        analysis=analysis,
        run=run(game, listed, start=start) if has_start else None,
        shares=shares,
        diagram=diagram,
        followed=followed,
        odes=ode(game, listed, order=order),
        portraits=portraits,
        frames=frames,
    )


def _cycles(game: Game, method: Method, box: Box) -> Cycles:
    return cycles(game, method, box=box, model="ode" if method.rule.continuous else "map")


def _budget(method: Method) -> int:
    return 2**14 if method.step else 2**11


def _portrait(game: Game, method: Method, view: Floats, value: float | None, found: Cycles | None = None) -> Portrait:
    points = analyze(game, method, box=view, advice=False)
    found = found or _cycles(game, method, view)
    through = beside(points.points[0].point if points.points else view.mean(axis=1), view.T)
    plane = None
    if found.cycles and game.size > 2:  # The plane in which a cycle shows best.
        plane = [game.variables[i] for i in sorted(np.argsort(found.cycles[0].low - found.cycles[0].high)[:2])]
    resolution = (200 if value is None else 110) // (2 if method.rule.continuous else 1)
    ends = basins(game, method, box=view, resolution=resolution, plane=plane, start=through, budget=_budget(method))
    return Portrait(value=value, analysis=points, basins=ends, cycles=found)


def _shares(game: Game, method: Method, box: Box) -> Basins:
    if game.size > 2 and not game.sets:
        return basins(game, method, box=box, samples=4096, budget=_budget(method))
    return basins(game, method, box=box, budget=_budget(method))


def _at(game: Game, method: Method, span: Range, value: float) -> tuple[Game, Method]:
    system = primary(game, method)
    there = system.changed(span.index(system), value)
    reals = dict(zip(method.reals, there.parameters.take(there.p, "options").tolist(), strict=True))
    step = method.step and float(there.step)
    changed = replace(method, step=step, ratio=float(there.ratio), options={**method.options, **reals})
    return game.with_params(dict(zip(game.params, there.values, strict=True))), changed


def _view(analysis: Analysis, found: list[Cycles]) -> Floats:
    """A region that holds the points and the cycles, with room around them."""
    marks = [p.point for p in analysis.points] + [end for each in found for c in each.cycles for end in (c.low, c.high)]
    if not marks:
        return analysis.box
    low, high = np.min(marks, axis=0), np.max(marks, axis=0)
    width = np.maximum(high - low, 0.5 * (high - low).max() or 3.0)
    return (low + high)[:, None] / 2 + np.outer(width, [-0.75, 0.75])
