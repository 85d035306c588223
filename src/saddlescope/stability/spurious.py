"""Rest points of a method or of its ODE at which F is not zero. They are not solutions."""

import numpy as np

from ..numerics import multistart
from ..numerics.arrays import Floats
from ..systems import Flow, Map, System
from ..systems.stationarity import Rest, Stationarity
from . import supports

_WORK = 3e5  # operations in one iteration of Newton's method over all the starts
_DIGITS = 5  # In the equations' unit: ends of Newton's method that agree this far are one point.
_MOST = 24
_SOLVED = 1e-11  # The error of a weight that was solved for on its face.


def _on_faces(system: System, box: Floats) -> list[Floats] | None:
    """A mirror method never leaves a face, so it rests wherever F is level along one, as it is at every vertex."""
    equations = Stationarity(system, box)
    if not supports.count_faces(equations):
        return None
    z = supports.on_every_face(equations)
    z = z[((box[0] <= z) & (z <= box[1])).all(axis=1)]
    return list(z[~equations.solves(z, np.full(z.shape, _SOLVED))])


def spurious_points(system: System, box: Floats) -> list[Floats] | None:
    """Those found in the box; None where no search applies, as with memory, a projection or an inner solve."""
    if system.constraint.mirror:
        return _on_faces(system, box)
    if system.has_memory or system.constraint.binds or not system.algebra.dense:
        return None
    if system.method.seeks:  # Those are no accident, and `own_points` finds them.
        return None
    if system.game.raw_field.affine:
        return []
    if system.costly:
        return None
    if system.method.rule.continuous:
        return []
    cost = system.resolution.operations if isinstance(system, Flow) else system.compiled.cost
    count = int(min(_WORK / (cost * system.n), 256))
    if count < 8 or (isinstance(system, Map) and system.solves):
        return None
    equations = Rest(system, box)
    ends = equations.newton(multistart.starts(equations, count), 40)
    ends = ends[((box[0] <= ends) & (ends <= box[1])).all(axis=1)]
    ends = ends[np.unique((ends / equations.unit).round(_DIGITS) + 0.0, axis=0, return_index=True)[1]]
    points = equations.points(equations.roots(ends[np.argsort(np.linalg.norm(ends, axis=1))]))
    return list(points.z[~points.solution & ~points.degenerate][:_MOST])
