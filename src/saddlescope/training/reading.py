"""One reading of a checkpoint on one batch: its modes, its ceiling, and the verdict that they support."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..numerics.arrays import Complexes, Floats
from ..numerics.spectrum import Spectrum
from ..reasons import Reason
from ..records import unlisted
from ..stability.judge import Evidence, Verdict, judge
from . import stationarity
from .checkpoint import Checkpoint
from .checks import on_a_kink
from .modes import Cause, Model
from .projection import Projection
from .trainer import Unreadable

_MEMORY = 2e9
"""Bytes for the subspace and its images."""
_EDGE = 0.1


@dataclass(frozen=True)
class Finding:
    """The fastest growing mode of one cause."""

    cause: Cause
    growth: float
    """The logarithm of its multiplier's size, per step."""
    error: float
    doubling_steps: float
    period: float | None
    modes: int
    """How many were found to grow for this cause, with a conjugate pair as one."""
    layers: dict[str, float]
    """The largest shares of the mode."""
    direction: Floats = unlisted()


def room_for(at: Checkpoint, products: int) -> int:
    return min(products, max(30, int(_MEMORY / (2 * at.point.nbytes))))


def random_start(at: Checkpoint) -> Floats:
    start = np.random.default_rng(0).normal(size=len(at.free))
    return (start / np.linalg.norm(start)).astype(at.point.dtype)


class Reading:
    def __init__(self, at: Checkpoint, budget: int, tolerance: float | None, hint: Floats | None = None) -> None:
        """Takes at most `budget` products. `hint` is a direction in which to look first."""
        if not len(at.free):
            raise Unreadable("Nothing can move: every weight has a learning rate of zero or is held at a bound.")
        self.at = at
        self.space = space = Projection(at, room_for(at, budget - stationarity.PRODUCTS))
        if space.room == space.length:
            space.fill()
        else:
            self._search(random_start(at) if hint is None else hint[at.free] + 0.1 * random_start(at))
        self.model = Model(space)
        self.modes = self.model.modes()
        self.ceiling = self.model.ceiling(1e-3 if not space.complete else 1e-9 if space.size <= 60 else 1e-5)
        self.jacobian = self.model.exact / np.outer(space.scale, space.scale) if space.complete else None
        self.stationary = stationarity.is_stationary(at, self.jacobian, tolerance)
        self.gradient_norm = float(np.linalg.norm(at.field.astype(float)))
        # An unconverged value may lie further out than any real one, so a mode known to grow comes first.
        first = int(np.argmax(self.modes.growing))
        self.growth, self.error = float(self.modes.growth[first]), float(self.modes.error[first])

    def _search(self, start: Floats) -> None:
        space = self.space
        if len(space.blocks) == 1:
            space.explore(start, space.room)
            return
        # Blocks that step differently have modes that aren't quite the flow's, so the two that matter are corrected.
        space.explore(start, 2 * space.room // 3)
        limit = Model(space).ceiling(0.05)
        targets = [(1.0, None), *([(limit.factor, limit.increment)] if limit.increment is not None else [])]
        while targets and (before := space.size) < space.room:
            space.correct(Model(space).reads(*(target := targets.pop(0))))
            targets += [target] if space.size > before else []

    def shape(self, q: Complexes) -> Floats:
        """The real direction in which a mode is largest, in units of √rate."""
        v = self.at.embed(self.space.lift((q * np.exp(-0.5j * np.angle(q @ q))).real))
        return v / (np.linalg.norm(v) or 1)

    @cached_property
    def findings(self) -> list[Finding]:
        modes, found = self.modes, []
        for cause in dict.fromkeys(modes.causes[modes.growing].tolist()):
            places = np.flatnonzero(modes.growing & (modes.causes == cause))
            first, weight = places[0], self.at.embed(np.abs(self.space.lift(modes.vectors[:, places[0]])) ** 2)
            shares = sorted(((float(weight[x.span].sum()), x.name) for x in self.at.layers), reverse=True)
            growth, angle = float(modes.growth[first]), abs(float(np.angle(1 + modes.increments[first])))
            found.append(
                Finding(
                    cause,
                    growth,
                    float(modes.error[first]),
                    math.log(2) / growth,
                    2 * math.pi / angle if angle else None,
                    len(places),
                    {name: share for share, name in shares[:5] if share >= min(0.02, shares[0][0])},
                    self.shape(modes.vectors[:, first]) * np.sqrt(self.at.rate),
                )
            )
        return found

    @cached_property
    def neutral(self) -> NDArray[np.bool_]:
        """Which modes are within rounding of neither growing nor decaying."""
        modes = self.modes
        sharp = modes.error <= np.minimum(2 * modes.rounding, 0.01 * np.abs(modes.increments).max())
        return (np.abs(modes.growth) <= modes.error) & sharp

    @cached_property
    def _obstacle(self) -> Reason | None:
        """Why these modes don't describe what training does here."""
        at = self.at
        rules = [layer.rule for layer in at.layers]
        if any(rule.fresh for rule in rules):
            return Reason("fresh-optimiser")
        near = self.ceiling.cause == "overshoot" and abs(self.ceiling.factor - 1) <= _EDGE
        if near and any(rule.adaptive for rule in rules) and all(f.cause == "overshoot" for f in self.findings):
            return Reason("edge-of-stability")
        if self.stationary and ((at.point == at.low) | (at.point == at.high))[at.free].any():
            return Reason("weight-on-bound")
        if self.stationary and on_a_kink(at):
            return Reason("weights-on-kink")
        return None

    @cached_property
    def evidence(self) -> Evidence:
        modes = self.modes
        spectrum = Spectrum(eigenvalues=modes.increments, growth=modes.growth, error=modes.error, discrete=True)
        return Evidence(
            spectrum=spectrum,
            resolved=bool((self.neutral | ~spectrum.critical).all()),
            obstructed=self._obstacle is not None,
            stationary=self.stationary,
            iterative=not self.space.complete,
        )

    @cached_property
    def answer(self) -> tuple[Verdict, Reason]:
        judgement = judge(self.evidence, self._obstacle, residual=float(self.modes.error[0]))
        causes = [finding.cause for finding in self.findings]
        return judgement.verdict, judgement.reason or Reason(judgement.code, causes=causes, whole=self.space.complete)
