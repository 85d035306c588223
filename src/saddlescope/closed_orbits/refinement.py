"""Large dense linear systems that change little from one to the next, as those of Newton's method do."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_lapack_funcs

from ..numerics.arrays import Floats

Inverse = Callable[[Floats], Floats]


def _factored(jacobian: Floats, border: Floats) -> Inverse:
    """In single precision, which takes half the time."""
    matrix = np.concatenate([jacobian, border[None]], dtype=np.float32)
    rows = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))[:, None]
    matrix /= rows
    factor, solve = get_lapack_funcs(("getrf", "getrs"), (matrix,))
    factors, pivots, _ = factor(matrix.T, overwrite_a=True)  # LAPACK stores columns, so this is no copy.

    def inverse(right: Floats) -> Floats:
        return np.transpose([solve(factors, pivots, column, trans=1)[0] for column in (right / rows).T]).astype(float)

    return inverse


def _refined(inverse: Inverse, jacobian: Floats, border: Floats, right: Floats) -> Floats | None:
    """The solution to seven digits, if a rough inverse gets there quickly."""
    x, previous = inverse(right), 1.0
    for _ in range(12):
        x = x + (change := inverse(right - np.vstack([jacobian @ x, border @ x])))
        size = (np.abs(change).max(axis=0) / (np.abs(x).max(axis=0) + 1e-300)).max()
        if size < 1e-7:
            return x
        if not size < 0.4 * previous:
            break
        previous = size
    return None


class Refiner:
    """It keeps one matrix's factors for as long as they serve the next."""

    def __init__(self) -> None:
        self._inverses: dict[int, Inverse] = {}

    def __call__(self, jacobian: Floats, border: Floats, right: Floats) -> Floats | None:
        """None if the matrix is too close to singular."""
        old = self._inverses.get(len(border))
        if old and (x := _refined(old, jacobian, border, right)) is not None:
            return x
        self._inverses = {len(border): _factored(jacobian, border)}
        return _refined(self._inverses[len(border)], jacobian, border, right)
