"""Whether the weights are at an equilibrium, judged from F and never from the size of an update."""

import numpy as np
from numpy.linalg import norm

from ..numerics.arrays import Floats
from ..numerics.krylov import Arnoldi
from .checkpoint import Checkpoint

PRODUCTS = 5


def is_stationary(at: Checkpoint, jacobian: Floats | None, tolerance: float | None) -> bool:
    """‖F‖ has the units of the loss, so by default it is judged by how far Newton's method would move each weight."""
    field, z, eps = at.field[at.free], at.point[at.free], at.trainer.eps
    size = float(norm(field.astype(float)))
    if tolerance is not None or not size:
        return size <= (tolerance or 0)
    rounding = 4 * eps * norm(at.product(z * np.random.default_rng(0).choice([-1, 1], len(z))))
    basis, images = _along(at, field / size) if jacobian is None else (np.eye(len(z)), jacobian)
    left, curvatures, right = np.linalg.svd(images, full_matrices=False)
    parts = left.T @ field
    real = np.abs(parts) > rounding + 100 * eps * size
    move = (parts / curvatures)[real] @ right[real] @ basis
    # A part of F that no move undoes is a steady push along a flat direction.
    undone = norm(field - left @ parts) <= rounding + 0.9 * size
    return bool(undone and np.all(np.abs(move) <= max(1e-6, 1e3 * eps) * np.maximum(1, np.abs(z))))


def _along(at: Checkpoint, direction: Floats) -> tuple[Floats, Floats]:
    """A short Krylov basis from this direction, as rows, and its images under J, as columns."""
    images: list[Floats] = []

    def product(v: Floats) -> Floats:
        images.append(at.product(v))
        return images[-1]

    arnoldi = Arnoldi(product, direction, PRODUCTS - 1)
    arnoldi.extend(PRODUCTS - 1)
    return arnoldi.basis, np.transpose(images)
