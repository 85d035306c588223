"""Zeros that are not isolated: the dimension of their set, and whether two lie on the same one."""

import numpy as np

from .arrays import Floats, Ints
from .newton import Equations, Root, inverse, times

_NUDGE = 0.03  # In the equations' unit: well beyond where Newton's method stops short of a multiple zero.
_FLAT = 1e-7  # A singular value this small beside the largest is zero within the error of a degenerate point.
_INDEPENDENT = 0.2  # Offsets leave a subspace by less than this if only the set's curvature bends them.


class _OnPlanes(Equations):
    """Each start keeps to the plane across its own normal. Left free, it would slide back to where branches cross."""

    def __init__(self, equations: Equations, normals: Floats) -> None:
        super().__init__(equations.box)
        self._equations, self._normals = equations, normals

    def select(self, rows: Ints) -> "_OnPlanes":
        return _OnPlanes(self._equations, self._normals[rows])

    def f(self, u: Floats) -> Floats:
        return self._equations.f(u)

    def jacobian(self, u: Floats) -> Floats:
        """Singular along the normal, so that Newton's step is that of least squares within the plane."""
        jacobian = self._equations.jacobian(u)
        return jacobian - times(jacobian, self._normals)[:, :, None] * self._normals[:, None]


def dimension(equations: Equations, root: Root) -> int:
    """Of the set of zeros about a degenerate one; 0 if it is isolated.

    Where branches cross, their directions span more than any of them. So it is measured on the branches themselves,
    at zeros beside this one, and on a scale that doesn't reach back to it.
    """
    if equations.affine:
        jacobian = equations.jacobian(root.point[None])
        return len(root.point) - round(float(np.trace((inverse(jacobian) @ jacobian)[0])))
    beside = _neighbours(equations, root.point, _NUDGE)
    if not len(beside):
        return 0
    spanned = _rank(equations, beside - root.point, _NUDGE)
    if spanned == 1:
        return 1
    closer = _NUDGE / 10
    samples = beside[:: -(-len(beside) // 3)]
    return max(1, *(_rank(equations, _neighbours(equations, u, closer) - u, closer) for u in samples))


def _rank(equations: Equations, offsets: Floats, nudge: float) -> int:
    return int(np.linalg.matrix_rank(offsets / (nudge * equations.unit), tol=_INDEPENDENT)) if len(offsets) else 0


def _neighbours(equations: Equations, u: Floats, nudge: float) -> Floats:
    """Zeros about a nudge away, on planes across the Jacobian's flat directions."""
    _, values, directions = np.linalg.svd(np.nan_to_num(equations.jacobian(u[None])[0] * equations.unit))
    flat = directions[values <= max(_FLAT * values[0], values[-1])]
    mixes = np.random.default_rng(0).normal(size=(2 * len(flat) + 2, len(flat)))
    nudges = np.vstack([flat, -flat, mixes @ flat / np.linalg.norm(mixes, axis=1, keepdims=True)])
    offsets = nudge * equations.unit * nudges
    ends = _OnPlanes(equations, offsets / np.linalg.norm(offsets, axis=1, keepdims=True)).newton(u + offsets)
    distances = np.linalg.norm((ends - u) / (nudge * equations.unit), axis=1)
    ends = ends[(distances > 1 / 3) & (distances < 3)]
    return ends[equations.vanishes(ends)]


def connected(equations: Equations, a: Floats, b: Floats) -> bool:
    """Whether a path of zeros joins two zeros: the segment between them falls onto it without a tear."""
    if equations.affine:
        return True
    for _ in range(3):  # A tear keeps its width when the widest gap is looked at more closely.
        path = equations.newton(a + np.linspace(0, 1, 9)[:, None] * (b - a), 60)
        gaps = np.linalg.norm(np.diff(path, axis=0) / equations.width, axis=1)
        if not gaps.max() <= np.linalg.norm((b - a) / equations.width) / 2:
            return False
        a, b = path[gaps.argmax() :][:2]
    return True
