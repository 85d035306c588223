"""Curves of bifurcations in a plane of two parameters, and the special points on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.brackets import bracket
from ..numerics.chains import Chain, passes
from ..numerics.continuation import Curve, Solution, correct, follow
from ..stability.local import Local
from ..systems import Flow, Map
from ..systems.linear import field_jacobian
from ..systems.linearisation import jacobians
from ..systems.ranges import Range
from ..systems.stationarity import Stationarity, Stationary
from .events import Bifurcation, Type
from .normal_form import Mode, lyapunov

_LARGEST_STEP = 1 / 50
_H = 1e-6


@dataclass(frozen=True)
class BifurcationCurve:
    method: str
    model: Literal["map", "ode"]
    type: Type
    values: Floats
    """Rows of the two parameters, in the order in which they were given."""
    points: Floats
    frequency: Floats | None
    lyapunov: Floats | None


@dataclass(frozen=True)
class SpecialPoint:
    method: str
    model: Literal["map", "ode"]
    type: str
    values: Floats
    point: Floats


class Locus(Curve):
    """Stationarity and one more equation. The unknowns are the scaled point, then both parameters' coordinates."""

    tolerance = 1e-10

    def __init__(self, system: Map | Flow, spans: list[Range], box: Floats, event: Bifurcation) -> None:
        self.system, self.spans, self.kind, self._label = system, spans, event.type, event.method
        self._indices, self.scale = [span.index(system) for span in spans], (box[1] - box[0]) / 4
        self._equations = Stationarity(system, box)
        self._face, self._moving = event.local.point.face, event.local.linearisation.moving
        self.rotating = event.type in ("hopf", "neimark-sacker")
        spectrum = event.local.spectrum
        turn = np.abs(np.angle(1 + spectrum.eigenvalues)) if spectrum.discrete else np.abs(spectrum.eigenvalues.imag)
        mu = spectrum.eigenvalues[(np.abs(spectrum.growth) + np.abs(turn - (event.frequency or 0))).argmin()]
        self.pair = np.array([mu, mu.conjugate()])

    def values(self, u: Floats) -> Floats:
        return np.stack([span.value(u[..., k - 2]) for k, span in enumerate(self.spans)], axis=-1)

    def point(self, u: Floats) -> Floats:
        return self._equations.project(u[..., :-2] * self.scale)

    def at(self, u: Floats) -> Map | Flow:
        values = self.values(u)
        return self.system.changed(self._indices[0], values[..., 0]).changed(self._indices[1], values[..., 1])

    def _stationarity(self, u: Floats) -> tuple[Floats, Floats]:
        point, system = u[:-2] * self.scale, self.at(u)
        equations, jacobian = self._equations.at(system), np.zeros((len(point), len(u)))
        jacobian[:, :-2] = equations.jacobian(point) * self.scale
        for k, (span, index) in enumerate(zip(self.spans, self._indices, strict=True)):
            if index < len(system.values):
                slopes = field_jacobian(system.game, parameters=True)(self.point(u), system.values)
                jacobian[:, k - 2] = slopes[:, index] * span.slope(u[k - 2])
        return equations.f(point), jacobian

    def _matrices(self, u: Floats) -> Floats:
        return self._moving.restrict(jacobians(self.at(u), self.point(u), self._face))

    def critical_pair(self, u: Floats, matrix: Floats | None = None) -> Floats:
        """The two eigenvalues that continue the pair at the last solution. They may have turned real."""
        values = np.linalg.eigvals(np.nan_to_num(self._matrices(u) if matrix is None else matrix))
        first = np.abs(values - self.pair[0]).argmin()
        rest = np.delete(values, first)
        return np.array(
            [
                values[first],
                rest[np.abs(rest - (values[first].conjugate() if values[first].imag else self.pair[1])).argmin()],
            ]
        )

    def _directions(self, residual: Floats, jacobian: Floats) -> Floats:
        """Those in which Newton's method can move: along the stationary points, and back onto them."""
        if self.kind == "branch-point" or len(residual) < 3 or not np.isfinite(np.c_[jacobian, residual]).all():
            return np.eye(jacobian.shape[1])
        left, sizes, right = np.linalg.svd(jacobian)
        back = np.nan_to_num(residual @ left / sizes) @ right[:-2]
        return np.vstack([right[-2:], back / (np.linalg.norm(back) or 1)])

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        residual, jacobian = self._stationarity(u)
        directions = self._directions(residual, jacobian)
        matrices = self._matrices(u + _H * np.vstack([0 * u, directions, -directions]))
        if not np.isfinite(matrices).all():
            return np.full(len(u) - 1, np.nan), np.eye(len(u) - 1, len(u))
        if self.rotating:
            # The pair's sum (for a map, the multipliers' product) stays smooth where the pair turns real.
            pairs = np.array([self.critical_pair(u, matrix) for matrix in matrices])
            tests = (pairs.sum(axis=1) + pairs.prod(axis=1) * (self.system.model == "map")).real
        else:
            shifted = matrices + 2 * np.eye(matrices.shape[1]) * (self.kind == "flip")
            left, _, right = np.linalg.svd(shifted[0])
            tests = left[:, -1] @ shifted @ right[-1]
        gradient = np.subtract(*tests[1:].reshape(2, -1)) / (2 * _H) @ directions
        left, sizes, _ = np.linalg.svd(jacobian[:, :-2]) if self.kind == "branch-point" else (jacobian, np.ones(2), 0)
        if self.kind == "branch-point" and sizes[-1] <= 1e-2 * np.abs(jacobian).max() + 1e-2 * np.abs(gradient).max():
            # Where branches meet, one equation of F says nothing. In its place, F must not change across the curve.
            null, across = left[:, -1], np.r_[0 * u[:-2], gradient[-2:]] / np.linalg.norm(gradient[-2:])
            ahead, behind = (null @ self._stationarity(u + side * _H * across)[1] for side in (1, -1))
            residual = residual + null * (null @ jacobian @ across - null @ residual)
            jacobian = jacobian + np.outer(null, (ahead - behind) / (2 * _H) - null @ jacobian)
        return np.append(residual, tests[0]), np.vstack([jacobian, gradient])

    def accept(self, found: Solution) -> Solution | None:
        u = found.u
        residual, jacobian = self._stationarity(u)
        if (
            np.abs(residual).max() > 1e-7 * np.abs(jacobian).max() + 1e-12
            or ((self.point(u) == u[:-2] * self.scale) != self._face.free).any()
        ):
            return None
        self.pair = self.critical_pair(u) if self.rotating else self.pair
        return found

    def _side(self, start: Solution) -> Iterator[tuple[Solution, Floats]]:
        """Each solution with its critical pair, to the edge of the plane or of the box, or until the pair is real."""
        before = start
        for node in islice(follow(self, start, _LARGEST_STEP), 1500):
            outside = np.maximum(-node.u[-2:], node.u[-2:] - 1)
            if outside.max() > 0:
                k = int(outside.argmax()) - 2
                edge = float(node.u[k] > 1)
                guess = before.u + (node.u - before.u) * (edge - before.u[k]) / (node.u[k] - before.u[k])
                last = correct(self, guess, np.eye(len(guess))[k])
                if last and np.linalg.norm(last.u - before.u) > 1e-9:
                    yield (
                        Solution(last.u, last.tangent * np.sign(last.tangent @ node.tangent)),
                        self.critical_pair(last.u),
                    )
                return
            closed = before is not start and passes(self, before, node, start.u)
            yield start if closed else node, self.pair
            if (
                closed
                or not self._equations.inside(node.u[:-2] * self.scale)
                or (self.rotating and not self.pair.imag.any())
            ):
                return
            before = node

    def trace(self, seed: Floats) -> tuple[BifurcationCurve, list[SpecialPoint], "Chain[Locus]"] | None:
        with np.errstate(all="ignore"):
            jacobian = np.nan_to_num(self.evaluate(seed)[1])
            rows = np.abs(jacobian).max(axis=1, keepdims=True).clip(1e-300)
        start, pair = correct(self, seed, np.linalg.svd(jacobian / rows).Vh[-1]), self.pair
        if start is None:
            return None
        ahead = list(self._side(start))
        self.pair = pair
        behind = [] if ahead and ahead[-1][0] is start else list(self._side(Solution(start.u, -start.tangent)))
        nodes = [*((Solution(s.u, -s.tangent), p) for s, p in behind[::-1]), (start, pair), *ahead]
        if len(nodes) < 2:
            return None
        return *self._describe(nodes), Chain(self, [node for node, _ in nodes])

    def _measures(self, u: Floats) -> tuple[float, float, float]:
        """Positive while the pair rotates; its frequency; and its Lyapunov coefficient, 0 if within rounding of it."""
        pair = self.critical_pair(u)
        mu = complex(pair[pair.imag.argmax()])
        rotation = -float(((pair[0] - pair[1]) ** 2).real)
        frequency = abs(float(np.angle(1 + mu))) if self.system.model == "map" else mu.imag
        if mu.imag <= 0 or self.system.method.assumes:
            return rotation, frequency, np.nan
        z = self.point(u)
        local = Local.of(self.at(u), Stationary(z, 0 * z, self._face))
        coefficient, size = lyapunov(local, Mode.nearest(local, mu))
        return rotation, frequency, coefficient if abs(coefficient) > 1e-12 * size else 0.0

    def _between(self, a: Solution, b: Solution, test: Callable[[Solution], float]) -> Solution:
        chord = b.u - a.u

        def at(t: float) -> Solution:
            return correct(self, a.u + t * chord, chord) or Solution(a.u + t * chord, a.tangent)

        return at(bracket(lambda t: test(at(t)), 0.0, 1.0, test(a), test(b))[0])

    def _describe(self, nodes: list[tuple[Solution, Floats]]) -> tuple[BifurcationCurve, list[SpecialPoint]]:
        discrete, special, path = self.system.model == "map", list[tuple[str, Floats]](), [node.u for node, _ in nodes]
        measures = []
        for node, self.pair in nodes if self.rotating else ():  # noqa: B020
            measures.append(self._measures(node.u))
        for i, ((a, self.pair), (b, _)) in enumerate(pairwise(nodes)):
            if self.kind == "fold" and a.tangent[-2:] @ b.tangent[-2:] < 0:
                special.append(("cusp", self._between(a, b, lambda s: float(s.tangent[-2:] @ a.tangent[-2:])).u))  # noqa: B023
            if not self.rotating:
                continue
            before, after = measures[i : i + 2]
            if before[0] * after[0] < 0:
                end = self._between(a, b, lambda s: self._measures(s.u)[0]).u
                flipped = discrete and self.critical_pair(end).real.mean() < -1
                special.append(("resonance-1:2" if flipped else "bogdanov-takens", end))
                path[i + (after[0] < 0)] = end
                continue
            for k in (3, 4) if discrete else ():
                if (before[1] - 2 * np.pi / k) * (after[1] - 2 * np.pi / k) < 0:
                    there = self._between(a, b, lambda s: self._measures(s.u)[1] - 2 * np.pi / k)  # noqa: B023
                    special.append((f"resonance-1:{k}", there.u))
            # A node that happens to lie on the zero is passed over: the sign before it is the one before that.
            earlier = before[2] or (measures[i - 1][2] if i else 0)
            if earlier * after[2] < 0:
                there = self._between(a, b, lambda s: self._measures(s.u)[2]) if before[2] else a
                # The coefficient also changes sign through a pole, where another mode is critical too.
                if abs(self._measures(there.u)[2]) < 1e-3 * min(abs(earlier), abs(after[2])):
                    special.append(("chenciner" if discrete else "bautin", there.u))
        u, table = np.array(path), np.array(measures).T if self.rotating else [None] * 3
        head = self._label, self.system.model
        curve = BifurcationCurve(*head, self.kind, self.values(u), self.point(u), table[1], table[2])
        return curve, [SpecialPoint(*head, kind, self.values(there), self.point(there)) for kind, there in special]
