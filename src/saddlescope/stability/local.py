"""One system at one stationary point: its spectrum, its verdict, and the values of a parameter that make it stable."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..numerics.arrays import Complexes, Floats
from ..numerics.crossings import Scan
from ..numerics.spectrum import Spectrum, Verdict
from ..systems import Map, System, primary
from ..systems.linear import field_jacobian, linearised
from .stationary import Stationary

Interval = tuple[float, float]


def free_part(matrices: Floats, free: NDArray[np.bool_]) -> Floats:
    """Without the variables that a bound holds; a method's memory is always free."""
    if free.all():
        return matrices
    keep = np.flatnonzero(np.r_[free, np.ones(matrices.shape[-1] - len(free), bool)])
    return matrices[..., keep[:, None], keep]


@dataclass(frozen=True)
class Local:
    system: System
    point: Stationary

    @cached_property
    def state(self) -> Floats:
        return self.system.rest(self.point.z)

    @cached_property
    def free(self) -> NDArray[np.bool_]:
        """Of the whole state."""
        return np.r_[self.point.free, np.ones(self.system.size - self.system.n, bool)]

    def _linearised(self, system: System, z: Floats) -> Floats:
        return free_part(
            system.jacobian(system.rest(z)) if self.point.spurious else linearised(system, z), self.point.free
        )

    @cached_property
    def matrix(self) -> Floats:
        """The motion's Jacobian on the free variables."""
        return self._linearised(self.system, self.point.z)

    def nearby(self, system: System) -> Floats:
        """The same, as far away as the point's own error."""
        return self._linearised(system, self.point.z + self.point.error)

    def spectrum_at(self, system: System) -> Spectrum:
        """For this system at other values of the method's parameters."""
        matrix = self.matrix if system is self.system else self._linearised(system, self.point.z)
        return Spectrum.of(matrix, system.model == "map", lambda: self.nearby(system))

    @cached_property
    def spectrum(self) -> Spectrum:
        return self.spectrum_at(self.system)

    @cached_property
    def _drift(self) -> Floats:
        """The method's motion at the point, and on either side of it. Its ODE rests wherever it does."""
        system = self.system if self.point.spurious else primary(self.system.game, self.system.method).at(self.system.p)
        state = system.rest(self.point.z)
        beside = np.r_[1e-4 + 1e-8 * np.abs(self.point.z) + 1e4 * self.point.error, np.zeros(system.size - system.n)]
        return system.motion(state + np.outer([0, -1, 1], beside * np.cos(np.arange(system.size))))

    @cached_property
    def rests(self) -> bool:
        """Whether the system stays at the point. A user's method needn't, nor need one that uses J on a bound."""
        here, beside = np.abs(self._drift[0]), np.abs(np.nan_to_num(self._drift[1:]))
        n = self.system.n
        return not (here[:n].max() > 1e-3 * beside[:, :n].max() or here.max() > 1e-3 * beside.max() + 1e-14)

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.matrix).all())

    @property
    def residual(self) -> float | None:
        """Of the leading eigenvalue, if it was found by iteration."""
        return None

    @property
    def steps_error(self) -> float:
        """The relative error of the ends of the stable steps, beyond rounding."""
        return 0.0

    def eigenvectors(self, eigenvalue: complex) -> tuple[complex, Complexes, Complexes]:
        """The eigenvalue nearest to this one, with the eigenvectors of the matrix and of its transpose."""
        (values, right), (others, left) = np.linalg.eig(self.matrix), np.linalg.eig(self.matrix.T)
        i = np.abs(values - eigenvalue).argmin()
        return complex(values[i]), right[:, i], left[:, np.abs(others - values[i]).argmin()]

    def response(self, shift: complex, forcing: Complexes) -> Complexes:
        """(shift − matrix)⁻¹ forcing."""
        try:
            return np.linalg.solve(shift * np.eye(len(self.matrix)) - self.matrix, forcing)
        except np.linalg.LinAlgError:
            return forcing * np.nan

    @cached_property
    def judgement(self) -> tuple[Verdict, str | None]:
        """The verdict, and a reason wherever the spectrum alone doesn't give it."""
        if self.point.obstacle:
            return "undecided", self.point.obstacle
        if not (self.finite and np.isfinite(self._drift[0]).all()):
            return "undecided", "the step is not finite here, or its inner solve fails"
        if isinstance(self.system, Map) and not self.system.forgets:
            return "undecided", "the method's memory doesn't fade, so what it does here depends on its past"
        if not self.rests:
            return "unstable", "the method moves on from this point, although it is stationary"
        spectrum, linear = self.spectrum, self.system.affine
        if spectrum.verdict in ("neutral", "undecided") and linear and self._shears():
            return "unstable", "a repeated neutral mode grows in proportion to time"
        if spectrum.verdict == "undecided":
            return "undecided", "the leading growth rate is within its error of zero"
        if self.point.degenerate and spectrum.verdict == "attracting":
            return "undecided", "the Jacobian is singular within the error of the point"
        if spectrum.verdict != "neutral":
            return spectrum.verdict, None
        if spectrum.still > self.point.dimension:
            return "undecided", "a mode is still to within rounding, so the linearisation doesn't decide"
        if self.point.dimension == (spectrum.signs == 0).sum():
            return "neutral", "runs from nearby converge to the continuum, though not to this point of it"
        if self.point.dimension:
            return "neutral", "nothing pulls it back along the continuum"
        return (
            "neutral",
            None if linear else "this holds to first order; higher-order terms may slowly attract or repel",
        )

    def _shears(self) -> bool:
        """Whether a neutral eigenvalue is defective."""
        matrix, spectrum = self.matrix, self.spectrum
        critical, scale = spectrum.eigenvalues[spectrum.signs == 0], np.abs(matrix).max()
        for value in critical:
            cluster = critical[np.abs(critical - value) <= 1e-7 * np.abs(spectrum.eigenvalues).max()]
            if len(cluster) > 1:
                singular = np.linalg.svd(matrix - cluster.mean() * np.eye(len(matrix)), compute_uv=False)
                if singular[-len(cluster)] > 1e-4 * scale:
                    return True
        return False

    @cached_property
    def natural_steps(self) -> Interval:
        """The steps between which the game's modes can change stability: about 1/‖J‖ to ‖J⁻¹‖."""
        system = self.system
        jacobian = free_part(field_jacobian(system.game)(self.point.z, system.values), self.point.free)
        sizes = np.linalg.svd(np.nan_to_num(jacobian), compute_uv=False)
        sizes = sizes[sizes > 1e-15 * sizes.max(initial=0)]
        step, ratio = system.p[system.step_index : system.step_index + 2]
        if not sizes.size:
            return step, step
        # Methods that use JᵀF or a small eps have scales of their own, which the step's Jacobian shows.
        gain = np.abs(
            self._linearised(system.changed(system.step_index, 1e-9 / sizes[0]), self.point.z)[: self.point.free.sum()]
        )
        own = 1e-9 / sizes[0] / gain[:, : len(gain)].max() if gain[:, : len(gain)].max() > 0 else step
        return min(1 / sizes[0] / max(ratio, 1), step, own), max(1 / sizes[-1] / min(ratio, 1), step, own)

    def scan(self, index: int, dense: Interval) -> "Stability":
        """Stability over every positive value of one parameter, sampled most closely around `dense`."""
        low, high = np.log(dense[0]) - 4, np.log(dense[1]) + 3
        count = int(np.clip((high - low) * (8 if self.system.size <= 20 else 4), 30, 240))
        tails = np.cumsum(np.geomspace(0.5, 7, 10))
        places = np.r_[low - tails[::-1], np.linspace(low, high, count), high + tails[:-1]]
        return Stability(self, index, places)

    @cached_property
    def steps(self) -> "Stability":
        return self.scan(self.system.step_index, self.natural_steps)


class Stability:
    """The leading growth rate against the logarithm of one parameter."""

    def __init__(self, local: Local, index: int, places: Floats) -> None:
        self._local, self._index = local, index
        self._scan = Scan(self._sample, np.union1d(places, np.log(local.system.p[index])), leading=True)

    def _sample(self, places: Floats) -> Spectrum:
        return self._local.spectrum_at(self._local.system.changed(self._index, np.exp(places)))

    @cached_property
    def intervals(self) -> list[Interval]:
        """Where the point attracts. Beyond the last decided sample, its verdict is taken to continue."""
        signs = self._scan.spectrum.signs
        decided = signs[signs[:, 0] != 0, 0] if signs.shape[1] else np.array([-1])
        if not decided.size:
            return []
        edges = [0.0, *(float(np.exp(c.at)) for c in self._scan.crossings), np.inf]
        return list(pairwise(edges))[int(decided[0] > 0) :: 2]

    @cached_property
    def fastest(self) -> tuple[float, float] | None:
        """The value with the lowest growth rate, and that rate; None if there is no finite best."""
        if not self.intervals or not self._scan.spectrum.growth.shape[1]:
            return None
        t, growth = self._scan.places, np.nan_to_num(self._scan.spectrum.growth[:, 0], nan=np.inf)
        if growth[-1] <= growth.min() + 1e-7 * abs(growth.min()):
            return None
        for _ in range(12):
            best = int(np.argmin(growth))
            t = np.union1d(np.linspace(t[max(best - 1, 0)], t[min(best + 1, len(t) - 1)], 8), t[best])
            growth = np.nan_to_num(self._sample(t).growth[:, 0], nan=np.inf)
        return float(np.exp(t[np.argmin(growth)])), float(growth.min())


def agreement(a: list[Interval], b: list[Interval]) -> list[Interval]:
    """Where two sets of intervals on (0, ∞) both hold or both don't."""
    edges = sorted({0.0, np.inf, *(edge for interval in a + b for edge in interval)})
    agreed: list[Interval] = []
    for low, high in pairwise(edges):
        same = len({any(x <= low and high <= y for x, y in side) for side in (a, b)}) == 1
        if same or high - low <= 1e-9 * low:
            start = agreed.pop()[0] if agreed and agreed[-1][1] == low else low
            agreed.append((start, high))
    return [(low, high) for low, high in agreed if high - low > 1e-9 * low]
