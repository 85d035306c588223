"""The rules that decide where an orbit ends up. `run` and `basins` both use them.

The orbit is extended in windows that double in length, and each window is put to the rules in turn.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..numerics.arrays import Floats
from ..records import unlisted
from ..stability.local import Local
from ..systems import Map
from ..systems.orbits import Stepper
from . import recurrence, rules
from .escape import keeps_going, linear_escape, well_out
from .resting import Funnel, fixed_near, stationary_near
from .rules import Fate, Signature

STEADY = "the iterates move steadily outward, as they do from further out"
_LONGEST = 2**40  # A flow that has stopped costs nothing to run, so time is limited too.


def samples_for(size: int) -> int:
    """The states kept of each window: fewer of a large game, to bound the memory."""
    return int(np.clip(2**21 // size, 8, 4096))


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
    """The range of its distance from the origin."""
    centre: Floats | None = None
    size: float | None = None
    """Its root-mean-square distance from its own centre."""
    steps_per_turn: float | None = None
    period: float | None = None
    """In steps for a periodic orbit of a map, and in time for a flow."""
    exponent: float | None = None
    cloud: float | None = None
    """With minibatches, the root-mean-square distance at which noise keeps the run."""
    shape: Floats | None = unlisted()
    """States on the cycle or the chaotic set."""
    local: Local | None = unlisted()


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
        self.stride, before, spent = (
            rules.stride_for(ticks, samples := samples_for(self.system.size)),
            self.last,
            self.stepper.spent,
        )
        states = self.stepper(before, min(samples, ticks), self.stride)
        self._last_cost, self._ending = self.stepper.spent - spent, self.stepper.left <= 0 or ticks > _LONGEST
        times = self.ticks[-1][-1] + self.stride * np.arange(1.0, len(states) + 1)
        good = rules.finite_rows(states)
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
            good = rules.finite_rows(states)
            after = states[min(good, len(states) - 1)]
            if good:
                self.windows.append(states[:good])
                self.ticks.append(self.ticks[-1][-1] + np.arange(1.0, good + 1))
        z, game = self.last[: self.n], system.game
        if rules.overflowed(system, self.last, after, self._scale):
            return Outcome("diverges", "the iterates grow until they overflow")
        trouble = game.symbolic and game.singularity(z, system.values, 1e-9 * np.abs(z) + 1e-14)
        if trouble:
            return Outcome("undecided", f"the run reached a point where {trouble.removesuffix(' here')}")
        if isinstance(system, Map) and system.solves and np.isfinite(game.raw_field(z, system.values)).all():
            return Outcome("undecided", "the step's inner solve failed; a smaller step makes it easier")
        return Outcome("undecided", "the next step is not a number: it meets a pole, leaves the domain, or overflows")

    def _escaped(self) -> Outcome | None:
        if rules.escaped(self.system, self.windows[-1][:, : self.n], self._scale):
            return Outcome("diverges", "the iterates grow without bound")
        if self.system.affine:
            leaving = (self._length == 4096 or self._ending) and linear_escape(self.system, self.last[None])[0]
            return (
                Outcome("diverges", "the game is linear, and the start excites a mode that grows") if leaving else None
            )
        reaches = [float(np.abs(states[:, : self.n]).max()) for states in self.windows[-4:]]
        if len(self.windows) < 7 or not (np.diff(reaches) > 0).all():
            return None
        if reaches[-1] > 1e6 * self._scale or self.stepper.spent > self.stepper.budget / 16:
            states, earlier = self.windows[-1][None], np.abs(self.windows[-3][:, : self.n]).max(axis=0)
            ticks = self._length * min(self._last_cost, self.stepper.budget // 16) // self._last_cost
            sample = states[:, :: max(1, states.shape[1] // 1024)]
            if (
                well_out(states[0, :, : self.n], self._scale)
                and keeps_going(self.stepper, sample, earlier, ticks, 2**16)[0]
            ):
                return Outcome("diverges", STEADY)
        return None

    def _at_rest(self) -> Outcome | None:
        states, z = self.windows[-1], self.last[: self.n]
        close = rules.closeness(z, self._extent)
        quiet = np.ptp(rules.tail(states)[:, : self.n], axis=0).max() <= close
        if not (quiet or self._ending):
            self._quiet = 0
            return None
        self._quiet += self._length // 4
        frozen = bool(rules.frozen(states))

        def arrived(local: Local) -> bool:
            return bool(quiet and (np.abs(local.point.z - z) <= 100 * close + 4 * local.point.error).all())

        solution = stationary_near(self.system, self.last)
        if solution and arrived(solution):
            return self._arrival(solution, True, frozen)
        fixed = fixed_near(self.system, self.last) if quiet else None
        if fixed and arrived(fixed) and (frozen or not fixed.point.obstacle):
            same = solution and np.abs(solution.point.z - fixed.point.z).max() <= 100 * close
            return self._arrival(fixed, bool(same), frozen)
        if solution and (frozen or self._ending) and solution.judgement.verdict == "attracting":
            progress = np.abs(solution.point.z - z).max() < 1e-3 * self._extent or not frozen
            if progress and self.system.algebra.dense and Funnel(solution).captures(self.last):
                reason = "it has not arrived, but it is where the linearisation holds and contracts"
                return Outcome("converges", reason, True, solution.point.z, solution.spectrum.rate, local=solution)
        if frozen and isinstance(self.system, Map) and self.stepper(self.last, 1)[0].tolist() == self.last.tolist():
            return Outcome("undecided", "the updates are too small to change the iterate in double precision")
        return None

    def _arrival(self, local: Local, stationary: bool, frozen: bool) -> Outcome | None:
        point, verdict, why = local.point, local.judgement.verdict, local.judgement.reason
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
            "unstable": "it sits on a stationary point that is unstable, so almost any nudge frees it",
            "neutral": "the point is neutral, so nearby starts don't come to the same place",
            "undecided": f"whether the point attracts is not known, since {why}",
        }[verdict]
        if verdict == "unstable" and self._extent:
            reason += "; unless it came by an exact path, only rounding holds it there, as on a heteroclinic cycle"
        if not stationary:
            gradient = np.linalg.norm(self.system.game.raw_field(point.z, self.system.values))
            reason = f"the method stops where ‖F‖ = {gradient:.3g}, which is not a solution"
        return Outcome(fate, reason, attracting, point.z, rate, local=local)

    def _drift(self) -> float:
        """The change between the last two windows, relative to the size of the orbit."""
        if len(self.signatures) < 2 or self._length < 1024 or len(self.windows[-1]) < 64:
            return np.inf
        return float(self.signatures[-1].distance(self.signatures[-2]))

    def _recurrent(self) -> Outcome | None:
        drawn = "the orbit has settled, and returns to it when nudged"
        drift, resolution = self._drift(), self.signatures[-1].resolution
        # On a neutral orbit, nothing undoes the integrator's small errors.
        if drift > resolution + 1e-13 * self._last_cost * (self.system.model == "ode"):
            if (chaos := self._chaos()) or self._chaotic:
                return chaos
            rough = drift < rules.ROUGH and (self._ending or (self._length >= 2**17 and not self.system.game.smooth))
            return self._cycle(True, drawn) if rough and self._draws_back(5 * rules.ROUGH, 0.05) else None
        # Anything short of attraction may be a very slow spiral, so the orbit must hold for far longer.
        self._patience += 1
        final = self._patience >= 7 or (self._ending and self._patience > 2)
        if (self._patience == 1 or final) and self._draws_back(30 * resolution, min(1e-2, 1e5 * resolution)):
            return self._cycle(True, drawn)
        reason = "the orbit neither grows nor shrinks, and a nudged orbit doesn't return to it"
        return self._cycle(False, reason) if final else None

    def _draws_back(self, tolerance: float, amount: float) -> bool:
        own, inner = self.signatures[-1], rules.innermost(self.windows[-1], self.n)

        def returns(w: Floats) -> bool:
            before = np.inf
            for _ in range(64):
                states = self.stepper(w, len(self.windows[-1]), self.stride)
                distance = own.distance(Signature.of(states[:, : self.n]))
                if distance <= tolerance or not distance < 0.9 * before:
                    break
                w, before = states[-1], distance
            return bool(distance <= tolerance)

        return all(returns(rules.nudged(self.system, inner, own, side * amount)) for side in (1, -1))

    def _cycle(self, attracting: bool, reason: str, waits: int = 2) -> Outcome:
        stepper, states, signature = self.stepper, self.windows[-1], self.signatures[-1]
        period: float | None = None
        turn: float | None = None
        dense = int(min(max(stepper.budget // 16, 1024), 16 * samples_for(self.system.size)))
        orbit: Floats | None = None
        if isinstance(self.system, Map):
            orbit, nearly = recurrence.period_of(stepper, self.last, signature, samples_for(self.system.size))
        else:
            period, nearly = recurrence.flow_period(stepper, states, signature)
        # Averages feel a transient that swings about the cycle only by its square, so they settle before it has died.
        if nearly and attracting and waits and stepper.left > 3 * self._last_cost:
            return self._extend() or self._cycle(attracting, reason, waits - 1)
        reason += "; it very nearly repeats sooner, which may be its true period" * (nearly and attracting)
        if not isinstance(self.system, Map):
            if period:
                states = stepper(self.last, 8192, period / stepper.tick / 8192)
                turn = period / stepper.tick if self.system.method.step else None
            else:
                reason += "; it doesn't close, as on a torus"
        elif orbit is not None:
            states, period, turn = orbit, len(orbit), recurrence.turns_of_period(orbit[:, : self.n])
        else:
            turn = recurrence.steps_per_turn(stepper, states, self.stride)
            states = np.vstack([states, stepper(self.last, dense)])
            why = (
                "it has no single frequency, as on a torus"
                if self.system.size > 2
                else "its turning is too uneven to measure"
            )
            reason += "" if turn else f"; {why}"
        return Outcome(
            "cycles",
            reason,
            attracting,
            steps_per_turn=turn,
            period=period,
            **self._measured(states),
        )

    def _measured(self, states: Floats) -> dict[str, Any]:
        distances, own = np.linalg.norm(states[:, : self.n], axis=1), self.signatures[-1]
        radius, size = (float(distances.min()), float(distances.max())), float(np.linalg.norm(own.deviation))
        centre = np.where(np.abs(own.mean) < 1e-7 * size, 0.0, own.mean)
        return {"radius": radius, "centre": centre, "size": size, "shape": states}

    def _chaos(self) -> Outcome | None:
        """Chaos can be transient, so it has to last through two long windows."""
        long = self._last_cost >= min(2**19, self.stepper.budget // 32)
        steady = long and self._drift() < 0.25
        found = steady and recurrence.exponent(self.stepper, self.windows[-1], self.signatures[-1].size, self._length)
        confirmed, self._chaotic = self._chaotic, bool(found)
        if not (found and confirmed):
            return None
        rate, error = (value / self.stepper.tick for value in found)
        reason = f"the orbit stays bounded while neighbours separate at a rate of {rate:.3g} ± {error:.1g}"
        states = np.vstack(self.windows[-2:])
        return Outcome("chaotic", reason, exponent=rate, **self._measured(states))

    def _undecided(self) -> Outcome:
        sizes = [float(np.ptp(states[:, : self.n], axis=0).max()) for states in self.windows[-3:]]
        change = np.diff(sizes) / (sizes[-1] or 1)
        trend = "closing in" if (change < -1e-3).all() else "on the move" if (change > 1e-3).all() else "unsettled"
        reaches = [np.abs(states[:, : self.n]).max() for states in self.windows[-4:]]
        trend = "moving out" if (np.diff(reaches) > 1e-3 * reaches[-1]).all() else trend
        if kink := self.system.game.singularity(self.last[: self.n], self.system.values, 1e-6):
            trend = f"held where {kink.removesuffix(' here')}"
        local = stationary_near(self.system, self.last) if trend == "closing in" else None
        if local and local.judgement.verdict in ("neutral", "undecided"):
            trend += " on a point where the linearisation decides nothing"
        unit = "steps" if isinstance(self.system, Map) else "integration steps"
        budget = f"{self.stepper.budget:,} {unit}, tests included"
        return Outcome("undecided", f"the budget ({budget}) ended with the orbit still {trend}")
