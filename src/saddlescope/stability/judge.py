"""The one judge: from a linearisation's evidence to a verdict, and from a growing mode to its cause.

Every verb asks here, for one point or for a batch, whether the evidence is dense, matrix-free or from a training run.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..numerics.arrays import Bools, Complexes, Floats, Ints
from ..numerics.spectrum import Spectrum
from ..reasons import Reason

Verdict = Literal["attracting", "unstable", "neutral", "undecided"]
Cause = Literal["overshoot", "rotation", "negative curvature"]
Flags: TypeAlias = Bools | bool

_REAL = 1e-6  # Of an eigenvalue's size: rounding can split a repeated real one into a pair with this imaginary part.
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What is known at a point. Leading axes are a batch."""

    spectrum: Spectrum
    resolved: Flags
    """The critical growth rates are zero to rounding, and not merely unknown."""
    obstructed: Flags = False
    """Derivatives say nothing here, as on a kink."""
    defined: Flags = True
    """The step and its Jacobian are finite."""
    forgets: Flags = True
    rests: Flags = True
    """The method stays at the point."""
    stationary: Flags = True
    """False for a reading in the middle of a run."""
    curvature_only: Flags = False
    """Whatever grows does so from negative curvature, which any run meets on its way."""
    degenerate: Flags = False
    """J is singular within the point's error."""
    dimension: Ints | int = 0
    """Of the continuum of rest points through this one."""
    linear: Flags = False
    """The linearisation is the whole system."""
    sheared: Flags = False
    """A critical eigenvalue is defective."""
    iterative: bool = False
    """The spectrum comes from an iteration, which more work could sharpen."""
    changing: bool = False
    """The step changes as a run goes on."""
    differentiable: bool = True
    trend: Floats | float = np.nan
    """In either case, the sign of what nearby runs do in the end."""


class Rule(NamedTuple):
    code: str
    verdict: Verdict
    applies: Callable[[Evidence], Flags]
    evident: bool = False
    """The spectrum says it all, so a result gives no reason."""
    voids: bool = False
    """The spectrum doesn't describe what the method does here."""


_no = np.logical_not
RULES = (
    Rule("obstacle", "undecided", lambda e: e.obstructed, voids=True),
    Rule("grows-in-own-time", "unstable", lambda e: e.changing & (e.trend > 0), voids=True),
    Rule("singular-under-changing-steps", "undecided", lambda e: e.changing & e.degenerate, voids=True),
    Rule("decays-in-own-time", "attracting", lambda e: e.changing & (e.trend < 0), voids=True),
    Rule("bounded-in-own-time", "neutral", lambda e: e.changing & (e.trend == 0), voids=True),
    Rule("no-own-time", "undecided", lambda e: e.changing, voids=True),
    Rule("small-orbits-grow", "unstable", lambda e: e.trend > 0, voids=True),
    Rule("small-orbits-shrink", "attracting", lambda e: e.trend < 0, voids=True),
    Rule("small-orbits-unclear", "undecided", lambda e: not e.differentiable, voids=True),
    Rule("step-not-finite", "undecided", lambda e: _no(e.defined), voids=True),
    Rule("memory-never-fades", "undecided", lambda e: _no(e.forgets), voids=True),
    Rule("moves-on", "unstable", lambda e: _no(e.rests), voids=True),
    Rule("curved-on-the-way", "undecided", lambda e: e.spectrum.grows & e.curvature_only & _no(e.stationary)),
    Rule("mode-grows", "unstable", lambda e: e.spectrum.grows, evident=True),
    Rule("not-stationary", "undecided", lambda e: _no(e.stationary)),
    Rule("shear", "unstable", lambda e: e.linear & e.sheared),
    Rule("singular", "undecided", lambda e: e.degenerate & e.spectrum.decays),
    Rule("modes-decay", "attracting", lambda e: e.spectrum.decays, evident=True),
    Rule("unconverged", "undecided", lambda e: _no(e.resolved) & e.iterative),
    Rule("within-error", "undecided", lambda e: _no(e.resolved)),
    Rule("still-mode", "undecided", lambda e: e.spectrum.still.sum(axis=-1) > e.dimension),
    Rule("drawn-to-continuum", "neutral", lambda e: e.spectrum.critical.sum(axis=-1) == e.dimension),
    Rule("on-continuum", "neutral", lambda e: e.dimension > 0),
    Rule("neutral-linear", "neutral", lambda e: e.linear, evident=True),
    Rule("neutral-to-first-order", "neutral", lambda e: True),
)
"""The first that applies decides."""
_VERDICTS = np.array([rule.verdict for rule in RULES])


def _deciding(evidence: Evidence) -> Ints:
    return np.argmax(np.broadcast_arrays(*(rule.applies(evidence) for rule in RULES)), axis=0)


def verdicts(evidence: Evidence) -> NDArray[np.str_]:
    """For a batch."""
    return _VERDICTS[_deciding(evidence)]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    code: str
    """Of the rule that decided."""
    reason: Reason | None
    """None where the spectrum alone gives the verdict."""
    informative: bool
    """Whether the spectrum describes what the method does here."""


def judge(evidence: Evidence, obstacle: Reason | None = None, residual: float | None = None) -> Judgement:
    """For one point. `obstacle` says what obstructs it, and `residual` is that of an iteration."""
    rule = RULES[int(_deciding(evidence))]
    _log.debug("verdict %s, by the rule %s", rule.verdict, rule.code)
    reason = obstacle or (None if rule.evident else Reason(rule.code, residual=residual))
    return Judgement(verdict=rule.verdict, code=rule.code, reason=reason, informative=not rule.voids)


class FlowModes(NamedTuple):
    """The modes of J, with each player's rows scaled by its rate: the gradient flow decays where Re λ > 0."""

    values: Complexes
    """A real part that is within rounding of zero is zero."""
    vectors: Complexes
    """Unit columns, in units of √rate."""
    error: Floats
    """Of the values, beyond rounding."""


def causes(
    increments: Complexes, shapes: Complexes, flow: FlowModes, short: float = 0.0
) -> tuple[NDArray[np.str_], Complexes]:
    """Why each mode of a step would grow, and the eigenvalue of J that it comes from.

    `increments` are the multipliers less 1, and the columns of `shapes` the modes, in the flow's units. A mode is
    traced to the flow's mode that it most resembles. If the flow leaves along that, the game is at fault; otherwise
    the step is, by turning the mode or by passing the point, whichever J does more of. A step along an
    eigenvalue below `short` is known to stop short of the point.
    """
    nearest = np.abs(flow.vectors.conj().T @ shapes).argmax(axis=0)
    origins = flow.values[nearest]
    real = np.abs(increments.imag) <= _REAL * np.abs(increments)
    flips = real & (increments.real < -1)
    tests: list[tuple[Bools, Cause]] = [
        (flips, "overshoot"),
        (origins.real < -flow.error[nearest], "negative curvature"),
        (np.abs(origins.imag) > np.abs(origins.real), "rotation"),
        (origins.real < 0, "negative curvature"),
        # A mode that moves outward more than it turns, under a step that stops short, has overshot nothing.
        ((increments.real > 0) & (np.abs(origins) < short), "negative curvature"),
    ]
    return np.select([test for test, _ in tests], [cause for _, cause in tests], "overshoot"), origins
