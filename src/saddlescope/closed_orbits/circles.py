"""A map's invariant circle: a Fourier series K with g(K(θ)) = K(θ + ρ), which gains harmonics as it needs them."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..fates.averages import weights
from ..numerics.arcs import DEGREE, Arcs
from ..numerics.arrays import Floats
from ..numerics.continuation import Solution, axis, correct, length
from ..numerics.tolerances import TINY
from .loops import GROWTH_ERROR, LOOSEST, TURN_WEIGHT, Cycle, Loop, attracts

if TYPE_CHECKING:
    from .refinement import Refiner

RESIDUAL = 1e-9
"""The aim; where the largest system allowed can't reach it, up to LOOSEST is accepted."""
MAX_UNKNOWNS = 2600
_LARGE_SYSTEM = 800  # Unknowns from which keeping a matrix's factors saves more than loading SciPy costs.
_HOPS = (0.05, 0.15, 0.4, 1.0)  # Of a step, tried in turn.
_STEEPEST_HOP = 6  # A circle that changes more than this times the parameter is on some other branch.
_AVERAGE_ERROR = 2e-5  # Of the growth in one turn, where it is a Birkhoff average.
_AVERAGE_WORK = 2e7  # operations


def resampled(values: Floats, count: int, shift: float = 0.0) -> Floats:
    """Values at `count` even angles, moved on by `shift`, of the series through values at an odd number of them."""
    harmonics = np.fft.rfft(values, axis=0)
    phases = np.exp(1j * shift * np.arange(len(harmonics))).reshape(-1, *[1] * (values.ndim - 1))
    return np.fft.irfft(harmonics * phases, count, axis=0) * (count / len(values))


def _derivative(values: Floats) -> Floats:
    harmonics = np.fft.rfft(values, axis=0)
    return np.fft.irfft(harmonics * 1j * np.arange(len(harmonics))[:, None], len(values), axis=0)


def _moved(values: Floats, angle: float, count: int) -> Floats:
    """K(θ + angle) − K(θ), without the subtraction."""
    harmonics = np.fft.rfft(values, axis=0)
    factors = np.expm1(1j * angle * np.arange(len(harmonics)))[:, None]
    return np.fft.irfft(harmonics * factors, count, axis=0) * (count / len(values))


class Circle(Loop):
    birth = "neimark-sacker"
    smallest = 2e-3  # Smaller steps would only creep up to the edge of a resonance.

    @property
    def most(self) -> int:
        """The most nodes, an odd number."""
        return max(17, MAX_UNKNOWNS // self.system.size) | 1

    def counts(self, needed: int) -> Sequence[int]:
        wanted = 2 * needed + 7, 6 * needed + 7, 17, 20 * needed + 1
        return list(dict.fromkeys(min(count, self.most) for count in wanted))

    def anchor(self, u: Floats) -> None:
        """The phase condition: the nodes don't slide along the guess."""
        along = _derivative(u[:-2].reshape(self.count(u), -1)).ravel()
        self._phase = along / np.linalg.norm(along)
        self._reference = u[:-2]

    def _rotation(self, u: Floats) -> float:
        """ρ, the angle of one step."""
        return 2 * np.pi / self.turn(u)

    def _resampled(self, u: Floats, count: int) -> Floats:
        return self.centre + resampled(self.nodes(u) - self.centre, count)

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        count, size = self.count(u), self.system.size
        angle = self._rotation(u)
        nodes = self.nodes(u)
        system = self.system.at(self.parameters(u))
        offsets = u[:-2].reshape(count, size)
        moved = _moved(offsets, angle, count)

        jacobian = np.zeros((len(u) - 1, len(u)))
        column = _moved(np.eye(count, 1), angle, count)[:, 0]
        circulant = sliding_window_view(-np.r_[column[1:], column], count)[:, ::-1]
        for k in range(size):
            jacobian[k:-1:size, k:-2:size] = circulant
        rows = np.arange(count * size).reshape(count, size)
        jacobian[rows[:, :, None], rows[:, None, :]] += system.jacobian(nodes)
        jacobian[:-1, -2] = _derivative(offsets + moved).ravel() * (angle / TURN_WEIGHT)
        if self.span:
            pace = self.span.slope(u[-1]) / self.unit(count)
            jacobian[:-1, -1] = system.sensitivity(nodes)[..., self.index].ravel() * pace
        jacobian[-1, :-2] = self._phase
        residual = (system.motion(nodes) / self.unit(count) - moved).ravel()
        return np.append(residual, self._phase @ (u[:-2] - self._reference)), jacobian

    @cached_property
    def _refiner(self) -> "Refiner":
        from .refinement import Refiner

        return Refiner()

    def solve(self, jacobian: Floats, border: Floats, right: Floats) -> Floats:
        quick = self._refiner(jacobian, border, right) if len(border) > _LARGE_SYSTEM else None
        return super().solve(jacobian, border, right) if quick is None else quick

    def misfit(self, u: Floats) -> float:
        """Between the nodes too, where the equations were not imposed."""
        count, n = 2 * self.count(u) + 1, self.system.n
        motion = self.system.compiled(self._resampled(u, count), self.parameters(u))
        error = np.abs(motion - _moved(self.nodes(u) - self.centre, self._rotation(u), count)).max(axis=0)
        # z and each block of memory are judged against their own motion, which may be no more than rounding.
        sizes = np.abs(motion).max(axis=0).reshape(-1, n).max(axis=1).repeat(n)
        return float((error / (sizes + 1e-12 * sizes.max())).max())

    def _with_nodes(self, found: Solution, count: int) -> Solution | None:
        u, before = found.u, self.count(found.u)
        slope = resampled(found.tangent[:-2].reshape(before, -1), count).ravel() * (before / count) ** 0.5
        guess = self.packed(self._resampled(u, count), self.turn(u), u[-1])
        return correct(self, guess, np.r_[slope, found.tangent[-2:]])

    def accept(self, found: Solution) -> Solution | None:
        """It comes with as many more harmonics as it needs."""
        best = self.misfit(found.u)
        while best > RESIDUAL and (count := self.count(found.u)) < self.most:
            factor = 1.4 if best < LOOSEST else 2
            better = self._with_nodes(found, min(self.most, int(count * factor) | 1))
            # Near a resonance, more harmonics can do harm.
            if better is None or not (residual := self.misfit(better.u)) < 0.7 * best:
                break
            found, best = better, residual
        self.exhausted = not best <= LOOSEST and self.count(found.u) == self.most
        return found if best <= LOOSEST else None

    def hop(self, last: Solution, step: float) -> Solution | None:
        """Over a narrow resonance. Its neighbourhood bends the tangent, so only the parameter is moved."""
        if self.exhausted:
            return None
        forward = np.copysign(axis(last.u), last.tangent[-1])
        for distance in step * np.array(_HOPS):
            found = correct(self, last.u + distance * forward, forward)
            if found and length(found.u - last.u) < _STEEPEST_HOP * distance and (beyond := self.settled(found)):
                return beyond
        return None

    def normal_rate(self, u: Floats) -> float:
        """The top Lyapunov exponent across the circle."""
        nodes = self._resampled(u, 2 * self.count(u) + 1)
        slopes = self.system.at(self.parameters(u)).jacobian(nodes)
        if not self.planar:
            return _birkhoff_rate(nodes, slopes, self._rotation(u))
        # Along the circle nothing grows, so all of the change in area is across it.
        change = slopes[:, 0, 0] + slopes[:, 1, 1] + np.linalg.det(slopes)
        return float(np.where(change > -1, np.log1p(change), np.log(np.abs(1 + change))).mean())

    def describe(self, u: Floats) -> Cycle:
        rate, turn = self.normal_rate(u), self.turn(u)
        points = DEGREE * max(26, self.count(u) // 2)
        (geometry,) = Arcs.of(self._resampled(u, points)[:, : self.system.n]).geometries()
        return Cycle(
            method=self.label,
            model=self.system.model,
            attracting=attracts(rate * turn, GROWTH_ERROR if self.planar else _AVERAGE_ERROR),
            steps_per_turn=turn,
            period=None,
            rate=rate,
            multipliers=None,
            residual=self.misfit(u),
            value=self.value(u),
            **geometry,
        )


def _birkhoff_rate(nodes: Floats, slopes: Floats, angle: float) -> float:
    """The weighted Birkhoff average of the growth of a departure, less its part along the circle."""
    count, size = nodes.shape
    stride = 1
    while angle * stride < 0.1 and np.abs(slopes).max() < 3:  # Slow rotation is taken many steps at a time.
        later = resampled(slopes, count, angle * stride)
        slopes = slopes + later + later @ slopes
        stride *= 2
    samples = 64 * int(np.clip(3 / (angle * stride), 16, _AVERAGE_WORK / (64 * count * size**2) + 16))
    waves = np.exp(1j * np.outer(angle * stride * np.arange(samples + 1), np.arange(count // 2 + 1)))
    waves[:, 1:] *= 2

    def along_orbit(values: Floats) -> Floats:
        harmonics = np.fft.rfft(values.reshape(count, -1), axis=0) / count
        return (waves @ harmonics).real.reshape(-1, *values.shape[1:])

    tangents = along_orbit(_derivative(nodes))[1:, :, None]
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    matrices = np.eye(size) + along_orbit(slopes)[:-1]
    matrices -= tangents @ (tangents.swapaxes(1, 2) @ matrices)
    fours = matrices.reshape(-1, 4, size, size)  # Multiplied in a batch, which shortens the loop below.
    vector = np.cos(np.arange(size))
    stretches = []
    for block in fours[:, 3] @ fours[:, 2] @ fours[:, 1] @ fours[:, 0]:
        vector = block @ vector
        stretches.append((vector @ vector) ** 0.5 + TINY)
        vector /= stretches[-1]
    return float(weights(len(stretches)) @ np.log(stretches) / (4 * stride))
