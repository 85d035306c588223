"""`analyze`: the stationary points, and three answers side by side to whether each attracts."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np

from ..dynamics.systems import Flow, Map, ode_of, primary
from ..engines.base import Floats
from ..errors import InputError
from ..games.game import Game
from ..methods.classic import flow as gradient_flow
from ..methods.contract import Method
from .condition import Condition, checked_norm
from .inputs import Box, Methods, box_echo, box_for, methods_for
from .local import Interval, Local, agreement
from .remedies import Remedy, alternatives, confirmed, penalty_branch, remedies
from .result import Problem, Result, Setting, unlisted, verb
from .sizes import Site, points_of, site_at
from .spectrum import Complexes, Verdict, contracting_norm
from .stationary import Kind, Search, Stationarity, Stationary
from .trust import spurious_points


@dataclass(frozen=True)
class MethodVerdict:
    verdict: Verdict
    """Of the method itself: the one to act on."""
    reason: str | None
    cause: Literal["overshoot", "rotation", "negative curvature"] | None
    spectral_radius: float | None
    rate: float | None
    """The logarithm of the spectral radius; for the flow, the largest real part."""
    multipliers: Complexes | None
    stable_steps: list[Interval] | None
    fastest_step: float | None
    fastest_radius: float | None
    residual: float | None
    """Of the leading eigenvalue, where it was found by iteration; likewise for the ODE and the condition."""
    ode_residual: float | None = None
    condition_residual: float | None = None
    ode_verdict: Verdict | None = None
    ode_rate: float | None = None
    ode_eigenvalues: Complexes | None = None
    ode_stable_steps: list[Interval] | None = None
    ode_agrees: list[Interval] | None = None
    """The steps at which the ODE attracts exactly when the method does."""
    condition: Literal["holds", "fails", "boundary", "undecided"] | None = None
    condition_margin: float | None = None
    condition_norm: str | None = None
    contracting_norm: Floats | None = None
    """Where the point attracts but the condition doesn't hold: a P in which the method's full state contracts."""
    ode_contracting_norm: Floats | None = None
    """Likewise, a P in which the condition holds."""
    remedies: list[Remedy] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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
            return [f"There is a stationary point outside the box, at ({where}). Give it as the start to analyse it."]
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
        fields = _exact(local, site)
        if ode:
            fields |= _continuous(fields["stable_steps"], ode, site.condition(ode, norm))
        verdict, warn = fields["verdict"], not_minimax and game.structure == "objective"
        fields["notes"] = _disagreements(fields, method.keeper.rule.assumes, warn)
        if verdict == "attracting" and fields.get("condition") != "holds" and point.free.any() and not game.large:
            fields["contracting_norm"] = contracting_norm(local.matrix, system.model == "map")
        if advise and verdict in ("unstable", "neutral") and not point.dimension:
            fields["remedies"] = remedies(local, branch())
            fields["alternatives"] = others(method.step, method.ratio) if method.step else []
        best = local.steps.fastest if advise and fields["stable_steps"] else None
        if best and confirmed(Local(system.changed(system.step_index, best[0]), point)):
            fields |= {"fastest_step": best[0], "fastest_radius": float(np.exp(best[1]))}
        verdicts[label] = MethodVerdict(**fields)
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


def _usable(local: Local) -> bool:
    forgets = not isinstance(local.system, Map) or local.system.forgets
    return forgets and not local.point.obstacle and bool(np.isfinite(local.spectrum.growth).all()) and local.rests


def _steps(local: Local) -> list[Interval] | None:
    """At an isolated singular point the linearisation is silent at every step."""
    silent = local.point.degenerate and local.judgement[0] == "undecided"
    if local.system.method.rule.continuous or silent or not _usable(local):
        return None
    return [] if local.point.degenerate else local.steps.intervals if local.steps_error <= 0.25 else None


def _exact(local: Local, site: Site) -> dict[str, Any]:
    (verdict, reason), spectrum = local.judgement, local.spectrum
    usable, discrete = _usable(local), spectrum.discrete
    return {
        "verdict": verdict,
        "reason": reason,
        "cause": _cause(local, site) if usable and verdict == "unstable" and spectrum.rate > 0 else None,
        "spectral_radius": float(np.abs(spectrum.multipliers).max(initial=0)) if usable and discrete else None,
        "rate": spectrum.rate if usable else None,
        "multipliers": spectrum.multipliers if usable and discrete else None,
        "stable_steps": _steps(local),
        "fastest_step": None,
        "fastest_radius": None,
        "residual": local.residual,
    }


def _cause(local: Local, site: Site) -> str:
    """Growth that the flow has too is the game's own; otherwise the step causes it, by turning or by overshooting."""
    system = local.system
    flow = Flow(system.game, gradient_flow(ratio=system.method.ratio), 0)
    if not _overshoots(local) and site.local(flow).spectrum.verdict == "unstable":
        return "negative curvature"
    leading = local.spectrum.eigenvalues[0]
    return "rotation" if abs(leading.imag) > 1e-6 * abs(leading) and not _overshoots(local) else "overshoot"


def _overshoots(local: Local) -> bool:
    return local.spectrum.discrete and bool(local.spectrum.eigenvalues[0].real < -2)


def _continuous(own: list[Interval] | None, ode: Local, paper: Condition) -> dict[str, Any]:
    verdict, usable = ode.judgement[0], _usable(ode)
    steps = _steps(ode)
    lacking = verdict == "attracting" and paper.status != "holds" and not ode.system.game.large
    return {
        "ode_verdict": verdict,
        "ode_rate": ode.spectrum.rate if usable else None,
        "ode_eigenvalues": ode.spectrum.eigenvalues if usable else None,
        "ode_stable_steps": steps,
        "ode_agrees": None if own is None or steps is None else agreement(own, steps),
        "ode_residual": ode.residual,
        "condition_residual": paper.residual,
        "condition": paper.status,
        "condition_margin": paper.margin,
        "condition_norm": paper.norm,
        "ode_contracting_norm": contracting_norm(ode.matrix, False) if lacking else None,
        "notes": [f"The condition is undecided: {paper.reason}."] if paper.status == "undecided" and usable else [],
    }


def _disagreements(fields: dict[str, Any], assumes: str | None, not_minimax: bool) -> list[str]:
    verdict, ode, paper = fields["verdict"], fields.get("ode_verdict"), fields.get("condition")
    notes: list[str] = fields.get("notes", [])
    if ode not in (None, verdict, "undecided") and verdict != "undecided":
        notes.append(f"The ODE says {ode}, but the method is {verdict}: at this step, go by the method.")
    if paper in ("fails", "boundary") and verdict == "attracting":
        how = "the distance doesn't fall at every moment in that norm" if ode == verdict else "it describes the ODE"
        notes.append(f"The paper's condition doesn't hold, yet the point attracts: {how}.")
    if paper == "holds" and verdict in ("unstable", "neutral"):
        notes.append("The paper's condition holds, but it speaks for the method only at smaller steps.")
    if verdict == "attracting" and not_minimax:
        notes.append("Warning: the method is attracted to a point that is not a local minimax.")
    if assumes:
        notes.append(f"The verdict assumes that {assumes}.")
    return notes
