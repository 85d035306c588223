"""A map's invariant circle: a Fourier series K with g(K(θ)) = K(θ + ρ), which gains harmonics as it needs them."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..fates.averages import weights
from ..numerics.arrays import Floats
from ..numerics.continuation import Solution, correct
from .arcs import DEGREE, Arcs
from .loops import LOOSEST, TURN_WEIGHT, Cycle, Loop

if TYPE_CHECKING:
    from .refinement import Refiner

RESIDUAL = 1e-9
"""The aim; where the largest system allowed can't reach it, up to LOOSEST is accepted."""
MAX_UNKNOWNS = 2600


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
    smallest = 2e-3  # Smaller steps would only creep up to the edge of a resonance.

    @property
    def most(self) -> int:
        return max(17, MAX_UNKNOWNS // self.system.size) | 1

    def counts(self, needed: int) -> Sequence[int]:
        wanted = 2 * needed + 7, 6 * needed + 7, 17, 20 * needed + 1
        return list(dict.fromkeys(min(count, self.most) for count in wanted))

    def anchor(self, u: Floats) -> None:
        along = _derivative(u[:-2].reshape(self.count(u), -1)).ravel()
        self._phase, self._reference = along / np.linalg.norm(along), u[:-2]

    def evaluate(self, u: Floats) -> tuple[Floats, Floats]:
        count, size, angle = self.count(u), self.system.size, 2 * np.pi / self.turn(u)
        nodes, system = self.nodes(u), self.system.at(self.parameters(u))
        offsets = u[:-2].reshape(count, size)
        moved, slopes = _moved(offsets, angle, count), system.jacobian(nodes)
        jacobian = np.zeros((len(u) - 1, len(u)))
        column = _moved(np.eye(count, 1), angle, count)[:, 0]
        circulant = sliding_window_view(-np.r_[column[1:], column], count)[:, ::-1]
        for k in range(size):
            jacobian[k:-1:size, k:-2:size] = circulant
        rows = np.arange(count * size).reshape(count, size)
        jacobian[rows[:, :, None], rows[:, None, :]] += slopes
        jacobian[:-1, -2] = _derivative(offsets + moved).ravel() * (angle / TURN_WEIGHT)
        if self.span:
            jacobian[:-1, -1] = system.sensitivity(nodes)[..., self.index].ravel() * (
                self.span.slope(u[-1]) / self.unit(count)
            )
        jacobian[-1, :-2] = self._phase
        residual = (system.motion(nodes) / self.unit(count) - moved).ravel()
        return np.append(residual, self._phase @ (u[:-2] - self._reference)), jacobian

    @cached_property
    def _refiner(self) -> "Refiner":
        from .refinement import Refiner

        return Refiner()

    def solve(self, jacobian: Floats, border: Floats, right: Floats) -> Floats:
        quick = self._refiner(jacobian, border, right) if len(border) > 800 else None
        return super().solve(jacobian, border, right) if quick is None else quick

    def misfit(self, u: Floats) -> float:
        """Between the nodes too, where the equations were not imposed."""
        nodes, count = self.nodes(u), 2 * self.count(u) + 1
        motion = self.system.compiled(self.centre + resampled(nodes - self.centre, count), self.parameters(u))
        error = np.abs(motion - _moved(nodes - self.centre, 2 * np.pi / self.turn(u), count)).max(axis=0)
        sizes = np.abs(motion).max(axis=0).reshape(-1, self.system.n).max(axis=1).repeat(self.system.n)
        return float((error / (sizes + 1e-12 * sizes.max())).max())

    def accept(self, found: Solution) -> Solution | None:
        best = self.misfit(found.u)
        while best > RESIDUAL and (count := self.count(found.u)) < self.most:
            u, tangent, finer = found.u, found.tangent, min(self.most, int(count * (1.4 if best < 1e-6 else 2)) | 1)
            slope = resampled(tangent[:-2].reshape(count, -1), finer).ravel() * (count / finer) ** 0.5
            guess = self.packed(self.centre + resampled(self.nodes(u) - self.centre, finer), self.turn(u), u[-1])
            better = correct(self, guess, np.r_[slope, tangent[-2:]])
            # Near a resonance, more harmonics can do harm.
            if better is None or not (residual := self.misfit(better.u)) < 0.7 * best:
                break
            found, best = better, residual
        self.exhausted = not best <= LOOSEST and self.count(found.u) == self.most
        return found if best <= LOOSEST else None

    def normal_rate(self, u: Floats) -> float:
        """The top Lyapunov exponent across the circle, averaged along its rotation."""
        angle, size, count = 2 * np.pi / self.turn(u), self.system.size, 2 * self.count(u) + 1
        nodes = self.centre + resampled(self.nodes(u) - self.centre, count)
        slopes, steps = self.system.at(self.parameters(u)).jacobian(nodes), 1
        if size == 2:  # Along the circle nothing grows, so all of the change in area is across it.
            change = slopes[:, 0, 0] + slopes[:, 1, 1] + np.linalg.det(slopes)
            return float(np.where(change > -1, np.log1p(change), np.log(np.abs(1 + change))).mean())
        while angle * steps < 0.1 and np.abs(slopes).max() < 3:  # Slow rotation is taken many steps at a time.
            later = resampled(slopes, count, angle * steps)
            slopes, steps = slopes + later + later @ slopes, 2 * steps
        length = 64 * int(np.clip(3 / (angle * steps), 16, 2e7 / (64 * count * size**2) + 16))
        waves = np.exp(1j * np.outer(angle * steps * np.arange(length + 1), np.arange(count // 2 + 1)))
        waves[:, 1:] *= 2

        def along_orbit(values: Floats) -> Floats:
            harmonics = np.fft.rfft(values.reshape(count, -1), axis=0) / count
            return (waves @ harmonics).real.reshape(-1, *values.shape[1:])

        tangents = along_orbit(_derivative(nodes))[1:, :, None]
        tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
        matrices = np.eye(size) + along_orbit(slopes)[:-1]
        matrices -= tangents @ (tangents.swapaxes(1, 2) @ matrices)
        blocks = matrices.reshape(-1, 4, size, size)
        vector, logs = np.cos(np.arange(size)), []
        for block in blocks[:, 3] @ blocks[:, 2] @ blocks[:, 1] @ blocks[:, 0]:
            vector = block @ vector
            logs.append(stretch := (vector @ vector) ** 0.5 + 1e-300)
            vector /= stretch
        return float(weights(len(logs)) @ np.log(logs) / (4 * steps))

    def describe(self, u: Floats) -> Cycle:
        rate, turn, n = self.normal_rate(u), self.turn(u), self.system.n
        points = DEGREE * max(26, self.count(u) // 2)
        (measures,) = Arcs.of(self.centre[:n] + resampled((self.nodes(u) - self.centre)[:, :n], points)).geometries()
        return self.cycle(
            u, rate * turn, 1e-8 if self.system.size == 2 else 2e-5, steps_per_turn=turn, period=None, rate=rate,
            multipliers=None, residual=self.misfit(u), **measures,
        )  # fmt: skip
