"""Whether the weights are at an equilibrium, judged from F and never from the size of an update."""

import numpy as np
from numpy.linalg import norm

from ...engines.base import Floats
from .checkpoint import Checkpoint

PRODUCTS = 2


def is_stationary(at: Checkpoint, jacobian: Floats | None, tolerance: float | None) -> bool:
    """‖F‖ has the units of the loss, so by default it is turned into a distance by the curvature along it."""
    field, z, eps = at.field[at.free], at.point[at.free], at.trainer.eps
    size = float(norm(field.astype(float)))
    if tolerance is not None or not size:
        return size <= (tolerance or 0)
    rounding = 4 * eps * norm(at.product(z * np.random.default_rng(0).choice([-1, 1], len(z))))
    if jacobian is None:
        distance = 0 if size <= rounding else size / norm(at.product(field / size))
    else:
        left, curvatures, _ = np.linalg.svd(jacobian)
        parts = np.abs(left.T @ field)
        distance = norm((parts / curvatures)[parts > rounding + 100 * eps * size])
    return bool(distance <= max(1e-6, 1e3 * eps) * max(1.0, float(norm(z))))
