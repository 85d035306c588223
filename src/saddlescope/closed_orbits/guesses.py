"""From a rough closed curve to the cycle near it."""

from dataclasses import dataclass

import numpy as np

from ..bifurcations.normal_form import Mode, quadratic_terms
from ..fates.rotation import principal_plane
from ..numerics.arrays import Floats
from ..numerics.continuation import Solution, correct
from ..stability.local import Local
from ..systems import Flow, Map
from ..systems.ranges import Range
from .circles import Circle
from .loops import Loop
from .shooting import Shooting


@dataclass(frozen=True)
class Guess:
    """States at angles round a curve, and the time of one turn (in steps for a map; negative against a flow)."""

    angles: Floats
    states: Floats
    turn: float

    def nodes(self, count: int) -> Floats:
        even = 2 * np.pi * np.arange(count) / count
        return np.transpose([np.interp(even, self.angles, column, period=2 * np.pi) for column in self.states.T])

    @classmethod
    def from_path(cls, states: Floats, tick: float, n: int, turn: float | None = None) -> "Guess | None":
        """From consecutive states that go round a few times. `tick` is negative if they were run backwards."""
        if turn is None:
            plane = principal_plane(states[:, :n]) if len(states) > 8 and np.abs(states).max() < 1e50 else None
            if plane is None:
                return None
            angles = np.unwrap(np.angle((states[:, :n] - states[:, :n].mean(axis=0)) @ plane))
            wound = np.maximum.accumulate((angles - angles[0]) * np.sign(angles[-1] - angles[0]))
            turns = int(wound[-1] / (2 * np.pi))
            if turns < 1:
                return None
            turn = tick * float(np.interp(2 * np.pi * turns, wound, np.arange(len(wound)))) / turns
        return cls(2 * np.pi * tick / turn * np.arange(len(states), dtype=float), states, turn)


def small_cycle(local: Local, mode: Mode, amplitude: float) -> Guess:
    """The ellipse of a rotating mode, with the next order of its normal form while that is a correction."""
    angles, (h11, h20) = np.linspace(0, 2 * np.pi, 192, endpoint=False), quadratic_terms(local, mode)
    wave, states = amplitude * np.exp(1j * angles)[:, None], np.tile(local.state, (len(angles), 1))
    first, second = 2 * (wave * mode.q).real, (amplitude**2 * h11 + wave**2 * h20).real
    states += local.linearisation.moving.embed(
        first + second if np.abs(second).max() < 0.3 * np.abs(first).max() else first
    )
    frequency = abs(np.angle(1 + mode.eigenvalue)) if local.system.model == "map" else mode.eigenvalue.imag
    return Guess(angles, states, 2 * np.pi / frequency)


def loop_for(label: str, system: Map | Flow, span: Range | None, outline: Floats, scale: float) -> Loop:
    if isinstance(system, Flow):
        return Shooting(label, system, span, outline, scale)
    return Circle(label, system, span, outline, scale)


def solved(label: str, system: Map | Flow, span: Range | None, guess: Guess) -> tuple[Loop, Solution] | None:
    """The cycle that Newton's method reaches from a guess, at the system's own parameter value."""
    fine = guess.nodes(2048)
    centre, scale = fine.mean(axis=0), float(np.linalg.norm(fine.std(axis=0)))
    loop = loop_for(label, system, span, fine, scale)
    t = float(span.place(system.p[loop.index])) if span else 0.0
    harmonics = np.abs(np.fft.rfft(fine - centre, axis=0)).max(axis=1)
    needed = int(np.flatnonzero(harmonics[:400] > 2e-4 * harmonics.max()).max(initial=1))
    needed = min(needed, len(guess.states) // 4)  # Higher harmonics would be those of the interpolation.
    for count in loop.counts(needed) if scale > 0 else ():
        u = loop.packed(guess.nodes(count), guess.turn, t)
        found = correct(loop, u, np.eye(len(u))[-1], iterations=14)
        # Newton's method also likes the stationary point, which is a closed curve of sorts.
        if (
            found
            and 1e-4 < np.linalg.norm(loop.nodes(found.u).std(axis=0)) / scale < 1e3
            and loop.turn(found.u) > 2 * (system.model == "map")
        ):
            accepted = loop.accept(found)
            if accepted and isinstance(loop, Shooting) and loop.misses(accepted.u)[0] < 1e-6:  # It goes round twice.
                u = loop.halved(accepted.u)
                accepted = loop.settled(correct(loop, u, np.eye(len(u))[-1]))
            if accepted and loop.winds_once(accepted.u):
                cycle = loop.describe(accepted.u)
                if cycle.sound and cycle.within(system.game.constraint.hull):
                    return loop, accepted
            if loop.exhausted:
                break
    return None
