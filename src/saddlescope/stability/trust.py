"""Rest points of a method or of its ODE at which F is not zero. They are not solutions."""

import numpy as np

from ..numerics.arrays import Floats
from ..numerics.newton import Equations
from ..systems import Flow, Map, System
from .stationary import Stationarity


def spurious_points(system: System, box: Floats) -> list[Floats] | None:
    """Those found in the box; None where no search applies, as with memory, bounds or an inner solve."""
    game = system.game
    if system.size > system.n or game.bounds or game.large:
        return None
    if game.costly and not game.raw_field.affine:
        return None
    if game.raw_field.affine or (system.model == "ode" and system.method.rule.continuous):
        return []
    cost = system.resolution.operations if isinstance(system, Flow) else system.compiled.cost
    starts = int(min(3e5 / (cost * system.n), 256))
    if starts < 8 or (isinstance(system, Map) and system.solves):
        return None
    equations, solutions = Equations(system.motion, system.jacobian, box), Stationarity(game, system.values, box)
    ends = equations.newton(equations.starts(starts, 0), 40)
    ends = ends[((box[0] <= ends) & (ends <= box[1])).all(axis=1)]
    ends = ends[np.unique((ends / equations.unit).round(5) + 0.0, axis=0, return_index=True)[1]]
    ends = (
        ends[~(np.abs(solutions.newton(ends, 40) - ends) <= 1e-4 * equations.unit).all(axis=1)] if len(ends) else ends
    )
    roots = [equations.examine(end) for end in ends[np.argsort(np.linalg.norm(ends, axis=1))][:24]]
    return [root.point for root in roots if root and not root.degenerate]
