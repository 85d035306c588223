"""Quadratic Lyapunov functions of linear systems."""

import numpy as np

from .arrays import Floats

_DOUBLINGS = 80  # 2⁸⁰ steps outlast any decay that double precision can show.
_DIED_OUT = 1e-9  # The terms after a power this small are below rounding, since each is its square.


def as_increment(matrix: Floats, discrete: bool) -> Floats:
    """A map's increment as it is; for a flow its Cayley transform, which has the same Lyapunov functions."""
    if discrete or not matrix.any():
        return matrix
    half = matrix / (4 * np.linalg.norm(matrix, 2))
    return 2 * np.linalg.solve(np.eye(len(matrix)) - half, half).astype(float)


def contracting_norm(matrix: Floats, discrete: bool) -> Floats:
    """A P ≻ 0 whose norm falls along an attracting linear system: the sum of (Aᵏ)ᵀAᵏ, by Smith's doubling."""
    if not matrix.size:
        return matrix
    matrix = as_increment(matrix, discrete)
    norm = identity = np.eye(len(matrix))
    for _ in range(_DOUBLINGS):
        power = identity + matrix
        norm = norm + power.T @ norm @ power
        matrix = 2 * matrix + matrix @ matrix
        if np.abs(power).max() < _DIED_OUT:
            break
    return (norm + norm.T) / (2 * np.abs(norm).max())
