"""The engine for linear models: CasADi graphs whose nodes are whole vectors and matrices.

A dense matrix product is one node here, where a scalar graph needs n², and n³ to differentiate.
"""

from collections.abc import Callable

import casadi as ca

from .base import Array, Function
from .graph import QUIET_QR, GraphEngine


class MatrixEngine(GraphEngine):
    node = ca.MX

    def solve(self, product: Function, b: Array) -> Array:
        return ca.solve(self.jacobian(product, ca.MX.zeros(b.shape[0])), b, "qr", QUIET_QR)

    def root(self, residual: Callable[[Array, Array], Array], given: Array) -> Array:
        """One Newton step, which is exact for a linear model."""
        zero = ca.MX.zeros(given.shape[0])
        return self.solve(lambda v: self.jvp(lambda u: residual(u, given), zero, v), -residual(zero, given))


MATRICES = MatrixEngine()
