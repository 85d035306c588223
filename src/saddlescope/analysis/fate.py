"""The rules that decide where an orbit ends up. `run` and `basins` both use them.

The orbit is extended in windows that double in length, and each window is put to the rules in turn.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..dynamics.integrator import ESCAPE
from ..dynamics.orbits import Stepper
from ..dynamics.systems import Map
from ..engines.base import Floats
from . import recurrence
from .escape import keeps_going, linear_escape
from .local import Local
from .recurrence import Signature
from .resting import Funnel, fixed_near, stationary_near
from .result import unlisted
from .spectrum import EPS

Fate = Literal["converges", "cycles", "diverges", "chaotic", "stalls", "undecided"]
SAMPLES = 4096
FAR = 1e15
"""An orbit this many times further out than it began, and still growing, has diverged."""


@dataclass(frozen=True)
class Outcome:
    fate: Fate
    reason: str
    attracting: bool | None = None
    point: Floats | None = None
    """Where it converges or stalls."""
    rate: float | None = None
    """The growth rate there, per step or per unit of time."""
    radius: tuple[float, float] | None = None
    steps_per_turn: float | None = None
    period: float | None = None
    """In steps for a periodic orbit of a map, and in time for a flow."""
    exponent: float | None = None
    shape: Floats | None = unlisted()
    """States on the cycle or the chaotic set."""
    local: Local | None = unlisted()


def _stride(ticks: int) -> int:
    """A prime, so that no two windows sample a periodic orbit in the same way."""
    stride = -(-ticks // SAMPLES)
    while stride > 1 and any(stride % k == 0 for k in range(2, int(stride**0.5) + 1)):
        stride += 1
    return stride


class Orbit:
    def __init__(self, stepper: Stepper, w: Floats) -> None:
        self.stepper, self.system, self.n = stepper, stepper.system, stepper.system.n
        self.windows, self.ticks = [w[None]], [np.zeros(1)]
        self.signatures: list[Signature] = []
        self.stride, self._length = 1, 128
        self._scale = max(1.0, float(np.abs(w[: self.n]).max()))
        self._extent, self._quiet, self._patience, self._last_cost = 0.0, 0, 0, 0
        self._chaotic = self._ending = False

    @property
    def last(self) -> Floats:
        return self.windows[-1][-1]

    def decide(self) -> Outcome:
        while True:
            outcome = self._extend() or self._escaped() or self._at_rest() or self._recurrent()
            if outcome or self._ending:
                return outcome or self._undecided()

    def _extend(self) -> Outcome | None:
        self._length *= 2
        ticks = self._length
        if isinstance(self.system, Map) and self.stepper.left < 1.5 * ticks:  # A short last window would say little.
            ticks = max(self.stepper.left, min(ticks // 2, self.stepper.budget))
        self.stride, before, spent = _stride(ticks), self.last, self.stepper.spent
        states = self.stepper(before, min(SAMPLES, ticks), self.stride)
        self._last_cost, self._ending = self.stepper.spent - spent, self.stepper.left <= 0
        times = self.ticks[-1][-1] + self.stride * np.arange(1.0, len(states) + 1)
        good = int(np.isfinite(states).all(axis=1).cumprod().sum())
        if good:
            self.windows.append(states[:good])
            self.ticks.append(times[:good])
        if good < len(states):
            return self._broken()
        z = states[:, : self.n]
        self._extent = max(self._extent, float(np.abs(z - self.windows[0][0, : self.n]).max()))
        self.signatures.append(Signature.of(z))
        return None

    def _broken(self) -> Outcome:
        """The next state is not finite: tell overflow from a pole, the edge of the domain and a failed solve."""
        system, after = self.system, np.full(1, np.nan)
        if isinstance(system, Map):
            states = self.stepper(self.last, self.stride)
            good = int(np.isfinite(states).all(axis=1).cumprod().sum())
            after = states[min(good, len(states) - 1)]
            if good:
                self.windows.append(states[:good])
                self.ticks.append(self.ticks[-1][-1] + np.arange(1.0, good + 1))
        z, game = self.last[: self.n], system.game
        if np.abs(z).max() > FAR * self._scale:
            return Outcome("diverges", "the iterates grow until they overflow")
        trouble = game.symbolic and game.symbolic.singularity(z, system.values, 1e-9 * np.abs(z) + 1e-14)
        if trouble:
            return Outcome("undecided", f"the run reached a point where {trouble.removesuffix(' here')}")
        if isinstance(system, Map) and system.solves and np.isfinite(game.raw_field(z, system.values)).all():
            return Outcome("undecided", "the step's inner solve failed; a smaller step makes it easier")
        if np.isinf(after).any() or np.isinf(game.raw_field(z, system.values)).any():
            return Outcome("diverges", "the iterates overflow double precision")
        return Outcome("undecided", "the next step is not a number: it leaves the objective's domain, or overflows")

    def _escaped(self) -> Outcome | None:
        sizes = np.abs(self.windows[-1][:, : self.n]).max(axis=1)
        half = len(sizes) // 2
        growing = sizes[half:].max() > sizes[:half].max(initial=0)
        if (growing and sizes[-1] > FAR * self._scale) or (self.system.model == "ode" and sizes[-1] >= ESCAPE):
            return Outcome("diverges", "the iterates grow without bound")
        if self.system.affine:
            reason = (self._length == SAMPLES or self._ending) and linear_escape(self.system, self.last)
            return Outcome("diverges", reason) if reason else None
        reaches = [float(np.abs(states[:, : self.n]).max()) for states in self.windows[-4:]]
        if len(self.windows) < 7 or not (np.diff(reaches) > 0).all():
            return None
        turns = np.count_nonzero(np.diff(np.sign(self.windows[-1][:, : self.n]), axis=0), axis=0).max()
        far = reaches[-1] > (4 if turns > 40 else 100) * self._scale
        if far and (reaches[-1] > 1e6 * self._scale or self.stepper.spent > self.stepper.budget / 16):
            ticks = self._length * min(self._last_cost, self.stepper.budget // 16) // self._last_cost
            if keeps_going(self.stepper, self.windows[-1], self.windows[-3], ticks):
                return Outcome("diverges", "the iterates move steadily outward, as they do from further out")
        return None

    def _at_rest(self) -> Outcome | None:
        states, z = self.windows[-1], self.last[: self.n]
        tail = states[-max(2, len(states) // 4) :]
        size = float(np.abs(z).max())
        close = 1e-10 * min(self._extent, max(1.0, size)) + 16 * EPS * size
        quiet = np.ptp(tail[:, : self.n], axis=0).max() <= close
        if not (quiet or self._ending):
            self._quiet = 0
            return None
        self._quiet += self._length // 4
        frozen = bool((np.ptp(tail, axis=0) <= 4 * EPS * np.abs(self.last) + 1e-300).all())

        def arrived(local: Local) -> bool:
            return bool(quiet and (np.abs(local.point.z - z) <= 100 * close + 4 * local.point.error).all())

        solution = stationary_near(self.system, self.last)
        if solution and arrived(solution):
            return self._arrival(solution, True, frozen)
        fixed = fixed_near(self.system, self.last) if quiet else None
        if fixed and arrived(fixed) and (frozen or not fixed.point.obstacle):
            same = solution and np.abs(solution.point.z - fixed.point.z).max() <= 100 * close
            return self._arrival(fixed, bool(same), frozen)
        if solution and (frozen or self._ending) and solution.judgement[0] == "attracting":
            progress = np.abs(solution.point.z - z).max() < 1e-3 * self._extent or not frozen
            if progress and Funnel(solution).captures(self.last):
                reason = "it has not arrived, but it is where the linearisation holds and contracts"
                return Outcome("converges", reason, True, solution.point.z, solution.spectrum.rate, local=solution)
        if frozen and isinstance(self.system, Map) and self.stepper(self.last, 1)[0].tolist() == self.last.tolist():
            return Outcome("undecided", "the updates are too small to change the iterate in double precision")
        return None

    def _arrival(self, local: Local, stationary: bool, frozen: bool) -> Outcome | None:
        point, (verdict, _) = local.point, local.judgement
        if trouble := self.system.game.singularity(point.z, self.system.values, point.error, flat=bool(point.obstacle)):
            return Outcome("undecided", f"the run has stopped where {trouble.removesuffix(' here')}", point=point.z)
        rate = local.spectrum.rate
        if verdict == "unstable":
            # Give the smallest possible departure time to grow, and a method's memory time to fade.
            waited = rate * self._quiet * self.stepper.tick > 750 and self.system.size == self.n
            if not (waited or frozen or self._ending):
                return None
        attracting = None if verdict == "undecided" else verdict == "attracting"
        fate: Fate = "converges" if stationary and verdict != "unstable" else "stalls"
        reason = {
            "attracting": "the point attracts",
            "unstable": "it sits on a stationary point that is unstable, so almost any nudge sends it away",
            "neutral": "the point is neutral, so nearby starts don't come to the same place",
            "undecided": "the point is degenerate, so whether it attracts is not known",
        }[verdict]
        if not stationary:
            gradient = np.linalg.norm(self.system.game.raw_field(point.z, self.system.values))
            reason = f"the method stops where ‖F‖ = {gradient:.3g}, which is not a solution"
        return Outcome(fate, reason, attracting, point.z, rate, local=local)

    def _drift(self) -> float:
        """The change between the last two windows, in units of what can be resolved."""
        if len(self.signatures) < 2 or len(self.windows[-1]) < 1024 or self.signatures[-1].resolution > 1e-3:
            return np.inf
        return self.signatures[-1].distance(self.signatures[-2]) / self.signatures[-1].resolution

    def _recurrent(self) -> Outcome | None:
        if self._drift() > 1:
            self._patience = 0
            return self._chaos()
        if not self._patience and self._draws_back():
            return self._cycle(True, "the orbit has settled, and returns to it when nudged")
        # Anything short of attraction may be a very slow spiral, so the orbit must hold for far longer.
        self._patience += 1
        if self._patience < 7 and not (self._ending and self._patience > 2):
            return None
        if self._draws_back():
            return self._cycle(True, "the orbit has settled, and returns to it when nudged")
        return self._cycle(False, "the orbit neither grows nor shrinks, and a nudged orbit doesn't return to it")

    def _draws_back(self) -> bool:
        own = self.signatures[-1]
        nudge = np.random.default_rng(0).normal(size=self.n) * own.size * min(1e-2, 1e5 * own.resolution)
        w = self.last.copy()
        w[: self.n] = np.clip(w[: self.n] + nudge, *self.system.game.limits)
        before = np.inf
        for _ in range(64):
            states = self.stepper(w, len(self.windows[-1]), self.stride)
            distance = own.distance(Signature.of(states[:, : self.n])) if np.isfinite(states).all() else np.inf
            if distance <= 30 * own.resolution:
                return True
            if not distance < 0.9 * before:
                break
            w, before = states[-1], distance
        return False

    def _cycle(self, attracting: bool, reason: str) -> Outcome:
        stepper, states, signature = self.stepper, self.windows[-1], self.signatures[-1]
        period: float | None = None
        turn: float | None = None
        dense = int(np.clip(stepper.budget // 16, 1024, 2**16))
        if not isinstance(self.system, Map):
            period = recurrence.flow_period(stepper, states, signature)
            if period:
                states = stepper(self.last, dense // 4, period / stepper.tick / (dense // 4))
                turn = period / stepper.tick if self.system.method.step else None
            else:
                reason += "; it doesn't close, as on a torus"
        elif (orbit := recurrence.period_of(stepper, self.last, signature)) is not None:
            states, period, turn = orbit, len(orbit), recurrence.turns_of_period(orbit[:, : self.n])
        else:
            turn = recurrence.steps_per_turn(stepper, states, self.stride)
            states = np.vstack([states, stepper(self.last, dense)])
        return Outcome(
            "cycles",
            reason,
            attracting,
            radius=self._radius(states),
            steps_per_turn=turn,
            period=period,
            shape=states,
        )

    def _radius(self, states: Floats) -> tuple[float, float]:
        distances = np.linalg.norm(states[:, : self.n], axis=1)
        return float(distances.min()), float(distances.max())

    def _chaos(self) -> Outcome | None:
        """Chaos can be transient, so it has to last through two long windows."""
        long = self._last_cost >= min(2**19, self.stepper.budget // 32)
        steady = long and self._drift() < np.inf and self.signatures[-1].distance(self.signatures[-2]) < 0.25
        found = steady and recurrence.exponent(self.stepper, self.windows[-1], self.signatures[-1].size, self._length)
        confirmed, self._chaotic = self._chaotic, bool(found)
        if not (found and confirmed):
            return None
        rate, error = (value / self.stepper.tick for value in found)
        reason = f"the orbit stays bounded while neighbours separate at a rate of {rate:.3g} ± {error:.1g}"
        states = np.vstack(self.windows[-2:])
        return Outcome("chaotic", reason, radius=self._radius(states), exponent=rate, shape=states)

    def _undecided(self) -> Outcome:
        sizes = [float(np.ptp(states[:, : self.n], axis=0).max()) for states in self.windows[-3:]]
        change = np.diff(sizes) / (sizes[-1] or 1)
        trend = "closing in" if (change < -1e-3).all() else "moving out" if (change > 1e-3).all() else "unsettled"
        local = stationary_near(self.system, self.last) if trend == "closing in" else None
        if local and local.judgement[0] in ("neutral", "undecided"):
            trend += " on a point where the linearisation decides nothing"
        unit = "steps" if isinstance(self.system, Map) else "integration steps"
        return Outcome("undecided", f"the budget of {self.stepper.budget:,} {unit} ended with the orbit still {trend}")
