"""Large dense linear systems that change little from one to the next, as those of Newton's method do."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import get_lapack_funcs

from ..numerics.arrays import Floats
from ..numerics.tolerances import TINY

Inverse = Callable[[Floats], Floats]

_GOOD = 1e-7  # Relative. A Newton step that is this good converges as an exact one would.
_SLOW = 0.4  # If refinement gains less than this factor a round, new factors are cheaper.
_ROUNDS = 12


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
    """The solution by iterative refinement, if a rough inverse gets there quickly."""
    x = inverse(right)
    previous = 1.0
    for _ in range(_ROUNDS):
        change = inverse(right - np.vstack([jacobian @ x, border @ x]))
        x = x + change
        size = (np.abs(change).max(axis=0) / (np.abs(x).max(axis=0) + TINY)).max()
        if size < _GOOD:
            return x
        if not size < _SLOW * previous:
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
