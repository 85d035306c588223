"""Growth rates of a linearised system, with their errors, and the verdict they support."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .arrays import Complexes, Floats
from .tolerances import EPS

_FASTEST = -40.0  # A multiplier of 0 gets this growth rate, so that rates can be subtracted.
Verdict = Literal["attracting", "unstable", "neutral", "undecided"]


def growth_of(eigenvalues: Any, discrete: bool) -> Any:
    """log|1 + μ| for a map, without forming 1 + μ where μ is small; Re μ for a flow."""
    if not discrete:
        return eigenvalues.real
    with np.errstate(all="ignore"):
        size = np.abs(eigenvalues)
        small = np.log1p(2 * eigenvalues.real + size**2) / 2
        return np.maximum(np.where(size < 0.5, small, np.log(np.abs(1 + eigenvalues))), _FASTEST)


@dataclass(frozen=True)
class Spectrum:
    """Eigenvalues of the motion's Jacobian, fastest growing first. Leading axes are a batch."""

    eigenvalues: Complexes
    growth: Floats
    error: Floats
    discrete: bool

    @classmethod
    def of(cls, matrices: Floats, discrete: bool, nearby: Callable[[], Floats] | None = None) -> "Spectrum":
        """`nearby` gives the matrices at a point as far away as the point's own error."""
        eigenvalues, growth = _sorted(matrices, discrete)
        scale = np.abs(eigenvalues).max(axis=-1, keepdims=True, initial=0)
        with np.errstate(all="ignore"):
            error = 8 * EPS * scale / (np.maximum(np.abs(1 + eigenvalues), 1e-3) if discrete else np.ones(growth.shape))
        # Ill-conditioned eigenvalues move by far more than rounding, so doubtful signs are put to the test.
        doubtful = (np.abs(growth) <= 1e-3 * (np.minimum(scale, 10) if discrete else scale)).any(axis=-1)
        if doubtful.any():
            trials = [matrices, matrices if nearby is None else nearby()]
            random = np.random.default_rng(0)
            for trial in trials:
                shaken = trial[doubtful] * (1 + 8 * EPS * random.uniform(-1, 1, matrices.shape[-2:]))
                error[doubtful] += 4 * np.abs(_sorted(shaken, discrete)[1] - growth[doubtful])
        return cls(eigenvalues, growth, error, discrete)

    @property
    def signs(self) -> NDArray[np.int_]:
        """Of each growth rate: 0 where it is within its error of zero, or not a number."""
        return (self.growth > self.error).astype(int) - (self.growth < -self.error)

    @property
    def multipliers(self) -> Complexes:
        return 1 + self.eigenvalues if self.discrete else self.eigenvalues

    @property
    def rate(self) -> float:
        """−∞ where no variable is free, or a map lands on the point exactly."""
        instant = not self.growth.size or (self.discrete and self.growth[0] <= _FASTEST)
        return -np.inf if instant else float(self.growth[0])

    @property
    def verdict(self) -> Verdict:
        """To first order."""
        if (self.signs > 0).any():
            return "unstable"
        if (self.signs < 0).all():
            return "attracting"
        sharp = self.error[self.signs == 0] <= 1e-6 * np.abs(self.eigenvalues).max()
        return "neutral" if sharp.all() else "undecided"

    @property
    def still(self) -> int:
        """How many modes neither move nor turn."""
        return int(((self.signs == 0) & (np.abs(self.eigenvalues) <= 4 * self.error)).sum())


def _sorted(matrices: Floats, discrete: bool) -> tuple[Complexes, Floats]:
    finite = np.asarray(np.isfinite(matrices).all(axis=(-1, -2)))
    eigenvalues = np.linalg.eigvals(np.where(finite[..., None, None], matrices, 0)).astype(complex)
    eigenvalues[~finite] = np.nan
    growth = growth_of(eigenvalues, discrete)
    order = np.lexsort((-eigenvalues.imag, -growth), axis=-1)
    return np.take_along_axis(eigenvalues, order, -1), np.take_along_axis(growth, order, -1)


def as_increment(matrix: Floats, discrete: bool) -> Floats:
    """A map's increment as it is; for a flow its Cayley transform, which has the same Lyapunov functions."""
    if discrete or not matrix.any():
        return matrix
    half = matrix / (4 * np.linalg.norm(matrix, 2))
    return 2 * np.linalg.solve(np.eye(len(matrix)) - half, half).astype(float)


def contracting_norm(matrix: Floats, discrete: bool) -> Floats:
    """A P ≻ 0 whose norm falls along an attracting linear system: the sum of (Aᵏ)ᵀAᵏ, by doubling."""
    matrix = as_increment(matrix, discrete)
    norm = identity = np.eye(len(matrix))
    for _ in range(80):
        power = identity + matrix
        norm = norm + power.T @ norm @ power
        matrix = 2 * matrix + matrix @ matrix
        if np.abs(power).max() < 1e-9:
            break
    return (norm + norm.T) / (2 * np.abs(norm).max())
