"""One method at one point: its own verdict, its ODE's, the paper's condition, and where they disagree."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ..advice.remedies import Remedy
from ..methods.classic import flow as gradient_flow
from ..numerics.arrays import Complexes, Floats
from ..numerics.spectrum import Verdict, contracting_norm
from ..stability.condition import Condition
from ..stability.local import Interval, Local, agreement
from ..stability.sizes import Site
from ..systems import Flow, Map

Cause = Literal["overshoot", "rotation", "negative curvature"]


@dataclass(frozen=True)
class MethodVerdict:
    verdict: Verdict
    """Of the method itself: the one to act on."""
    reason: str | None
    cause: Cause | None
    spectral_radius: float | None
    rate: float | None
    """The logarithm of the spectral radius; for the flow, the largest real part."""
    multipliers: Complexes | None
    stable_steps: list[Interval] | None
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
    fastest_step: float | None = None
    fastest_radius: float | None = None
    remedies: list[Remedy] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def judge(site: Site, local: Local, ode: Local | None, norm: Floats | None) -> MethodVerdict:
    (verdict, reason), spectrum, usable = local.judgement, local.spectrum, _usable(local)
    found = MethodVerdict(
        verdict,
        reason,
        cause=_cause(local, site) if usable and verdict == "unstable" and spectrum.rate > 0 else None,
        spectral_radius=float(np.abs(spectrum.multipliers).max(initial=0)) if usable and spectrum.discrete else None,
        rate=spectrum.rate if usable else None,
        multipliers=spectrum.multipliers if usable and spectrum.discrete else None,
        stable_steps=_steps(local),
        residual=local.residual,
    )
    if ode:
        found = _beside_ode(found, ode, site.condition(ode, norm))
    if (
        verdict == "attracting"
        and found.condition != "holds"
        and local.point.free.any()
        and not local.system.game.large
    ):
        found = replace(found, contracting_norm=contracting_norm(local.matrix, spectrum.discrete))
    return replace(found, notes=[*found.notes, *_caveats(found, local.system.method.keeper.rule.assumes)])


def _usable(local: Local) -> bool:
    forgets = not isinstance(local.system, Map) or local.system.forgets
    return forgets and not local.point.obstacle and bool(np.isfinite(local.spectrum.growth).all()) and local.rests


def _steps(local: Local) -> list[Interval] | None:
    """At an isolated singular point the linearisation is silent at every step."""
    silent = local.point.degenerate and local.judgement[0] == "undecided"
    if local.system.method.rule.continuous or silent or not _usable(local):
        return None
    return [] if local.point.degenerate else local.steps.intervals if local.steps_error <= 0.25 else None


def _cause(local: Local, site: Site) -> Cause:
    """Growth that the flow has too is the game's own; otherwise the step causes it, by turning or by overshooting."""
    system = local.system
    flow = Flow(system.game, gradient_flow(ratio=system.method.ratio), 0)
    if not _overshoots(local) and site.local(flow).spectrum.verdict == "unstable":
        return "negative curvature"
    leading = local.spectrum.eigenvalues[0]
    return "rotation" if abs(leading.imag) > 1e-6 * abs(leading) and not _overshoots(local) else "overshoot"


def _overshoots(local: Local) -> bool:
    return local.spectrum.discrete and bool(local.spectrum.eigenvalues[0].real < -2)


def _beside_ode(own: MethodVerdict, ode: Local, paper: Condition) -> MethodVerdict:
    verdict, usable, steps = ode.judgement[0], _usable(ode), _steps(ode)
    lacking = verdict == "attracting" and paper.status != "holds" and not ode.system.game.large
    return replace(
        own,
        ode_verdict=verdict,
        ode_rate=ode.spectrum.rate if usable else None,
        ode_eigenvalues=ode.spectrum.eigenvalues if usable else None,
        ode_stable_steps=steps,
        ode_agrees=None if own.stable_steps is None or steps is None else agreement(own.stable_steps, steps),
        ode_residual=ode.residual,
        condition_residual=paper.residual,
        condition=paper.status,
        condition_margin=paper.margin,
        condition_norm=paper.norm,
        ode_contracting_norm=contracting_norm(ode.matrix, False) if lacking else None,
        notes=[f"The condition is undecided: {paper.reason}."] if paper.status == "undecided" and usable else [],
    )


def _caveats(found: MethodVerdict, assumes: str | None) -> Iterator[str]:
    verdict, ode, paper = found.verdict, found.ode_verdict, found.condition
    if ode not in (None, verdict, "undecided") and verdict != "undecided":
        yield f"The ODE says {ode}, but the method is {verdict}: at this step, go by the method."
    if paper in ("fails", "boundary") and verdict == "attracting":
        how = "the distance doesn't fall at every moment in that norm" if ode == verdict else "it describes the ODE"
        yield f"The paper's condition doesn't hold, yet the point attracts: {how}."
    if paper == "holds" and verdict in ("unstable", "neutral"):
        yield "The paper's condition holds, but it speaks for the method only at smaller steps."
    if found.residual and found.residual > 1e-6 and found.verdict != "undecided":
        yield f"The leading eigenvalue has a residual of {found.residual:.0e}, so its digits below that are not sure."
    if assumes:
        yield f"The verdict assumes that {assumes}."
