"""Iterative solves: the leading eigenvalue with its error, a linear system, and a stationary point."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from ..games.game import Game
from ..numerics.arrays import Complexes, Floats
from ..numerics.krylov import Arnoldi, Product
from ..numerics.tolerances import EPS
from ..systems.linear import field_product
from .stationary import Stationary

Score = Callable[[Complexes], Floats]
ROOM = 60
MOST_PRODUCTS = 900
SURE = 0.05
"""A growth rate's sign is taken as known when its error is below this fraction of it."""


@dataclass(frozen=True)
class Leading:
    """The Ritz values with the highest score, best first. `vector` belongs to the first."""

    values: Complexes
    residuals: Floats
    error: float
    """Of the first: its residual, times its condition number in the projected matrix."""
    vector: Complexes
    products: int


def leading(
    product: Product, start: Floats, score: Score, goal: float = np.inf, patience: int = 2 * ROOM, insist: bool = True
) -> Leading:
    """Until the first value's sign is sure; and for up to `patience` products, until its error is below `goal`.

    Unless it is to `insist`, it stops after those products even if the sign is not sure.
    """
    arnoldi = Arnoldi(product, start, ROOM)
    arnoldi.extend(10)
    while True:
        arnoldi.extend(10)
        if not np.isfinite(arnoldi.matrix).all():
            return Leading(np.full(1, np.nan + 0j), np.full(1, np.inf), np.inf, start + 0j, arnoldi.products)
        ritz = arnoldi.ritz()
        scores = score(ritz.values)
        order = np.lexsort((-ritz.values.imag, -scores))
        first, rounding = order[0], 64 * EPS * np.abs(ritz.values).max()
        error = float((ritz.residuals[first] + rounding) * np.linalg.norm(np.linalg.pinv(ritz.coordinates)[first]))
        # An outlier converges early, so a value behind it whose error reaches past it may yet take the lead.
        mark = scores[first] + error if insist else 0 if scores[first] < 0 else np.inf
        rivals = arnoldi.products < ROOM and (scores + ritz.residuals > mark).any()
        sure = (error <= SURE * abs(scores[first]) or ritz.residuals[first] <= rounding) and not rivals
        hopeless = (abs(scores[first]) < goal < np.inf or not insist) and arnoldi.products >= patience
        if (
            (sure and (error <= goal or arnoldi.products >= patience))
            or hopeless
            or arnoldi.products >= MOST_PRODUCTS
            or arnoldi.size == len(start)
        ):
            (vector,), shown = arnoldi.vectors(ritz.coordinates[:, order[:1]]), order[:6]
            return Leading(ritz.values[shown], ritz.residuals[shown], error, vector, arnoldi.products)
        if arnoldi.size + 10 > arnoldi.room:
            arnoldi.restart(ritz.coordinates[:, order[: ROOM // 3]])


def random_start(size: int, near: Complexes | None = None, share: float = 1e-3) -> Floats:
    """Near a known vector, but with enough of every other direction for a new leader to show."""
    noise = np.random.default_rng(0).normal(size=size) / size**0.5
    if near is None:
        return noise
    both = near.real + near.imag
    return both / np.linalg.norm(both) + share * noise


def _restart(size: int) -> int:
    """GMRES stalls on a rotation when it restarts, so it keeps as long a basis as memory allows."""
    return int(np.clip(2**25 // size, ROOM, 450))


def solve(product: Callable[[Any], Any], b: Any, tolerance: float = 1e-11) -> Any:
    """By GMRES; NaN where that fails."""
    if not b.any():
        return b
    operator = LinearOperator((len(b), len(b)), matvec=product, dtype=b.dtype)
    u, failed = gmres(operator, b, rtol=tolerance, restart=_restart(len(b)), maxiter=MOST_PRODUCTS // _restart(len(b)))
    return u * np.nan if failed else u


def complexified(product: Product) -> Callable[[Complexes], Complexes]:
    return lambda v: product(v.real) + 1j * (product(v.imag) if v.imag.any() else 0)


def newton_krylov(game: Game, values: Floats, guess: Floats) -> Stationary | None:
    """Damped Newton steps, each solved only as well as the distance from the point deserves."""
    z, first = np.clip(guess, *game.limits), None

    def held(z: Floats, f: Floats) -> Any:
        return ((z == game.limits[0]) & (f > 0)) | ((z == game.limits[1]) & (f < 0))

    def force(z: Floats) -> Floats:
        f = game.raw_field(z, values)
        return np.where(held(z, f), 0, f)

    for _ in range(50):
        f, free = force(z), ~held(z, game.raw_field(z, values))
        size = float(np.linalg.norm(f))
        first = first or size
        if not np.isfinite(size):
            return None

        def product(v: Floats, z: Floats = z, free: Any = free) -> Floats:
            return np.where(free, field_product(game)(z, values, v * free), v)

        operator = LinearOperator((len(z), len(z)), matvec=product, dtype=float)
        step = (
            gmres(operator, -f, rtol=float(np.clip(size / first, 1e-6, 1e-2)), restart=_restart(len(z)), maxiter=3)[0]
            if size
            else f
        )
        small = np.abs(step).max() <= 1e-12 * max(1, np.abs(z).max())
        if small and (not size or np.linalg.norm(product(step) + f) <= 0.5 * size):
            # A point this close to the origin differs from it only by rounding.
            z = np.clip((z + step) * (np.abs(z + step).max() > 4 * EPS) + 0.0, *game.limits)
            return Stationary(
                z, (np.abs(step) * 1e-2 + EPS * np.abs(z)) * free, free, obstacle=game.singularity(z, values)
            )
        trials = (np.clip(z + step / 2**k, *game.limits) for k in range(20))
        if (better := next((trial for trial in trials if np.linalg.norm(force(trial)) < size), None)) is None:
            return None
        z = better
    return None
