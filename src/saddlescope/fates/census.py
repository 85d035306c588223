"""The fates of many orbits at once, each perhaps with its own parameters, by the rules that `run` uses."""

from copy import copy
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.newton import inverse
from ..numerics.spectrum import Spectrum
from ..systems.linear import field_jacobian
from ..systems.orbits import Stepper
from . import rules
from .escape import keeps_going, well_out
from .fate import samples_for
from .resting import stationary_near
from .rules import Fate, Signature

FATES: tuple[Fate, ...] = get_args(Fate)
_SAMPLES = 256
_SLACK = 100  # A batch uses shorter windows than `run`, so it sees this much less sharply.


def failures(stepper: Stepper, states: Floats, steps: int, p: Floats | None, scale: float) -> Any:
    """Of orbits that stop being finite within `steps`: which did so by growing."""
    if not rules.can_fail(stepper.system):
        return np.ones(len(states), bool)
    last, after = states.copy(), np.full_like(states, np.nan)
    live = np.arange(len(states))
    for _ in range(steps if stepper.system.model == "map" else 0):
        after[live] = stepper(last[live], 1, 1, None if p is None else p[live])[:, 0]
        live = live[np.isfinite(after[live]).all(axis=1)]
        last[live] = after[live]
        if not live.size:
            break
    return rules.overflowed(stepper.system, last, after, scale)


@dataclass
class Census:
    fate: Any
    """Places in FATES."""
    attracting: Any
    rate: Floats
    """The growth rate at the limit point, or the Lyapunov exponent, per tick."""
    size: Floats
    """The root-mean-square radius of a cycle or a chaotic set, about its own centre."""
    steps: Any

    @classmethod
    def blank(cls, count: int) -> "Census":
        undecided, nothing = np.full(count, FATES.index("undecided"), np.int8), np.full(count, np.nan)
        return cls(undecided, np.zeros(count, bool), nothing, nothing.copy(), np.zeros(count, np.int32))

    def fill(self, rows: Any, part: "Census") -> None:
        for name, values in vars(part).items():
            getattr(self, name)[rows] = values


class _Counting:
    def __init__(self, stepper: Stepper, states: Floats, p: Floats | None, scale: float) -> None:
        count = len(states)
        self.stepper, self.system, self.n, self._scale = stepper, stepper.system, stepper.system.n, scale
        self.result = Census.blank(count)
        self.live, self.w, self.p, self._first = np.arange(count), states, p, states[:, : self.n]
        self._extent, self._held = np.zeros(count), np.zeros(count, int)
        self._reaches: list[Floats] = []
        self._before = Signature(np.full((count, self.n), np.nan), np.full((count, self.n), np.nan), np.zeros(count))

    def _p(self, rows: Any) -> Floats | None:
        return None if self.p is None else self.p[self.live[rows]]

    def _settle(self, rows: Any, fate: Fate, attracting: Any = False, rate: Any = np.nan, size: Any = np.nan) -> None:
        where, result = self.live[rows], self.result
        result.fate[where], result.attracting[where] = FATES.index(fate), attracting
        result.rate[where], result.size[where], self._done[rows] = rate, size, True

    def window(self, samples: int, stride: int, last: bool) -> None:
        before, self.stepper.spent = self.w, 0
        self._states = states = self.stepper(before, samples, stride, self._p(slice(None)))
        self.stepper.pace = min(1.0, self.stepper.spent / (len(before) * samples * stride))
        self.w, z, self._done = states[:, -1], states[..., : self.n], np.zeros(len(before), bool)
        self.result.steps[self.live] += samples * stride
        lost = np.flatnonzero(~np.isfinite(self.w).all(axis=1))
        if lost.size:
            path = np.concatenate([before[lost, None], states[lost]], axis=1)
            sound = path[np.arange(len(lost)), np.isfinite(path).all(axis=2).argmin(axis=1) - 1]
            self._settle(lost, "undecided")
            self._settle(lost[failures(self.stepper, sound, stride, self._p(lost), self._scale)], "diverges")
        far = np.flatnonzero(~self._done & (np.abs(z[:, -1]).max(axis=1) > rules.FAR))
        self._settle(far[rules.escaped(self.system, z[far], self._scale)], "diverges")
        if last and len(self._reaches) == 3:
            self._drifting(states, samples * stride)
        self._reaches = [*self._reaches[-2:], np.abs(z).max(axis=1)]
        signature = Signature.of(z)
        self._extent = np.maximum(self._extent, np.abs(z[:, 0] - self._first[self.live]).max(axis=1) + signature.size)
        close = rules.closeness(z[:, -1], self._extent)
        quiet = np.flatnonzero(~self._done & (np.abs(z[:, -1] - z[:, -samples // 4]).max(axis=1) <= close))
        quiet = quiet[np.ptp(rules.tail(z[quiet]), axis=1).max(axis=1) <= close[quiet]]
        if quiet.size:
            self._at_rest(quiet, close[quiet], rules.frozen(states[quiet]) | last)
        drift = signature.distance(self._before)
        settled = ~self._done & (drift <= _SLACK * signature.resolution)
        if settled.any():
            self._cycling(np.flatnonzero(settled), signature, stride)
        if last and (wandering := np.flatnonzero(~self._done & (drift < 0.5))).size:
            self._chaotic(wandering, signature, stride * samples)
        if last and (rough := np.flatnonzero(~self._done & (drift < 30 * rules.ROUGH))).size:
            rough = rough[self._returns(rough, signature[rough], stride, 0.15, 100 * rules.ROUGH)]
            self._settle(rough, "cycles", True, size=np.linalg.norm(signature.deviation[rough], axis=1))
        keep = ~self._done
        self.live, self.w, self._before = self.live[keep], self.w[keep], signature[keep]
        self._extent, self._held = self._extent[keep], self._held[keep]
        self._reaches = [reach[keep] for reach in self._reaches]

    def _drifting(self, states: Floats, ticks: int) -> None:
        z = states[..., : self.n]
        reaches = np.max([*self._reaches, np.abs(z).max(axis=1)], axis=2)
        rows = np.flatnonzero(~self._done & (np.diff(reaches, axis=0) > 0).all(axis=0) & well_out(z, self._scale))
        sample = states[rows, :: states.shape[1] // 32 | 1]
        going = keeps_going(self.stepper, sample, self._reaches[-2][rows], ticks // 8, 2**11, self._p(rows))
        self._settle(rows[going], "diverges")

    def _at_rest(self, rows: Any, close: Floats, waited: Any) -> None:
        w, p, game = self.w[rows], self._p(rows), self.system.game
        system, z = self.system if p is None else self.system.at(p), self.w[rows, : self.n]
        if not system.algebra.dense:
            return self._each_at_rest(rows, close, waited)
        matrices, free = system.jacobian(w), (z != game.constraint.hull[0]) & (z != game.constraint.hull[1])
        if system.model == "ode":  # A variable held on a bound is no neutral mode.
            matrices = matrices - np.eye(self.n) * ~free[:, None] * (1 + np.abs(matrices).max())
        spectrum = Spectrum.of(matrices, system.model == "map")

        def vanishes(values: Floats, slopes: Floats) -> Any:
            slopes = np.nan_to_num(slopes)
            step = (inverse(slopes) @ values[..., None])[..., 0]
            solvable = np.abs((slopes @ step[..., None])[..., 0] - values).max(axis=1) <= 1e-3 * np.abs(values).max(
                axis=1
            ) + 1e-14 * np.abs(slopes).max(axis=(1, 2))
            return (np.abs(step[:, : self.n]).max(axis=1) <= 1e3 * close) & solvable

        slopes = np.where(free[:, None] & free[:, :, None], field_jacobian(game)(z, system.values), np.eye(self.n))
        stationary = vanishes(game.raw_field(z, system.values) * free, slopes)
        unstable, attracting = spectrum.signs.max(axis=1) > 0, spectrum.signs.max(axis=1) < 0
        # Where the field has underflowed to nothing, no derivative can tell a solution from a flat tail.
        flat, values = np.zeros(len(z), bool), np.broadcast_to(system.values, (len(z), len(game.params)))
        for i in np.flatnonzero(spectrum.signs[:, 0] == 0) if game.symbolic and game.symbolic.hazards else ():
            flat[i] = bool(game.singularity(z[i], values[i], flat=True))
        arrived = (stationary | vanishes(system.motion(w), matrices)) & (waited | ~unstable) & ~flat
        rate = spectrum.growth[:, 0] * (self.stepper.tick if system.model == "ode" else 1)
        outcomes: list[tuple[Fate, Any]] = [("converges", stationary & ~unstable), ("stalls", ~stationary | unstable)]
        for fate, chosen in outcomes:
            self._settle(rows[arrived & chosen], fate, attracting[arrived & chosen], rate[arrived & chosen])
        return self._settle(rows[flat], "undecided")

    def _each_at_rest(self, rows: Any, close: Floats, waited: Any) -> None:
        """For a large game, whose Jacobians are not formed."""
        for i, row in enumerate(rows):
            local = stationary_near(
                self.system if self.p is None else self.system.at(self.p[self.live[row]]), self.w[row]
            )
            if local and np.abs(local.point.z - self.w[row, : self.n]).max() <= 1e3 * close[i]:
                verdict = local.judgement.verdict
                if verdict != "unstable" or waited[i]:
                    fate: Fate = "stalls" if verdict == "unstable" else "converges"
                    self._settle(
                        row,
                        fate,
                        verdict == "attracting",
                        local.spectrum.rate * (1 if local.spectrum.discrete else self.stepper.tick),
                    )

    def _returns(self, rows: Any, own: Signature, stride: int, amount: float, tolerance: Any) -> Any:
        back, samples = np.ones(len(rows), bool), self._states.shape[1]
        inner = rules.innermost(self._states[rows], self.n)
        for side in (amount, -amount):
            if back.any():
                p, w = self._p(rows[back]), rules.nudged(self.system, inner[back], own[back], side)
                w = self.stepper(w, 1, stride * samples // 2, p)[:, 0]
                twin = Signature.of(self.stepper(w, samples, stride, p)[..., : self.n])
                back[back] = own[back].distance(twin) <= np.broadcast_to(tolerance, len(rows))[back]
        return back

    def _cycling(self, rows: Any, signature: Signature, stride: int) -> None:
        own = signature[rows]
        back = self._returns(rows, own, stride, 3e-3, 3 * _SLACK * own.resolution)
        # Short of attraction, an orbit has to hold through windows of several lengths.
        self._held[rows] += 1
        done = back | (self._held[rows] >= 2)
        self._settle(rows[done], "cycles", back[done], size=np.linalg.norm(own.deviation[done], axis=1))

    def _chaotic(self, rows: Any, signature: Signature, ticks: int) -> None:
        stride = 2
        while rows.size and 48 * stride <= ticks:
            p, size = self._p(rows), signature.size[rows]
            growth = rules.separation(
                self.system, lambda w, p=p, k=stride: self.stepper(w, 1, k, p)[:, 0], self.w[rows], size
            )
            # One pair of orbits is a noisy witness, so it has to be well past the threshold.
            chaotic = growth > 2 * rules.CHAOTIC
            radius = np.linalg.norm(signature.deviation[rows[chaotic]], axis=1)
            self._settle(rows[chaotic], "chaotic", False, growth[chaotic] / stride, radius)
            rows, stride = rows[~chaotic & (growth > -0.5)], 3 * stride


@np.errstate(all="ignore")
def census(stepper: Stepper, states: Floats, p: Floats | None, budget: int, scale: float, stop: Any = None) -> Census:
    """Windows double until every orbit is decided, `budget` steps are used, or the event `stop` is set."""
    own = copy(stepper)  # Threads share a stepper, and this needs a count of its own.
    counting, ticks, used, last = _Counting(own, states, p, scale), _SAMPLES, 0.0, False
    while counting.live.size and not last and not (stop and stop.is_set()):
        # The orbits that are left for the longer windows are those that need more samples too.
        samples = min(max(_SAMPLES, int(ticks / max(16, 3 / own.pace))), samples_for(8 * stepper.system.size))
        stride = rules.stride_for(ticks, samples)
        used, ticks = used + stride * samples * own.pace, 2 * ticks
        counting.window(samples, stride, last := used >= budget or ticks > 2**29)
    return counting.result
