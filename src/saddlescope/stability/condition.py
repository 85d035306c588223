"""The paper's condition for a linear attractor: M = −(∇GᵀP + P∇G)/2 ≻ 0."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..engines.base import Array, Compiled
from ..errors import InputError
from ..numerics.arrays import Floats
from ..numerics.tolerances import EPS
from ..reasons import Reason
from ..systems import System
from ..systems.linearisation import Dense
from ..systems.oracle import GameOracle

Norm = Literal["euclidean", "natural", "given"]
Status = Literal["holds", "fails", "boundary", "undecided"]
_SYMMETRIC = 1e-9  # A matrix that was printed and typed in again keeps about this share.


@dataclass(frozen=True, kw_only=True)
class Condition:
    status: Status
    norm: Norm
    margin: float | None = None
    """λmin(M)."""
    reason: Reason | None = None
    residual: float | None = None


def checked_norm(norm: ArrayLike, size: int) -> Floats:
    try:
        matrix = np.array(norm, dtype=float)
    except (TypeError, ValueError):
        raise InputError("The norm must be a matrix P of numbers.") from None
    matrix = np.diag(matrix) if matrix.shape == (size,) else matrix
    if matrix.shape != (size, size):
        raise InputError(f"The norm must be a {size} by {size} matrix, or its {size} diagonal entries.")
    symmetric = np.isfinite(matrix).all() and np.allclose(matrix, matrix.T, rtol=_SYMMETRIC, atol=0)
    if not symmetric or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InputError("The norm's matrix must be symmetric and positive definite.")
    return matrix


def natural_norm(system: System) -> Compiled | None:
    """(z, p, v) → P v, if the method declares a norm."""
    norm = system.method.rule.norm

    def product(z: Array, p: Array, v: Array) -> Array:
        oracle = GameOracle(system.game, p)
        return norm and norm(oracle, z, oracle.steps(system.method), v)

    return system.derived("norm", product, 1) if norm else None


def dense_condition(ode: Dense, obstacle: Reason | None, given: Floats | None) -> Condition:
    system = ode.system
    natural = natural_norm(system) if given is None else None
    name: Norm = "given" if given is not None else "natural" if natural else "euclidean"
    if obstacle or not ode.finite:
        return Condition(status="undecided", norm=name, reason=obstacle or Reason("ode-not-finite"))
    if not ode.moving.dimension:
        return Condition(status="holds", norm=name, reason=Reason("all-held"))
    identity = np.eye(system.n)
    whole = natural(ode.z, system.p, identity) if natural else identity if given is None else given
    return from_matrices([ode.moving.restrict(whole)], [ode.matrix], [ode.matrix_at(system, ode.error)], name)


def from_matrices(norms: list[Floats], matrices: list[Floats], nearby: list[Floats], name: Norm) -> Condition:
    """P, ∇G, and ∇G as far away as the point's error. Each is block diagonal, and given as stacks of its blocks."""
    if min(np.linalg.eigvalsh(norm).min() for norm in norms) <= 0:
        return Condition(status="undecided", norm=name, reason=Reason("norm-not-definite"))
    margin, error = np.inf, 0.0
    for norm, matrix, other in zip(norms, matrices, nearby, strict=True):
        product = norm @ matrix
        margin = min(margin, float(np.linalg.eigvalsh(-(product + product.mT) / 2).min()))
        error = max(error, 16 * EPS * _size(np.abs(norm) @ np.abs(matrix)) + 4 * _size(norm @ other - product))
    if abs(margin) <= error:
        return Condition(status="boundary", margin=0.0, norm=name)
    return Condition(status="holds" if margin > 0 else "fails", margin=margin, norm=name)


def _size(matrices: Floats) -> float:
    return float(np.abs(matrices).sum(axis=-1).max())
