"""Both ends of a spectrum, the largest eigenvalue and the leftmost, from one Arnoldi pass."""

from dataclasses import dataclass

import numpy as np

from ..numerics.arrays import Complexes, Floats
from ..numerics.krylov import Arnoldi, Product


@dataclass(frozen=True)
class Ends:
    values: Complexes
    """All the Ritz values, largest first."""
    residuals: Floats

    def reported(self, eps: float) -> tuple[Complexes, Floats]:
        """The two ends and what else converged, with residuals. Rounding is not allowed to give a zero a sign."""
        size, real, imaginary = np.abs(self.values).max(), self.values.real, self.values.imag
        keep = (self.residuals <= eps**0.5 * size) | (np.abs(self.values) == size) | (real == real.min())
        real, imaginary = (np.where(np.abs(part) <= 16 * eps * size, 0, part) for part in (real, imaginary))
        return (real + 1j * imaginary)[keep], self.residuals[keep]


def ends(product: Product, start: Floats, budget: int, tolerance: float, room: int = 200, least: int = 8) -> Ends:
    """Stop when both ends have residuals below `tolerance` times the largest eigenvalue, or at `budget` products.

    The first `least` products are always taken, for the eigenvalues between the ends.
    """
    arnoldi = Arnoldi(product, start, min(room, budget))
    while True:
        # Looking is an eigenproblem of its own, so a large basis is looked at less often.
        arnoldi.extend(min(max(1 + arnoldi.size // 30, least - arnoldi.products), budget - arnoldi.products))
        ritz = arnoldi.ritz()
        large, left = np.argsort(-np.abs(ritz.values)), np.argsort(ritz.values.real)
        settled = ritz.residuals[[large[0], left[0]]].max() <= tolerance * abs(ritz.values[large[0]])
        if settled or arnoldi.products >= budget or arnoldi.size == len(start):
            return Ends(ritz.values[large], ritz.residuals[large])
        if arnoldi.size == arnoldi.room:
            arnoldi.restart(ritz.coordinates[:, np.union1d(large[: room // 10], left[: room // 5])])
