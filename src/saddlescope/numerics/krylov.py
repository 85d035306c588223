"""Eigenvalues of a matrix that is known only by its products, each with its residual."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Complexes, Floats

_DEPENDENT = 1e-10  # Of the largest singular value: the imaginary part of a real vector is rounding, far below this.
Product = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Ritz:
    values: Complexes
    residuals: Floats
    """‖Av − λv‖ for the unit vector v of each value."""
    coordinates: Complexes
    """Those vectors, as columns, in the Arnoldi basis."""


class Arnoldi:
    """A basis V with A Vᵀ = Vᵀ H + f bᵀ, grown one product at a time. One pass finds every edge of the spectrum."""

    def __init__(self, product: Product, start: Floats, room: int) -> None:
        """`room` is the largest basis that will be held; it has the type of `start`."""
        self.product, self.room = product, min(room, len(start))
        self._basis = np.empty((self.room + 1, len(start)), start.dtype)
        self._basis[0] = start / np.linalg.norm(start)
        self._h = np.zeros((self.room + 1, self.room))
        self.size = self.products = 0

    @property
    def basis(self) -> Floats:
        return self._basis[: self.size]

    @property
    def matrix(self) -> Floats:
        """H, the projection of A on the basis."""
        return self._h[: self.size, : self.size]

    @property
    def leak(self) -> Floats:
        """bᵀ, as one row: how much of each product leaves the basis."""
        return self._h[self.size : self.size + 1, : self.size]

    def extend(self, steps: int) -> None:
        for k in range(self.size, min(self.size + steps, self.room)):
            w = np.array(self.product(self._basis[k]), dtype=self._basis.dtype)
            self._h[: k + 1, k], length = orthogonalise(w, self._basis[: k + 1])
            self._h[k + 1, k], self.size, self.products = length, k + 1, self.products + 1
            if length <= 10 * np.finfo(w.dtype).eps * np.abs(self._h[: k + 1]).max():
                # The subspace is invariant, so the rest of the spectrum needs a fresh direction.
                w = np.random.default_rng(self.products).normal(size=len(w)).astype(w.dtype)
                self._h[k + 1, k], length = 0, orthogonalise(w, self._basis[: k + 1])[1]
            self._basis[k + 1] = w / (length or 1)

    def ritz(self) -> Ritz:
        values, coordinates = np.linalg.eig(self.matrix)
        return Ritz(values.astype(complex), np.abs(self._h[self.size, : self.size] @ coordinates), coordinates)

    def vectors(self, coordinates: Complexes) -> Complexes:
        """The Ritz vectors with these coordinates, as rows."""
        real, imaginary = (
            part.T.astype(self._basis.dtype) @ self.basis for part in (coordinates.real, coordinates.imag)
        )
        return real + 1j * imaginary

    def restart(self, coordinates: Complexes) -> None:
        """Make room, keeping the real span of these Ritz vectors (a thick restart)."""
        span = real_span(coordinates)
        count, last = span.shape[1], self.size
        h = np.vstack([span.T @ self.matrix @ span, self._h[last, :last] @ span])
        self._basis[:count] = span.T.astype(self._basis.dtype) @ self.basis
        self._basis[count], self._h[:] = self._basis[last], 0
        self._h[: count + 1, :count], self.size = h, count


def orthogonalise(w: Floats, known: Floats) -> tuple[Floats, float]:
    """In place: the coefficients taken out, and the length that is left. A second pass undoes cancellation."""
    total, length = np.zeros(len(known)), float(np.linalg.norm(w))
    for again in range(3):
        part = known @ w
        w -= part @ known
        total, before, length = total + part, length, float(np.linalg.norm(w))
        if length > (0.5 if again else 0.9) * before:
            break
    return total, length


def real_span(columns: Any) -> Floats:
    """An orthonormal basis of the real and imaginary parts of some vectors."""
    left, sizes, _ = np.linalg.svd(np.hstack([columns.real, columns.imag]), full_matrices=False)
    return left[:, sizes > _DEPENDENT * sizes.max(initial=0)]
