"""Remedies for each cause, tried with copies of the real optimisers on the real losses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.linalg import norm

from ..numerics.arrays import Floats
from ..records import unlisted
from .checkpoint import Checkpoint
from .modes import Cause
from .reading import Finding, Reading

Change = Literal["none", "lower rates", "damp", "alternate", "look ahead", "regularise"]
Outcome = Literal["shrinks", "holds", "rises and falls", "grows more slowly", "grows"]
_RUNAWAY = 1e3


@dataclass(frozen=True)
class Rollout:
    """Two runs that start a hair apart along a growing mode, with one change made to the training."""

    cause: Cause
    change: Change
    value: float | None
    """The factor on the rates, or the strength of the penalty."""
    steps: int
    gap: float
    """The greatest distance between the runs in the last fifth of the steps, over that at the start."""
    gradient_norm: float
    """‖F‖ of the unchanged losses at the end."""
    outcome: Outcome
    gaps: Floats = unlisted()


def rollouts(reading: Reading, most: int) -> list[Rollout]:
    """For each cause, the training as it is and then with each remedy."""
    found = []
    for finding in reading.findings if most else []:
        steps = int(min(most, max(20, 4 * finding.doubling_steps)))
        found.append(before := _try(reading.at, finding, "none", None, steps))
        for change, value in _remedies(reading, finding.cause):
            after = _try(reading.at, finding, change, value, steps)
            slower = after.outcome == "grows" and after.gap ** (1 / after.steps) < before.gap ** (0.75 / before.steps)
            found.append(replace(after, outcome="grows more slowly") if slower else after)
    return found


def _remedies(reading: Reading, cause: Cause) -> Iterator[tuple[Change, float | None]]:
    if cause == "negative real part":
        yield "regularise", _strength(reading, cause)
        return
    if cause == "rotation":
        yield "damp", _strength(reading, cause)
        if len(reading.at.stages) == 1 and len(reading.at.stages[0]) > 1:
            yield "alternate", None
        yield "look ahead", None
    if reading.ceiling.factor and (cause == "overshoot" or reading.ceiling.factor > 0.1):
        yield "lower rates", _rounded(reading.ceiling.factor / 2)


def _strength(reading: Reading, cause: Cause) -> float:
    """Twice the penalty that would, to first order, just stop the fastest modes of this cause."""
    modes, space, needs = reading.modes, reading.space, []
    for i in np.flatnonzero(modes.growing & (modes.causes == cause))[:8]:
        rate = norm(space.scale * space.lift(np.sqrt(reading.model.gain[:, 0]) * modes.vectors[:, i])) ** 2
        needs.append(max(modes.growth[i], -modes.flows[i].real) / rate)
    return _rounded(2 * max(needs))


def _rounded(value: float) -> float:
    """What is tried is exactly what is printed."""
    return float(f"{value:.2g}")


def _try(at: Checkpoint, finding: Finding, change: Change, value: float | None, steps: int) -> Rollout:
    size = at.trainer.eps**0.5 / 3 * max(1.0, float(norm(at.point)))
    start = np.clip(at.point + size * finding.direction / norm(finding.direction), at.low, at.high)
    if norm(start - at.point) < size / 2:  # The mode points out of bounds, so its opposite is followed.
        start = np.clip(at.point - size * finding.direction / norm(finding.direction), at.low, at.high)
    gaps = [1.0]
    for here, there in zip(_run(at, at.point, change, value), _run(at, start, change, value), strict=True):
        # Runs that fly off together may round to the same numbers, which is no sign of closing up.
        lost = not at.trainer.eps * norm(there) < size * _RUNAWAY**0.5
        gaps.append(np.inf if lost else float(norm(there - here) / norm(start - at.point)))
        if len(gaps) > steps or not gaps[-1] < _RUNAWAY:
            break
    # An oscillating gap passes near zero, so one step's value would mislead.
    gap = float(np.max(gaps[-max(2, len(gaps) // 5) :]))
    outcome: Outcome = "shrinks" if gap < 0.95 else "holds" if gap <= 1.1 else "grows"
    if outcome != "shrinks" and max(gaps) > 1.25 * gap:
        outcome = "rises and falls"
    field = float(norm(at.field_at(there, at.trainer.gradient(there))))
    return Rollout(finding.cause, change, value, len(gaps) - 1, gap, field, outcome, np.array(gaps))


def _run(at: Checkpoint, z: Floats, change: Change, value: float | None) -> Iterator[Floats]:
    stepper = at.trainer.stepper(value if value and change == "lower rates" else 1.0)
    everyone = sorted({player for stage in at.stages for player in stage})
    stages = [(player,) for player in everyone] if change == "alternate" else at.stages

    def step(players: tuple[int, ...], z: Floats, ahead: Floats) -> Floats:
        gradient = at.trainer.gradient(ahead)
        if value and change in ("damp", "regularise"):
            gradient = gradient + at.sign * value * (ahead - at.point if change == "damp" else ahead)
        return np.clip(stepper(players, z, gradient), at.low, at.high)

    while True:
        if change == "look ahead":
            z = step(tuple(everyone), z, step(tuple(everyone), z, z))
        else:
            for players in stages:
                z = step(players, z, z)
        yield z
