"""One system along one branch: its growth rates, and the bifurcations where they cross zero."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ..games.constraints import Face
from ..numerics.arrays import Complexes, Floats
from ..numerics.crossings import Crossing, Scan
from ..numerics.newton import inverse
from ..numerics.spectrum import Spectrum
from ..numerics.tolerances import EPS
from ..records import unlisted
from ..stability.local import Local
from ..systems import Flow, Map
from ..systems.linearisation import spectra_on_any_face
from ..systems.stationarity import Stationary
from .branches import Branch
from .normal_form import Mode, lyapunov

Type = Literal["hopf", "neimark-sacker", "flip", "fold", "branch-point"]
Criticality = Literal["supercritical", "subcritical", "degenerate", "resonant"]


@dataclass(frozen=True)
class Bifurcation:
    method: str
    model: Literal["map", "ode"]
    type: Type
    value: float
    bracket: tuple[float, float]
    point: Floats
    multiplicity: int
    stable_side: Literal["below", "above"] | None
    """The side on which the point attracts, if it does on either."""
    frequency: float | None = None
    lyapunov: float | None = None
    lyapunov_error: float | None = None
    criticality: Criticality | None = None
    note: str | None = None
    local: Local = unlisted()
    mode: Mode | None = unlisted()
    u: Floats = unlisted()
    branch: Branch = unlisted()
    place: float = unlisted()
    """The solution u, and its place on its branch."""


def merged(stretches: list[tuple[float, float]], gap: float) -> list[tuple[float, float]]:
    """The union, without gaps or pieces narrower than `gap`."""
    union: list[tuple[float, float]] = []
    for low, high in sorted(stretches):
        if union and low <= union[-1][1] + gap:
            union[-1] = union[-1][0], max(high, union[-1][1])
        else:
            union.append((low, high))
    return [(low, high) for low, high in union if high - low > gap]


@dataclass(frozen=True)
class Along:
    label: str
    system: Map | Flow
    index: int
    branch: Branch
    leading: bool = False
    """Whether only the fastest growing mode matters."""

    def _points(self, places: Floats) -> tuple[Floats, Floats, Floats]:
        """The points, their errors, and the parameter's values."""
        family = self.branch.family
        u = np.array([solution.u for solution in self.branch.at_all(places.tolist())])
        z = family.point(u)
        return z, 64 * EPS * np.abs(z) * (z == u[:, :-1] * family.scale), family.span.value(u[:, -1])

    def spectra(self, places: Floats) -> Spectrum:
        z, error, values = self._points(places)
        return spectra_on_any_face(self.system.changed(self.index, values), z, error)

    @cached_property
    def scan(self) -> Scan:
        places = np.arange(float(len(self.branch.nodes)))
        if self.system.size <= 20 and not self.leading:  # Uneven spacing keeps a regular ripple from hiding.
            places = np.union1d(places, places[:-1] + np.random.default_rng(0).uniform(0.25, 0.75, len(places) - 1))
        return Scan(self.spectra, places, self.leading)

    def curve(self) -> tuple[Floats, Floats, Floats]:
        """The parameter, the point and the leading growth rate at each sample."""
        z, _, values = self._points(self.scan.places)
        spectrum = self.scan.spectrum
        return values, z, spectrum.growth[:, 0] * np.abs(spectrum.signs[:, 0])

    def stable(self) -> list[tuple[float, float]]:
        """The stretches of the parameter over which the point attracts."""
        span, scan = self.branch.family.span, self.scan
        cuts = [scan.places[0], *(c.at for c in scan.crossings if 0 in c.modes), scan.places[-1]]
        stretches = []
        for a, b in pairwise(cuts):
            inside = (a <= scan.places) & (scan.places <= b)
            if (scan.spectrum.signs[inside, 0] < 0).any():
                values = self._points(np.r_[a, scan.places[inside], b])[2].clip(span.low, span.high)
                values[np.abs(values) < 1e-13 * (span.high - span.low)] = 0
                stretches += [(float(values.min()), float(values.max()))] if np.ptp(values) else []
        return merged(stretches, 1e-7 * (span.high - span.low))

    def local(self, place: float) -> Local:
        (z,), (error,), (value,) = self._points(np.array([place]))
        system = self.system.changed(self.index, value)
        obstacle = system.game.singularity(z, system.values, 1e-9)
        return Local.of(system, Stationary(z=z, error=error, face=Face(system.constraint.inner(z)), obstacle=obstacle))

    def bifurcations(self) -> tuple[list[Bifurcation], list[str]]:
        found, notes = [], []
        for crossing in self.scan.crossings:
            local = self.local(crossing.at)
            value, name = float(local.system.p[self.index]), self.branch.family.span.name
            if not self.branch.family.span.holds(value):
                continue
            game = self.system.game
            if crossing.jump and not local.point.obstacle and game.symbolic and not game.bounds:
                continue  # Nothing can jump here: a sample strayed onto the other branch at a branch point.
            if crossing.jump or local.point.obstacle:
                cause = local.point.obstacle or "a growth rate jumps across zero"
                notes.append(f"{self.label} changes stability at {name} = {value:.6g}, not smoothly: {cause}.")
            elif local.linearisation.rests:
                found += self._classify(crossing, local)
        return found, notes

    def _classify(self, crossing: Crossing, local: Local) -> list[Bifurcation]:
        eigenvalues = self.spectra(np.array([crossing.at])).eigenvalues[0]
        critical = eigenvalues[crossing.modes]
        scale = np.abs(local.spectrum.eigenvalues).max()
        turning = np.abs(critical.imag) > 1e-7 * np.abs(critical) + 1e3 * EPS * scale
        # A repeated real eigenvalue can split into a pair by rounding; a true pair stays away from zero.
        turning &= np.abs(critical.imag) > 10 * np.abs(local.spectrum.growth[crossing.modes].max())
        # At a double zero, one real mode can cross while its partner only touches zero.
        turning &= ~np.isin(critical.conj(), np.delete(eigenvalues, crossing.modes))
        flipping = ~turning & (critical.real < -1) & local.spectrum.discrete
        groups: list[tuple[Type, Complexes]] = [
            (
                "neimark-sacker" if local.spectrum.discrete else "hopf",
                critical[turning & (critical.imag > 0)],
            ),
            ("flip", critical[flipping]),
            ("fold", critical[~turning & ~flipping]),
        ]
        return [
            self._steady(crossing, len(values)) if kind == "fold" else self._oscillatory(crossing, local, kind, values)
            for kind, values in groups
            if len(values)
        ]

    def _event(self, crossing: Crossing, kind: Type, multiplicity: int, **details: Any) -> Bifurcation:
        local, ends = self.local(crossing.at), np.array([crossing.low, crossing.high])
        value, (before, after) = float(local.system.p[self.index]), self._points(ends)[2]
        span = self.branch.family.span
        # Where branches meet, rounding moves the points themselves.
        slack = 4 * EPS * abs(value) + 1e-11 * (span.high - span.low) * (kind == "branch-point")
        bracket = min(before, after, value) - slack, max(before, after, value) + slack
        leading = 0 in crossing.modes and kind != "fold"
        side = ("below" if crossing.rising == (before <= after) else "above") if leading else None
        short = round(value, 12 - int(np.log10(span.high - span.low)))
        value = short + 0.0 if bracket[0] <= short <= bracket[1] else value
        value, u = float(np.clip(value, span.low, span.high)), self.branch.at(crossing.at).u
        point = np.where(np.abs(u[:-1]) < 1e-14, 0.0, local.point.z)
        details |= {"stable_side": side, "local": local, "u": u, "branch": self.branch, "place": crossing.at}
        return Bifurcation(self.label, self.system.model, kind, value, bracket, point, multiplicity, **details)

    def _steady(self, crossing: Crossing, multiplicity: int) -> Bifurcation:
        """A real rate crosses zero: the branch turns back there, or meets another."""
        piece = self.branch.around(crossing.at)
        if piece.nodes[0].tangent[-1] * piece.nodes[1].tangent[-1] < 0:
            return self._event(crossing, "fold", multiplicity)
        closer = Along(self.label, self.system, self.index, piece)
        sharper = closer.scan.crossings
        along, crossing = (closer, sharper[0]) if sharper else (self, crossing)
        family = self.branch.family
        here, beside = (family.evaluate(u)[1][:, :-1] for u in (along.branch.at(crossing.at).u, piece.nodes[0].u))
        regular = np.abs(np.linalg.eigvals(inverse(beside[None])[0] @ here)).min() > 0.5
        note = "the branch that meets it has F ≠ 0: its points are spurious" if regular else None
        return along._event(crossing, "branch-point", multiplicity, note=note)

    def _oscillatory(self, crossing: Crossing, local: Local, kind: Type, values: Complexes) -> Bifurcation:
        mu, discrete = complex(values[0]), local.spectrum.discrete
        frequency = abs(float(np.angle(1 + mu))) if discrete else mu.imag
        crowded = (local.spectrum.signs == 0).sum() > 2 or len(crossing.modes) > (1 if kind == "flip" else 2)
        mode = None if crowded else Mode.nearest(local, mu)
        if mode is None or not np.isfinite(mode.q).all():
            note = "several modes are critical at or very near this value, so no single coefficient decides"
            return self._event(crossing, kind, len(values), frequency=frequency, criticality="degenerate", note=note)
        if self.system.method.assumes:
            note = "the step is not smooth at the point, so there is no Lyapunov coefficient"
            return self._event(crossing, kind, 1, frequency=frequency, criticality="degenerate", note=note)
        sides = [(side, Mode.nearest(side, mu)) for side in map(self.local, (crossing.low, crossing.high))]
        wobble = 1e-9 + 100 * max(abs(other.eigenvalue - mode.eigenvalue) for _, other in sides)
        for k in (2, 3, 4) if kind == "neimark-sacker" else ():
            if abs(frequency - 2 * np.pi / k) <= wobble:
                note = f"a strong 1:{k} resonance, where the coefficient's formula fails"
                return self._event(crossing, kind, 1, frequency=frequency, criticality="resonant", note=note)
        coefficient, size = lyapunov(local, mode)
        error = 1e3 * EPS * size + 4 * max(abs(lyapunov(*side)[0] - coefficient) for side in sides)
        if not abs(coefficient) > error:
            return self._event(
                crossing, kind, 1, frequency=frequency, lyapunov=0.0 if np.isfinite(error) else None,
                lyapunov_error=error, criticality="degenerate", mode=mode,
                note="the coefficient is within its error of zero, so higher-order terms decide",
            )  # fmt: skip
        criticality = "supercritical" if coefficient < 0 else "subcritical"
        return self._event(
            crossing, kind, 1, frequency=frequency, lyapunov=coefficient, lyapunov_error=error,
            criticality=criticality, mode=mode,
        )  # fmt: skip
