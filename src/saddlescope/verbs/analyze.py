"""`analyze`: the stationary points, and three answers side by side to whether each attracts."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from ..advice.remedies import alternatives, confirmed, penalty_branch, remedies
from ..errors import InputError
from ..games.game import Game
from ..methods.contract import Method
from ..numerics.arrays import Complexes, Floats
from ..records import unlisted
from ..stability.condition import checked_norm
from ..stability.local import Local
from ..stability.sizes import points_of, site_at
from ..stability.stationary import Kind, Search, Stationarity, Stationary
from ..stability.trust import spurious_points
from ..systems import Flow, Map, ode_of, primary
from .inputs import Box, Methods, box_echo, box_for, methods_for
from .result import Problem, Result, Setting, verb
from .verdicts import MethodVerdict, judge


@dataclass(frozen=True)
class Point:
    point: Floats
    error: float
    kind: Kind | None
    continuum: int
    """The dimension of the set of stationary points through this one."""
    active: list[str]
    """The variables that a bound holds."""
    eigenvalues: Complexes | None
    """Of J; for a large game, those at the edge of its spectrum."""
    residuals: Floats | None
    note: str | None
    methods: dict[str, MethodVerdict]


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    problem: Problem
    settings: dict[str, Setting]
    box: Floats
    order: int
    points: list[Point]
    spurious: dict[str, dict[str, list[Floats] | None]]
    """For each method, the rest points with F ≠ 0 of its `map` and of its `ode`; None where not searched."""
    notes: list[str]
    game: Game = unlisted()
    methods: dict[str, Method] = unlisted()


@verb
def analyze(
    game: Game,
    methods: Methods = None,
    *,
    box: Box = None,
    start: Any = None,
    order: int = 1,
    norm: Any = None,
    advice: bool = True,
) -> Analysis:
    """Find the stationary points in the box, or the one near `start`, and judge each method at each.

    `norm` is a matrix P for the paper's condition. Without `advice`, no remedies are looked for.
    """
    chosen, corners = methods_for(game, methods), box_for(game, box)
    if game.large and norm is not None:
        raise InputError("A norm of your own needs a game of up to 200 variables.")
    given = None if norm is None else checked_norm(norm, game.size)
    systems = {label: (primary(game, m), *ode_of(game, m, order)) for label, m in chosen.items()}
    search = points_of(game, corners, None if start is None else game.point(start))
    notes = [*_search_notes(game, search, corners, start is None), *(n for *_, n in systems.values() if n)]
    # Remedies cost runs, so with many points they go to the ones nearest the origin.
    advised = max(1, 24 // game.size) if advice and not game.large else 0
    points = [
        _point(game, point, {label: pair[:2] for label, pair in systems.items()}, given, corners, i < advised)
        for i, point in enumerate(search.points)
    ]
    if 0 < advised < len(points):
        notes.append(f"Remedies are given for the first {advised} of the points. For another, give it as the start.")
    spurious = {
        label: {
            "map": spurious_points(own, corners) if own.model == "map" else None,
            "ode": spurious_points(ode, corners) if ode else None,
        }
        for label, (own, ode, _) in systems.items()
    }
    return Analysis(
        Problem.of(game), Setting.of(chosen), box_echo(game, corners), int(order), points, spurious, notes, game, chosen
    )


def _search_notes(game: Game, search: Search, box: Floats, everywhere: bool) -> list[str]:
    if game.large:
        partial = "Only the edges of the spectrum were computed, so stable steps are an outer estimate."
        return [partial if search.points else "Newton's method did not converge from the start. Give a nearer one."]
    if search.truncated:
        return [f"There are more than {len(search.points)} points; only these are shown. Narrow the box."]
    if not search.points:
        beyond = Stationarity(game, game.values, box).near(
            box.mean(axis=0) if game.defaults.start is None else game.guess
        )
        if beyond and not beyond.obstacle:
            where = ", ".join(f"{v:.10g}" for v in beyond.z)
            return [f"There is a stationary point outside the box, at ({where}). Move the box to include it."]
        if reason := game.singularity(box.mean(axis=0), game.values):
            return [f"At the centre of the box, {reason.removesuffix(' here')}."]
    if everywhere and search.starts:
        return [f"The points come from {search.starts:,} starts of Newton's method, which can miss some."]
    return []


def _point(
    game: Game,
    point: Stationary,
    systems: dict[str, tuple[Map | Flow, Flow | None]],
    norm: Floats | None,
    box: Floats,
    advise: bool,
) -> Point:
    site = site_at(game, point)
    kind, not_minimax = site.classify()
    branch = cache(lambda: penalty_branch(game, point, box))
    others = cache(lambda step, ratio: alternatives(game, point, step, ratio))
    verdicts = {}
    for label, (system, flow) in systems.items():
        local, method = site.local(system), system.method
        ode = local if method.rule.continuous else site.local(flow) if flow else None
        found = judge(site, local, ode, norm)
        if found.verdict == "attracting" and not_minimax and game.structure == "objective":
            found.notes.append("Warning: the method is attracted to a point that is not a local minimax.")
        if advise and found.verdict in ("unstable", "neutral") and not point.dimension:
            names = others(method.step, method.ratio) if method.step else []
            found = replace(found, remedies=remedies(local, branch()), alternatives=names)
        best = local.steps.fastest if advise and found.stable_steps else None
        if best and confirmed(Local(system.changed(system.step_index, best[0]), point)):
            found = replace(found, fastest_step=best[0], fastest_radius=float(np.exp(best[1])))
        verdicts[label] = found
    active = [game.variables[i] for i in np.flatnonzero(~point.free).tolist()]
    eigenvalues, residuals = (None, None) if point.obstacle else site.eigenvalues()
    note = _point_note(point, kind, not_minimax, game)
    error = float(point.error.max())
    return Point(point.z, error, kind, point.dimension, active, eigenvalues, residuals, note, verdicts)


def _point_note(point: Stationary, kind: Kind | None, not_minimax: bool, game: Game) -> str | None:
    if point.obstacle:
        return point.obstacle
    if point.dimension:
        return f"one of a {point.dimension}-dimensional continuum of stationary points; others may differ in stability"
    if kind == "degenerate":
        return "the Jacobian is singular here"
    if kind == "other" and game.structure == "objective":
        return "not a local minimax" if not_minimax else "neither a strict Nash nor a strict minimax point"
    return None
