"""Iterative solves with a matrix that is known by its products: the leading eigenvalue, and a linear system."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator, gmres

from .arrays import Complexes, Floats
from .krylov import Arnoldi, Product
from .tolerances import EPS

Score = Callable[[Complexes], Floats]
Vector: TypeAlias = NDArray[Any]
"""Real or complex."""
ROOM = 60
"""Vectors in an Arnoldi basis."""
MOST_PRODUCTS = 900
SURE = 0.05
"""A growth rate's sign is taken as known when its error is below this fraction of it."""
_STRIDE = 10  # products between looks at the Ritz values
_GMRES_NUMBERS = 2**25  # in its basis: 256 MB


@dataclass(frozen=True)
class Leading:
    """The Ritz values with the highest score, best first. `vector` belongs to the first."""

    values: Complexes
    residuals: Floats
    error: float
    """Of the first: its residual, times its condition number in the projected matrix."""
    vector: Complexes


def leading(
    product: Product, start: Floats, score: Score, goal: float = np.inf, patience: int = 2 * ROOM, insist: bool = True
) -> Leading:
    """Until the first value's sign is sure; and for up to `patience` products, until its error is below `goal`.

    Unless it is to `insist`, it stops after those products even if the sign is not sure.
    """
    arnoldi = Arnoldi(product, start, ROOM)
    arnoldi.extend(_STRIDE)
    while True:
        arnoldi.extend(_STRIDE)
        if not np.isfinite(arnoldi.matrix).all():
            return Leading(
                values=np.full(1, np.nan + 0j), residuals=np.full(1, np.inf), error=np.inf, vector=start + 0j
            )
        ritz = arnoldi.ritz()
        scores = score(ritz.values)
        order = np.lexsort((-ritz.values.imag, -scores))
        first = order[0]
        rounding = 64 * EPS * np.abs(ritz.values).max()
        error = float((ritz.residuals[first] + rounding) * np.linalg.norm(np.linalg.pinv(ritz.coordinates)[first]))

        # An outlier converges early, so a value behind it whose error reaches past it may yet take the lead.
        mark = scores[first] + error if insist else 0 if scores[first] < 0 else np.inf
        rivals = arnoldi.products < ROOM and (scores + ritz.residuals > mark).any()
        sure = (error <= SURE * abs(scores[first]) or ritz.residuals[first] <= rounding) and not rivals
        may_give_up = sure or not insist or abs(scores[first]) < goal < np.inf
        exhausted = arnoldi.products >= MOST_PRODUCTS or arnoldi.size == len(start)
        if (sure and error <= goal) or (may_give_up and arnoldi.products >= patience) or exhausted:
            (vector,) = arnoldi.vectors(ritz.coordinates[:, order[:1]])
            shown = order[:6]
            return Leading(values=ritz.values[shown], residuals=ritz.residuals[shown], error=error, vector=vector)
        if arnoldi.size + _STRIDE > arnoldi.room:
            arnoldi.restart(ritz.coordinates[:, order[: ROOM // 3]])


def lowest(values: Complexes) -> Floats:
    """The score that picks out the lowest real part."""
    return -values.real


def random_start(size: int, near: Complexes | None = None, share: float = 1e-3) -> Floats:
    """Near a known vector, but with enough of every other direction for a new leader to show."""
    noise = np.random.default_rng(0).normal(size=size) / size**0.5
    if near is None:
        return noise
    both = near.real + near.imag
    return both / np.linalg.norm(both) + share * noise


def attempt(
    product: Callable[[Vector], Vector], b: Vector, tolerance: float, restarts: int | None = None
) -> tuple[Vector, bool]:
    """GMRES's best u with product(u) = b, and whether it meets the tolerance."""
    if not b.any():
        return b, True
    # GMRES stalls on a rotation when it restarts, so it keeps as long a basis as memory allows.
    basis = int(np.clip(_GMRES_NUMBERS // len(b), ROOM, MOST_PRODUCTS // 2))
    operator = LinearOperator((len(b), len(b)), matvec=product, dtype=b.dtype)
    u, failed = gmres(operator, b, rtol=tolerance, restart=basis, maxiter=restarts or MOST_PRODUCTS // basis)
    return u, not failed


def solve(product: Callable[[Vector], Vector], b: Vector, tolerance: float = 1e-11) -> Vector:
    """By GMRES; NaN where that fails."""
    u, solved = attempt(product, b, tolerance)
    return u if solved else u * np.nan


def complexified(product: Product) -> Callable[[Complexes], Complexes]:
    return lambda v: product(v.real) + 1j * (product(v.imag) if v.imag.any() else 0)
