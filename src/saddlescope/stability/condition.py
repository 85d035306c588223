"""The paper's condition for a linear attractor: M = −(∇GᵀP + P∇G)/2 ≻ 0."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..engines.base import Array, Compiled
from ..errors import InputError
from ..numerics.arrays import Floats
from ..numerics.tolerances import EPS
from ..systems import System
from ..systems.oracle import GameOracle
from .local import Local, free_part

Norm = Literal["euclidean", "natural", "given"]


@dataclass(frozen=True)
class Condition:
    status: Literal["holds", "fails", "boundary", "undecided"]
    margin: float | None
    """λmin(M)."""
    norm: Norm
    reason: str | None = None
    residual: float | None = None


def checked_norm(norm: Any, size: int) -> Floats:
    try:
        matrix = np.array(norm, dtype=float)
    except (TypeError, ValueError):
        raise InputError("The norm must be a matrix P of numbers.") from None
    matrix = np.diag(matrix) if matrix.shape == (size,) else matrix
    if matrix.shape != (size, size):
        raise InputError(f"The norm must be a {size} by {size} matrix, or its {size} diagonal entries.")
    symmetric = np.isfinite(matrix).all() and np.allclose(matrix, matrix.T, rtol=1e-9, atol=0)
    if not symmetric or np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InputError("The norm's matrix must be symmetric and positive definite.")
    return matrix


def natural_norm(system: System) -> Compiled | None:
    """(z, p, v) → P v, if the method declares a norm."""
    norm = system.method.rule.norm

    def product(z: Array, p: Array, v: Array) -> Array:
        oracle = GameOracle(system.game, p)
        return norm and norm(oracle, z, oracle.step, v)

    return system.derived("norm", product, 1) if norm else None


def condition(ode: Local, given: Floats | None) -> Condition:
    system, point = ode.system, ode.point
    natural = natural_norm(system) if given is None else None
    name: Norm = "given" if given is not None else "natural" if natural else "euclidean"
    if point.obstacle or not np.isfinite(ode.matrix).all():
        return Condition("undecided", None, name, point.obstacle or "the ODE is not finite here")
    if not point.free.any():
        return Condition("holds", None, name, "every variable is held by a bound")
    identity = np.eye(system.n)
    norm = free_part(
        natural(point.z, system.p, identity) if natural else identity if given is None else given, point.free
    )
    if np.linalg.eigvalsh(norm)[0] <= 0:
        return Condition("undecided", None, name, "the method's own norm is not positive definite at this step")
    product = norm @ ode.matrix
    margin = float(np.linalg.eigvalsh(-(product + product.T) / 2)[0])
    rounding = 16 * EPS * np.linalg.norm(np.abs(norm) @ np.abs(ode.matrix), np.inf)
    error = rounding + 4 * np.linalg.norm(norm @ ode.nearby(system) - product, np.inf)
    if abs(margin) <= error:
        return Condition("boundary", 0.0, name)
    return Condition("holds" if margin > 0 else "fails", margin, name)
