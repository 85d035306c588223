"""Where a branch meets the edge of its face, as when a variable reaches a bound or leaves it. There it bends."""

from itertools import product

import numpy as np

from ..numerics.arrays import Bools, Floats
from ..numerics.continuation import Solution, correct, null_vector
from .family import Family

_CREPT = 1e-6  # Steps give out far closer to a corner than this. Over it, the tangent is the branch to 1e-12.
_BISECTIONS = 34  # which take that down to rounding
_ACROSS = 1e-9  # Far enough from a corner to be on one side of it, whatever the rounding.
_FLICKER = 1e-12  # Closer than this to the edge of a face that is not along the axes, rounding picks the side.
_BESIDE = (1e-4, 1e-6)  # From a corner, in turn, since a piece may be short: where the next piece is looked for.
_MOST_AT_ONCE = 4  # Of variables that meet their bounds together: beyond this, not all of their faces are tried.


def corner_ahead(family: Family, last: Solution) -> Solution | None:
    """The last point of the face, if the steps gave out because they had come to its edge."""
    free = family.free(last.u)

    def on_the_face(distance: float) -> bool:
        u = last.u + distance * last.tangent
        return bool((family.free(u) == free).all() and (family.system.constraint.inner(family.point(u)) == free).all())

    near, far = 0.0, _CREPT
    # Towards a barrier such as log x, a branch only comes ever closer to its bound.
    if on_the_face(far) or not np.isfinite(family.evaluate(last.u + far * last.tangent)[0]).all():
        return None
    for _ in range(_BISECTIONS):
        middle = (near + far) / 2
        near, far = (middle, far) if on_the_face(middle) else (near, middle)
    if not family.constraint.boxlike:
        near -= _FLICKER
    return Solution(last.u + near * last.tangent, last.tangent)


def touching(family: Family, u: Floats) -> Bools:
    """The variables that change sides at a corner."""
    return family.constraint.clearance(family.lifted(u)) < _ACROSS * family.scale


def beside_corner(family: Family, corner: Floats) -> list[Floats]:
    """A solution on each piece that leaves the corner."""
    changing = np.flatnonzero(touching(family, corner))
    count = len(changing)
    sides = np.array(list(product((-1, 1), repeat=count))) if count <= _MOST_AT_ONCE else _a_few_sides(count)
    seeds: dict[bytes, Floats] = {}
    for side in sides:
        nudged = corner.copy()
        nudged[changing] += 2 * _ACROSS * side
        tangent = null_vector(family.evaluate(nudged)[1])
        for distance, way in product(_BESIDE, (tangent, -tangent)):
            guess = corner + distance * way
            found = None if family.corner_between(nudged, guess) else correct(family, guess, way)
            if found and not family.corner_between(nudged, found.u) and 0 <= found.u[-1] <= 1:
                seeds.setdefault(family.free(found.u).tobytes(), found.u)
    return list(seeds.values())


def _a_few_sides(count: int) -> Floats:
    """Those of a symmetric game: all the variables to one side, or all but one."""
    most = np.vstack([np.ones(count), 1 - 2 * np.eye(count)])
    return np.vstack([most, -most])
